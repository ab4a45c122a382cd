"""Read a set of images once: open it, check it, and run the extractor on each batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.bars import progress_bar
from labkit.data.images import Images, ImageSet
from labkit.data.pixels import Pixels, ValueRange
from labkit.data.set_warnings import collecting
from labkit.harness.extractor import Extractor
from labkit.harness.guard import guarded
from labkit.harness.networks import ExtractorLike, as_extractor

MAX_HELD = 200_000  # images whose features may be in memory at once
MAX_BATCH_BYTES = 2**25  # of pixels; large images go through in smaller batches

ValueRanges = ValueRange | Sequence[ValueRange] | Mapping[str, ValueRange]


class Source(ImageSet):
    """A set of images with the ``name`` that messages give it, and the ``doubts`` about it."""

    def __init__(self, images: Images, value_range: ValueRange, name: str = "") -> None:
        self.prefix = f"{name}: " if name else ""
        self.doubts: list[str] = []
        with self.examined():
            super().__init__(images, value_range)

    @classmethod
    def of(cls, images: Images, value_range: ValueRange, least: int, name: str = "") -> "Source":
        """Open ``images`` unless they are open, and refuse them if known to be under ``least``."""
        source = images if isinstance(images, cls) else cls(images, value_range, name)
        with source.examined():
            _check_size(source.count, least)
        return source

    def warnings(self) -> list[str]:
        """The doubts, each saying which set it is about."""
        return [self.prefix + message for message in self.doubts]

    @contextmanager
    def examined(self) -> Iterator[None]:
        """Within this block, warnings go into ``doubts``, and errors start with the set's name."""
        try:
            with collecting(self.doubts):
                yield
        except (ValueError, TypeError, OSError) as error:
            if len(error.args) == 1:
                error.args = (f"{self.prefix}{error.args[0]}",)
            raise


def value_ranges(value_range: ValueRanges, names: Sequence[str]) -> dict[str, ValueRange]:
    """A range for each of the sets ``names``, given one shared range, a list or a dict."""
    given: Any = value_range
    if isinstance(given, Mapping):
        if not set(given) <= set(names):
            raise ValueError(f"value_range names {list(given)}, but the sets are {list(names)}.")
        return {name: given.get(name) for name in names}
    if not isinstance(given, list | tuple) or not any(x is None or np.ndim(x) for x in given):
        return dict.fromkeys(names, given)
    if len(given) != len(names):
        raise ValueError(
            f"Got {len(given)} value ranges for {len(names)} sets. Give one pair (black, white) "
            "for all, or one for each set, with None for uint8 images."
        )
    return dict(zip(names, given, strict=True))


def _rebatched(batches: Iterable[Pixels], size: int) -> Iterator[Pixels]:
    """Batches of one ``size``, so that the caller's batching can't change the rounding."""
    for shape, run in groupby(batches, key=lambda batch: batch.shape[1:]):
        fitting = max(1, min(size, MAX_BATCH_BYTES // int(np.prod(shape))))
        out, filled = np.empty((fitting, *shape), np.uint8), 0
        for batch in run:
            while len(batch):
                part, batch = batch[: fitting - filled], batch[fitting - filled :]
                out[filled : filled + len(part)] = part
                filled += len(part)
                if filled == fitting:
                    yield out
                    out, filled = np.empty_like(out), 0
        if filled:
            yield out[:filled]


def _check_size(count: int | None, least: int, hold: bool = False) -> None:
    """Refuse a set known to have fewer than ``least`` images, or too many to ``hold``."""
    if count is not None and count < least:
        images = "1 image" if count == 1 else f"{count} images"
        spent = " An iterator can be read only once." if count == 0 else ""
        raise ValueError(
            f"Got {images}, and need at least {max(least, 2)} images. "
            f"Pass a whole set, as (N, C, H, W): FID wants thousands.{spent}"
        )
    if hold and (count or 0) > MAX_HELD:
        raise ValueError(
            f"This keeps every image's features in memory, so it takes at most {MAX_HELD:,} "
            "images. Pass fewer, or use plain fid, which has no limit."
        )


def extract(
    images: ImageSet, extractor: Extractor, progress: bool | None, least: int, hold: bool = False
) -> Iterator[tuple[Pixels, NDArray]]:
    """Each prepared batch with its features. By default a bar appears after a few seconds."""
    _check_size(images.count, least, hold)
    prepared = map(extractor.prepare, guarded(images, extractor))
    quiet = {"disable": True} if progress is False else {}  # else TQDM_DISABLE decides
    bar = progress_bar(total=images.count, unit=" images", delay=0 if progress else 5, **quiet)
    count, forms = 0, set()
    with bar:
        for batch in _rebatched(prepared, extractor.batch_size):
            _check_size(count := count + len(batch), 0, hold)
            features = extractor(batch)
            forms.add((batch.shape[1], features.shape[1]))
            if len(forms) > 1:
                raise ValueError(
                    "The images differ in channels or size, and so do their features. "
                    "Pass Extractor(module, channels=…, size=…) to convert them."
                )
            yield batch, features
            bar.update(len(batch))
    _check_size(count, least)


def features(
    images: Images,
    extractor: ExtractorLike = "mnist",
    value_range: ValueRange = None,
    *,
    device: str | None = None,
    progress: bool | None = None,
) -> NDArray:
    """The features of ``images``, in their order: a float64 array ``(N, d)``.

    The arguments are those of :func:`ref_stats`.

    Example:
        >>> from labkit import load_mnist
        >>> features(load_mnist("test")[0][:5]).shape
        (5, 64)
    """
    source, network = ImageSet(images, value_range), as_extractor(extractor).to(device)
    parts = [part for _, part in extract(source, network, progress, least=1, hold=True)]
    return np.concatenate(parts, dtype=np.float64)
