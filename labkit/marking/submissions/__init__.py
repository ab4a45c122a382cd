"""Whose file is this? Archives, course platforms and rosters."""
