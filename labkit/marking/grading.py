"""``labkit grade``: submissions go to the runner, its outcomes to the store, and that to reports.

Only what has changed is done again. Until something has, neither torch nor the course is loaded.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from labkit.course.locations import PACKAGE, course_files
from labkit.marking.marks.adjustments import import_sheets
from labkit.marking.marks.class_store import Store, digest
from labkit.marking.marks.options import Options
from labkit.marking.marks.output_folder import edited_sheets, last_column, reserved
from labkit.marking.marks.results import Result, one_per_author
from labkit.marking.reports.writing import for_the_gradebook, write_reports
from labkit.marking.submissions.roster import Roster
from labkit.marking.submissions.uploads import files_under

Say = Callable[[str], object]


def grade(
    paths: Sequence[Path],
    out: Path,
    *,
    adjust: Sequence[Path] = (),
    afresh: bool = False,
    trust_submissions: bool = False,
    say: Say = lambda line: None,
    **given: Any,
) -> list[Result]:
    """Mark notebooks, folders and zips, and write the reports to ``out``.

    The keyword arguments are the options of ``labkit grade``. Any that is not given, and ``paths``
    if it is empty, is as in the last run. ``say`` gets each line that the command prints.
    """
    store = Store(out)
    last = Options() if afresh else store.options
    if paths:  # --student was said of other files
        last = replace(last, student=None)
    options = replace(last, paths=[*paths] or last.paths, adjust=[*last.adjust, *adjust], **given)
    if not options.paths:
        raise ValueError("Name the submissions, as you must in a first run, and with --afresh.")
    if missing := [str(path) for path in adjust if not path.is_file()]:
        raise FileNotFoundError(f"No such file of adjustments: {', '.join(missing)}")
    if any(path.resolve() == out.resolve() for path in options.paths):
        raise ValueError(f"{out} holds the submissions. Give --out a folder of its own.")
    if kept := [name for name, value in vars(last).items() if value and name not in given]:
        flags = (f"--{name.replace('_', '-')}" for name in kept if name != "paths")
        say(f"Remembered from the last run: {', '.join(flags) or 'the paths'}.")
    with reserved(out):
        store.refresh()
        store.options = options
        import_sheets(store, None, lambda line: None)
        results, about = store.results, store.about | _fingerprints(store)
        if changed := afresh or about != store.about:
            results, about = _read_and_run(store, about, afresh, trust_submissions, say)
        else:
            say("No submission has changed since the last run.")
        listed = import_sheets(store, results, say)
        store.save_options()
        if changed:
            store.save(results, about)
        _tell(store, say)
        write_reports(store, listed, say)
    return store.results


def write(out: Path, say: Say) -> None:
    """Read the spreadsheets and write the reports.

    The submissions are read again only if a file's owner has changed since they last were.
    """
    with reserved(out):
        import_sheets(store := Store(out), None, lambda line: None)
    if digest(store.ledger.owners()) != store.about.get("owners"):
        try:
            grade([], out)
        except FileNotFoundError as error:  # as in a copy that is away from the submissions
            raise FileNotFoundError(
                f"A file's new owner is saved, but the gradebook needs the submissions. {error}"
            ) from None
    with reserved(out):
        store.refresh()
        write_reports(store, import_sheets(store, store.results, say), say)


def _fingerprints(store: Store) -> dict[str, str]:
    """Hash what the results depend on. The ``version`` is that of labkit and the course."""
    options, course = store.options, course_files(store.options.course)
    # No run depends on the solved notebooks, so mending a rubric repeats none.
    code = [*sorted(PACKAGE.rglob("*.py")), *(f for f in course if f.parent.name != "solved")]
    packages = sorted(path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    files = [*files_under(options.paths, [store.out, *options.sheets]), *course]
    files += [options.roster] if options.roster else []
    return {
        "version": digest([*map(_hash, code)]),
        "machine": digest(options.timeout, options.memory, options.jobs, sys.version, packages),
        "inputs": digest([(str(f), _hash(f)) for f in files], repr(replace(options, adjust=[]))),
        "owners": digest(store.ledger.owners()),
    }


def _read_and_run(
    store: Store, about: dict[str, str], afresh: bool, trusted: bool, say: Say
) -> tuple[list[Result], dict[str, str]]:
    """Return the class's rows, and ``about`` with the notebook that was set and the roster."""
    options = store.options
    # It is read first, so that a wrong --column is refused before the course's slow imports.
    roster = Roster(options.roster, options.column) if options.roster else None
    from labkit.course.courses import load_course
    from labkit.marking.marks.gathering import gather
    from labkit.marking.marks.runs import run_what_is_new
    from labkit.marking.submissions.batch import read_batch
    from labkit.marking.submissions.choosing import choose

    course = load_course(options.course)
    if options.notebook:
        course.named(options.notebook)  # so that a wrong name is refused at once
    batch = read_batch(
        options.paths,
        [assignment.name for assignment in course.assignments],
        skip=[store.out, *options.sheets],
        roster=roster,
        platform=options.platform,
        student=options.student,
        owners=store.ledger.owners(),
    )
    if not options.student:
        count = sum(bool(submission.files) for submission in batch.submissions)
        say(f"Platform: {batch.platform}. Students: {count}. If wrong, pass --platform.")
    notebooks = [f.notebook for one in batch.submissions for f in one.files if f.notebook]
    course = course.as_handed_out(notebooks, options.any_release)
    chosen, works = choose(
        batch, course, course.named(options.notebook) if options.notebook else None
    )
    names = {work.assignment.name for work in works if work.assignment}
    earlier = last_column(store.out, "notebook")
    if earlier and earlier.isdisjoint(names) and (store.ledger.entries or edited_sheets(store.out)):
        raise ValueError(
            f"{store.out} holds your marks for {', '.join(sorted(earlier))}, so nothing was "
            "marked. Give each assignment an --out of its own."
        )
    for line in filter(None, map(course.missing_rubrics, sorted(names))):
        say(line)
    store.save_options()  # so that an interrupted run can be taken up with none
    if afresh:
        store.forget_runs()
    version, machine = about["version"], about["machine"]
    marks = run_what_is_new(
        works, course, store, version=version, machine=machine, trusted=trusted, say=say
    )
    about = about | {"notebook": chosen.name if chosen else "", "roster": ""}
    if options.roster:  # a copy, from which any marker's desk can write the gradebook
        data = options.roster.read_bytes()
        about["roster"] = store.keep(digest(data) + options.roster.suffix, data)
    return gather(works, marks, course, store, version), about


