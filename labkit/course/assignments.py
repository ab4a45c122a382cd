"""What each released notebook asks for, and which of them a submission is."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labkit.course.metadata import CHECK
from labkit.marking.submissions.uploads import Cell, read_cells

CHECKOUT = Path(__file__).parents[2]
MODULE = "exercises.py"  # in an instructor's folder, beside solved/ and student/

_BY_CHANCE = 5  # two notebooks can share fewer lines than this by chance
# The demonstration cells of earlier releases, by notebook: students still hand those in.
_EARLIER = Path(__file__).with_name("earlier_cells.json")


@dataclass(frozen=True)
class Assignment:
    """A released notebook: its file's stem, each exercise's points, and its code.

    Attributes:
        demonstrations: The cells that are neither a TODO nor its check, in this release and in
            earlier ones.
        written: Whether it has written questions, which ``points`` leaves out.
    """

    name: str
    points: dict[str, float]
    cells: list[Cell]
    demonstrations: list[str] = field(default_factory=list)
    written: bool = False

    @property
    def imports(self) -> list[str]:
        """Its one-line imports."""
        lines = [line.split("  #")[0] for cell in self.cells for line in cell.source.splitlines()]
        return [line for line in lines if re.fullmatch(r"(from|import) [^(]*", line)]

    def answered_in(self, cells: Sequence[Cell]) -> int:
        """Count the exercises whose function or class ``cells`` define, or try to."""
        return 0 if self.had_no_todos(cells) else self._defined_in(cells)

    def had_no_todos(self, cells: Sequence[Cell]) -> bool:
        """Whether ``cells`` are an earlier release, which gave the code that is now asked for."""
        checked = {name for cell in cells for name in CHECK.findall(cell.source)}
        given = [cell for cell in cells if cell.source.strip() in self.demonstrations]
        return not checked & set(self.points) and self._defined_in(given) > 0

    def _defined_in(self, cells: Sequence[Cell]) -> int:
        from labkit.checks import EXERCISES  # `labkit start` should not wait for torch

        code = "\n".join(cell.source for cell in cells)
        symbols = [EXERCISES[name].symbol for name in self.points]
        return sum(bool(re.search(rf"(?m)(def|class) +{s}\b|^{s} *=", code)) for s in symbols)


def released_notebooks(course: Path | None = None) -> list[Path]:
    """Return the student notebooks of an instructor's or a released folder, or else labkit's."""
    if course:
        folder = course / "student" if (course / MODULE).exists() else course
        if paths := sorted(folder.glob("[!.]*.ipynb")):
            return paths
        advice = f" Run `labkit release --course {course}` first." if folder != course else ""
        raise FileNotFoundError(f"{folder} has no notebooks.{advice}")
    for folder in (Path(__file__).parent / "notebooks", CHECKOUT / "notebooks" / "student"):
        if paths := sorted(folder.glob("*.ipynb")):
            return paths
    raise FileNotFoundError("This labkit has no student notebooks. Run `labkit release` first.")


def load_assignments(course: Path | None = None) -> list[Assignment]:
    """Read the released notebooks. A graded cell gives its points to the exercise it checks."""
    from labkit.checks import EXERCISES

    earlier = json.loads(_EARLIER.read_bytes())["notebooks"] if course is None else {}
    assignments = []
    for path in released_notebooks(course):
        points, demonstrations, written = {}, earlier.get(path.stem, []), False
        for cell in json.loads(path.read_bytes())["cells"]:
            source, grading = "".join(cell["source"]), cell["metadata"].get("nbgrader", {})
            if grading.get("grade") and cell["cell_type"] != "code":
                written = True
            elif grading.get("grade") and (call := CHECK.search(source)):
                if call[1] not in EXERCISES:
                    raise ValueError(f"{path} checks {call[1]!r}, which is not an exercise here.")
                points[call[1]] = grading["points"]
            elif cell["cell_type"] == "code" and not grading.get("solution"):
                demonstrations.append(source)
        cells = read_cells(path.read_bytes())
        assignments.append(Assignment(path.stem, points, cells, demonstrations, written))
    return assignments


def named(name: str, assignments: Sequence[Assignment]) -> Assignment:
    """Return the one notebook with TODOs or questions whose file name contains ``name``."""
    marked = [assignment for assignment in assignments if assignment.points or assignment.written]
    found = [a for a in marked if name.lower() in f"{a.name}.ipynb".lower()]
    if len(found) != 1:
        choices = ", ".join(assignment.name for assignment in marked)
        raise ValueError(f"--notebook must name one of {choices}; got {name!r}.")
    return found[0]


def recognise(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> Assignment | None:
    """Return the notebook that ``cells`` answer most of, or else share most code with."""
    shared = _shared_lines(cells, assignments)
    best = max(assignments, key=lambda a: (a.answered_in(cells), shared[a.name]))
    return best if best.answered_in(cells) or shared[best.name] >= _BY_CHANCE else None


def copied_from(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> Assignment | None:
    """Return the notebook that ``cells`` began as, whatever answers were pasted into it."""
    shared = _shared_lines(cells, assignments)
    best = max(assignments, key=lambda assignment: shared[assignment.name])
    return best if shared[best.name] >= _BY_CHANCE else None


def _shared_lines(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> dict[str, int]:
    lines = _lines(cells)
    homes = Counter(line for assignment in assignments for line in _lines(assignment.cells))
    return {a.name: sum(homes[line] == 1 for line in lines & _lines(a.cells)) for a in assignments}


def _lines(cells: Sequence[Cell]) -> set[str]:
    return {line.strip() for cell in cells for line in cell.source.splitlines()}
