"""Notice when a set copies the images of the reference, exactly or nearly."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from labkit.data.set_warnings import doubt
from labkit.harness.reference import RefStats
from labkit.harness.scan import Scan
from labkit.metrics.neighbours import nearest

COPIES = 0.001  # the share allowed without a warning; real data sets hold a few
CLOSE = 0.5  # a near copy's distance to its nearest reference image, over that to the second
BASELINE = 4000  # reference images that show how often that happens by chance
CHANCE = 1e-3  # the p-value below which near copies are reported


def _closely_matched(points: NDArray, real: NDArray, skip: NDArray | None = None) -> NDArray:
    """The rows of ``real`` that some of ``points`` lie suspiciously close to."""
    index, squared = nearest(points, real, k=2, skip=skip)
    return index[squared[:, 0] < CLOSE**2 * squared[:, 1], 0]


def near_copies(points: NDArray, real: NDArray) -> int:
    """How many ``points`` are near copies of ``real`` ones, or 0 if chance explains them.

    The baseline is how often a real point is as close to another. Several points around one real
    point count once in the test, because a collapsed generator could be there by chance.
    """
    if len(real) < 3 or len(points) == 0:
        return 0
    matched, n, m = _closely_matched(points, real), len(points), min(len(real), BASELINE)
    found = len(np.unique(matched))

    def beyond_chance(usual: int) -> bool:
        tail = bdtrc(found - 1, found + usual, n / (n + m))
        return found / n > 3 * usual / m and tail < CHANCE

    if not beyond_chance(0):  # true of most sets, and saves computing the baseline
        return 0
    return len(matched) if beyond_chance(len(_closely_matched(real[:m], real, np.arange(m)))) else 0


def check_copies(scan: Scan, ref: RefStats) -> bool:
    """Warn of copies of the reference's images. Say if there are any."""
    n_reference = ref.n or 0

    def warn(cause: str, checked: int) -> None:
        limit = f" Only {checked:,} of its {n_reference:,} images could be checked, so expect more."
        doubt(
            f"{cause} copies of reference images.{limit if checked < n_reference else ''} "
            "Copies get the best scores of all, and show nothing of a generator. Score held-out or "
            "newly drawn images, and look at sample_panel(images, nearest=real_images)."
        )

    if (hashes := ref.known_hashes()) is None:
        return False
    exact, n = int(np.isin(scan.hashes, hashes).sum()), len(scan.hashes)
    if exact > COPIES * n:
        warn(f"{exact:,} of {n:,} images are exact", len(hashes))
    points = scan.kept.features[~np.isin(scan.kept.keys, hashes)]
    if ref.searched and (near := near_copies(points, ref.searched.distinct())):
        warn(f"{near:,} of {len(points):,} images checked are near", len(ref.searched.keys))
        return True
    return exact > COPIES * n
