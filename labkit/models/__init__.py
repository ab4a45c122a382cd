"""Generative models built on the networks, and the training of everything that is pinned."""

from labkit.models.diagnosis import diagnose
from labkit.models.flow_matching import flow_loss, sample, trajectory
from labkit.models.flow_training import train_flow
from labkit.models.recipes.digit_flows import DigitFlow
from labkit.models.recipes.pinned import pretrained
from labkit.models.recipes.pixel_flows import EightBitFlow, PixelFlow
from labkit.models.saving import load, save
from labkit.models.tarflow import TarFlow
from labkit.models.vae import VAE

__all__ = [
    "DigitFlow",
    "EightBitFlow",
    "PixelFlow",
    "TarFlow",
    "VAE",
    "diagnose",
    "flow_loss",
    "load",
    "pretrained",
    "sample",
    "save",
    "train_flow",
    "trajectory",
]
