"""Observe an answer on one case: its results, gradients, facts and error, all as plain data."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labkit.checks.exercise import Case, Exercise, Subject
from labkit.checks.faults import IN_PLACE
from labkit.checks.observing import student_code
from labkit.checks.observing.facts import Unfit
from labkit.checks.observing.layers import list_layers
from labkit.checks.observing.student_code import Crash, as_crash, copied, differ, isolated, seed_all

Arrays = tuple[np.ndarray, ...]


@dataclass
class Observation:
    """What an answer did on one case.

    Attributes:
        results: The things returned, as arrays; empty unless all of them are numbers.
        kinds: Of each thing returned, its dtype if it is a tensor, and else its type's name.
        gradients: For each parameter or argument, a row for each result: the gradient of a random
            weighted sum of that result. ``None`` if taking them failed.
        facts: What ``prepare`` found, and whether the input was changed.
        crash: What stopped the answer.
        layers: Of a module's layers: the name, kind, description and settings.
    """

    results: Arrays = ()
    kinds: Sequence[str] = ()
    gradients: Arrays | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    crash: Crash | None = None
    layers: Sequence[Sequence[Any]] = ()

    @property
    def finite(self) -> bool:
        """Whether it has results, with no NaN and no infinity."""
        return bool(self.results) and all(np.isfinite(array).all() for array in self.results)


@cache
def draw(exercise: Exercise, seed: int = 0) -> list[Case]:
    """Return an exercise's cases. Students see those of seed 0."""
    with isolated():
        seed_all(seed)
        cases = list(exercise.cases(np.random.default_rng(seed)))
    if not all(isinstance(case, Case) and isinstance(case.args, tuple | list) for case in cases):
        raise TypeError('each case must be Case("about", (x, y)), or (x,) for one argument.')
    if exercise.is_class:
        cases = [replace(case, gradients=case.gradients or ()) for case in cases]
    return [replace(case, seed=1000 * seed + place) for place, case in enumerate(cases)]


def prepare(exercise: Exercise, answer: Any, case: Case) -> Subject:
    """Make ``answer`` ready to be called on a case."""
    if not exercise.prepare:
        return Subject(answer)
    seed_all(case.seed)
    try:
        return exercise.prepare(answer, case)
    except Unfit as unfit:
        return Subject(None, facts=unfit.args[0])


def observe(exercise: Exercise, answer: Any, case: Case, brief: bool = False) -> Observation:
    """Call ``answer`` on a case. If ``brief``, leave out the gradients and the list of layers."""
    try:
        subject = prepare(exercise, answer, case)
    except (Exception, SystemExit) as error:
        return Observation(crash=as_crash(error))
    seen = run(exercise, subject, case)
    if not brief and isinstance(subject.call, nn.Module):
        seen.layers = list_layers(subject.call)
    if not brief and seen.results and case.decides and case.gradients is not None:
        seen.gradients = _gradients(exercise, subject, case)
    return seen


def run(exercise: Exercise, subject: Subject, case: Case) -> Observation:
    """Call a prepared answer on a copy of the case's arguments."""
    seen = Observation(facts=dict(subject.facts))
    if subject.call is None:
        return seen
    given = copied(case.args)
    try:
        things = _call(exercise, subject, given, case.seed)
    except (Exception, SystemExit) as error:
        return replace(seen, crash=as_crash(error))
    if differ(given, case.args):
        seen.facts[IN_PLACE.title] = True
    seen.kinds = [str(x.dtype) if isinstance(x, Tensor) else type(x).__name__ for x in things]
    try:
        return replace(seen, results=tuple(map(to_array, things)))
    except (TypeError, ValueError, RuntimeError):
        return seen


def to_array(value: Any) -> np.ndarray:
    """Return ``value`` as an array of numbers, whatever holds them, or raise ``TypeError``."""
    if isinstance(value, Tensor):
        value = value.detach().cpu()
        value = (value.cdouble() if value.is_complex() else value.double()).numpy(force=True)
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        value = float(value)  # type: ignore[arg-type]
    array = np.array(value)
    if array.dtype.kind not in "iufc":
        raise TypeError(f"{type(value).__name__} is not a number")
    return array.reshape(()) if array.size == 1 else array


def _call(exercise: Exercise, subject: Subject, args: Sequence[Any], seed: int) -> Sequence[Any]:
    """Return the things that the answer returns, as a sequence even if there is one."""
    assert subject.call
    seed_all(seed := seed + 10**6)  # not one that a student would choose
    with student_code.AlignedDraws(seed) if exercise.random else nullcontext():
        result = subject.call(*args)
    return result if len(exercise.parts) > 1 and isinstance(result, tuple | list) else [result]


def _gradients(exercise: Exercise, subject: Subject, case: Case) -> Arrays | None:
    args, leaves = copied(case.args), list(subject.parameters)
    for arg in (args[place] for place in case.gradients or ()):
        leaves += arg.parameters() if isinstance(arg, nn.Module) else [arg.requires_grad_()]
    if not leaves:
        return ()

    def of(thing: Any) -> Sequence[Tensor]:
        if not getattr(thing, "requires_grad", False):
            return [torch.zeros_like(leaf) for leaf in leaves]
        weights = np.random.default_rng(case.seed).normal(size=thing.numel())
        total = (torch.tensor(weights) * thing.flatten()).sum()
        return torch.autograd.grad(total, leaves, retain_graph=True, materialize_grads=True)

    try:
        given = [x.clone() if isinstance(x, Tensor) else x for x in args]
        rows = [of(thing) for thing in _call(exercise, subject, given, case.seed)]
    except (Exception, SystemExit):
        return None
    return tuple(
        torch.stack(leaf).reshape(len(rows), -1).numpy() for leaf in zip(*rows, strict=True)
    )
