"""What each released notebook asks for, and which of them a submission is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from labkit.course.cells import Cell
from labkit.course.markers import TEXT_PLACEHOLDER
from labkit.course.points import CHECK

_BY_CHANCE = 5  # two notebooks can share fewer lines than this by chance


@dataclass(frozen=True)
class Assignment:
    """A released notebook. It holds nothing that students may not see.

    Attributes:
        name: Its file's stem.
        points: What each exercise is worth.
        demonstrations: The cells that are neither a TODO nor its check, in this release and in
            earlier ones.
        written: Whether it has written questions, which ``points`` leaves out.
        symbols: By exercise, the name of the function or class that answers it.
        files: The data and pictures that were handed out with it, by their path from there.
    """

    name: str
    points: dict[str, float]
    cells: list[Cell]
    demonstrations: list[str] = field(default_factory=list)
    written: bool = False
    symbols: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    @property
    def imports(self) -> list[str]:
        """Its one-line imports."""
        lines = [line.split("  #")[0] for line in _code(self.cells).splitlines()]
        return [line for line in lines if re.fullmatch(r"(from|import) [^(]*", line)]

    @cached_property
    def lines(self) -> set[str]:
        """Its lines of code and text, by which a copy is known."""
        return _lines(self.cells)

    def answered_in(self, cells: Sequence[Cell]) -> int:
        """Count the exercises whose function or class ``cells`` define, or try to."""
        return 0 if self.had_no_todos(cells) else len(self._defined_in(cells))

    def asked_in(self, cells: Sequence[Cell]) -> set[str]:
        """Return the exercises that ``cells`` have a check for."""
        return self.points.keys() & CHECK.findall(_code(cells))

    def had_no_todos(self, cells: Sequence[Cell]) -> bool:
        """Whether ``cells`` are an earlier release, which gave the code that is now asked for."""
        given = [cell for cell in cells if cell.source.strip() in self.demonstrations]
        return not self.asked_in(cells) and bool(self._defined_in(given))

    def _defined_in(self, cells: Sequence[Cell]) -> list[str]:
        code = _code(cells)
        names = {*re.findall(r"(?:def|class) +(\w+)", code), *re.findall(r"(?m)^(\w+) *=", code)}
        return [symbol for symbol in self.symbols.values() if symbol in names]


def recognise(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> Assignment | None:
    """Return the notebook that ``cells`` answer most of, or else the one that they began as."""
    shared = _shared_lines(cells, assignments)
    best = max(assignments, key=lambda a: (a.answered_in(cells), shared[a.name]))
    return best if best.answered_in(cells) else copied_from(cells, assignments)


def copied_from(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> Assignment | None:
    """Return the notebook that ``cells`` began as, whatever answers were pasted into it."""
    shared = _shared_lines(cells, assignments)
    best = max(assignments, key=lambda assignment: shared[assignment.name])
    possible = _shared_lines(best.cells, assignments)[best.name]  # few, if it is a few questions
    return best if shared[best.name] >= min(_BY_CHANCE, possible // 2 + 1) else None


def _shared_lines(cells: Sequence[Cell], assignments: Sequence[Assignment]) -> dict[str, int]:
    """Count, for each assignment, the lines of ``cells`` that it has and no other has."""
    lines = _lines(cells)
    shared = {assignment.name: lines & assignment.lines for assignment in assignments}
    homes = Counter(line for common in shared.values() for line in common)
    return {name: sum(homes[line] == 1 for line in common) for name, common in shared.items()}


def _lines(cells: Sequence[Cell]) -> set[str]:
    lines = {line.strip() for cell in cells for line in cell.source.splitlines()}
    return lines - {"", TEXT_PLACEHOLDER}


def _code(cells: Sequence[Cell]) -> str:
    return "\n".join(cell.source for cell in cells if cell.is_code)
