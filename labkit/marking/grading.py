"""From the paths that an instructor gives to one result for each thing handed in."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from labkit.marking.marks.credit import adjust as apply_adjustments
from labkit.marking.marks.credit import choose_versions, read_adjustments, share
from labkit.marking.marks.results import Result, counted
from labkit.marking.marks.similarity import find_matches
from labkit.marking.reports.files import reports
from labkit.marking.reports.folder import STARTER, reserved
from labkit.marking.runner.one_notebook import open_course, run_course
from labkit.marking.runner.processes import Limits
from labkit.marking.submissions.planning import PROBLEM_SET, Planner
from labkit.marking.submissions.platforms import Sender, feedback_name, identify
from labkit.marking.submissions.python_files import attach_modules
from labkit.marking.submissions.roster import Roster
from labkit.marking.submissions.students import by_student, stock_names
from labkit.marking.submissions.uploads import NOTHING, Parts, Upload, find_uploads


def grade(
    paths: Sequence[Path],
    out: Path,
    *,
    notebook: str | None = None,
    student: str | None = None,
    gradescope: bool = False,
    timeout: float = 10.0,
    memory: int = 2000,
    jobs: int | None = None,
    platform: str | None = None,
    roster: Path | None = None,
    column: str | None = None,
    adjust: Path | None = None,
    partial: bool = False,
    course: Path | None = None,
    say: Callable[[str], object] = lambda line: None,
) -> list[Result]:
    """Mark notebooks, folders and zips, and write the reports to ``out``.

    The keyword arguments are the options of ``labkit grade``. ``say`` is given each line that
    the command prints about its decisions.
    """
    if not 0 < timeout < math.inf or not 200 <= memory <= 10**6 or (jobs is not None and jobs < 1):
        raise ValueError(
            "Pass a --timeout above 0 seconds, a --memory from 200 to 1000000 MB, and --jobs of 1 "
            "or more."
        )
    if any(path.resolve() == out.resolve() for path in paths):
        raise ValueError(f"{out} holds the submissions. Give --out a folder of its own.")
    if column and not roster:
        raise ValueError("--column names a column of the roster. Pass --roster too.")
    enrolled = Roster(roster, column) if roster else None
    with open_course(course) as opened, reserved(out) as folder:
        assignments = opened.assignments
        expected = None if notebook is None else opened.named(notebook)
        uploads = find_uploads(paths, skip=out)
        sheets = {Path(os.path.abspath(path)).parts for path in (roster, adjust) if path}
        uploads = [upload for upload in uploads if upload.parts not in sheets]
        if not student and all(upload.parts[upload.given :] == (NOTHING,) for upload in uploads):
            raise ValueError(f"There is nothing to mark in {', '.join(map(str, paths))}.")
        names = [assignment.name for assignment in assignments]
        platform, senders = identify(
            uploads, "folders" if student else platform, enrolled.ids if enrolled else ()
        )
        students = {student: uploads} if student else by_student(uploads, names, senders)
        students = attach_modules(students)
        if not student:
            say(f"Platform: {platform}. Students: {len(students)}. If wrong, pass --platform.")
        if enrolled:
            students = _as_enrolled(students, enrolled, senders, platform)
        planner = Planner(opened, expected)
        rows = [row for pair in students.items() for row in planner.rows(*pair)]
        results = [result for result, _ in rows]
        _note_senders(results, students, senders, platform)
        _note_strangers(results, enrolled, names, say)
        planner.compare_with_class(results)
        if adjust is None and STARTER in folder.foreign:
            adjust, earlier = out / STARTER, folder.notebooks()
            if earlier and earlier.isdisjoint(result.notebook for result in results):
                raise ValueError(
                    f"{adjust} holds your marks for {', '.join(sorted(earlier))}, so nothing was "
                    "marked. Give each assignment an --out of its own."
                )
        ids = {person.label: person.ids for person in enrolled.people} if enrolled else {}
        adjustments = read_adjustments(adjust, results, ids) if adjust else {}
        if adjust:
            say(f"Adjustments from {adjust}: {len(adjustments)}.")

        queue = [job for _, job in rows if job]
        workers = jobs or min(os.cpu_count() or 1, 4)
        private = [*paths, out, *filter(None, (roster, adjust))]
        run_course(opened, queue, Limits(timeout, memory), workers, private=private)

        for result, job in rows:
            result.doubts += job.notes if job else []
            if partial:
                result.shares = {name: share(name, mark) for name, mark in result.marks.items()}
        choose_versions(results)
        apply_adjustments(results, adjustments)
        for assignment in assignments:
            find_matches(results, assignment, opened.solved.get(assignment.name))
        tables = {} if gradescope and student else _class_table(results, students)
        gradebook = enrolled.gradebook(results) if enrolled else ""
        folder.look()
        files = reports(results, gradescope, folder.foreign, gradebook, samples=bool(tables))
        folder.replace(files | tables)
    if waiting := [result for result in counted(results) if result.unmarked]:
        left = sum(len(result.unmarked) for result in waiting)
        say(f"Written answers to mark: {left}. Read them in {out / 'written.html'}.")
        if enrolled:
            say(f"Students with no mark in gradebook.csv until then: {len(waiting)}.")
    return results


def _class_table(
    results: Sequence[Result], students: Mapping[str, list[Upload]]
) -> dict[str, bytes]:
    """Score the problem set's sample files, note each score, and return the table's files."""
    files = {
        student: found
        for student, uploads in students.items()
        if (found := [(u.label, u.samples) for u in uploads if u.samples is not None])
    }
    notebooks = {result.notebook for result in results if result.notebook}
    if not files or (notebooks and PROBLEM_SET not in notebooks):
        return {}
    from labkit.marking.reports.class_table import class_table  # it loads the harness

    tables, notes = class_table(files)
    for result in results:
        result.notes += notes.get(result.student, [])
    return tables


def _as_enrolled(
    students: Mapping[str, list[Upload]],
    roster: Roster,
    senders: Mapping[Parts, Sender],
    platform: str,
) -> dict[str, list[Upload]]:
    """Return everybody on the roster with their files, and then those who are not on it."""
    people = roster.match(students, senders, platform)
    if not people:
        raise ValueError(
            f"No submission, such as {next(iter(students))!r}, is from anybody on the roster. "
            "Check that both are of this assignment, and that names are not hidden."
        )
    named: dict[str, list[Upload]] = {person.label: [] for person in roster.people}
    for name, files in students.items():
        label = people[name].label if name in people else f"{name} (not on the roster)"
        named.setdefault(label, []).extend(files)
    return named


def _note_senders(
    results: Sequence[Result],
    students: Mapping[str, list[Upload]],
    senders: Mapping[Parts, Sender],
    platform: str,
) -> None:
    """Put on each row what the platform's name for its file says."""
    for result in results:
        for file in students[result.student]:
            if not (sender := senders.get(file.parts)):
                continue
            if file.label == result.file:
                result.late, result.when = sender.late, sender.when
            # A notebook that came by email goes back under the name of another of their uploads.
            if file.label == result.file or not result.returned_as:
                result.returned_as = feedback_name(platform, sender)
        if result.when:
            result.notes.append(f"Handed in at {result.when:%Y-%m-%d %H:%M}.")


def _note_strangers(
    results: Sequence[Result],
    roster: Roster | None,
    notebooks: Sequence[str],
    say: Callable[[str], object],
) -> None:
    """Add a note to each row whose student is uncertain, and to each that is late."""
    people = {person.label: person for person in roster.people} if roster else {}
    unnamed = stock_names(notebooks)
    for result in results:
        if result.student in people:
            result.late |= people[result.student].late and bool(result.file)
        elif roster:
            result.notes.append("It matches no one student on the roster, so it is kept apart.")
            say(f"Whose is {result.file!r}? It is left out of gradebook.csv.")
        elif unnamed.fullmatch(result.student.rpartition("/")[2]):
            result.notes.append("This file's name does not say whose it is, so it is kept apart.")
            say(f"Whose is {result.file!r}? It has a row of its own.")
        if result.late:
            result.notes.append("Handed in late.")
