"""``labkit grade``: submissions go to the runner, its outcomes to the store, and that to reports.

Only what has changed is done again. Until something has, neither torch nor the course is loaded.
"""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import labkit
from labkit.course.locations import course_files
from labkit.marking.marks.adjustments import import_sheets
from labkit.marking.marks.results import Result, one_per_author
from labkit.marking.marks.store import Store, digest
from labkit.marking.reports.files import for_the_gradebook, write_reports
from labkit.marking.reports.folder import OutputFolder, reserved
from labkit.marking.runner.outcomes import Mark
from labkit.marking.submissions.roster import Roster
from labkit.marking.submissions.uploads import files_under

if TYPE_CHECKING:
    from labkit.course.courses import Course
    from labkit.marking.submissions.choosing import Work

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
    options = _options({} if afresh else store.options, paths, adjust, given, out)
    if kept := [
        f"--{n.replace('_', '-')} {v}"
        for n, v in options.items()
        if n not in given and v and n not in ("paths", "adjust")
    ]:
        say(f"As in the last run: {' '.join(kept).replace(' True', '')}")
    with reserved(out) as folder:
        store.refresh()
        store.options = options
        import_sheets(store, None, folder.foreign, lambda line: None)
        paths = [Path(path) for path in options["paths"]]
        sheets = [Path(p) for p in (options.get("roster"), *options["adjust"]) if p]
        course = course_files(Path(options["course"]) if "course" in options else None)
        code = sorted(Path(labkit.__file__).parent.rglob("*.py"))
        # No run depends on the solved notebooks, so mending a rubric repeats none.
        version = digest(_hashes([*code, *(f for f in course if f.parent.name != "solved")]))
        files = [*files_under(paths, [out, *sheets]), *course]
        files += [Path(options["roster"])] if "roster" in options else []
        inputs = [*map(str, files), *_hashes(files), version, _machine(options)]
        inputs.append(digest(sorted((options | {"adjust": ""}).items()), store.ledger.owners()))
        results, about = store.results, store.about | {"inputs": digest(inputs)}
        if afresh or about != store.about:
            results, chosen = _read_and_run(store, folder, version, afresh, trust_submissions, say)
            about |= {"notebook": chosen, "roster": ""}
            if roster := options.get("roster"):
                data = Path(roster).read_bytes()
                about["roster"] = store.keep(digest(data) + Path(roster).suffix, data)
        else:
            say("No submission has changed since the last run.")
        folder.look()
        listed = import_sheets(store, results, folder.foreign, say)
        store.remember(options)
        if results is not store.results:
            store.save(results, about)
        _tell(store, say)
        write_reports(store, folder, listed, say)
    return store.results


def write(out: Path, say: Say) -> None:
    """Read the spreadsheets and write the reports, without looking at any submission."""
    with reserved(out) as folder:
        store = Store(out)
        write_reports(store, folder, import_sheets(store, store.results, folder.foreign, say), say)


def _options(
    last: dict[str, Any],
    paths: Sequence[Path],
    adjust: Sequence[Path],
    given: dict[str, Any],
    out: Path,
) -> dict[str, Any]:
    """Return the last run's options with this one's on top, as JSON holds them."""
    given = {name: value for name, value in given.items() if value is not None}
    options = last | {n: os.path.abspath(v) if isinstance(v, Path) else v for n, v in given.items()}
    options["paths"] = [os.path.abspath(path) for path in paths] or last.get("paths")
    options["adjust"] = sorted({*last.get("adjust", ()), *map(os.path.abspath, adjust)})
    timeout, memory, jobs = (
        options.get("timeout", 1),
        options.get("memory", 200),
        options.get("jobs", 1),
    )
    if not (0 < timeout < math.inf and 200 <= memory <= 10**6 and jobs >= 1):
        raise ValueError(
            "Pass a --timeout above 0 seconds, a --memory from 200 to 1000000 MB, and --jobs of 1 "
            "or more."
        )
    if not options["paths"]:
        raise ValueError(f"Name the submissions: {out} has no earlier run to repeat.")
    if missing := [str(path) for path in adjust if not path.is_file()]:
        raise FileNotFoundError(f"No such file of adjustments: {', '.join(missing)}")
    if any(Path(path).resolve() == out.resolve() for path in options["paths"]):
        raise ValueError(f"{out} holds the submissions. Give --out a folder of its own.")
    if "column" in options and "roster" not in options:
        raise ValueError("--column names a column of the roster. Pass --roster too.")
    return options


