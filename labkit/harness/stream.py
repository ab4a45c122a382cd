"""Read a set of images once: open it, check it, and run the extractor on each batch."""

import hashlib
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
from labkit.metrics.moments import Moments

MAX_HELD = 200_000  # images whose features may be in memory at once
MAX_BATCH_BYTES = 2**25  # of pixels; large images go through in smaller batches

ValueRanges = ValueRange | Sequence[ValueRange] | Mapping[str, ValueRange]


class Source:
    """An opened set of ``images``, the ``name`` that messages give it, and the doubts about it."""

    def __init__(self, images: Images, value_range: ValueRange, name: str | None = None) -> None:
        self.name = name
        self.doubts: list[str] = []
        with self.examined():
            self.images = ImageSet.of(images, value_range)

    @classmethod
    def of(cls, images: Images, value_range: ValueRange, name: str | None = None) -> "Source":
        """Wrap ``images`` in a ``Source``, unless it is one already."""
        return images if isinstance(images, cls) else cls(images, value_range, name)

    def named(self, message: str) -> str:
        """``message``, saying which set it is about."""
        return f"{self.name}: {message}" if self.name else message

    @contextmanager
    def examined(self) -> Iterator[None]:
        """Within this block, warnings go into ``doubts``, and errors start with the set's name."""
        try:
            with collecting(self.doubts):
                yield
        except (ValueError, TypeError, OSError) as error:
            if len(error.args) == 1:
                error.args = (self.named(error.args[0]),)
            raise


def value_ranges(value_range: ValueRanges, names: Sequence[str]) -> list[ValueRange]:
    """A range for each of the sets ``names``, given one shared range, a list or a dict."""
    given: Any = value_range
    if isinstance(given, Mapping):
        if not set(given) <= set(names):
            raise ValueError(f"value_range names {list(given)}, but the sets are {list(names)}.")
        return [given.get(name) for name in names]
    if not isinstance(given, list | tuple) or not any(x is None or np.ndim(x) for x in given):
        return [given] * len(names)
    if len(given) != len(names):
        raise ValueError(
            f"Got {len(given)} value ranges for {len(names)} sets. Give one pair (black, white) "
            "for all, or one for each set, with None for uint8 images."
        )
    return list(given)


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


def extract(
    images: ImageSet, extractor: Extractor, progress: bool | None
) -> Iterator[tuple[Pixels, NDArray]]:
    """Each prepared batch with its features. By default a bar appears after a few seconds."""
    check_enough(images.count, least=1)
    batches = guarded(images.batches(), extractor)
    quiet = {"disable": True} if progress is False else {}  # else TQDM_DISABLE decides
    first = None
    with progress_bar(
        total=images.count, unit=" images", delay=0 if progress else 5, **quiet
    ) as bar:
        for batch in _rebatched(map(extractor.prepare, batches), extractor.batch_size):
            features = extractor(batch)
            first = first or (batch.shape[1], features.shape[1])
            if first != (batch.shape[1], features.shape[1]):
                raise ValueError(
                    "The images differ in channels or size, and so do their features. "
                    "Pass Extractor(module, channels=…, size=…) to convert them."
                )
            yield batch, features
            bar.update(len(batch))
    check_enough(0 if first is None else None, least=1)


def check_enough(count: int | None, least: int = 2) -> None:
    """Refuse a set known to hold fewer than ``least`` images."""
    if count is not None and count < least:
        spent = " An iterator can be read only once." if count == 0 else ""
        raise ValueError(
            f"Got {count} image{'s' * (count != 1)}, and need at least {max(least, 2)} images. "
            f"Pass a whole set, as (N, C, H, W): FID wants thousands.{spent}"
        )


def check_held(count: int | None) -> None:
    """Refuse a set too large for all its features to be in memory."""
    if count is not None and count > MAX_HELD:
        raise ValueError(
            f"This keeps every image's features in memory, so it takes at most {MAX_HELD:,} "
            "images. Pass fewer, or use plain fid, which has no limit."
        )


def all_features(images: ImageSet, extractor: Extractor, progress: bool | None) -> NDArray:
    """The features ``(N, d)`` of every image, in float64."""
    check_held(images.count)
    parts, count = [], 0
    for _, part in extract(images, extractor, progress):
        parts.append(part)
        check_held(count := count + len(part))
    return np.concatenate(parts, dtype=np.float64)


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
    source = ImageSet.of(images, value_range)
    return all_features(source, as_extractor(extractor).to(device), progress)


def digests(batch: Pixels) -> list[bytes]:
    """The SHA-256 of each prepared image."""
    shape, data, size = repr(batch.shape[1:]).encode(), batch.tobytes(), batch[0].nbytes
    return [hashlib.sha256(shape + data[i : i + size]).digest() for i in range(0, len(data), size)]


class RunningMoments:
    """The moments of a stream of features. Memory stays bounded unless ``hold`` keeps them all."""

    def __init__(self, hold: bool = False) -> None:
        self.hold, self.count, self._held = hold, 0, 0
        self._parts: list[NDArray] = []
        self._folded: Moments | None = None

    def add(self, features: NDArray) -> None:
        """Take in a batch ``(B, d)``."""
        self._parts.append(features)
        self.count, self._held = self.count + len(features), self._held + len(features)
        d = features.shape[1]
        if self.hold:
            check_held(self.count)
        elif self._held > max(d, 2**20 // d):
            self.moments()

    def few(self) -> NDArray | None:
        """All the features so far, if none has been folded into the moments yet."""
        return np.concatenate(self._parts, dtype=np.float64) if self._folded is None else None

    def moments(self) -> Moments:
        """The moments of all the features so far."""
        if self._parts:
            new = Moments.of(np.concatenate(self._parts, dtype=np.float64))
            self._folded = new if self._folded is None else self._folded.merge(new)
            self._parts, self._held = [], 0
        assert self._folded is not None
        return self._folded
