"""How the pinned U-Net and DiT are built, trained and scored, and their recipe on other data."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from labkit.assets import load_weights
from labkit.data import DataSet
from labkit.models.flow_matching import sample
from labkit.models.flow_training import GUIDANCE, train_flow
from labkit.models.training import Trained, seeded
from labkit.nets import DigitClassifier, DiT, UNet, fastest_layout

# Patches of 2×2 pixels take the place of the default U-Net's costly full-size level.
LAYOUT: dict[str, Any] = {"num_classes": 10, "widths": [32, 64], "patch_size": 2}


class _Guided(nn.Module):
    """A network that carries the settings with which :func:`sample` draws from it."""

    def __init__(
        self,
        guidance: float,
        image_shape: Sequence[int] | None = None,
        class_counts: Sequence[int] | None = None,
        **layout: Any,
    ) -> None:
        super().__init__(**layout)
        self.guidance, self.class_counts = guidance, class_counts
        self.image_shape = tuple(image_shape) if image_shape else None


class GuidedUNet(_Guided, UNet):
    """A :class:`UNet` with its guidance, image shape and class counts."""


class GuidedDiT(_Guided, DiT):
    """A :class:`DiT` with its guidance, image shape and class counts."""


@torch.no_grad()
def class_accuracy(images: Tensor, y: Tensor) -> float:
    """The share of ``images`` on [−1, 1] in which the pinned classifier reads the digit ``y``."""
    classifier = fastest_layout(load_weights("classifier", DigitClassifier))
    read = torch.cat([classifier(x).argmax(1) for x in images.cpu().split(250)])
    return (read == y).double().mean().item()


def _settings(data: DataSet) -> dict[str, Any]:
    """The arguments of :class:`GuidedUNet` that depend on the data."""
    images = {"in_channels": data.shape[0], "image_shape": data.shape}
    if data.labels is None:
        return images | {"num_classes": None, "guidance": 1.0}
    counts = data.labels.bincount().tolist()
    return images | {"num_classes": len(counts), "class_counts": counts}


def train_unet(
    device: str = "cpu",
    steps: int = 4000,
    checkpoint: Path | None = None,
    n: int = 1000,
    data: DataSet | None = None,
    *,
    dit: bool = False,
) -> Trained:
    """Train the U-Net, or the ``dit``, on ``data``.

    The default is MNIST, where ``n`` samples then measure class accuracy.
    """
    layout = {"num_classes": 10, "image_size": data.shape[1] if data else 28} if dit else LAYOUT
    config: dict[str, Any] = layout | {"guidance": GUIDANCE} | (_settings(data) if data else {})
    with seeded(0):
        net = (GuidedDiT if dit else GuidedUNet)(**config).to(device)
    recipe: dict[str, Any] = {"steps": steps, "batch_size": 32, "lr": 0.012}
    source = data or DataSet.load()
    losses = train_flow(net, source.images, source.labels, **recipe, checkpoint=checkpoint)
    if data:
        recipe |= {"loss": fmean(losses[-50:]), "data": data.summary()}
    else:
        y = torch.arange(n) % 10
        recipe["class_accuracy"] = class_accuracy(sample(net, n, y=y), y)
    return Trained(net.eval(), config, recipe)
