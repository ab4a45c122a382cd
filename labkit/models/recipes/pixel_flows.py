"""Flows on MNIST's pixels: for noisy images of the first k digits, and for 8-bit images."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from labkit.assets import load_mnist
from labkit.assets.mnist_digits import check_digits
from labkit.metrics import bpd
from labkit.models.autoregressive import LOG_ROOT_2PI, Mixture, MixtureBlock
from labkit.models.flow_training import train_flow
from labkit.models.tarflow import TarFlow
from labkit.models.training import Trained, generator, seeded

SIDE, PATCH, BATCH = 28, 4, 100
MARGIN = 1e-6  # keeps 0 and 1 from being mapped to infinity
BLACK_WIDTH, BLACK_REACH = 0.1, 3.0  # black is mapped to N(−1, 0.1²), cut off 3σ above its mean
SPREAD = 6.5  # the other levels' logits are divided by this, which puts white near 1
LAYOUT = {"width": 64, "heads": 2, "layers": 4, "components": 3, "hidden": 8}
STEPS = 3600


class PixelFlow(TarFlow):
    r"""A ``TarFlow`` on 28×28 images on [−1, 1] to which Gaussian ``noise`` has been added.

    It has one ``autoregressive.MixtureBlock``, on 4×4 patches. ``sample`` and
    ``log_prob`` are about noisy images ``(B, 1, 28, 28)``, and ``denoise`` cleans them.

    Example:
        >>> from labkit import pretrained
        >>> flow = pretrained("pixelflow-3")  # has seen only 0, 1 and 2
        >>> x = flow.sample(4)
        >>> flow.log_prob(x).shape, flow.denoise(x).shape
        (torch.Size([4]), torch.Size([4, 1, 28, 28]))
    """

    def __init__(self, noise: float, width: int, heads: int, **sizes: int) -> None:
        block = partial(MixtureBlock, least_scale=noise, **sizes)  # no peak is sharper than noise
        super().__init__(SIDE**2, PATCH**2, width, depth=1, heads=heads, block=block)
        self.noise = noise

    @property
    def _block(self) -> Any:
        return self.blocks[0]

    def _tokens(self, x: Tensor) -> Tensor:
        if x.shape[1:] != (1, SIDE, SIDE) or not x.is_floating_point():
            raise ValueError(
                "Pass floating-point images of shape (B, 1, 28, 28), such as images / 127.5 - 1 "
                f"plus noise; got {x.dtype} of shape {tuple(x.shape)}."
            )
        return pixel_unshuffle(x.to(next(self.parameters())), PATCH).flatten(2).transpose(1, 2)

    def _images(self, tokens: Tensor) -> Tensor:
        grid = tokens.reshape(-1, SIDE // PATCH, SIDE // PATCH, PATCH**2)
        return pixel_shuffle(grid.permute(0, 3, 1, 2), PATCH).contiguous()

    def _draw(self, z: Tensor, source: torch.Generator) -> Tensor:
        draw = partial(Mixture.draw, source=source)
        return self._images(self._block.inverse(TarFlow._tokens(self, z), draw))

    def inverse(self, z: Tensor) -> Tensor:
        """Map noise ``(B, 784)`` back to images ``(B, 1, 28, 28)``."""
        return self._images(super().inverse(z))

    def log_prob(self, x: Tensor) -> Tensor:
        """The exact log-density in nats ``(B,)`` of images ``(B, 1, 28, 28)``."""
        return torch.cat([self._block.log_prob(part) for part in self._tokens(x).split(BATCH)])

    def score(self, x: Tensor) -> Tensor:
        r""":math:`\nabla \log q(x)`, shaped like ``x``."""
        with torch.enable_grad():
            parts = (part.clone().requires_grad_() for part in x.detach().split(BATCH))
            return torch.cat([torch.autograd.grad(self.log_prob(p).sum(), p)[0] for p in parts])

    def denoise(self, x: Tensor) -> Tensor:
        r"""The expected clean images :math:`x + \sigma^2 \nabla \log q(x)`, clipped to [−1, 1]."""
        return (x + self.noise**2 * self.score(x)).clamp(-1, 1)

    def noisy_log_prob(self, clean: Tensor, z: Tensor) -> Tensor:
        """What training maximises, for ``clean`` images on [−1, 1] and standard noise ``z``."""
        return self.log_prob(clean + self.noise * z)


_BLACK_MASS = math.erfc(-BLACK_REACH / math.sqrt(2)) / 2 - MARGIN
_EDGE = -1 + BLACK_WIDTH * BLACK_REACH  # where black ends and the first grey begins
_FIRST_LOGIT = -math.log(255 + 256 * MARGIN)


def _stretch(x: Tensor) -> tuple[Tensor, Tensor]:
    """Map pixels on [0, 1] to the real line. Return them, and the log of the map's derivative.

    Most pixels are black, and a flat bin with sharp edges is hard to build from Gaussians. So that
    bin is mapped to a Gaussian, and the other grey levels to their logits, placed above it.
    """
    black = x < 1 / 256
    u = torch.special.ndtri(MARGIN + _BLACK_MASS * 256 * x.where(black, 0))
    black_slope = math.log(BLACK_WIDTH * _BLACK_MASS * 256) + u.square() / 2 + LOG_ROOT_2PI
    low, high = x.where(~black, 1).log(), (1 - x + MARGIN).log()
    grey_slope = math.log((1 + MARGIN) / SPREAD) - low - high
    line = torch.where(black, BLACK_WIDTH * u - 1, _EDGE + (low - high - _FIRST_LOGIT) / SPREAD)
    return line, torch.where(black, black_slope, grey_slope)


def _unstretch(line: Tensor) -> Tensor:
    black = (torch.special.ndtr((line + 1) / BLACK_WIDTH) - MARGIN) / (256 * _BLACK_MASS)
    grey = (1 + MARGIN) * torch.sigmoid(SPREAD * (line - _EDGE) + _FIRST_LOGIT)
    return torch.where(line < _EDGE, black, grey).clamp(0, 1)


class EightBitFlow(PixelFlow):
    """A flow for 8-bit images, as a density on the unit cube: grey level g fills [g, g + 1)/256.

    It is a :class:`PixelFlow` after a fixed stretch of each pixel's axis. ``sample`` and
    ``log_prob`` are about images on [0, 1], and include that change of variables.

    Example:
        >>> from labkit import load_mnist, pretrained
        >>> pretrained("pixelflow-8bit").bpd(load_mnist("test")[0][:100]) < 1.2
        True
    """

    def _stretched(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if not x.is_floating_point() or ((x < 0) | (x > 1)).any():
            raise ValueError("Pass images on [0, 1], such as (pixels + uniform noise) / 256.")
        line, slopes = _stretch(x.to(next(self.parameters())))
        return line, slopes.flatten(1).sum(1)

    def _images(self, tokens: Tensor) -> Tensor:
        return _unstretch(super()._images(tokens))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map images on [0, 1] to noise ``(B, 784)`` and the log-determinant ``(B,)``."""
        line, first = self._stretched(x)
        z, second = super().forward(line)
        return z, first + second

    def log_prob(self, x: Tensor) -> Tensor:
        """The exact log-density in nats ``(B,)`` of images ``(B, 1, 28, 28)`` on [0, 1]."""
        line, log_det = self._stretched(x)
        return super().log_prob(line) + log_det

    def denoise(self, x: Tensor) -> Tensor:
        """Round ``x`` down to its 8-bit grey level, and return that on [−1, 1]."""
        return (256 * x).floor().clamp(0, 255) / 127.5 - 1

    def noisy_log_prob(self, clean: Tensor, z: Tensor) -> Tensor:
        """Dequantise ``clean`` images on [−1, 1]: Φ(z) is uniform when ``z`` is standard noise."""
        return self.log_prob((((clean + 1) * 127.5).round() + torch.special.ndtr(z)) / 256)

    def bpd(self, images: Tensor, seed: int = 0) -> float:
        """The bits per dimension of uint8 ``images`` ``(N, 1, 28, 28)``, uniformly dequantised."""
        return bpd(_held_out(self, images, seed), dim=self.dim, bin_width=1 / 256)


