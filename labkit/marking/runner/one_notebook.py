"""Run one saved notebook, for ``labkit check``."""

from pathlib import Path

from labkit.checks import EXERCISES
from labkit.checks.records.checks_file import from_records, read_records
from labkit.course.assignments import Assignment, recognise
from labkit.course.cells import open_notebook
from labkit.course.courses import Course, load_course
from labkit.course.points import CHECK
from labkit.marking.runner.outcomes import Job, Mark
from labkit.marking.runner.pool import run_notebooks
from labkit.marking.submissions.python_files import modules_beside


def check_notebook(
    path: Path, folder: Path | None = None, any_release: bool = False
) -> dict[str, Mark]:
    """Return a mark for each TODO. The notebook is the user's own, so it is trusted.

    With an instructor's ``folder``, it is marked as ``labkit grade`` would. With a released one,
    or with ``.checks.json`` files beside the notebook, only the public cases are tried.
    """
    notebook = open_notebook(path)
    records = read_records(folder or path.parent)
    checked = CHECK.findall("\n".join(cell.source for cell in notebook.code))
    if any(one["name"] in checked for one in records):
        course = Course(folder or path.parent, {**EXERCISES, **from_records(records)}, {})
        points = {name: 1.0 for name in checked if name in course.exercises}
        files = {name: path.parent / name for name in notebook.files}
        assignment: Assignment | None = Assignment(path.stem, points, [], files=files)
    else:
        course, records = load_course(None if records else folder), []
        course = course.as_handed_out([notebook], any_release)
        assignment = recognise(notebook.cells, course.assignments)
    if not (assignment and assignment.points):
        raise ValueError(
            f"{path} has no TODO that labkit knows. Put its .checks.json file beside it, or name "
            "its course with --course."
        )
    job = Job(notebook.cells, assignment, modules_beside(path, notebook.code))
    ((_, outcome),) = run_notebooks([job], course, trusted=True, records=records)
    return outcome.marks
