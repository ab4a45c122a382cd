"""Exercises on the formulas that score a model."""
