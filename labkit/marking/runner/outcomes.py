"""What the runner hands on: a mark for each TODO of a notebook. This module needs no torch."""

from dataclasses import dataclass, field
from typing import Any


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
