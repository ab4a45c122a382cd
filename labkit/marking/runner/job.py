"""What passes between the marker and the processes that run a notebook."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from labkit.course.assignments import Assignment
from labkit.marking.marks.results import Mark
from labkit.marking.submissions.uploads import Cell


@dataclass(frozen=True)
class Limits:
    """Seconds of CPU for one statement or check, and megabytes beyond what labkit itself takes."""

    seconds: float = 10.0
    memory_mb: int = 2000


@dataclass
class Job:
    """A notebook to run. The run fills in its ``marks``, ``notes`` and ``extra``.

    Attributes:
        cells: The student's code.
        assignment: The released notebook that it is a copy of.
        marks: Filled in with a mark for each TODO.
        notes: Filled in with what may have cost marks through no fault of the student's.
        modules: The student's ``.py`` files, by their path from the notebook's folder.
        records: The instructor's own exercises, as students get them.
        inputs: By exercise, the encoded arguments on which the marker wants the answer's results.
        then: A ``"module:function"`` to call in the notebook's process, after the run.
        extra: Filled in with what that function returned, which JSON must be able to hold.
    """

    cells: list[Cell]
    assignment: Assignment
    marks: dict[str, Mark] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list, kw_only=True)
    modules: dict[str, str] = field(default_factory=dict, kw_only=True)
    records: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    inputs: dict[str, list[Any]] = field(default_factory=dict, kw_only=True)
    then: str = field(default="", kw_only=True)
    extra: Any = field(default=None, kw_only=True)

    def encode(self) -> bytes:
        """Return the job as one line of JSON."""
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> Self:
        """Read what :meth:`encode` wrote."""
        fields = json.loads(line)
        for holder in (fields, fields["assignment"]):
            holder["cells"] = [Cell(*cell) for cell in holder["cells"]]
        fields["assignment"] = Assignment(**fields["assignment"])
        fields["marks"] = {name: Mark(**mark) for name, mark in fields["marks"].items()}
        return cls(**fields)
