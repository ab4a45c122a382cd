"""The Kernel Inception Distance, which unlike FID has no bias."""

from typing import Any, NamedTuple

import numpy as np

from labkit.metrics.arrays import Array, as_feature_sets, check_count
from labkit.metrics.estimate import prints_as_number


@prints_as_number
class KID(NamedTuple):
    """The ``mean`` and standard deviation ``std`` over subsets, and the ``subset_size`` used."""

    mean: float
    std: float
    subset_size: int


def _mean_kernel(x: Array, y: Array) -> float:
    """The mean of (x·y/d + 1)³ over all pairs but those of a sample with itself."""
    base = x @ y.T
    base /= x.shape[1]
    base += 1
    if x is y:
        np.fill_diagonal(base, 0)
    return np.einsum("ij,ij,ij->", base, base, base) / (len(x) * (len(y) - (x is y)))


def kid(
    *, real: Any, generated: Any, subsets: int = 100, subset_size: int = 1000, seed: int = 0
) -> KID:
    r"""The Kernel Inception Distance of Bińkowski et al. (2018).

    .. math::
        &\mathbb{E}\,k(x, x') + \mathbb{E}\,k(y, y') - 2\,\mathbb{E}\,k(x, y) \\
        &k(x, y) = (x \cdot y / d + 1)^3

    The estimate is unbiased, so it is negative about half the time when the sets are alike.

    Args:
        real: Features ``(n, d)``.
        generated: Features ``(m, d)``.
        subsets: How many random subsets to average over. They overlap, so ``std`` is their
            spread and not a standard error.
        subset_size: The samples drawn from each set per subset; capped at the smaller set's size.
        seed: Seeds the draws.

    Example:
        >>> kid(real=[[0.0], [0.0]], generated=[[1.0], [1.0]])
        KID(mean=7.0, std=0.0, subset_size=2)
    """
    real, generated = as_feature_sets(real, generated)
    check_count(subsets, "subsets")
    check_count(subset_size, "subset_size", least=2)
    size = min(subset_size, len(real), len(generated))
    if size == len(real) == len(generated):
        subsets = 1  # every subset would be the whole of both sets
    rng, estimates = np.random.default_rng(seed), []
    for _ in range(subsets):
        x, y = rng.choice(real, size, replace=False), rng.choice(generated, size, replace=False)
        estimates.append(_mean_kernel(x, x) + _mean_kernel(y, y) - 2 * _mean_kernel(x, y))
    return KID(float(np.mean(estimates)), float(np.std(estimates)), size)
