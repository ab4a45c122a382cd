"""The Inception Score: confident labels for each image, and varied labels across the set."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from labkit.metrics.arrays import Array, as_features, check_count
from labkit.metrics.estimate import prints_as_number


@prints_as_number
class InceptionScore(NamedTuple):
    """The score's ``mean`` and standard deviation ``std`` over the splits."""

    mean: float
    std: float


def _score(probs: Array) -> float:
    # The mean KL is the entropy of the marginal less the mean entropy of the rows.
    return np.exp(entr(probs.mean(axis=0)).sum() - entr(probs).sum(axis=1).mean())


def inception_score(probs: Any, splits: int = 1, seed: int = 0) -> InceptionScore:
    r"""The Inception Score of Salimans et al. (2016), between 1 and the number of classes.

    .. math:: \exp \mathbb{E}_x\, \mathrm{KL}\big(p(y \mid x) \,\Vert\, p(y)\big)

    Args:
        probs: A classifier's probabilities ``(n, classes)``; each row sums to 1.
        splits: Into how many parts to divide the rows. Papers use 10.
        seed: Seeds the shuffle before the split, without which rows sorted by class score near 1.

    Example:
        >>> round(inception_score([[1.0, 0.0], [0.0, 1.0]]).mean, 6)
        2.0
    """
    probs = as_features(probs, "probs", least=1)
    totals = probs.sum(axis=1, keepdims=True)
    if probs.min() < 0 or np.abs(totals - 1).max() > 0.01:
        raise ValueError(
            "Each row of probs must be non-negative and sum to 1. "
            "If these are logits, pass their softmax over the classes."
        )
    check_count(splits, "splits")
    if splits > len(probs):
        raise ValueError(f"{len(probs)} samples cannot fill {splits} splits. Pass fewer splits.")
    shuffled = np.random.default_rng(seed).permutation(probs / totals)
    scores = [_score(part) for part in np.array_split(shuffled, splits)]
    return InceptionScore(float(np.mean(scores)), float(np.std(scores)))
