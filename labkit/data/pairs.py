"""Read a training set into memory, so that every image keeps its own label."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from labkit.data.folders import Item, find
from labkit.data.images import HoldsImages, Images, ImageSet
from labkit.data.pixels import ValueRange

_NUMBER = re.compile(r"\d+")


def _in_fixed_order(images: Images) -> bool:
    """Whether the images surely come in the order in which their owner sees them."""
    if isinstance(images, data.DataLoader):
        sampler = getattr(images.batch_sampler, "sampler", images.batch_sampler or images.sampler)
        return isinstance(sampler, data.SequentialSampler)
    indexed = hasattr(images, "__getitem__") and not isinstance(images, data.IterableDataset)
    return indexed or isinstance(images, os.PathLike | HoldsImages)


def _require_one_order(items: Sequence[Item]) -> None:
    """Refuse numbered files whose order by name is not their order by number."""
    for first, second in pairwise(str(getattr(item, "path", item)) for item in items):
        numbers = [list(map(int, _NUMBER.findall(name))) for name in (first, second)]
        if _NUMBER.split(first) == _NUMBER.split(second) and numbers[0] > numbers[1]:
            raise ValueError(
                f"By name, {first} comes before {second}, so it is not clear which order the "
                "labels are in. Pass a list of the files, in the order of their labels."
            )


def read_pairs(
    images: Images, labels: Tensor | None, value_range: ValueRange, *, need_labels: bool
) -> tuple[Tensor, Tensor | None]:
    """Return uint8 images ``(N, C, H, W)``, and the label of each or None.

    A stream such as a shuffling ``DataLoader`` has an order of its own, so only the labels in its
    batches can be right. Those are also taken if ``need_labels`` and no ``labels`` are given.
    """
    is_path = isinstance(images, str | os.PathLike) and not str(images).startswith("mnist:")
    if is_path and labels is not None:
        _require_one_order(images := find(images))
    fixed, carried = _in_fixed_order(images), list[Any]()
    batches = list(ImageSet(images, value_range, on_labels=carried.append).batches())
    if not batches:
        raise ValueError("There are no images to train on. Pass (N, C, H, W), with N > 0.")
    if len(shapes := {batch.shape[1:] for batch in batches}) > 1:
        raise ValueError(
            f"The images differ in shape, as {shapes.pop()} and {shapes.pop()} do. "
            "DataSet.load(path, size=…) resizes them."
        )
    pixels = torch.from_numpy(np.concatenate(batches))
    if labels is None and not need_labels:
        return pixels, None
    own = torch.cat([torch.as_tensor(y).cpu().reshape(-1) for y in carried]) if carried else None
    if labels is None:
        return pixels, own
    if own is not None and sorted(own.tolist()) == sorted(labels.tolist()):
        if not fixed or own.tolist() == labels.tolist():
            return pixels, own
    elif fixed:  # the images carry no labels, or another kind
        return pixels, labels
    raise ValueError(
        "These images may come in any order, so they cannot be paired with the labels that you "
        "passed. Let each batch be (images, labels) and leave labels out, or pass two tensors."
    )
