"""What the two processes each need of an exercise."""

import json
from typing import Any

from labkit.checks import EXERCISES, Verdict, patience
from labkit.checks.calling import silenced
from labkit.checks.recorded import from_record, record, results_of
from labkit.checks.values import decode
from labkit.checks.verdicts import decide
from labkit.course.courses import Course
from labkit.marking.runner.outcomes import Mark


def request_for(course: Course, name: str) -> dict[str, Any]:
    if name in course.own:
        return {"record": course.own[name].record, "inputs": course.own[name].inputs}
    if course.exercises[name] is not EXERCISES.get(name):
        return {"record": record(course.exercises[name])}
    return {"name": name}


class Observer:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request, saved = request, request.get("record")
        self.exercise = from_record(saved) if saved else EXERCISES[request["name"]]
        EXERCISES[self.exercise.name] = self.exercise
        self.symbol, self.stand_in = (
            self.exercise.symbol,
            None if saved else self.exercise.reference,
        )

    def observe(self, answer: Any, explain: bool) -> tuple[Verdict, Any]:
        patience.SECONDS = 1.7 if explain else 0
        with silenced():
            verdict = decide(self.exercise, answer)
        results = ""
        if "inputs" in self.request and (verdict.state == "passed" or verdict.mistake):
            inputs, count = decode(self.request["inputs"]), len(self.request["record"]["parts"])
            results = json.dumps(results_of(answer, inputs, count))
        return verdict, {"mistake": verdict.mistake, "faults": verdict.faults, "results": results}


def confirm(course: Course, name: str, status: str, message: str, evidence: Any) -> Mark:
    from labkit.marking.marks import results
    from labkit.marking.marks.credit import share

    mark = results.Mark(status, message, **(evidence or {}))
    if name in course.own:
        mark = course.own[name].confirm(mark)
    titles = mark.mistake.split("; ") if mark.mistake else []
    text = "" if mark.passed else mark.message
    return Mark(mark.status, text, titles, len(titles) if share(name, mark) else 0)
