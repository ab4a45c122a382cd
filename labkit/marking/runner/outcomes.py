"""What the runner is given, and what it hands on. This module needs no torch."""

from dataclasses import dataclass, field
from typing import Any

from labkit.course.assignments import Assignment
from labkit.course.cells import Cell


@dataclass(frozen=True)
class Limits:
    """Seconds of CPU for one statement or check, and megabytes beyond what labkit itself takes."""

    seconds: float = 10.0
    memory_mb: int = 2000


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class Job:
    """A notebook to run.

    Attributes:
        cells: All of the student's cells.
        assignment: The released notebook that it is a copy of.
        modules: The student's ``.py`` files, by their path from the notebook's folder.
        then: A ``"module:function"`` to call in the notebook's process, after the run.
    """

    cells: list[Cell]
    assignment: Assignment
    modules: dict[str, str] = field(default_factory=dict)
    then: str = ""


@dataclass(frozen=True)
class Mark:
    """How one TODO went.

    Attributes:
        status: ``passed``, ``wrong``, ``empty``, ``missing``, ``syntax error``, ``not in a code
            cell``, ``reference piece``, ``time limit``, ``memory limit`` or ``crashed``.
        message: What to tell the student.
        mistakes: The titles of the mistakes that the check recognised.
        slips: How many named slips it has, if they earn partial credit; else 0.
        source: The cell that defined the answer which was judged.
        doubt: If the marker cannot tell what the answer deserves, the reason and the remedy, for
            the instructor. The points then stay blank, whatever the status.
    """

    status: str
    message: str = ""
    mistakes: list[str] = field(default_factory=list)
    slips: int = 0
    source: str = field(default="", compare=False, repr=False)
    doubt: str = ""

    @property
    def passed(self) -> bool:
        """Whether it earns the TODO's points."""
        return self.status == "passed" and not self.doubt


@dataclass(frozen=True)
class Outcome:
    """How one notebook went.

    Attributes:
        marks: By exercise.
        extra: What the job's ``then`` returned.
        failure: Why ``then`` returned nothing, if it failed.
    """

    marks: dict[str, Mark]
    extra: Any = None
    failure: str = ""
