"""Make an exercise from a right answer, its cases and its mistakes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from labkit.checks.exercise import Case, Exercise, Mistake
from labkit.checks.observing.layers import match_by_shape

Cases = Callable[[np.random.Generator], Iterable[Case]]


def function_exercise(
    reference: Callable[..., Any],
    label: str,
    where: str,
    cases: Cases,
    mistakes: Sequence[Mistake] = (),
    formula: Callable[..., Any] | None = None,
    parts: Sequence[str] = ("result",),
    at_once: int = 2,
    **options: Any,
) -> Exercise:
    """An exercise whose answer is a function. The arguments are those of :class:`Exercise`.

    Its name is the reference's, unless ``name=`` gives another. A wrong sign, swapped arguments
    and the like are recognised without an entry in ``mistakes``.

    Example:
        >>> def variance(x):
        ...     return x.var(ddof=1)
        >>> def cases(rng):
        ...     return [Case(f"{n} numbers", (rng.normal(size=n),)) for n in (3, 8)]
        >>> mistakes = [Mistake("divisor n", "That is too small.", edit=("ddof=1", "ddof=0"))]
        >>> exercise = function_exercise(variance, "TODO 1", "Equation 1", cases, mistakes)
        >>> exercise.heading
        'TODO 1 (variance)'
    """
    symbol = reference.__name__
    name = options.pop("name", symbol)
    return Exercise(
        name, label, symbol, reference, where, cases, mistakes, formula, parts, at_once, **options
    )


def module_exercise(
    reference: type,
    label: str,
    where: str,
    cases: Cases,
    mistakes: Sequence[Mistake] = (),
    **options: Any,
) -> Exercise:
    """An exercise whose answer is an ``nn.Module`` class, built with each case's ``init``.

    The check gives the answer and the reference the same random parameters, matching them by
    shape and by what each does, whatever they are called. It compares which of them start at
    zero, the outputs and the gradients. Pass ``prepare=`` to match them in another way.

    Example:
        >>> import torch
        >>> def cases(rng):
        ...     return [Case("a batch", (torch.randn(2, 3),), init=(3, 5))]
        >>> module_exercise(torch.nn.Linear, "TODO 1", "Equation 1", cases).name
        'Linear'
    """
    options.setdefault("prepare", match_by_shape)
    options.setdefault("parts", ("output",))
    return function_exercise(reference, label, where, cases, mistakes, is_class=True, **options)
