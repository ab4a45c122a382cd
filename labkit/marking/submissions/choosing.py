"""Deciding, before anything runs, which of a student's files to mark, and as which notebook."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from labkit.course.assignments import Assignment, copied_from, recognise
from labkit.course.cells import Cell
from labkit.course.courses import Course
from labkit.marking.submissions.batch import Batch, Submission
from labkit.marking.submissions.uploads import Upload

PROBLEM_SET = "06_problem_set"  # the notebook that is handed in with a file of samples


@dataclass
class Work:
    """A file to mark or, with no ``upload``, a submission that has none.

    Attributes:
        status: ``marked``, ``wrong notebook``, ``other release``, ``unreadable`` or
            ``no notebook``. Only the first should give a mark without the instructor's word.
        assignment: The notebook that it is marked as, or out of.
        runs: Whether to run it and read its answers.
    """

    submission: Submission
    upload: Upload | None
    status: str
    notes: list[str] = field(default_factory=list)
    assignment: Assignment | None = None
    runs: bool = False

    @property
    def digest(self) -> str:
        """A hash of the notebook and of the ``.py`` files that it can import."""
        return self.upload.digest if self.upload else ""


def choose(
    batch: Batch, course: Course, expected: Assignment | None = None
) -> tuple[Assignment | None, list[Work]]:
    """Return the notebook that was set, and at least one piece of work for each submission.

    Without ``expected``, the one that was set is the only one that most students handed in.
    """
    works = [work for one in batch.submissions for work in _works(one, course, expected)]
    handed_in = {(work.submission, work.assignment.name) for work in works if work.assignment}
    counts, students = Counter(name for _, name in handed_in), len(dict(handed_in))
    usual = [one for one in course.assignments if 2 * counts[one.name] > students]
    chosen = expected or (usual[0] if len(usual) == 1 else None)
    if chosen is None and batch.roster:
        found = " and ".join(sorted(counts)) or "no notebook of the course"
        raise ValueError(f"The class handed in {found}. Name the one to mark with --notebook.")
    for work in works:
        if chosen and work.assignment and (work.submission, chosen.name) not in handed_in:
            work.status = "wrong notebook"
            work.notes.append(
                f"This is {work.assignment.name}, and is marked as that, but most of the class "
                f"handed in {chosen.name}."
            )
        work.assignment = work.assignment or chosen
    return chosen, works


def _works(submission: Submission, course: Course, expected: Assignment | None) -> list[Work]:
    files = [file for file in submission.files if file.is_work]
    if expected and len(files) > 1:
        files = _asked_for(files, course, expected)
    others = [file for file in submission.files if file not in files]
    if not files:
        note = f"No notebook (.ipynb) was handed in, only: {_listing(others)}."
        return [
            Work(submission, None, "no notebook", [note if others else "Nothing was handed in."])
        ]
    works = [_work(submission, file, course, expected) for file in files]
    for work, file in zip(works, files, strict=True):
        has_samples = work.assignment and work.assignment.name == PROBLEM_SET
        if len(works) > 1:
            work.notes.append(f"One of {len(works)} files under this name, each with a row.")
        if unread := [other for other in others if other.samples is None or not has_samples]:
            work.notes.append(f"Also handed in, and not marked: {_listing(unread)}.")
        if file.when:
            work.notes.append(f"Handed in at {file.when:%Y-%m-%d %H:%M}.")
        if submission.late:
            work.notes.append("Handed in late.")
    return works


def _asked_for(files: list[Upload], course: Course, expected: Assignment) -> list[Upload]:
    """Of a student's notebooks, return those that are the one asked for, or else the nearest."""
    cells = {file: file.notebook.cells for file in files if file.notebook}
    unreadable = [file for file in files if file not in cells]
    others = [one.name for one in course.assignments if one.name != expected.name]
    damaged = [file for file in unreadable if not any(name in file.parts[-1] for name in others)]
    origins = {file: copied_from(cells[file], course.assignments) for file in cells}
    answering = [file for file in cells if _answers(cells[file], course, expected)]
    chosen = [file for file in answering if origins[file] in (expected, None)]
    chosen = chosen or [file for file in cells if origins[file] == expected]
    return chosen + damaged or answering or (unreadable or files)[:1]


def _answers(cells: Sequence[Cell], course: Course, assignment: Assignment) -> bool:
    """Whether a notebook has any of an assignment's TODOs or written questions."""
    return bool(assignment.answered_in(cells)) or course.papers[assignment.name].is_in(cells)


def _work(owner: Submission, file: Upload, course: Course, expected: Assignment | None) -> Work:
    if file.notebook is None:
        return Work(owner, file, "unreadable", [file.problem])
    cells = file.notebook.cells
    found = expected if expected and expected.answered_in(cells) else None
    found = found or recognise(cells, course.assignments)
    if found is None:  # it has too little code to tell by, so go by its questions
        choices = [expected] if expected else course.assignments
        found = next((one for one in choices if _answers(cells, course, one)), None)
    if found is None:
        note = "This is not a notebook of the course: it defines none of the answers."
    elif expected and found != expected:
        note = f"This is {found.name}, but {expected.name} was asked for."
    elif not (found.points or found.written):
        note = f"This is {found.name}, which has no TODOs."
    elif found.had_no_todos(cells):
        note = f"This is an earlier release of {found.name}, which had no TODOs."
    elif difference := course.difference(file.notebook):
        return Work(owner, file, "other release", [difference], found)
    else:
        return Work(owner, file, "marked", [], found, runs=True)
    return Work(owner, file, "wrong notebook", [note])


def _listing(files: Sequence[Upload]) -> str:
    names = ", ".join(file.parts[-1] for file in files[:10])
    return f"{names}, and {len(files) - 10} more" if len(files) > 10 else names
