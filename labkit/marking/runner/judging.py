"""Turn what a student's process sent into marks. This runs in the marker's process."""

import re
from typing import Any

from labkit.checks import Exercise, Verdict
from labkit.checks.records.evidence import confirm
from labkit.course.courses import Course
from labkit.marking.runner.marker_notes import STOPS, question
from labkit.marking.runner.outcomes import Job, Mark, Outcome

MAX_MESSAGE = 4000
MAX_SOURCE = 50_000

_WITHOUT_POINTS = ("empty", "missing", "syntax error", "reference piece", *STOPS)


def judge(job: Job, reply: dict[str, Any], course: Course) -> Outcome:
    """Return a notebook's outcome. Only evidence earns points, never what ``reply`` claims."""
    marks, ending = {}, reply.get("unfinished", "crashed")
    for name in job.assignment.points:
        try:
            mark = _mark(course.exercises[name], reply["attempts"][name])
        except (LookupError, TypeError, ValueError, OverflowError):  # it is absent or malformed
            text = "The notebook was stopped before this could pass."
            mark = Mark(ending, text, doubt=question("The notebook", STOPS[ending]))
        marks[name] = _note_text_cell(job, course.exercises[name].symbol, mark)
    failure = reply.get("failure", f"The notebook {STOPS[ending]}.")
    return Outcome(marks, reply.get("extra"), failure)


def _mark(exercise: Exercise, attempt: dict[str, Any]) -> Mark:
    status, mistakes = attempt["status"], attempt["mistakes"][:9]
    state: Any = "passed" if status == "passed" else "not yet"
    verdict = Verdict(state, str(attempt["message"]), mistakes, slips=max(0, int(attempt["slips"])))
    if not exercise.recorded:
        verdict = confirm(exercise, verdict, attempt["evidence"])
    if status not in _WITHOUT_POINTS:
        status = "passed" if verdict.state == "passed" else "wrong"
    lines = [] if status == "passed" else [verdict.message, *map(str, attempt["context"])]
    return Mark(
        status,
        _text("\n    ".join(lines), MAX_MESSAGE),
        [_text(title, MAX_MESSAGE) for title in verdict.mistakes],
        verdict.slips if status == "wrong" else 0,
        _text(attempt["source"], MAX_SOURCE),
        _text(attempt["doubt"], MAX_MESSAGE),
    )


def _text(value: Any, length: int) -> str:
    """Return the start of a value as text that can be written to a file."""
    return str(value)[:length].encode(errors="replace").decode()


def _note_text_cell(job: Job, symbol: str, mark: Mark) -> Mark:
    """If a TODO has no answer in code, look for one that was typed into a Markdown cell."""
    if mark.status not in ("empty", "missing", "reference piece"):
        return mark
    given = {line for c in job.assignment.cells if not c.is_code for line in c.source.splitlines()}
    defines = re.compile(rf"(?m)^[ \t`]*(def|class) +{symbol}\b")
    below_stub = False
    for cell in job.cells:
        added = "\n".join(line for line in cell.source.splitlines() if line not in given)
        if cell.is_code:
            below_stub = bool(defines.search(cell.source))
        elif defines.search(added) or (below_stub and re.search(r"(?m)^\s*return\b", added)):
            cause = f"has the code of {symbol} as text, which never runs. Put it in a code cell"
            text, doubt = f"Cell {cell.number} {cause}.", question(f"Cell {cell.number}", cause)
            return Mark("not in a code cell", text, source=cell.source[:MAX_SOURCE], doubt=doubt)
    return mark
