"""Precision, recall, density and coverage: how many points of each set lie near the other."""

from typing import Any, NamedTuple

from labkit.metrics.arrays import as_feature_sets, check_count
from labkit.metrics.neighbours import count_in_balls


class PrecisionRecall(NamedTuple):
    """Two measures of fidelity and two of diversity.

    Attributes:
        precision: The share of generated points that lie in some real ball.
        recall: The share of real points that lie in some generated ball.
        density: The mean number of real balls around a generated point, over k. It can exceed 1.
        coverage: The share of real balls that hold a generated point.
    """

    precision: float
    recall: float
    density: float
    coverage: float

    def __format__(self, spec: str) -> str:
        parts = (f"{name} {value:{spec}}" for name, value in self._asdict().items())
        return ", ".join(parts) if spec else str(self)


def precision_recall(*, real: Any, generated: Any, k: int = 3) -> PrecisionRecall:
    r"""Precision and recall (Equation 14), with density and coverage.

    Each point carries a ball that reaches its k-th nearest neighbour in its own set. Precision
    and recall are from Kynkäänniemi et al. (2019), density and coverage from Naeem et al. (2020).

    .. math::
        &\mathrm{precision} = \\
        &\quad \frac1m \sum_j
        \mathbf{1}\big[\exists i : \lVert g_j - r_i \rVert \le \mathrm{radius}(r_i)\big]

    A point on a ball's surface is inside (≤), as in the first paper. The ``prdc`` package uses <,
    so the two differ on exact ties, which duplicate points produce.

    Args:
        real: Features ``(n, d)``, with n > k.
        generated: Features ``(m, d)``, with m > k.
        k: Which neighbour sets the radius.

    Example:
        A generator that has collapsed onto one end of the data:

        >>> precision_recall(real=[[0], [1], [2], [3]], generated=[[0], [0.1]], k=1)
        PrecisionRecall(precision=1.0, recall=0.25, density=2.0, coverage=0.5)
    """
    check_count(k, "k")
    real, generated = as_feature_sets(real, generated, least=k + 1)
    real_balls, generated_balls = count_in_balls(real, generated, k)
    return PrecisionRecall(
        precision=float(real_balls.covered.mean()),
        recall=float(generated_balls.covered.mean()),
        density=float(real_balls.counts.sum() / (k * len(generated))),
        coverage=float((real_balls.counts > 0).mean()),
    )