def _read_and_run(
    store: Store, folder: OutputFolder, version: str, afresh: bool, trusted: bool, say: Say
) -> tuple[list[Result], str]:
    """Return the class's rows, and the name of the notebook that was set."""
    from labkit.course.courses import load_course
    from labkit.marking.marks.gathering import gather
    from labkit.marking.submissions.batch import read_batch
    from labkit.marking.submissions.choosing import choose

    options = store.options
    paths = [Path(path) for path in options["paths"]]
    own = [store.out, *(Path(p) for p in (options.get("roster"), *options["adjust"]) if p)]
    roster = Roster(Path(options["roster"]), options.get("column")) if "roster" in options else None
    course = load_course(Path(options["course"]) if "course" in options else None)
    expected = course.named(options["notebook"]).name if "notebook" in options else None
    batch = read_batch(
        paths,
        [assignment.name for assignment in course.assignments],
        skip=own,
        roster=roster,
        platform=options.get("platform"),
        student=options.get("student"),
        owners=store.ledger.owners(),
    )
    if "student" not in options:
        count = sum(bool(submission.files) for submission in batch.submissions)
        say(f"Platform: {batch.platform}. Students: {count}. If wrong, pass --platform.")
    notebooks = [f.notebook for one in batch.submissions for f in one.files if f.notebook]
    course = (
        course.ignoring_stamps() if options.get("any_release") else course.as_handed_out(notebooks)
    )
    chosen, works = choose(batch, course, course.named(f"{expected}.ipynb") if expected else None)
    names, earlier = {w.assignment.name for w in works if w.assignment}, folder.column("notebook")
    has_marks = store.ledger.entries or any(name.startswith("adjust.") for name in folder.foreign)
    if has_marks and earlier and earlier.isdisjoint(names):
        raise ValueError(
            f"{store.out} holds your marks for {', '.join(sorted(earlier))}, so nothing was "
            "marked. Give each assignment an --out of its own."
        )
    for line in filter(None, map(course.missing_rubrics, sorted(names))):
        say(line)
    store.remember(options)  # so that an interrupted run can be taken up with no options
    marks = _run(works, course, store, version, afresh, trusted, [*paths, *own], say)
    return gather(works, marks, course, store, version), chosen.name if chosen else ""


def _run(
    works: Sequence["Work"],
    course: "Course",
    store: Store,
    version: str,
    afresh: bool,
    trusted: bool,
    private: Sequence[Path],
    say: Say,
) -> list[dict[str, Mark]]:
    """Return the marks of each work's TODOs, running only the notebooks that the store lacks."""
    from labkit.marking.runner.pool import Job, Limits, run_notebooks
    from labkit.marking.runner.sandbox import isolation

    options, machine = store.options, _machine(store.options)
    names, marks, jobs = [], {"": {}}, {}
    for work in works:
        file, assignment = work.upload, work.assignment
        if not (work.runs and file and file.notebook and assignment and assignment.points):
            names.append("")
            continue
        cells = file.notebook.cells
        names.append(
            name
            := f"{digest(cells, file.modules, assignment.name, assignment.points, version)}.json"
        )
        kept = None if afresh else store.cached(name)
        # A doubt is tried again once a package, or a limit, has changed.
        if kept and (
            kept["machine"] == machine or not any(m["doubt"] for m in kept["marks"].values())
        ):
            marks[name] = {todo: Mark(**mark) for todo, mark in kept["marks"].items()}
        else:
            jobs[name] = Job(cells, assignment, modules=file.modules)
    say(f"Notebooks to run: {len(jobs)}. Kept from earlier runs: {len(marks) - 1}.")
    if jobs:
        say(isolation(trusted))
        limits = Limits(
            options.get("timeout", Limits().seconds), options.get("memory", Limits().memory_mb)
        )
        workers = options.get("jobs", min(os.cpu_count() or 1, 4))
        name_of = {id(job): name for name, job in jobs.items()}
        for job, outcome in run_notebooks(
            [*jobs.values()],
            course,
            limits=limits,
            workers=workers,
            private=private,
            trusted=trusted,
        ):
            marks[name_of[id(job)]] = outcome.marks
            store.keep(name_of[id(job)], {"machine": machine, "marks": outcome.marks})
    return [marks[name] for name in names]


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
    names = {"", *(name for r in store.results for name in (r.student, r.author, *r.known_as))}
    marked = {entry.student for entry in store.ledger.entries.values() if entry.is_mark}
    if strangers := sorted(marked - names):
        say(f"The record has marks for some who are not in this class: {', '.join(strangers)}.")
    handed_in = [result for result in rows if result.file]
    say(f"Read {sum(r.status == 'marked' for r in handed_in)} of {len(handed_in)} submissions.")
    say(f"Partial credit (--partial) is {'on' if store.options.get('partial') else 'off'}.")
    if left := sum(why == "unmarked" for result in rows for why in result.waiting.values()):
        say(f"Written answers to mark: {left}.")
    if blank := sum(bool(result.waiting) for result in for_the_gradebook(store)):
        say(f"Students still blank: {blank}. To finish them, run: labkit mark {store.out}")


def _hashes(files: Iterable[Path]) -> list[str]:
    def of(file: Path) -> str:
        if not (file.is_file() and os.access(file, os.R_OK)):
            return ""
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()

    return [of(file) for file in files]


def _machine(options: dict[str, Any]) -> str:
    """Return a hash of what may settle a doubt: the limits, Python and the installed packages."""
    packages = sorted(path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    return digest(
        [options.get(name) for name in ("timeout", "memory", "jobs")], sys.version, packages
    )
