"""The protocol of the problem set's open task, which the notebook and the class table share."""

import io
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import chdtr

from labkit import harness, metrics
from labkit.assets import load_mnist
from labkit.course.disguised_digits import count_copies
from labkit.data.images import Images, ImageSet
from labkit.data.pixels import Pixels, ValueRange
from labkit.data.set_warnings import collecting
from labkit.files import write_atomically
from labkit.harness.networks import as_extractor

N = 2000
MEDALS = {"gold": 0.9, "silver": 1.4, "bronze": 8.0}  # benchmarks/open_task.py reaches each
COPIES = 0.01  # the share of suspects that passes: honest sets hold a few
CHANCE = 1e-3  # how often independent draws fail each test of even classes


@cache
def reference() -> harness.RefStats:
    """All 60,000 training digits, under the ``mnist`` extractor."""
    return harness.ref_stats("mnist:train", progress=False)


def read(images: Images, value_range: ValueRange = None) -> Pixels:
    """``images`` in 8 bits, once it is clear that they are ``N`` grey images of 28×28."""
    batches = []
    for batch in ImageSet(images, value_range).batches(N + 1):
        if batch.shape[1:] != (1, 28, 28):
            raise ValueError(f"Each image must have the shape (1, 28, 28); got {batch.shape[1:]}.")
        batches.append(batch)
    if (n := sum(map(len, batches))) != N:
        got = "more" if n > N else f"{n:,}"
        raise ValueError(f"FID depends on the count, so give exactly {N:,} images; got {got}.")
    return np.concatenate(batches)


def _too_even(images: Pixels) -> bool:
    """Whether the classes' counts are closer to equal, or to MNIST's, than chance allows."""
    probabilities = as_extractor("mnist").probabilities(harness.features(images, progress=False))
    assert probabilities is not None
    counts = np.bincount(probabilities.argmax(1), minlength=10)
    labels = load_mnist("train")[1]
    targets = np.full(10, N / 10), N * np.bincount(labels) / len(labels)
    return any(chdtr(9, ((counts - e) ** 2 / e).sum()) < CHANCE for e in targets)


def score(images: Images, value_range: ValueRange = None) -> harness.Score:
    """The FID under the open task's protocol, with its interval and all the ``warnings``.

    Example:
        >>> score(load_mnist("test")[0][:10])
        Traceback (most recent call last):
        ValueError: FID depends on the count, so give exactly 2,000 images; got 10.
    """
    doubts: list[str] = []
    with collecting(doubts):
        pixels, ref = read(images, value_range), reference()
        result = harness.fid(pixels, ref, interval=True, progress=False)
        even = _too_even(pixels)
    if (copies := count_copies(pixels)) > COPIES * N:
        doubts.insert(
            0,
            f"{copies:,} of {N:,} images are copies of MNIST's digits, exact or lightly changed. "
            "Hand in what a model draws.",
        )
    if even:
        doubts.append(
            "The classes are more evenly filled than chance allows. That lowers the FID without "
            "improving the model. Draw each image's label at random."
        )
    if result.value < metrics.fid_bias(ref.sigma, len(load_mnist("train")[1]), N) / 2:
        doubts.append(
            "The FID is under half of what a perfect generator would get. Independent samples "
            "cannot do that, so do not pick or adjust them to fit the reference."
        )
    return replace(result, warnings=tuple(dict.fromkeys([*doubts, *result.warnings])))


def medal(result: harness.Score) -> str:
    """``"gold"``, ``"silver"``, ``"bronze"`` or ``"no medal"``. A set with a warning gets none."""
    earned = (name for name, most in MEDALS.items() if result.value <= most)
    return "no medal" if result.warnings else next(earned, "no medal")


def save(
    images: Images,
    value_range: ValueRange = None,
    path: str | os.PathLike[str] = "samples.npz",
    *,
    overwrite: bool = False,
) -> None:
    """Write the file to hand in: one uint8 array ``(N, 1, 28, 28)``.

    Raises:
        FileExistsError: If ``path`` holds anything else, unless ``overwrite`` is set.
    """
    pixels, path = read(images, value_range), Path(path).expanduser()
    if path.exists() and not overwrite:
        with suppress(ValueError):
            if np.array_equal(read(path), pixels):
                return
        raise FileExistsError(
            f"{path} holds other samples, which may be better. Pass overwrite=True to replace them."
        )
    np.savez_compressed(buffer := io.BytesIO(), images=pixels)
    write_atomically(path, buffer.getvalue())
