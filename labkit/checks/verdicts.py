"""Decide whether an answer passes. ``check``, ``progress`` and the marker all use this."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import unwrap
from typing import Any, Literal

from torch import nn

from labkit import metrics
from labkit.checks.exercise import Exercise
from labkit.checks.faults import STUB_LEFT, Fault, made, summarise
from labkit.checks.hints.naming import is_stub, look_further, unsteady, with_line
from labkit.checks.judging.compare import judge
from labkit.checks.judging.editing import functions_of
from labkit.checks.observing.observation import draw, observe
from labkit.checks.observing.student_code import bound, isolated, watching

UNWRITTEN = (
    "It is not written yet. Put your code in place of `raise NotImplementedError`, run that cell, "
    "and check again."
)


@dataclass(frozen=True)
class Verdict:
    """How an answer did. Only ``"passed"`` earns full marks.

    Attributes:
        state: ``"reference piece"`` if the answer is right only by being, calling or inheriting
            from the course's own.
        message: What to tell the student.
        mistakes: The titles of the recognised mistakes.
        empty: Whether the answer is still the unwritten stub.
        answer: The function or class that was judged.
        scope: In ``latest``, the notebook's variables as they were at the check.
        arrays: The student's result and the expected one, if they are worth plotting.
        faults: How many faults were found. Those that ``mistakes`` does not name are unknown.
        slips: The same number if the results show that these are all, which earns partial
            credit; else 0.

    Example:
        >>> from labkit.checks import verdict
        >>> verdict("bpd", lambda *args: None).mistake
        'nothing returned'
    """

    state: Literal["passed", "not yet", "reference piece"]
    message: str
    mistakes: Sequence[str] = ()
    empty: bool = False
    answer: Any = field(default=None, repr=False, compare=False)
    arrays: tuple[Any, Any] | None = field(default=None, repr=False, compare=False)
    scope: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    faults: int = field(default=0, repr=False, compare=False)
    slips: int = field(default=0, repr=False, compare=False)

    @property
    def mistake(self) -> str | None:
        """The titles of the recognised mistakes, joined by ``"; "``, or ``None``."""
        return "; ".join(self.mistakes) or None


def decide(
    exercise: Exercise, answer: Any, search: bool = True, on_mend: Callable[[], None] = lambda: None
) -> Verdict:
    """Judge an answer on the public cases, and let it print.

    Args:
        search: Whether to look for a mistake's name, which is the slow part.
        on_mend: Called if one edit mends the answer, while that edit is in place.
    """
    if not callable(answer) or (exercise.is_class and isinstance(answer, nn.Module)):
        return Verdict(
            "not yet",
            f"{exercise.heading}: Pass the {'class' if exercise.is_class else 'function'} itself, "
            f'as in check("{exercise.name}", {exercise.symbol}); got a value of type '
            f"{type(answer).__name__}.",
        )
    if exercise.reference and answer is _public_twin(exercise):
        answer = exercise.reference  # labkit's public function may return more than the number
    earlier, scope = exercise.earlier, _globals_of(answer)
    if not earlier or scope.get(earlier.symbol, earlier.reference) is earlier.reference:
        return _examine(exercise, answer, search, on_mend)
    if (result := _examine(exercise, answer, False, on_mend)).state != "not yet":
        return result
    cause = decide(earlier, scope[earlier.symbol], search)
    if earlier.reference:
        with bound(scope, earlier.symbol, earlier.reference):
            result = _examine(exercise, answer, search, on_mend)
        if result.state == "not yet" or cause.state != "not yet":
            return result
        text = (
            f"Your code here is right, but it calls {earlier.symbol}, and the fault is there. That "
            f"costs no marks here. Mend {earlier.label}, or go on with its reference piece, then "
        )
    elif cause.state != "not yet" or result.empty:
        return _examine(exercise, answer, search, on_mend)
    else:
        text = f"This calls {earlier.symbol}, which is not right yet. Mend {earlier.label}, then "
    message = f"{exercise.heading}: {text}check again. {cause.message}"
    return Verdict("not yet", message, [f"fault in {earlier.label}"], answer=answer, faults=1)


def failure(exercise: Exercise, faults: list[Fault]) -> Verdict:
    """Return the verdict that reports ``faults``."""
    whole = summarise(faults)
    evidence = textwrap.indent(whole.evidence, "    ")
    return Verdict(
        "not yet",
        f"{exercise.heading}: {whole.text.strip()} See {exercise.where}.\n{evidence}".rstrip(),
        [fault.title for fault in faults if fault.title],
        arrays=whole.arrays,
        faults=len(faults),
        slips=len(faults) if all(fault.slip for fault in faults) else 0,
    )


def own_code(exercise: Exercise) -> list[Any]:
    """Return the code that would hand an answer its result: the reference's, and its twins'."""
    pieces = [exercise.reference, exercise.formula, _public_twin(exercise)]
    return [function.__code__ for piece in pieces for function in functions_of(piece)]


def _examine(exercise: Exercise, answer: Any, search: bool, on_mend: Callable[[], None]) -> Verdict:
    cases = draw(exercise)
    with isolated():
        with watching(own_code(exercise)) as borrowed:
            seen = {case: observe(exercise, answer, case) for case in cases if case.decides}
        if stub := next((o.crash for o in seen.values() if o.crash and o.crash.unwritten), None):
            if not is_stub(answer):
                return replace(failure(exercise, [made(STUB_LEFT, stub.evidence)]), answer=answer)
            text = f"{exercise.heading}: {UNWRITTEN}\n{textwrap.indent(stub.evidence, '    ')}"
            return Verdict("not yet", text, empty=True, answer=answer, faults=1)
        faults = judge(exercise, seen, search=False)
        wavers = (unsteady(exercise, answer, seen, fault) for fault in faults)
        if wavering := next(filter(None, wavers), None):
            faults = [wavering]
        elif faults and search:
            seen = {c: seen.get(c) or observe(exercise, answer, c) for c in cases}
            faults = look_further(exercise, answer, seen, judge(exercise, seen), on_mend)
            faults = [with_line(exercise, answer, seen, fault) for fault in faults]
    if faults:
        result = replace(failure(exercise, faults), answer=answer)
        return replace(result, slips=0) if borrowed else result
    if answer is exercise.reference:
        text = (
            "This is the reference piece, which earns no marks. Your own code was not checked. To "
            f'check it, comment out the line `{exercise.symbol} = reference("{exercise.name}")`, '
            f"run the cell that defines your {exercise.symbol} again, and then this check."
        )
    elif borrowed:
        text = (
            f"The results are right, but they come from labkit's own {exercise.symbol}, which your "
            "code calls or inherits from. That earns no marks: write the steps yourself."
        )
    else:
        return Verdict("passed", f"{exercise.heading} passed.", answer=answer)
    return Verdict("reference piece", f"{exercise.heading}: {text}", answer=answer)


def _public_twin(exercise: Exercise) -> Any:
    return getattr(metrics, exercise.symbol, None)


def _globals_of(answer: Any) -> dict[str, Any]:
    return getattr(unwrap(getattr(answer, "forward", answer)), "__globals__", {})
