"""Look further into a fault, with the answer at hand: run it again, edit it, find its line."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from labkit.checks.exercise import Case, Exercise
from labkit.checks.faults import IN_PLACE, UNSTEADY, Fault, made
from labkit.checks.hints.repair import definition, own_functions, repair
from labkit.checks.judging.compare import judge
from labkit.checks.judging.differences import agree
from labkit.checks.judging.expected import right_answers
from labkit.checks.observing.observation import Observation, observe, prepare, run, to_array
from labkit.checks.observing.student_code import differ, locate

Seen = Mapping[Case, Observation]


def unsteady(exercise: Exercise, answer: Any, seen: Seen, fault: Fault) -> Fault | None:
    """Return a fault if the answer's result on the fault's case changes from call to call."""
    if exercise.random or not fault.case or not seen[fault.case].finite:
        return None
    case = fault.case
    again = run(exercise, prepare(exercise, answer, case), replace(case, seed=case.seed + 1))
    if agree(again.results[:1], seen[case].results[:1], case):
        return None
    own = (m for m in exercise.mistakes if m.error and re.search(m.error, UNSTEADY.title))
    return made(next(own, UNSTEADY), case=case)


def look_further(
    exercise: Exercise, answer: Any, seen: Seen, faults: list[Fault], on_mend: Callable[[], None]
) -> list[Fault]:
    """Replace the vague faults with one edit that mends them, or with a changed signature.

    ``on_mend`` is called while such an edit is in place.
    """
    vague = [fault for fault in faults if fault.vague]
    if not vague:
        return faults
    rest = {fault.title for fault in faults if fault.title and not fault.vague}
    right = right_answers(exercise)
    cases = [case for case in seen if not (case.simple or case.exposes or case.refused)]
    # The quick cases go first. A clue counts only if the answer can run on it.
    cases = sorted((c for c in cases if c.decides or seen[c].results), key=lambda c: c.decides)
    cases.sort(key=lambda case: case.decides and case is not vague[0].case)
    subjects = {}
    with suppress(Exception, SystemExit):  # a constructor that crashes is not edited
        subjects = {case: prepare(exercise, answer, case) for case in cases}

    def mended() -> bool:
        for case, subject in subjects.items():
            results = run(exercise, subject, case).results
            if not any(agree(results, one.on(case).results, case) for one in right):
                return False
        again = {case: observe(exercise, answer, case) for case in seen if case.decides}
        if {fault.title for fault in judge(exercise, again, search=False)} - rest:
            return False
        on_mend()
        return True

    better = (subjects and repair(answer, mended)) or _signature_fault(exercise, answer)
    if not better:
        return faults
    if vague[0].case and (crash := seen[vague[0].case].crash):
        better = replace(better, evidence=better.evidence or crash.evidence)
    return [better if fault is vague[0] else fault for fault in faults if fault not in vague[1:]]


def with_line(exercise: Exercise, answer: Any, seen: Seen, fault: Fault) -> Fault:
    """Add the student's line to a fault about a changed input, a wrong type or a NaN."""
    case = fault.case
    if not case or not seen[case].kinds:
        return fault
    tests: dict[str | None, Callable[[Any, Any], bool]] = {
        IN_PLACE.title: lambda given, _: differ(given, case.args),
        **dict.fromkeys(["nothing returned", "wrong type", "wrong dtype"], lambda *_: False),
    }
    if not seen[case].finite:
        tests[None] = lambda _, variables: any(map(_spoilt, variables))
    if fault.title not in tests or not (call := prepare(exercise, answer, case).call):
        return fault
    line = locate(call, case.args, tests[fault.title])
    return replace(fault, evidence=f"{line}\n{fault.evidence}".strip())


def _spoilt(value: Any) -> bool:
    with suppress(TypeError):
        numbers = isinstance(value, float | np.ndarray | Tensor)
        return numbers and not np.isfinite(to_array(value)).all()
    return False


def _signature_fault(exercise: Exercise, answer: Any) -> Fault | None:
    """Return a fault if the parameters' number, order or defaults differ from the reference's."""
    pairs = [(answer, exercise.reference)]
    if exercise.is_class and exercise.reference:
        pairs.append((getattr(answer, "forward", None), exercise.reference.forward))
    for pair in pairs:
        with suppress(TypeError, ValueError):  # it has no signature
            yours, wanted = (
                [p.replace(annotation=p.empty) for p in inspect.signature(f).parameters.values()]
                for f in pair
            )
            unknown = any(p.kind is p.VAR_POSITIONAL for p in wanted)
            if unknown or any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in yours):
                continue
            names = [p.name for p in yours], [p.name for p in wanted]
            shuffled = names[0] != names[1] and sorted(names[0]) == sorted(names[1])
            if shuffled or [p.default for p in yours[: len(wanted)]] != [p.default for p in wanted]:
                shown = [", ".join(map(str, parameters)) for parameters in (yours, wanted)]
                return Fault(
                    "Your parameters, their order or their defaults are not those of the stub.",
                    "signature changed",
                    f"yours:    ({shown[0]})\nexpected: ({shown[1]})",
                )
    return None


def is_stub(answer: Any) -> bool:
    """Whether ``answer`` still holds only the lines that the student was given."""
    given = re.compile(r"""raise .*|pass|super\(\).__init__\(\)|self\.(\w+) = \1|['"].*""")
    trees = filter(None, map(definition, own_functions(answer)))
    return all(given.fullmatch(ast.unparse(line)) for tree in trees for line in tree.body)
