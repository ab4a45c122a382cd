"""MNIST, by LeCun, Cortes and Burges. The credit and licence are in ``mnist/README.md``."""

import gzip

import numpy as np
import torch
from torch import Tensor

from labkit.assets.store import read_verified

_PREFIX = {"train": "train", "test": "t10k"}


def _read_idx(name: str, header: int) -> Tensor:
    content = gzip.decompress(read_verified(f"mnist/{name}-ubyte.gz"))
    return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())


def check_digits(images: Tensor) -> None:
    """Refuse ``images`` that are not in the form that :func:`load_mnist` returns."""
    if images.dtype != torch.uint8 or images.shape[1:] != (1, 28, 28):
        raise ValueError(
            "Pass uint8 images of shape (B, 1, 28, 28), as load_mnist returns them; "
            f"got {images.dtype} of shape {tuple(images.shape)}."
        )


def load_mnist(split: str) -> tuple[Tensor, Tensor]:
    """The ``"train"`` or ``"test"`` digits: uint8 images ``(N, 1, 28, 28)`` and int64 labels.

    Example:
        >>> images, labels = load_mnist("test")
        >>> images.shape, labels[:3]
        (torch.Size([10000, 1, 28, 28]), tensor([7, 2, 1]))
    """
    if split not in _PREFIX:
        raise ValueError(f"split must be 'train' or 'test'; got {split!r}.")
    images = _read_idx(f"{_PREFIX[split]}-images-idx3", header=16)
    labels = _read_idx(f"{_PREFIX[split]}-labels-idx1", header=8)
    return images.view(-1, 1, 28, 28), labels.long()
