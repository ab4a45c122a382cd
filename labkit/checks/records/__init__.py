"""Exercises and observations as JSON: for a ``.checks.json`` file, and for the marker."""
