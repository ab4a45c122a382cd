"""A feature network, with the preprocessing that it needs and a hash that identifies it."""

import copy
import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from labkit.data.pixels import Pixels, convert
from labkit.harness.domain import Domain
from labkit.harness.protocol import Protocol
from labkit.metrics.arrays import check_count
from labkit.nets.module_tools import check_device, fastest_layout, fingerprint, in_mode

MAX_FEATURES = 8192  # their covariance takes 512 MiB


def _tensors(module: nn.Module) -> Iterator[Tensor]:
    return chain(module.parameters(), module.buffers())


def weights_hash(module: nn.Module) -> str:
    """The SHA-256 of a module's layers, parameters and buffers, whatever device they are on."""
    parts: list[Tensor | str] = [f"{type(x).__name__}({x.extra_repr()})" for x in module.modules()]
    for tensor in _tensors(module):
        parts += [f"{tensor.dtype}{tuple(tensor.shape)}", tensor]
    return fingerprint(parts)


@contextmanager
def _measuring(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Eval mode, no gradients, and full float32 whatever the caller's autocast or TF32 settings."""
    on: Any = torch.backends
    with ExitStack() as stack:
        for switch in (on.cuda.matmul, on.cudnn.conv, on.mkldnn.matmul, on.mkldnn.conv):
            stack.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
            switch.fp32_precision = "ieee"
        with in_mode(module, False), torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield


def _first_weight(module: nn.Module) -> Tensor:
    """A tensor with the module's device and floating-point type."""
    floats = (tensor for tensor in _tensors(module) if tensor.is_floating_point())
    return next(floats, torch.empty(0, dtype=torch.float32))


@dataclass(frozen=True)
class Extractor:
    """Your own feature network, and the form in which it wants its images.

    A plain ``nn.Module`` also works as an extractor; its images are not converted or resized.
    It runs in eval mode, without autocast or TF32, and is left in the mode that it came in.

    Args:
        module: Maps floats ``(B, C, H, W)`` on [−1, 1] to features ``(B, d)``.
        channels: 1 or 3, to convert every image to grey or to RGB.
        size: Resize every image to ``size`` × ``size``.
        head: A module that maps features to class logits, for the Inception Score.
        name: What the protocol calls it; by default, the module's class.
        resample: Pillow's filter for the resizing.
        batch_size: Images per forward pass.
        weights: The hash that identifies it. By default it is known by a hash of ``module``'s
            layers and weights, and by its output on a fixed probe, both computed at each use.
        domain: What its training images look like, so that a set of another kind gets a warning.

    Example:
        >>> from labkit.harness import features
        >>> thumbnails = Extractor(nn.Flatten(), channels=1, size=4)
        >>> features(torch.zeros(2, 3, 64, 48, dtype=torch.uint8), thumbnails).shape
        (2, 16)
    """

    module: nn.Module
    channels: int | None = None
    size: int | None = None
    head: nn.Module | None = None
    name: str | None = None
    resample: str = "bicubic"
    batch_size: int = 64
    weights: str | None = None
    domain: Domain | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.module, nn.Module):
            raise TypeError(
                "An extractor is a name such as 'mnist', a folder from `labkit train classifier`, "
                f"or a torch.nn.Module; got {type(self.module).__name__}."
            )
        if self.channels not in (None, 1, 3):
            raise ValueError(f"channels must be 1, 3 or None; got {self.channels!r}.")
        if self.resample.upper() not in Image.Resampling.__members__:
            raise ValueError(f"resample must name a Pillow filter; got {self.resample!r}.")
        check_count(self.batch_size, "batch_size")
        if self.size is not None:
            check_count(self.size, "size")

    def _probe(self, shape: Sequence[int]) -> tuple[float, ...]:
        """``shape``, then eight sums over the features of two fixed images: noise and a ramp."""
        noise = np.frombuffer(hashlib.shake_128(b"probe").digest(math.prod(shape)), np.uint8)
        features = self(np.stack([noise, np.sort(noise)]).reshape(2, *shape)).ravel()
        sums = np.cos(np.outer(range(8), np.arange(len(features)))) @ features
        return *shape, *(float(f"{x:.7g}") for x in sums)

    def protocol(self, shape: Sequence[int] = ()) -> Protocol:
        """The part of a protocol that the extractor decides, for prepared images of ``shape``."""
        colour = {None: "channels as given", 1: "grey", 3: "RGB"}[self.channels]
        size = f"{self.size}×{self.size} ({self.resample})" if self.size else "size as given"
        return Protocol(
            extractor=self.name or type(self.module).__name__,
            weights=self.weights or weights_hash(self.module),
            preprocessing=f"8 bits, alpha over black, {colour}, {size}",
            probe=self._probe(shape) if shape and not self.weights else (),
        )

    def to(self, device: str | torch.device | None) -> "Extractor":
        """A copy on ``device``, which leaves the user's module where it is."""
        if device is None:
            return self
        check_device(device)
        module = copy.deepcopy(self.module).to(device)
        if torch.device(device).type == "mps":  # where channels_last is not safe
            fastest_layout(module)
        return replace(self, module=module)

    def prepare(self, batch: Pixels) -> Pixels:
        """Convert the channels and the size of each image, still in 8 bits."""
        return convert(batch, self.channels, self.size, self.resample)

    def __call__(self, batch: Pixels) -> NDArray:
        """The features ``(B, d)`` of a prepared batch."""
        like = _first_weight(self.module)
        x = torch.tensor(batch, device=like.device).to(like.dtype).div_(127.5).sub_(1)
        with _measuring(self.module, like.device):
            try:
                out = self.module(x)
            except RuntimeError as error:
                raise ValueError(
                    f"The extractor failed on a batch of shape {tuple(x.shape)}: {error}. If it "
                    "needs other images, pass Extractor(module, channels=…, size=…)."
                ) from error
        if not isinstance(out, Tensor) or out.ndim < 2 or len(out) != len(x):
            got = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise TypeError(f"The extractor must return a tensor ({len(x)}, d); got {got}.")
        if not 0 < out[0].numel() <= MAX_FEATURES:
            raise ValueError(
                f"The extractor returned {out[0].numel():,} features an image; the limit is "
                f"{MAX_FEATURES:,}. Pool over height and width."
            )
        out = out.flatten(1).cpu()  # before any cast: MPS has no float64
        features = (out if out.dtype == torch.float64 else out.float()).numpy()
        if not np.isfinite(features).all():
            raise ValueError("The extractor returned NaN or infinity. Check its weights.")
        return features

    def probabilities(self, features: NDArray) -> NDArray | None:
        """The class probabilities of ``features``, or None without a ``head``."""
        if self.head is None:
            return None
        like = _first_weight(self.head)
        with _measuring(self.head, like.device):
            return self.head(torch.tensor(features).to(like)).cpu().double().softmax(1).numpy()
