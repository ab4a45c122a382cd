"""The pinned models by name: how each is built, loaded and trained again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from labkit.assets import load_weights
from labkit.assets.store import PACKAGED
from labkit.models.recipes.digit_classifier import train_classifier
from labkit.models.recipes.digit_flows import DigitFlow, train_digit_flow
from labkit.models.recipes.digit_unet import GuidedDiT, GuidedUNet, train_unet
from labkit.models.recipes.pixel_flows import EightBitFlow, PixelFlow, train_pixel_flow
from labkit.models.training import Trained
from labkit.models.vae import VAE, train_vae
from labkit.nets import DigitClassifier


class Recipe(NamedTuple):
    """A model's class, and the function that trains it from scratch on a ``device``."""

    build: Callable[..., nn.Module]
    train: Callable[..., Trained]
    resumable: bool = False  # whether ``train`` also takes a ``checkpoint`` path


RECIPES = {
    "classifier": Recipe(DigitClassifier, train_classifier),
    "vae": Recipe(VAE, train_vae),
    "unet": Recipe(GuidedUNet, train_unet, resumable=True),
    "dit": Recipe(GuidedDiT, partial(train_unet, dit=True), resumable=True),
    **{
        f"tarflow-{k}": Recipe(DigitFlow, partial(train_digit_flow, k, seed=k))
        for k in range(1, 11)
    },
    "tarflow-target": Recipe(DigitFlow, partial(train_digit_flow, 10, seed=0)),
    **{
        f"pixelflow-{k}": Recipe(PixelFlow, partial(train_pixel_flow, k, seed=k), resumable=True)
        for k in range(1, 11)
    },
    "pixelflow-target": Recipe(PixelFlow, partial(train_pixel_flow, 10, seed=0), resumable=True),
    "pixelflow-8bit": Recipe(
        EightBitFlow, partial(train_pixel_flow, 10, seed=11, eight_bit=True), resumable=True
    ),
}


def recipe(name: str) -> Recipe:
    """The recipe of the pinned model ``name``."""
    if name not in RECIPES:
        raise ValueError(f"No pinned model is called {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]


def pretrained(name: str, folder: str | Path = PACKAGED) -> Any:
    """The pinned model ``name``, in eval mode on the CPU, its SHA-256 verified.

    Args:
        name: ``"classifier"``, ``"vae"``, ``"unet"``, ``"dit"``, …
        folder: Where ``labkit train`` wrote your own copy; by default, the one that ships.

    Example:
        >>> pretrained("vae").sample(2).shape
        torch.Size([2, 1, 28, 28])
    """
    return load_weights(name, recipe(name).build, folder)
