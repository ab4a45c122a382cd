"""Running one saved notebook, for ``labkit check``."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from labkit.checks import EXERCISES
from labkit.checks.recorded import read_records
from labkit.course.assignments import Assignment, recognise
from labkit.course.cells import open_notebook
from labkit.course.courses import Course, load_course
from labkit.course.points import CHECK
from labkit.marking.marks.results import Mark
from labkit.marking.runner.processes import Job, Limits, run_jobs
from labkit.marking.submissions.python_files import modules_beside


def run_course(
    course: Course, jobs: Sequence[Job], limits: Limits, workers: int, private: Sequence[Path] = ()
) -> None:
    """Fill in the ``marks`` of every job, hiding the course's folder from students' code."""
    for job in jobs:
        for name in job.assignment.points.keys() & course.own.keys():
            job.records.append(course.own[name].record)
            job.inputs[name] = course.own[name].inputs
    run_jobs(jobs, limits, workers, [*private, course.folder])
    for job in jobs:
        for name in job.inputs:
            job.marks[name] = course.own[name].confirm(job.marks[name])


@contextmanager
def open_course(folder: Path | None = None) -> Iterator[Course]:
    """Load a course. In the block, ``EXERCISES`` holds its exercises."""
    course, before = load_course(folder), dict(EXERCISES)
    EXERCISES.update(course.exercises)
    try:
        yield course
    finally:
        EXERCISES.clear()
        EXERCISES.update(before)


def check_notebook(path: Path, folder: Path | None = None) -> dict[str, Mark]:
    """Run one notebook, and return a mark for each TODO.

    With an instructor's ``folder``, it is marked as ``labkit grade`` would. With a released one,
    or with ``.checks.json`` files beside the notebook, only the public cases are tried.
    """
    notebook = open_notebook(path)
    cells = notebook.code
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
        course = course.as_handed_out([notebook])
        assignment = recognise(notebook.cells, course.assignments)
        if not (assignment and assignment.points):
            raise ValueError(
                f"{path} has no TODO that labkit knows. Put its .checks.json file beside it, or "
                "name its course with --course."
            )
        run_course(course, [job := Job(cells, assignment, modules=modules)], limits, workers=1)
    return job.marks
