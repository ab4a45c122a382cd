"""Exercises on training and sampling: flows, diffusion and the VAE."""
