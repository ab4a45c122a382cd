"""How the pinned U-Net and DiT are built, trained and scored, and their recipe on other data."""

from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from labkit.assets import load_weights
from labkit.data import DataSet
from labkit.models.calling import GUIDANCE, apply_settings, settings_of
from labkit.models.flow_matching import sample
from labkit.models.flow_training import train_flow
from labkit.models.training import Trained, seeded
from labkit.nets import DigitClassifier, DiT, UNet, fastest_layout

# Patches of 2×2 pixels take the place of the default U-Net's costly full-size level.
LAYOUT: dict[str, Any] = {"num_classes": 10, "widths": [32, 64], "patch_size": 2}


def with_settings(network: type[nn.Module], **config: Any) -> nn.Module:
    """Build ``network`` from a manifest's ``config``, which also says how to sample from it."""
    settings = {key: config.pop(key, None) for key in ("guidance", "image_shape", "class_counts")}
    apply_settings(net := network(**config), **settings)
    return net


@torch.no_grad()
def class_accuracy(images: Tensor, y: Tensor) -> float:
    """The share of ``images`` on [−1, 1] in which the pinned classifier reads the digit ``y``."""
    classifier = fastest_layout(load_weights("classifier", DigitClassifier))
    read = torch.cat([classifier(x).argmax(1) for x in images.cpu().split(250)])
    return (read == y).double().mean().item()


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
    source = data or DataSet.load()
    layout: dict[str, Any] = {"num_classes": 10, "image_size": source.shape[1]} if dit else LAYOUT
    if data:
        layout = layout | {"in_channels": data.shape[0], "num_classes": len(data.classes) or None}
    with seeded(0):
        net = (DiT if dit else UNet)(**layout).to(device)
    recipe: dict[str, Any] = {"steps": steps, "batch_size": 32, "lr": 0.012}
    losses = train_flow(net, source.images, source.labels, **recipe, checkpoint=checkpoint)
    if data:
        recipe |= {"loss": fmean(losses[-50:]), "data": data.summary()}
        return Trained(net.eval(), layout | settings_of(net), recipe)
    y = torch.arange(n) % 10
    recipe["class_accuracy"] = class_accuracy(sample(net, n, y=y), y)
    return Trained(net.eval(), layout | {"guidance": GUIDANCE}, recipe)
