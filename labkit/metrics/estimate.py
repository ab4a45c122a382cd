"""A Monte Carlo estimate, with its standard error and effective sample size."""

from typing import NamedTuple, TypeVar

FEW = 100  # a rule of thumb: below this many effective samples, distrust the standard error
T = TypeVar("T", bound=type)


def prints_as_number(result: T) -> T:
    """Let ``f"{x:.3f}"`` and ``float(x)`` give the first field of a named tuple of this class."""
    result.__format__ = lambda self, spec: format(self[0], spec) if spec else str(self)  # type: ignore
    result.__float__ = lambda self: float(self[0])  # type: ignore[attr-defined]
    return result


@prints_as_number
class Estimate(NamedTuple):
    r"""A value estimated from ``n`` independent samples.

    ``stderr`` and ``ess`` are computed from the same samples as ``value``. So a small ``ess``
    shows that an estimate is bad, but a large one cannot show that it is good: a mode that was
    never sampled leaves no trace in either.

    Attributes:
        value: The estimate.
        stderr: Its standard error.
        ess: The effective sample size :math:`(\sum_i w_i)^2 / \sum_i w_i^2` of the weights that
            were averaged, or ``n`` where there were none.
        n: The number of samples.

    Example:
        >>> print(Estimate(value=2.31, stderr=0.4, ess=3.2, n=1000))
        2.31 ± 0.4 (effective sample size 3 of 1000: too few to trust the error)
    """

    value: float
    stderr: float
    ess: float
    n: int

    def __str__(self) -> str:
        caution = ": too few to trust the error" if self.ess < FEW else ""
        size = f"effective sample size {self.ess:.0f} of {self.n}{caution}"
        return f"{self.value:.4g} ± {self.stderr:.2g} ({size})"
