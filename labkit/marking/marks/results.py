"""The results of marking."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

TOTAL = "total"  # in place of an exercise's name, this means the whole notebook
UNMARKED = "unmarked"


@dataclass(frozen=True)
class Mark:
    """How one TODO went.

    Attributes:
        status: ``passed``, ``wrong``, ``empty``, ``missing``, ``syntax error``,
            ``reference piece``, ``time limit``, ``memory limit`` or ``crashed``.
        message: What to tell the student.
        mistake: The titles of the mistakes that the check recognised, joined by ``"; "``.
        source: The cell that defined the answer which was judged.
        faults: How many faults the check found, with a title or without.
        results: For an instructor's own exercise, the answer's results on the marker's cases.
    """

    status: str
    message: str = ""
    mistake: str | None = None
    source: str = field(default="", compare=False, repr=False)
    faults: int = field(default=0, compare=False, repr=False)
    results: str = field(default="", compare=False, repr=False)

    @property
    def passed(self) -> bool:
        """Whether it earns the TODO's points."""
        return self.status == "passed"


PASSED = Mark("passed")


class Adjustment(NamedTuple):
    """The instructor's own points, or ``None`` to keep the marker's, and a comment."""

    points: float | None
    comment: str = ""


class Question(NamedTuple):
    """A written question. Its ``rubric`` and ``model`` answer are for the instructor alone."""

    title: str
    points: float
    prompt: str = ""
    rubric: str = ""
    model: str = ""


class Match(NamedTuple):
    """The students who gave one and the same answer, and whether it is the reference's too."""

    students: tuple[str, ...]
    reference: bool = False


@dataclass
class Result:
    """One row of the report: a notebook, or a student who handed in none.

    Attributes:
        status: ``marked``, ``wrong notebook``, ``unreadable`` or ``no notebook``.
        notebook: The released notebook that it was marked against.
        points: What each TODO and written question of that notebook is worth.
        doubts: What may have cost marks through no fault of the student's, with the remedy.
        shares: With partial credit, the part of its points that each wrong answer keeps.
        adjusted: The instructor's adjustments, by exercise or ``TOTAL``.
        when: When it was handed in, if the platform's file name says.
        counts: False if another version by the same student counts in its place.
        returned_as: The name under which the platform takes its feedback back, if it does.
        questions: The notebook's written questions.
        answers: What the student wrote for each, if the notebook could be marked.
        other_text: What they wrote under no question, which may be an answer out of place.
        fingerprint: A hash of the text of all the notebook's cells.
        matches: The answers that others gave too, by name; ``""`` is the whole notebook.
    """

    student: str
    file: str
    status: str
    notebook: str = ""
    points: dict[str, float] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)
    adjusted: dict[str, Adjustment] = field(default_factory=dict)
    late: bool = False
    when: datetime | None = None
    counts: bool = True
    returned_as: str = ""
    questions: dict[str, Question] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    other_text: str = ""
    fingerprint: str = ""
    matches: dict[str, Match] = field(default_factory=dict)

    @property
    def unmarked(self) -> list[str]:
        """The written answers that have no points yet, unless the instructor set the total."""
        given = {name for name, change in self.adjusted.items() if change.points is not None}
        return [] if TOTAL in given else [name for name in self.answers if name not in given]

    def is_marked(self, name: str) -> bool:
        """False for a written answer that the instructor has given no points."""
        return name not in self.answers or self.adjusted.get(name, (None,))[0] is not None

    def earned(self, name: str) -> float:
        """The points earned on one exercise."""
        share = 1 if self.marks.get(name) == PASSED else self.shares.get(name, 0)
        return self._adjusted(name, self.points[name] * share)

    @property
    def score(self) -> float:
        """The points earned so far, to which unmarked answers may add."""
        return self._adjusted(TOTAL, round(sum(map(self.earned, self.points)), 6))

    @property
    def max_score(self) -> float:
        """The points on offer."""
        return sum(self.points.values())

    def _adjusted(self, name: str, points: float) -> float:
        own = self.adjusted.get(name, Adjustment(None)).points
        points = points if own is None else own
        return int(points) if points == int(points) else points


def counted(results: Iterable[Result]) -> list[Result]:
    """Leave out the versions that another replaces."""
    return [result for result in results if result.counts]