def _tell(store: Store, say: Say) -> None:
    """Say what was marked, and what is still open."""
    rows = one_per_author(store.results)
    for result in rows:
        if result.file and result.status != "marked":
            say(f"{result.status}: {result.file!r}")
        for name in result.given:
            if doubt := result.given[name].doubt:
                say(f"{result.author}, {result.task(name).title}: {doubt}.")
    for question in dict.fromkeys(result.question for result in rows if result.question):
        say(question)
    names = {"", *(name for r in store.results for name in r.names)}
    marked = {entry.student for entry in store.ledger.entries.values() if entry.is_mark}
    if strangers := sorted(marked - names):
        say(f"The record has marks for some who are not in this class: {', '.join(strangers)}.")
    handed_in = [result for result in rows if result.file]
    say(f"Read {sum(r.status == 'marked' for r in handed_in)} of {len(handed_in)} submissions.")
    say(f"Partial credit (--partial) is {'on' if store.options.partial else 'off'}.")
    if left := sum(why == "unmarked" for result in rows for why in result.waiting.values()):
        say(f"Written answers to mark: {left}.")
    if blank := sum(bool(result.waiting) for result in for_the_gradebook(store)):
        say(f"Students still blank: {blank}. To finish them, run: labkit mark {store.out}")


def _hash(file: Path) -> str:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
