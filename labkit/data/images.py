"""Turn any ``images`` argument into a stream of uint8 batches ``(B, C, H, W)``."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from labkit.assets import load_mnist
from labkit.data.array_files import CHANNELS, Stored, to_numpy, without_spare_axes
from labkit.data.folders import find, is_collection
from labkit.data.image_files import MAX_PIXELS, ImageFile, Zipped, decode, naming, open_image
from labkit.data.pixels import Pixels, Quantiser, ValueRange

Images = Any
CHUNK = 200_000  # values converted at a time
_EXPECTED = "Pass a tensor or array (N, C, H, W), an iterable of such batches, or a path."
_ARRAYS = (np.ndarray, torch.Tensor)
_PATHS = (str, os.PathLike)
_FILES = (*_PATHS, Zipped, Stored)


def _axes(value: Any) -> int:
    return 3 if isinstance(value, Image.Image) else getattr(value, "ndim", 0)


def _is_labelled(item: Any) -> bool:
    """Whether ``item`` is ``(images, labels)``, as from a DataLoader or ``load_mnist``."""
    if not isinstance(item, tuple | list) or len(item) < 2 or _axes(item[0]) < 2:
        return False
    return all(_axes(labels) < min(3, _axes(item[0])) for labels in item[1:])


def _more_images(item: Any, count: int) -> bool:
    """Whether ``item``, beside ``count`` images, is a source of more and not their labels."""
    if isinstance(item, tuple | list):
        return len(item) != count or any(_axes(x) > 2 for x in item)
    return isinstance(item, (*_FILES, HoldsImages, Iterator, DataLoader, Dataset))


def _is_one_image(item: Any) -> bool:
    """Whether ``item`` is ``(H, W, C)`` or a square ``(H, W)``, and so not a batch of any kind."""
    shape = item.shape
    return (len(shape) == 3 and shape[2] in CHANNELS) or (len(shape) == 2 and shape[0] == shape[1])


def _channels_first(batch: Any) -> Any:
    """A batch ``(N, C, H, W)``, ``(N, H, W, C)`` or ``(N, H, W)`` as ``(N, C, H, W)``."""
    if batch.ndim == 5 and batch.shape[1] == 1:  # a stack of batches of one
        batch = batch[:, 0]
    shape = tuple(batch.shape)
    if len(shape) == 3 and shape[2] not in CHANNELS:
        batch = batch[:, None]
    elif len(shape) == 4 and shape[3] in CHANNELS and shape[1] not in CHANNELS:
        batch = batch.swapaxes(2, 3).swapaxes(1, 2)
    elif len(shape) != 4 or shape[1] not in CHANNELS:
        raise ValueError(
            f"Expected a set of images (N, C, H, W), (N, H, W, C) or (N, H, W), with 1, 3 or 4 "
            f"channels; got shape {shape}. One image is not a set, and flat rows need "
            "reshaping, such as x.reshape(-1, 1, 28, 28)."
        )
    if not 0 < batch.shape[2] * batch.shape[3] <= MAX_PIXELS:
        raise ValueError(f"An image must have 1 to {MAX_PIXELS:,} pixels; got shape {shape}.")
    return batch


def size_of(item: Any) -> int:
    """How many images a file or a stored array holds."""
    return item.shape[0] if isinstance(item, Stored) and not _is_one_image(item) else 1


def _on_black(colour: Pixels, alpha: NDArray) -> Pixels:
    """Lay images with that ``alpha`` over black."""
    flat = ((colour * alpha.astype(np.uint16) + 127) // 255).astype(np.uint8)
    if not flat.any() and alpha.min() < alpha.max():
        raise ValueError(
            "The picture is black on a transparent background, and would vanish over black. "
            "Save it on an opaque background."
        )
    return flat


class HoldsImages:
    """A base for classes, such as ``DataSet``, that can be passed in place of their ``images``."""

    images: Any


class ImageSet:
    """A set of images that can be read once. Labels in its batches go to ``on_labels``.

    Attributes:
        count: Its size, where that is known.
        file: The image file that the latest batch came from, if it came from one.
    """

    def __init__(
        self, images: Images, value_range: ValueRange, on_labels: Callable = lambda labels: None
    ) -> None:
        self._quantise, self._on_labels = Quantiser(value_range), on_labels
        self._grey_batches = False  # whether items have come as (B, H, W)
        self.file: ImageFile | None = None
        if isinstance(images, str) and images.startswith("mnist:"):
            images = load_mnist(images.removeprefix("mnist:"))[0]
        elif isinstance(images, _PATHS):
            images = find(images)
        elif isinstance(images, list | tuple) and all(isinstance(x, _PATHS) for x in images):
            images = [item for x in images for item in (find(x) if is_collection(x) else [x])]
        elif isinstance(images, HoldsImages):
            images = images.images
        if _is_labelled(images) and isinstance(first := images[0], _ARRAYS):
            images = images if any(_more_images(x, len(first)) for x in images[1:]) else first
        self.count: int | None = None
        if isinstance(images, _ARRAYS):
            images = [self._as_batch(images)]
            self.count = len(images[0])
        elif isinstance(images, Mapping) or not (
            isinstance(images, Iterable) or hasattr(images, "__getitem__")  # as a Dataset has
        ):
            raise TypeError(f"Expected a set of images; got {type(images).__name__}. {_EXPECTED}")
        elif isinstance(images, list) and all(isinstance(x, _FILES) for x in images):
            self.count = sum(map(size_of, images))
        self._items = images

    def _as_batch(self, item: Any) -> Any:
        """An array as ``(B, C, H, W)``. An ambiguous shape is an error."""
        item = item.reshape(without_spare_axes(item.shape)) if item.ndim > 3 else item
        if item.ndim == 3 and item.shape[2] not in CHANNELS:
            if len(item) in (3, 4) and not self._grey_batches:
                raise ValueError(
                    f"Shape {tuple(item.shape)} could be one colour image or {len(item)} grey "
                    "ones; expected (N, C, H, W). Add the missing axis: x[None] for one image, "
                    "x[:, None] for grey ones."
                )
            self._grey_batches = len(item) > 1
        return _channels_first(item)

    def _picture(self, image: Image.Image) -> Pixels:
        colour, alpha = decode(image, self.file)
        pixels = self._quantise.from_file(colour.transpose(2, 0, 1)[None], self.file or "an image")
        return pixels if alpha is None else _on_black(pixels, alpha)

    def _pixels(self, batch: Any) -> Iterator[Pixels]:
        """An array ``(B, C, H, W)`` in 8 bits, a few images at a time."""
        step = 1 + CHUNK // int(np.prod(batch.shape[1:]))
        for start in range(0, len(batch), step):
            part = to_numpy(batch[start : start + step])
            if part.dtype.kind not in "biuf":
                raise TypeError(f"Pixels must be real numbers; got dtype {part.dtype}. {_EXPECTED}")
            pixels = self._quantise(part)
            yield _on_black(pixels[:, :3], pixels[:, 3:]) if pixels.shape[1] == 4 else pixels

    def _stored(self, array: Stored) -> Iterator[Pixels]:
        """Read an array on disk in pieces. Which axis is which is decided from its full shape."""
        one, blank = _is_one_image(array), np.broadcast_to(0, array.shape)
        with naming(array.path, ""):
            self._as_batch(blank[None] if one else blank)
        for chunk in [array.read()[None]] if one else array.chunks():
            with naming(array.path, ""):
                yield from self._pixels(_channels_first(chunk))

    def _read(self, item: Any) -> Iterator[Pixels]:
        self.file = None
        if labelled := _is_labelled(item):
            self._on_labels(item[1])
        if labelled or (isinstance(item, tuple | list) and len(item) == 1):
            item = item[0]
        if isinstance(item, _PATHS) and is_collection(item):
            for part in find(item):
                yield from self._read(part)
        elif isinstance(item, str | os.PathLike | Zipped):
            self.file = item
            with open_image(item) as image:
                picture = self._picture(image)
            yield picture
        elif isinstance(item, Image.Image):
            yield self._picture(item)
        elif isinstance(item, Stored):
            yield from self._stored(item)
        elif isinstance(item, _ARRAYS):
            yield from self._pixels(self._as_batch(item[None] if _is_one_image(item) else item))
        else:
            raise TypeError(
                f"Expected batches of images, or (images, labels); got {type(item).__name__}. "
                "Pick the images out, as in (batch['image'] for batch in loader)."
            )

    def batches(self, limit: int | None = None) -> Iterator[Pixels]:
        """Grey or RGB batches of any size, stopping after ``limit`` images."""
        seen = 0
        for batch in (batch for item in self._items for batch in self._read(item)):
            yield batch if limit is None else batch[: limit - seen]
            seen += len(batch)
            if limit is not None and seen >= limit:
                break
        self._quantise.finish()
