"""What a notebook's cells are worth, and the stamp that says what earns those points."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from labkit.course.cells import Cell
from labkit.course.markers import SOLUTION, passages, text_in

CHECK = re.compile(r"""^check\(\s*["'](\w+)["']""", re.MULTILINE)

_AMOUNT = r"(\d+(?:\.\d+)?) *(?i:points?|marks?|pts?)\b"
_POINTS = re.compile(rf"(?:[(#[]|[Ww]orth) *{_AMOUNT}")
_HEADING = re.compile(r"^#+ +(\w[\w .-]*)", re.MULTILINE)
_DOCSTRINGS_COMMENTS_AND_SPACES = re.compile(r'"""(?s:.*?)"""|#.*|\s')


def fill_in_metadata(cells: Sequence[dict[str, Any]]) -> None:
    """Give nbgrader's metadata to each TODO, check and written question that has none.

    A code cell with a solution is a TODO, and a Markdown cell with one is a written question,
    named after the last heading. That question, or a cell that calls ``check``, is worth the
    points that it states, as in ``(2 points)`` or ``# 2 points``, and otherwise 1.
    """
    heading, above, taken = "question", "", set()
    for number, cell in enumerate(cells, start=1):
        is_code = cell["cell_type"] == "code"
        try:
            parts = passages("".join(cell["source"]))
        except ValueError as error:
            raise ValueError(f"cell {number}: {error}") from None
        shown = "\n".join(line for part in parts if not part.region for line in part.lines)
        solved = any(part.region == SOLUTION for part in parts)
        checks = set(CHECK.findall(shown)) if is_code else set()
        if not is_code:
            heading = [heading, *_HEADING.findall(shown)][-1]
        if len(checks) > 1:
            raise ValueError(f"cell {number}: put each check in a cell of its own.")
        if "nbgrader" not in cell["metadata"] and (checks or solved):
            name = "_".join(re.findall(r"[^\W_]+", heading.lower()))
            if is_code:
                name = f"check_{min(checks)}" if checks else f"todo_{number}"
            grading = {"schema_version": 3, "grade_id": name, "solution": solved}
            grading |= {"grade": bool(checks) or not is_code, "locked": not solved}
            if grading["grade"]:
                if is_code:
                    points = _check_points(shown, number)
                else:
                    points = _question_points(shown, above, number)
                grading["points"] = int(points) if points.is_integer() else points
            cell["metadata"]["nbgrader"] = grading
        if name := cell["metadata"].get("nbgrader", {}).get("grade_id"):
            if name in taken:
                raise ValueError(
                    f"cell {number}: an earlier cell is also {name}. Check each exercise once, and "
                    "give each written question a heading of its own."
                )
            taken.add(name)
        above = "" if is_code or solved else shown


def _check_points(code: str, number: int) -> float:
    """Return the points in the check's own comment, or in a comment that says nothing else."""
    call = re.findall(r"(?m)^check\(.*(?:\n[ )].*)*", code)[0]
    stated = _POINTS.findall(call) or re.findall(rf"(?m)^# *{_AMOUNT}\W*$", code)
    if not stated and (mention := _POINTS.search(code) or re.search(_AMOUNT, call)):
        raise ValueError(
            f"cell {number}: is this check worth {mention[1]} points? Say what it is worth in a "
            "comment after it, as in check(…)  # 2 points"
        )
    return float(stated[0]) if stated else 1.0


def _question_points(text: str, above: str, number: int) -> float:
    """Return the points in a question's heading, or its text, or the heading in the cell above."""
    own, earlier = (re.findall(r"(?m)^#+ .*", source)[-1:] for source in (text, above))
    places = [*own, text] if own else [text, *earlier]
    stated = next(filter(None, map(_POINTS.findall, places)), [])
    if not stated and (mention := re.search(_AMOUNT, "".join(own or earlier))):
        raise ValueError(
            f"cell {number}: is this question worth {mention[1]} points? Say what it is worth in "
            "brackets, as in ### Question 2 (3 points)"
        )
    if len(stated) > 1:
        raise ValueError(
            f"cell {number}: it states several points ({', '.join(stated)}). Put the question's "
            "total in its heading."
        )
    return float(stated[0]) if stated else 1.0


def exercise_points(cells: Sequence[Cell]) -> dict[str, float]:
    """Return what each exercise is worth, leaving out those that are worth nothing."""
    graded = [(cell.source, cell.points) for cell in cells if cell.is_code and cell.points]
    return {name: points for source, points in graded for name in CHECK.findall(source)[:1]}


def stamp_of(solved: Sequence[Cell]) -> dict[str, str]:
    """Return a short hash for each thing that earns points in a solved notebook.

    An exercise's hash covers its points and the code of its TODO's cell, and a question's covers
    its points. So a change to prose, comments or demonstrations leaves the stamp as it is.
    """
    stamp, code = {}, ""
    for cell in solved:
        if cell.is_code and text_in(cell.source, SOLUTION):
            code += _DOCSTRINGS_COMMENTS_AND_SPACES.sub("", cell.source)
        if checks := CHECK.findall(cell.source) if cell.is_code else []:
            name, text, code = checks[0], code, ""
        else:
            name, text = [*cell.ids, ""][0], ""
        if cell.points:
            stamp[name] = hashlib.sha256(f"{cell.points:g} {text}".encode()).hexdigest()[:8]
    return stamp
