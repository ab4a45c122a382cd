"""Deciding, before anything runs, which of a student's files to mark, and as which notebook."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

from labkit.course.assignments import Assignment, copied_from, recognise
from labkit.course.courses import Course
from labkit.marking.marks.results import Result
from labkit.marking.runner.processes import Job
from labkit.marking.submissions.uploads import Upload

PROBLEM_SET = "06_problem_set"  # the notebook that is handed in with a file of samples


class Planner:
    """Makes each student's rows. ``expected`` is the notebook that was asked for, if one was."""

    def __init__(self, course: Course, expected: Assignment | None) -> None:
        self.assignments, self.expected = course.assignments, expected
        self.papers = course.papers

    def rows(self, student: str, files: Sequence[Upload]) -> list[tuple[Result, Job | None]]:
        """Return a row for each file to mark, with the job that will mark its code.

        A student with no such file gets one row that says so.
        """
        if not files:
            return [(Result(student, "", "no notebook", notes=["Nothing was handed in."]), None)]
        work = [file for file in files if file.is_work]
        if self.expected and len(work) > 1:
            work = self._asked_for(work, self.expected)
        chosen = set(map(id, work))
        others = [file for file in files if id(file) not in chosen]
        if not work:
            note = f"No notebook (.ipynb) was handed in, only: {_listing(others)}."
            return [(Result(student, files[0].label, "no notebook", notes=[note]), None)]
        rows = [self._row(student, upload) for upload in work]
        for result, _ in rows:
            if len(work) > 1:
                result.notes.append(f"One of {len(work)} files under this name, each with a row.")
            if unread := [f for f in others if f.samples is None or result.notebook != PROBLEM_SET]:
                result.notes.append(f"Also handed in, and not marked: {_listing(unread)}.")
        return rows

    def compare_with_class(self, results: Sequence[Result]) -> None:
        """Find the notebook that was asked for, or that most of the class handed in.

        A row that could not be marked scores 0 out of its points. A student who handed in only
        another notebook is flagged.
        """
        counts = Counter(result.notebook for result in results if result.notebook)
        commonest = (a for a in self.assignments if 2 * counts[a.name] > counts.total())
        usual = self.expected or next(commonest, None)
        if usual is None:
            return
        complete = {result.student for result in results if result.notebook == usual.name}
        for result in results:
            if not result.notebook:
                self._mark_as(result, usual)
            elif result.student not in complete:
                result.status = "wrong notebook"
                result.notes.append(
                    f"This is {result.notebook}, and is marked as that, but most of the class "
                    f"handed in {usual.name}."
                )

    def _asked_for(self, work: Sequence[Upload], expected: Assignment) -> list[Upload]:
        """Of a student's notebooks, those that are the one asked for, or else the nearest to it."""
        unreadable = [file for file in work if file.cells is None]
        damaged = [file for file in unreadable if expected.name in file.parts[-1]]
        origins = [(f, copied_from(f.cells, self.assignments)) for f in work if f.cells is not None]
        answering = [(file, origin) for file, origin in origins if self._answers(file, expected)]
        chosen = [file for file, origin in answering if origin in (expected, None)]
        chosen = chosen or [file for file, origin in origins if origin == expected]
        return chosen + damaged or [file for file, _ in answering] or (unreadable or list(work))[:1]

    def _answers(self, upload: Upload, assignment: Assignment) -> bool:
        """Whether a notebook has any of an assignment's TODOs or written questions."""
        in_code = assignment.answered_in(upload.cells or [])
        return bool(in_code) or self.papers[assignment.name].is_in(upload.texts)

    def _row(self, student: str, upload: Upload) -> tuple[Result, Job | None]:
        if upload.cells is None:
            return Result(student, upload.label, "unreadable", notes=[upload.problem]), None
        expected, found = self.expected, recognise(upload.cells, self.assignments)
        if expected and expected.answered_in(upload.cells):
            found = expected
        elif found is None:  # it has too little code to tell by, so go by its questions
            choices = [expected] if expected else self.assignments
            found = next((one for one in choices if self._answers(upload, one)), None)
        if found is None:
            note = "This is not a notebook of the course: it defines none of the answers."
        elif expected and found != expected:
            note = f"This is {found.name}, but {expected.name} was asked for."
        elif not (found.points or found.written):
            note = f"This is {found.name}, which has no TODOs."
        elif found.had_no_todos(upload.cells):
            note = f"This is an earlier release of {found.name}, which had no TODOs."
        else:
            job = Job(upload.cells, found, modules=upload.modules)
            result = Result(student, upload.label, "marked", marks=job.marks)
            self._mark_as(result, found)
            result.answers, result.other_text = self.papers[found.name].answers(upload.texts)
            sources = json.dumps([cell.source for cell in upload.texts])
            result.fingerprint = hashlib.sha256(sources.encode()).hexdigest()
            return result, job if found.points else None
        return Result(student, upload.label, "wrong notebook", notes=[note]), None

    def _mark_as(self, result: Result, assignment: Assignment) -> None:
        paper = self.papers[assignment.name]
        result.notebook, result.questions = assignment.name, paper.questions
        result.points = assignment.points | paper.points


def _listing(files: Sequence[Upload]) -> str:
    names = [file.parts[-1] for file in files]
    return ", ".join(names[:10] + [f"and {len(names) - 10} more"] * (len(names) > 10))
