"""The options of ``labkit grade``, which the store remembers from one run to the next."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Options:
    """The command's options by their names. Paths become absolute, so that any folder will do."""

    paths: list[Path] = field(default_factory=list)
    adjust: list[Path] = field(default_factory=list)
    roster: Path | None = None
    course: Path | None = None
    notebook: str | None = None
    student: str | None = None
    platform: str | None = None
    column: str | None = None
    partial: bool = False
    gradescope: bool = False
    any_release: bool = False
    timeout: float | None = None
    memory: int | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        self.paths = [_absolute(path) for path in self.paths]
        self.adjust = sorted(set(map(_absolute, self.adjust)))
        self.roster, self.course = (p and _absolute(p) for p in (self.roster, self.course))
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise ValueError("Pass a --timeout above 0 seconds.")
        if self.memory is not None and not 200 <= self.memory <= 10**6:
            raise ValueError("Pass a --memory from 200 to 1000000 MB.")
        if self.jobs is not None and self.jobs < 1:
            raise ValueError("Pass --jobs of 1 or more.")
        if self.column and not self.roster:
            raise ValueError("--column names a column of the roster. Pass --roster too.")

    @property
    def sheets(self) -> list[Path]:
        """The instructor's spreadsheets, which may lie among the submissions."""
        return [*filter(None, [self.roster]), *self.adjust]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
