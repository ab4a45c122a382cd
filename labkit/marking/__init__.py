"""Marking a class. A submission passes through the folders in the order of the map."""
