"""What changes a mark after the run: partial credit, resubmissions and adjustments."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from math import isclose
from pathlib import Path

from labkit.marking.marks.results import TOTAL, Adjustment, Mark, Result, counted
from labkit.sheets import as_text, number, read_sheet, titles, to_csv

KEPT_PER_SLIP = 0.5
COLUMNS = ("student", "exercise", "points", "comment")

# A check names these before it has seen any result, so the rest of the answer may be wrong too.
_UNPROVEN = {
    "nothing returned",
    "wrong type",
    "signature changed",
    "raise left in",
    "layers not registered",
}

Adjustments = dict[tuple[str, str], Adjustment]  # by student and exercise


def share(name: str, mark: Mark) -> float:
    """The part of its points that a wrong answer keeps, if every fault in it is a named slip."""
    from labkit.checks import EXERCISES
    from labkit.checks.naming import SLIPS

    if mark.status != "wrong" or not mark.mistake or mark.mistake.startswith("fault in "):
        return 0
    slips = set(mark.mistake.split("; "))
    crashes = {m.title for m in (*SLIPS, *EXERCISES[name].mistakes) if m.error and not m.variants}
    if slips & (crashes | _UNPROVEN) or mark.faults > len(slips):
        return 0
    return KEPT_PER_SLIP ** len(slips)


def choose_versions(results: Sequence[Result]) -> None:
    """Of a student's versions of a notebook, count the latest, or the best if times are unknown."""
    versions = defaultdict(list)
    for result in results:
        versions[result.student, result.notebook].append(result)
    for group in (group for group in versions.values() if len(group) > 1):
        timed = all(result.when for result in group)
        chosen = max(
            group,
            key=lambda r: (
                bool(r.marks or r.answers),
                timed and r.when or datetime.min,
                r.score,
                sum(map(len, r.answers.values())),
            ),
        )
        rule = "latest" if timed else "highest-scoring"
        for result in group:
            result.counts = result is chosen
            which = "this one" if result.counts else "not this one"
            result.notes.append(f"The {rule} version that could be marked counts: {which}.")


def read_adjustments(
    path: Path, results: Sequence[Result], ids: Mapping[str, Iterable[str]]
) -> Adjustments:
    """Read the instructor's marks and comments. ``ids`` holds each student's IDs on the roster."""
    header, rows = read_sheet(path, lambda row: set(COLUMNS[:3]) <= set(row))
    if not header:
        raise ValueError(f"{path} needs a header row with {', '.join(COLUMNS)}.")
    limits: dict[str, dict[str, float]] = defaultdict(dict)
    known, notebooks = defaultdict(set), defaultdict(set)
    for result in results:
        notebooks[result.student].add(result.notebook)
        limits[result.student] |= result.points | {TOTAL: result.max_score}
        for key in (result.student, *ids.get(result.student, ())):
            known[_key(key)].add(result.student)
    adjustments: Adjustments = {}
    places: dict[tuple[str, str], int] = {}
    for place, row in rows.items():
        cells = dict(zip(titles(header), map(str.strip, row), strict=True))
        who, exercise, points, comment = (cells.get(column, "") for column in COLUMNS)
        if not (points or comment):
            continue
        where, exercise = f"{path}, row {place}", exercise.lower()
        students = {who} if who in limits else known[_key(who)]
        if len(students) != 1:
            problem = "could be several students" if students else "is not a student here"
            raise ValueError(f"{where}: {who!r} {problem}. Use the name in grades.csv.")
        (student,) = students
        if exercise not in limits[student]:
            raise ValueError(f"{where}: {exercise!r} is not one of {', '.join(limits[student])}.")
        if exercise == TOTAL and len(notebooks[student]) > 1:
            raise ValueError(f"{where}: {who!r} has several notebooks. Pass --notebook.")
        value, most = number(points), limits[student][exercise]
        if (out_of := number(cells.get("out of", ""))) and not isclose(out_of, most, abs_tol=0.01):
            raise ValueError(
                f"{where}: it is out of {out_of:g}, but {exercise} is worth {most:g} here. Is this "
                "file for another assignment? If not, correct the row."
            )
        if points and (value is None or value > most):
            raise ValueError(f"{where}: points must be from 0 to {most:g}; got {points!r}.")
        if (first := places.setdefault((student, exercise), place)) != place:
            raise ValueError(f"{where}: row {first} already adjusts {exercise} for {who!r}.")
        adjustments[student, exercise] = Adjustment(value, comment)
    return adjustments


def adjust(results: Sequence[Result], adjustments: Adjustments) -> None:
    """Put each adjustment on the version that counts."""
    for result in counted(results):
        for name in (*result.points, TOTAL):
            if (result.student, name) in adjustments:
                result.adjusted[name] = adjustments[result.student, name]


def for_a_look(result: Result) -> dict[str, str]:
    """Return the TODOs (or ``TOTAL``) that the instructor has yet to look at, with the reasons."""
    reasons = {
        name: mark.mistake or ("not a known mistake" if mark.status == "wrong" else mark.status)
        for name, mark in result.marks.items()
        if mark.status not in ("empty", "missing", "reference piece") and not result.earned(name)
    }
    if result.late or (result.file and result.status != "marked"):
        reasons[TOTAL] = "late" if result.status == "marked" else result.status
    done = not result.counts or TOTAL in result.adjusted
    return {name: why for name, why in reasons.items() if not done and name not in result.adjusted}


def starter(results: Sequence[Result]) -> str:
    """Return a file for ``--adjust``, with a blank row for each thing to look at or to mark."""
    todo = [(r, name, why) for r in results for name, why in for_a_look(r).items()]
    # Question by question, in the order of written.html.
    for name in dict.fromkeys(name for result in results for name in result.answers):
        todo += [
            (r, name, "written answer" if r.answers[name] else "no answer found")
            for r in counted(results)
            if name in r.unmarked
        ]
    rows = [
        (as_text(r.student), name, "", "", f"{r.points.get(name, r.max_score):g}", as_text(why))
        for r, name, why in todo
    ]
    return to_csv([(*COLUMNS, "out of", "why"), *rows])


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).removeprefix("'").casefold().split())
