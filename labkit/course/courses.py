"""A course as the marker sees it: labkit's own, or an instructor's folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labkit.checks import EXERCISES
from labkit.checks.recorded import read_records
from labkit.course.assignments import (
    CHECKOUT,
    Assignment,
    load_assignments,
    recognise,
    released_notebooks,
)
from labkit.course.metadata import CHECK, fill_in_metadata
from labkit.course.own_exercises import SecretExercise, load_exercises
from labkit.marking.marks.results import Mark
from labkit.marking.runner.processes import Job, Limits, run_jobs
from labkit.marking.submissions.python_files import modules_beside
from labkit.marking.submissions.uploads import read_cells


@dataclass(frozen=True)
class Course:
    """A course's released notebooks, and the exercises that mark them.

    Attributes:
        folder: The instructor's folder, or ``None`` for labkit's own course.
        secrets: The exercises of the instructor's module.
    """

    folder: Path | None
    assignments: list[Assignment]
    secrets: dict[str, SecretExercise]

    def released(self, name: str) -> dict[str, Any]:
        """Return an assignment's notebook as students get it."""
        path = next(path for path in released_notebooks(self.folder) if path.stem == name)
        return json.loads(path.read_bytes())

    def solved(self, name: str) -> dict[str, Any] | None:
        """Return an assignment's solved notebook, with its metadata filled in, if it is here."""
        path = (self.folder or CHECKOUT / "notebooks") / "solved" / f"{name}.ipynb"
        if not path.exists():
            return None
        notebook = json.loads(path.read_bytes())
        fill_in_metadata(notebook["cells"])
        return notebook

    def run(
        self, jobs: Sequence[Job], limits: Limits, workers: int, private: Sequence[Path] = ()
    ) -> None:
        """Fill in the ``marks`` of every job, hiding the course's folder from students' code."""
        for job in jobs:
            for name in job.assignment.points.keys() & self.secrets.keys():
                job.records.append(self.secrets[name].record)
                job.inputs[name] = self.secrets[name].inputs
        run_jobs(jobs, limits, workers, [*private, *filter(None, [self.folder])])
        for job in jobs:
            for name in job.inputs:
                job.marks[name] = self.secrets[name].confirm(job.marks[name])


@contextmanager
def open_course(folder: Path | None = None) -> Iterator[Course]:
    """Load an instructor's course, or labkit's. In the block, ``EXERCISES`` holds its exercises."""
    secrets = load_exercises(folder) if folder else {}
    before = dict(EXERCISES)
    EXERCISES.update({name: secret.exercise for name, secret in secrets.items()})
    try:
        yield Course(folder, load_assignments(folder), secrets)
    finally:
        EXERCISES.clear()
        EXERCISES.update(before)


def check_notebook(path: Path, folder: Path | None = None) -> dict[str, Mark]:
    """Run one notebook, and return a mark for each TODO.

    With an instructor's ``folder``, it is marked as ``labkit grade`` would. With a released one,
    or with ``.checks.json`` files beside the notebook, only the public cases are tried.
    """
    try:
        cells = read_cells(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    modules, limits = modules_beside(path, cells), Limits(seconds=10, memory_mb=2000)
    records = read_records(folder or path.parent)
    checked = CHECK.findall("\n".join(cell.source for cell in cells))
    if records.keys() & checked:
        points = {name: 1.0 for name in checked if name in records or name in EXERCISES}
        job = Job(cells, Assignment(path.stem, points, []), modules=modules)
        job.records = [records[name] for name in points if name in records]
        run_jobs([job], limits, workers=1)
        return job.marks
    with open_course(None if records else folder) as course:
        assignment = recognise(cells, course.assignments)
        if not (assignment and assignment.points):
            raise ValueError(
                f"{path} has no TODO that labkit knows. Put its .checks.json file beside it, or "
                "name its course with --course."
            )
        course.run([job := Job(cells, assignment, modules=modules)], limits, workers=1)
    return job.marks
