"""Read a set once, and keep its moments, its images' hashes, and some or all of its features."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labkit.data.pixels import Pixels
from labkit.data.set_warnings import doubt
from labkit.metrics.arrays import Array
from labkit.metrics.moments import Moments

KEEP = 10_000  # reference images whose features KID, precision and recall use
REPEATS = 0.01  # the share allowed without a warning; real data sets hold a few
SMALL = 2**23  # features in all, 32 MB, that a reference may keep to be searched for near copies


class Kept(NamedTuple):
    """The features of the images with the smallest hashes, and those hashes as ``keys``.

    That is a random sample which depends neither on the images' order nor on their sharding.
    """

    keys: NDArray
    features: NDArray

    @classmethod
    def smallest(cls, parts: Iterable["Kept"], count: int) -> "Kept":
        """The ``count`` images with the smallest hashes in all the ``parts``."""
        keys, features = map(np.concatenate, zip(*parts, strict=True))
        chosen = np.argsort(keys, kind="stable")[:count]
        return cls(keys[chosen], features[chosen])

    def distinct(self) -> NDArray:
        """The features, with one row for an image that is repeated."""
        return self.features[np.unique(self.keys, return_index=True)[1]]


class Scan(NamedTuple):
    """What is left of a set after one pass.

    Attributes:
        features: Those of every image, or only their moments.
        hashes: 8 bytes of each image's hash, in order.
        fingerprint: That of the whole set.
        kept: A sample of the features.
        shape: The smallest ``(C, H, W)`` that the extractor was given.
    """

    features: Array | Moments
    hashes: NDArray
    fingerprint: str
    kept: Kept
    shape: tuple[int, ...]


def default_keep(d: int) -> int:
    """How many images' features a reference keeps, if each has ``d``."""
    return max(KEEP, SMALL // d)


def fingerprint(numbers: Iterable[int]) -> str:
    """A sum of hashes, so that neither order nor sharding changes it."""
    return f"{sum(numbers) % 2**256:064x}"


def check_repeats(hashes: NDArray) -> None:
    """Warn if a set holds images more than once."""
    n, distinct = len(hashes), 1 + np.count_nonzero(np.diff(np.sort(hashes)))
    if n - distinct > REPEATS * n:
        doubt(
            f"The set repeats images: only {distinct:,} of {n:,} are distinct. Repeats raise the "
            "FID, and make the set look larger than it is. If you sampled in a loop, give each "
            "call its own seed. Otherwise images are stored twice, or the generator has collapsed."
        )


def _digests(batch: Pixels) -> list[bytes]:
    """The SHA-256 of each prepared image."""
    shape, data, size = repr(batch.shape[1:]).encode(), batch.tobytes(), batch[0].nbytes
    return [hashlib.sha256(shape + data[i : i + size]).digest() for i in range(0, len(data), size)]


def _folded(moments: Moments | None, parts: list[NDArray]) -> Moments:
    new = Moments.of(np.concatenate(parts, dtype=np.float64))
    return new if moments is None else moments.merge(new)


def scan(batches: Iterable[tuple[Pixels, NDArray]], keep: int | None, hold: bool = False) -> Scan:
    """Summarise ``batches`` of images with their features, and ``keep`` a sample of those.

    Features are folded into their moments every few megabytes, unless ``hold`` keeps them all.
    """
    moments, parts, hashes, samples, shapes = None, list[NDArray](), [], [], set()
    total = unfolded = sampled = 0
    for batch, features in batches:
        d = features.shape[1]
        if not hold and unfolded > max(d, 2**20 // d):
            moments, parts, unfolded = _folded(moments, parts), [], 0
        parts.append(features)
        unfolded += len(batch)
        shapes.add(batch.shape[1:])
        digests = _digests(batch)
        total += sum(map(int.from_bytes, digests))
        hashes.append(np.frombuffer(b"".join(digests), "<u8")[::4].copy())
        samples.append(Kept(hashes[-1], features))
        count = default_keep(d) if keep is None else keep
        if (sampled := sampled + len(batch)) > 1.5 * count:
            samples, sampled = [Kept.smallest(samples, count)], count
    whole = np.concatenate(parts, dtype=np.float64) if moments is None else _folded(moments, parts)
    kept = Kept.smallest(samples, count)
    return Scan(whole, np.concatenate(hashes), fingerprint([total]), kept, min(shapes))
