"""How a classifier is trained: the pinned one on digits, or an extractor for other data."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from labkit.data import DataSet
from labkit.models.training import Trained, fit, generator, seeded
from labkit.nets import DigitClassifier, fastest_layout

Labelled = tuple[Tensor, Tensor]


def _shifted(images: Tensor) -> Tensor:
    """Move each image along each axis by up to a fourteenth of its side: 2 pixels in 28."""
    side = images.shape[-1]
    most = round(side / 14)
    windows = pad(images, (most,) * 4).unfold(2, side, 1).unfold(3, side, 1)
    down, right = torch.randint(2 * most + 1, (2, len(images)))
    return windows[torch.arange(len(images)), :, down, right].contiguous()  # not channels_last


def _split(data: DataSet) -> tuple[Labelled, Labelled]:
    """The training and the test images. Without a test set, a random tenth is held out."""
    if data.labels is None:
        raise ValueError(
            f"A classifier needs two or more classes; got {data}. Put each class in a subfolder "
            "of its own. Without classes, score with a ready-made extractor such as dinov2-large."
        )
    if data.test:
        return (data.images, data.labels), data.test
    order, held = torch.randperm(len(data.images), generator=generator(0)), len(data.images) // 10
    test, train = order.tensor_split([max(1, held)])
    return (data.images[train], data.labels[train]), (data.images[test], data.labels[test])


def train_classifier(
    device: str = "cpu", steps: int = 4000, data: DataSet | None = None
) -> Trained:
    """Train on ``data``, by default MNIST, then measure the accuracy on its test images."""
    (images, labels), (test, truth) = _split(data or DataSet.load())
    config: dict[str, Any] = {"width": 16, "num_features": 64}
    record: dict[str, Any] = {"steps": steps}
    if data:
        from labkit.harness.domain import Domain  # here, so that sampling needn't load the harness

        channels, side, _ = data.shape
        config |= {"in_channels": channels, "image_size": side, "num_classes": len(data.classes)}
        record["data"] = data.summary() | {"domain": Domain.of(data.images).to_dict()}
    with seeded(0):
        net = fastest_layout(DigitClassifier(**config).to(device))

        def loss(batch: Tensor) -> Tensor:
            x = _shifted(images[batch]).to(device) / 127.5 - 1
            return cross_entropy(net(x), labels[batch].to(device))

        fit(net, loss, len(images), steps=steps, batch_size=64, lr=4e-3, label="classifier")

    with torch.no_grad():
        read = torch.cat([net(x.to(device) / 127.5 - 1).argmax(1).cpu() for x in test.split(500)])
    return Trained(net, config, record | {"test_accuracy": (read == truth).double().mean().item()})
