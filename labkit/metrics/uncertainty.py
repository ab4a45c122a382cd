"""How far an FID would move with other samples, or with more, from the same generator.

The reference statistics ``mu`` and ``sigma`` count as fixed. Every subset is drawn at random, so
the order of the samples doesn't matter; the samples must be independent draws. Exact repeats
are allowed if ``keys``, such as the images' hashes, identify them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from labkit.metrics.arrays import Array
from labkit.metrics.frechet import TOLERANCE, frechet_to_features

GROUPS = 20  # of the jackknife, and so the fewest samples that it can use
SIZES = 15  # of the extrapolation
WINDOWS = 3  # subsets averaged at each size


class Jackknife(NamedTuple):
    """An FID's ``value``, with estimates of its ``bias`` and its standard ``error``."""

    value: float
    bias: float
    error: float


class Extrapolation(NamedTuple):
    """FID∞ as ``value``, and an interval for it from ``low`` to ``high``."""

    value: float
    low: float
    high: float


class Verdict(NamedTuple):
    """The ``winner``, FID(A) − FID(B) as ``difference``, and the ``margin`` it had to clear."""

    winner: str
    difference: float
    margin: float


def _groups(n: int, seed: int, keys: NDArray | None) -> NDArray:
    """A random group for each sample. Equal keys share a group, if enough keys differ."""
    draw = np.arange(n)
    if keys is not None:
        _, first, repeats = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) >= GROUPS:
            draw = first.argsort().argsort()[repeats]  # numbered in the order they first come
    return np.random.default_rng(seed).permutation(draw.max() + 1)[draw] % GROUPS


def jackknife(
    mu: Array, sigma: Array, features: Array, seed: int = 0, keys: NDArray | None = None
) -> Jackknife:
    """Leave out each of twenty random groups in turn, and see how the FID moves.

    Samples with equal ``keys`` are one draw, repeated. They are left out together, so that they
    don't pass for independent evidence.
    """
    group = _groups(len(features), seed, keys)
    value = frechet_to_features(mu, sigma, features)
    without = [frechet_to_features(mu, sigma, features[group != g]) for g in range(GROUPS)]
    bias, variance = (GROUPS - 1) * (np.mean(without) - value), (GROUPS - 1) * np.var(without)
    return Jackknife(value, float(bias), float(np.sqrt(variance)))


def fid_infinity(
    mu: Array, sigma: Array, features: Array, seed: int = 0, keys: NDArray | None = None
) -> Extrapolation:
    """The FID that unlimited samples would give (Chong and Forsyth, 2020), with a 95% interval.

    FID's bias falls like 1/n, so a line through FID against 1/n meets the axis at the unbiased
    value. The line is fitted at fifteen sizes from n/2 to n, all of which should exceed d. The
    interval is Student's, on the jackknife's standard error. Because the line is not quite
    straight, it is widened by the gap between FID∞ and the jackknife's own correction.
    """
    n, rng = len(features), np.random.default_rng(seed)
    spread = jackknife(mu, sigma, features, seed, keys)
    sizes, values = np.linspace(n // 2, n, SIZES).astype(int), []
    for size in sizes[:-1]:
        # Evenly spaced windows on one shuffle use every sample about equally often.
        order = rng.permutation(n)
        windows = (np.roll(order, w * n // WINDOWS)[:size] for w in range(WINDOWS))
        values.append(np.mean([frechet_to_features(mu, sigma, features[w]) for w in windows]))
    _, limit = np.polyfit(n / sizes, np.append(values, spread.value), deg=1)
    disagreement = abs(limit - (spread.value - spread.bias))
    margin = stdtrit(GROUPS - 1, 0.975) * spread.error + disagreement
    return Extrapolation(*(max(float(x), 0.0) for x in (limit, limit - margin, limit + margin)))


def judge(a: Jackknife, b: Jackknife, error_rate: float = 0.05) -> Verdict:
    """Name the lower FID only if neither chance nor a difference in bias explains the gap."""
    difference = a.value - b.value
    corrected = difference - (a.bias - b.bias)  # at equal n, a wider generator has more bias
    # The degrees of freedom of one set, not of both, hold however unequal the two errors are.
    chance = stdtrit(GROUPS - 1, 1 - error_rate / 2) * np.hypot(a.error, b.error)
    margin = float(chance + TOLERANCE * (a.value + b.value))
    if max(difference, corrected) < -margin:
        return Verdict("A", difference, margin)
    if min(difference, corrected) > margin:
        return Verdict("B", difference, margin)
    return Verdict("too close to call", difference, margin)
