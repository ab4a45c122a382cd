"""Exercises on the pieces of the U-Net and the DiT."""
