"""Marking across two processes: the student's observes, and the marker's compares.

The marker makes a :func:`request` for each exercise. In the student's process, a :class:`Witness`
answers it with plain data. :func:`confirm` judges that data, on cases new to the student.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from labkit.checks.exercise import Case, Exercise
from labkit.checks.exercises import EXERCISES
from labkit.checks.judging.compare import judge
from labkit.checks.observing.observation import draw, observe
from labkit.checks.observing.student_code import isolated, silenced
from labkit.checks.records.checks_file import from_records, record
from labkit.checks.records.encoding import decode_observation, encode_observation
from labkit.checks.records.shipping import pack_case, unpack_case
from labkit.checks.verdicts import Verdict, decide

MARKERS_SEED = 1


def further_cases(exercise: Exercise) -> list[Case]:
    """Return the marker's cases: of the same kinds as the public ones, with other numbers."""
    return [case for case in draw(exercise, MARKERS_SEED) if not case.simple]


def request(exercise: Exercise, secrets: Collection[Any] = ()) -> dict[str, Any]:
    """Return what a student's process needs, as JSON can hold it. It has no further results."""
    built_in = EXERCISES.get(exercise.name) is exercise
    cases = [pack_case(case, secrets) for case in further_cases(exercise)]
    public = None if built_in else record(exercise, secrets)
    return {"name": exercise.name, "record": public, "cases": cases}


class Witness:
    """Answers the marker's requests in a student's process.

    Attributes:
        exercises: The requested exercises, as students have them.
    """

    def __init__(self, requests: Sequence[Mapping[str, Any]]) -> None:
        own = from_records([one["record"] for one in requests if one["record"]])
        self.exercises = {r["name"]: own.get(r["name"]) or EXERCISES[r["name"]] for r in requests}
        self.cases = {one["name"]: list(map(unpack_case, one["cases"])) for one in requests}

    def examine(self, name: str, answer: Any, search: bool = True) -> tuple[Verdict, Any]:
        """Return what ``check`` would say, and the evidence for :func:`confirm`."""
        exercise, evidence = self.exercises[name], dict[str, Any]()

        def look(key: str, cases: list[Case]) -> None:
            with isolated():
                evidence[key] = [encode_observation(observe(exercise, answer, c)) for c in cases]

        with silenced():
            cases = self.cases[name]
            local = decide(exercise, answer, search, lambda: look("mended", cases))
            if local.state != "not yet" or local.slips:
                look("seen", cases)
        return local, evidence


def confirm(exercise: Exercise, local: Verdict, evidence: Any) -> Verdict:
    """Keep a pass, or partial credit, only as far as the evidence bears it out.

    ``local`` and ``evidence`` come from the student's process, and may hold anything.
    """
    if local.state != "passed" and not local.slips:
        return local
    found = None
    with suppress(Exception), isolated():
        mended = local.state != "passed" and "mended" in evidence
        rows = map(decode_observation, evidence["mended" if mended else "seen"])
        seen = dict(zip(further_cases(exercise), rows, strict=True))
        found = judge(exercise, seen, search=local.state != "passed")
    if found is not None and local.state != "passed":
        proven = all(fault.slip for fault in found) and bool(found or mended)
        return replace(local, slips=max(local.slips, len(found) + mended) if proven else 0)
    if found == [] or local.state != "passed":
        return replace(local, slips=0)
    # No expected value is shown: a student who may submit again could hard-code it.
    message = (
        f"{exercise.heading}: Your code is right on the cases that `check` tries, but not on the "
        f"marker's, which are of the same kind with other numbers. See {exercise.where}."
    )
    return Verdict("not yet", message, faults=1)
