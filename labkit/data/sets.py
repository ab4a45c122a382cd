"""A data set to train on: square 8-bit images in memory, with their classes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labkit.assets import load_mnist
from labkit.bars import progress_bar
from labkit.data.folders import Item, split_pattern
from labkit.data.images import HoldsImages, ImageSet, size_of
from labkit.data.labels import labels_of, splits
from labkit.data.pixels import ValueRange, convert
from labkit.data.set_warnings import doubt
from labkit.metrics.arrays import check_count

SIZES = range(8, 129, 4)  # the U-Net halves its images twice
MAX_BYTES = 4 * 2**30


def _read(items: Sequence[Item], size: int | None, value_range: ValueRange) -> Tensor:
    """The images at one size; in colour only if some image has any."""
    source, parts, resized, chosen = ImageSet(list(items), value_range), [], 0, size
    with progress_bar(total=source.count, desc="reading", unit=" images", delay=5) as bar:
        for batch in source.batches():
            side = min(batch.shape[2:])
            size = size or (32 if side > 64 else max(SIZES[0], side - side % 4))
            if (batch == batch[:, :1]).all():
                batch = batch[:, :1]
            if (source.count or 0) * batch.shape[1] * size**2 > MAX_BYTES:
                raise ValueError(
                    f"{source.count:,} images of {size}×{size} take over {MAX_BYTES // 2**30} GiB "
                    "of memory. Choose a smaller size, or fewer images."
                )
            if batch.shape[2:] != (size, size):
                resized += len(batch)
            parts.append(convert(batch, None, size, "box"))
            bar.update(len(batch))
    if not parts:
        raise ValueError("The data set holds no images.")
    if resized and not chosen:
        doubt(
            f"Resized {resized:,} of {source.count:,} images to {size}×{size}. "
            "To choose the size, pass size= or --size."
        )
    channels = max(part.shape[1] for part in parts)
    return torch.from_numpy(np.concatenate([convert(x, channels, None, "box") for x in parts]))


@dataclass(frozen=True, repr=False, eq=False)
class DataSet(HoldsImages):
    """The images that a recipe trains on. :meth:`load` makes one.

    Attributes:
        name: The name that results and manifests show.
        images: uint8 ``(N, C, S, S)``.
        labels: int64 ``(N,)``, indices into ``classes``; None if there are none.
        classes: The name of each class.
        test: Images and labels that the source sets aside for testing, if it does.

    Example:
        >>> DataSet.load()
        mnist: 60,000 images of 1×28×28 in 10 classes, and 10,000 for testing
    """

    name: str
    images: Tensor
    labels: Tensor | None = None
    classes: tuple[str, ...] = ()
    test: tuple[Tensor, Tensor] | None = None

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] = "mnist:train",
        size: int | None = None,
        value_range: ValueRange = None,
    ) -> "DataSet":
        """Read a data set into memory.

        Args:
            source: A folder or ``.zip`` with a subfolder for each class, IDX files or their
                folder, or any other path that :func:`.ref_stats` takes.
            size: The side to resize to, a multiple of 4 from 8 to 128. By default it is the first
                image's shorter side, rounded down to such a multiple, or 32 if that is over 64.
            value_range: The values of black and white. It is required if the pixels are floats.
        """
        if size is not None:
            check_count(size, "size")
            if size not in SIZES:
                raise ValueError(f"size must be a multiple of 4 from 8 to 128; got {size}.")
        if str(source).startswith("mnist:"):
            return cls._mnist(str(source).removeprefix("mnist:"), size)
        path = Path(source).expanduser()
        training, held_out = splits(path)
        names = labels_of(training, path)
        truth = labels_of(held_out, path) if names and held_out else None
        images = _read([*training, *(held_out if truth else [])], size, value_range)
        name, n = Path(os.path.abspath(split_pattern(path)[0])).name, sum(map(size_of, training))
        # Names that are numbers sort as numbers, so that the class called 10 follows 9.
        classes = sorted(set(names or []), key=lambda x: (int(x) if x.isdecimal() else np.inf, x))
        if not names or len(classes) < 2:
            return cls(name, images[:n])
        if unknown := sorted(set(truth or []) - set(classes)):
            raise ValueError(f"The test images have a class, {unknown[0]}, that training lacks.")
        index = {label: i for i, label in enumerate(classes)}
        labels = torch.tensor([index[label] for label in names + (truth or [])])
        test = (images[n:], labels[n:]) if truth else None
        return cls(name, images[:n], labels[:n], tuple(classes), test)

    @classmethod
    def _mnist(cls, split: str, size: int | None) -> "DataSet":
        def load(split: str) -> tuple[Tensor, Tensor]:
            images, labels = load_mnist(split)
            return torch.from_numpy(convert(images.numpy(), None, size, "box")), labels

        test = load("test") if split == "train" else None
        return cls("mnist", *load(split), tuple("0123456789"), test)

    @property
    def shape(self) -> tuple[int, ...]:
        """``(C, S, S)`` of one image."""
        return tuple(self.images.shape[1:])

    def summary(self) -> dict[str, Any]:
        """What a manifest records about the data that its weights were trained on."""
        return {
            "name": self.name,
            "images": len(self.images),
            "shape": list(self.shape),
            "classes": list(self.classes),
        }

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.shape))
        classes = f"in {len(self.classes):,} classes" if self.classes else "without labels"
        test = f", and {len(self.test[0]):,} for testing" if self.test else ""
        return f"{self.name}: {len(self.images):,} images of {shape} {classes}{test}"
