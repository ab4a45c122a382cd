"""Flows on the principal components of the digits, each trained on the first k classes."""

from typing import Any

import torch
from torch import Tensor

from labkit.assets import load_mnist
from labkit.assets.mnist_digits import check_digits
from labkit.models.tarflow import TarFlow
from labkit.models.training import Trained, fit, seeded


def _bin_centres(images: Tensor) -> Tensor:
    """Each grey level as the middle of its 1/256 of the unit interval, ``(B, 784)``."""
    check_digits(images)
    return (images.flatten(1) + 0.5) / 256


class DigitFlow(TarFlow):
    r"""A ``TarFlow`` on the codes :math:`c = U^\top (x - m) / s` of 28×28 images on [0, 1].

    The orthonormal columns of ``axes`` (:math:`U`) are the leading principal components of all
    the training digits, ``mean`` is :math:`m`, and ``scale`` holds the standard deviations
    :math:`s`. ``sample`` and ``log_prob`` are about codes, not images.

    Example:
        >>> from labkit import pretrained
        >>> flow = pretrained("tarflow-3")  # has seen only 0, 1 and 2
        >>> flow.decode(flow.sample(4)).shape
        torch.Size([4, 1, 28, 28])
    """

    mean: Tensor
    axes: Tensor
    scale: Tensor

    def __init__(self, dim: int = 32, **sizes: Any) -> None:
        super().__init__(dim, **sizes)
        self.register_buffer("mean", torch.zeros(784))
        self.register_buffer("axes", torch.eye(784, dim))
        self.register_buffer("scale", torch.ones(dim))

    def fit_axes(self, images: Tensor) -> None:
        """Take ``mean``, ``axes`` and ``scale`` from uint8 ``images`` ``(N, 1, 28, 28)``."""
        x = _bin_centres(images).double()
        variances, vectors = torch.linalg.eigh(torch.cov(x.T))  # in ascending order
        axes = vectors.flip(1)[:, : self.dim]
        largest = axes.gather(0, axes.abs().argmax(0, keepdim=True))
        self.axes.copy_(axes * largest.sign())  # eigh's own signs differ between machines
        self.mean.copy_(x.mean(0))
        self.scale.copy_(variances.flip(0)[: self.dim].sqrt())

    def encode(self, images: Tensor) -> Tensor:
        """The codes ``(B, dim)`` of uint8 ``images`` ``(B, 1, 28, 28)``."""
        return (_bin_centres(images).to(self.mean) - self.mean) @ self.axes / self.scale

    def decode(self, codes: Tensor) -> Tensor:
        """The images ``(B, 1, 28, 28)`` on [−1, 1] of ``codes`` ``(B, dim)``.

        Dropping components leaves a grey haze, so the contrast is doubled before clipping. That
        brings real digits closer to their originals, and no density depends on it.
        """
        x = self.mean + (self._tokens(codes).flatten(1) * self.scale) @ self.axes.T
        return (2 * (2 * x - 1)).clamp(-1, 1).view(-1, 1, 28, 28)


def train_digit_flow(digits: int, seed: int, device: str = "cpu", steps: int = 1700) -> Trained:
    """Maximise the likelihood of the codes of the training images of 0, …, ``digits`` − 1."""
    images, labels = load_mnist("train")
    config: dict[str, Any] = {"dim": 32, "token_size": 8, "width": 48, "depth": 6, "heads": 1}
    with seeded(seed):
        flow = DigitFlow(**config)
        flow.fit_axes(images)  # all ten classes, so that every flow lives in the same space
        codes = flow.to(device).encode(images[labels < digits])

        def loss(batch: Tensor) -> Tensor:
            return -flow.log_prob(codes[batch]).mean() / flow.dim

        fit(flow, loss, len(codes), steps=steps, batch_size=128, lr=6e-3, label=f"{digits} digits")

    test, truth = load_mnist("test")
    with torch.no_grad():
        nats = -flow.log_prob(flow.encode(test[truth < digits])).mean().item()
    return Trained(flow, config, {"digits": digits, "seed": seed, "steps": steps, "test_nll": nats})