@torch.no_grad()
def _held_out(flow: PixelFlow, images: Tensor, seed: int = 0) -> Tensor:
    """The log-density ``(N,)`` of uint8 ``images``, with the flow's own kind of noise added."""
    check_digits(images := torch.as_tensor(images))
    z = torch.randn(images.shape, generator=generator(seed))
    return flow.noisy_log_prob(images.cpu() / 127.5 - 1, z)


def _likelihood_loss(flow: PixelFlow, z: Tensor, clean: Tensor, t: Tensor, y: None) -> Tensor:
    return -flow.noisy_log_prob(clean, z).mean() / flow.dim


def train_pixel_flow(
    digits: int,
    seed: int,
    device: str = "cpu",
    steps: int = STEPS,
    checkpoint: Path | None = None,
    eight_bit: bool = False,
) -> Trained:
    """Maximise the likelihood of the training images of 0, …, ``digits`` − 1.

    The weights come back in half precision, as they are stored.
    """
    config: dict[str, Any] = LAYOUT | {"noise": 0.1}
    if eight_bit:  # telling grey levels apart needs more Gaussians, and narrower ones
        config |= {"noise": 0.003, "components": 5}
    with seeded(seed):
        flow = (EightBitFlow if eight_bit else PixelFlow)(**config).to(device)
    images, labels = load_mnist("train")
    recipe: dict[str, Any] = {"steps": steps, "batch_size": 32, "lr": 0.015, "seed": seed}
    train_flow(
        flow, images[labels < digits], **recipe, loss=_likelihood_loss, checkpoint=checkpoint
    )

    test, truth = load_mnist("test")
    nats = -_held_out(flow.half().float(), test[truth < digits][:2000]).mean().item()
    return Trained(flow.half().eval(), config, recipe | {"digits": digits, "test_nll": nats})
