"""Draw from any generator that ``labkit sample`` can name, and write the images as they come."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labkit.assets import manifest
from labkit.data.image_writer import write_images
from labkit.data.pixels import Pixels, Quantiser
from labkit.models.flow_matching import sample
from labkit.models.recipes.pinned import RECIPES, pretrained
from labkit.models.saving import load
from labkit.nets import DigitClassifier

PIECE = 2**26  # the most pixel values in memory at once: 85,598 digits


def open_generator(model: str) -> tuple[nn.Module, list[str]]:
    """The network that a name, folder or file stands for, and its classes' names if it has any."""
    path = Path(model).expanduser()
    if model in RECIPES and not path.is_file() and not (path / "manifest.json").exists():
        return pretrained(model), []
    if not path.exists():
        raise FileNotFoundError(
            f"{path} does not exist. Expected a folder from `labkit train`, a file from "
            "labkit.save, or a pinned model such as unet or vae."
        )
    if path.is_dir():
        files = [f for f in manifest(path) if Path(f).stem in RECIPES.keys() - {"classifier"}]
        if not files:
            raise ValueError(f"{path} holds no generator. Run `labkit train unet --out {path}`.")
        if len(files) > 1:
            raise ValueError(f"{path} holds several generators. Name one: {', '.join(files)}.")
        path /= files[0]
    if not path.with_name("manifest.json").exists() or path.name not in manifest(path.parent):
        return load(path), []
    data = manifest(path.parent)[path.name]["training"].get("data", {})
    return pretrained(path.stem, path.parent), data.get("classes", [])


@torch.no_grad()
def _draw(net: Any, n: int, seed: int, options: dict[str, Any]) -> Tensor:
    """``n`` images on [−1, 1]."""
    if not hasattr(net, "sample"):  # a velocity field
        return sample(net, n, seed=seed, progress=n > 1, **options)
    if options:
        raise ValueError(f"A {type(net).__name__} takes no --{', --'.join(options)}.")
    drawn = net.sample(n, seed=seed)
    if drawn.ndim == 2:  # codes, from a flow on principal components
        return net.decode(drawn)
    return net.denoise(drawn) if hasattr(net, "denoise") else drawn


def write_samples(
    model: str, n: int, out: Path, seed: int, device: str, label: str | None, **options: Any
) -> tuple[int, ...]:
    """Write ``n`` images from ``model`` to ``out``, and return their shape ``(C, H, W)``.

    Pixels are rounded as in scoring, so the files score like the tensor. ``options`` are those of
    :func:`sample`.
    """
    net, classes = open_generator(model)
    if isinstance(net, DigitClassifier):
        raise ValueError("A classifier draws no images. Name a generator, such as unet or vae.")
    if label is not None:
        classes = classes or [str(y) for y in range(getattr(net, "num_classes", None) or 0)]
        if label not in classes:
            known = f"Choose from {', '.join(classes)}" if classes else "It has no classes"
            raise ValueError(f"This model has no class {label!r}. {known}.")
        options["y"] = classes.index(label)
    channels, height, width = _draw(net.to(device), 1, seed, options).shape[1:]
    step = max(1, PIECE // (channels * height * width))

    def pieces() -> Iterator[Pixels]:
        for start in range(0, n, step):
            # Not seed + 1, whose images belong to the run with that seed.
            own = int(np.random.SeedSequence([seed, start]).generate_state(1)[0]) if start else seed
            for part in _draw(net, min(step, n - start), own, options).split(64):
                yield Quantiser((-1, 1))(part.float().cpu().numpy()).transpose(0, 2, 3, 1)

    write_images(pieces(), (n, height, width, channels), out)
    return channels, height, width
