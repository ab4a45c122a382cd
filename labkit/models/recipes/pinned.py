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
from labkit.models.recipes.digit_unet import train_unet, with_settings
from labkit.models.recipes.pixel_flows import EightBitFlow, PixelFlow, train_pixel_flow
from labkit.models.training import Trained
from labkit.models.vae import VAE, train_vae
from labkit.nets import DigitClassifier, DiT, UNet


class Recipe(NamedTuple):
    """The function that builds a model, and the one that trains it from scratch on a ``device``."""

    build: Callable[..., nn.Module]
    train: Callable[..., Trained]


def _series(name: str, build: type[nn.Module], train: Callable[..., Trained]) -> dict[str, Recipe]:
    """Ten flows, of which the k-th sees the first k digits, and a target that sees them all."""
    series = {f"{name}-{k}": Recipe(build, partial(train, k, seed=k)) for k in range(1, 11)}
    return series | {f"{name}-target": Recipe(build, partial(train, 10, seed=0))}


RECIPES = {
    "classifier": Recipe(DigitClassifier, train_classifier),
    "vae": Recipe(VAE, train_vae),
    "unet": Recipe(partial(with_settings, UNet), train_unet),
    "dit": Recipe(partial(with_settings, DiT), partial(train_unet, dit=True)),
    **_series("tarflow", DigitFlow, train_digit_flow),
    **_series("pixelflow", PixelFlow, train_pixel_flow),
    "pixelflow-8bit": Recipe(EightBitFlow, partial(train_pixel_flow, 10, seed=11, eight_bit=True)),
}


def recipe(name: str) -> Recipe:
    """The recipe of the pinned model ``name``."""
    if name not in RECIPES:
        raise ValueError(f"No pinned model is called {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]


def pretrained(name: str, folder: str | Path = PACKAGED) -> Any:
    """The pinned model ``name``, in eval mode on the CPU, its SHA-256 verified.

    Args:
        name: ``"classifier"``, ``"vae"``, ``"unet"``, ``"dit"``, ``"pixelflow-8bit"``, or
            ``"pixelflow-K"`` or ``"tarflow-K"`` with K from 1 to 10 or ``target``.
        folder: Where ``labkit train`` wrote your own copy; by default, the one that ships.

    Example:
        >>> pretrained("vae").sample(2).shape
        torch.Size([2, 1, 28, 28])
    """
    return load_weights(name, recipe(name).build, folder)
