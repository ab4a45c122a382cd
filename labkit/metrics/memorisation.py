"""Whether generated points lie closer to single real points than new data would."""

from typing import Any, NamedTuple

import numpy as np

from labkit.metrics.arrays import as_feature_sets
from labkit.metrics.estimate import prints_as_number
from labkit.metrics.neighbours import nearest


@prints_as_number
class Authenticity(NamedTuple):
    """The share of authentic samples as ``value``, and what new real data get as ``expected``."""

    value: float
    expected: float


def authenticity(*, real: Any, generated: Any) -> Authenticity:
    r"""The authenticity of Alaa et al. (2022), which is AuthPct divided by 100.

    A generated point g is authentic if its nearest real point r has a real neighbour that is
    closer still:

    .. math:: \min_{r' \ne r} \lVert r - r' \rVert < \lVert r - g \rVert

    A copy is never authentic. Nor is much of any new real data, so compare ``value`` with
    ``expected``: the share of real points that are authentic against the others. A share p of
    copies lowers it to about (1 − p) × ``expected``. Poor samples raise it, so higher
    is not better.

    Args:
        real: Features ``(n, d)`` of the training set, with n ≥ 3.
        generated: Features ``(m, d)``.

    Example:
        >>> authenticity(real=[[0], [1], [5]], generated=[[0], [5], [1.5], [20]]).value
        0.25
    """
    real, generated = as_feature_sets(real, generated, least=3)
    neighbour, gap = nearest(real, real, k=2, skip=np.arange(len(real)))
    match, distance = nearest(generated, real, k=1)
    # For `expected`, treat each real point as generated. It then can't be its neighbour's
    # neighbour, so where it was the nearest, take the second nearest.
    first = neighbour[:, 0]
    mutual = neighbour[first, 0] == np.arange(len(real))
    return Authenticity(
        value=float(np.mean(gap[match, 0] < distance)),
        expected=float(np.mean(gap[first, mutual.astype(int)] < gap[:, 0])),
    )
