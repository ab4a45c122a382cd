"""``labkit new-course``, ``release``, ``start``, ``check`` and ``grade``."""

import argparse
import shlex
from pathlib import Path


def _new_course(args: argparse.Namespace) -> None:
    from labkit.course.release import new_course

    for path in new_course(args.folder):
        print("Wrote", path)
    print(f"Edit those, and then run: labkit release --course {shlex.quote(str(args.folder))}")


def _start(args: argparse.Namespace) -> None:
    from labkit.course.release import start

    for path, written in start(args.folder.expanduser(), args.course).items():
        print(f"Wrote {path}" if written else f"Kept  {path} (already there)")


def _release(args: argparse.Namespace) -> int:
    from labkit.course.release import find_checkout, release, stale

    changes = (stale if args.check else release)(args.course or find_checkout(), bool(args.course))
    student = args.course / "student" if args.course else "notebooks/student"
    for path, text in changes.items():
        print("Stale:" if args.check else "Wrote" if text else "Removed", path)
    if args.check and changes:
        print(f"Run `labkit release` without --check to regenerate {student}.")
        return 1
    print(f"{student} is up to date.")
    return 0


def _check(args: argparse.Namespace) -> int:
    from labkit.course.courses import check_notebook

    marks = check_notebook(args.notebook, args.course)
    for name, mark in marks.items():
        print(f"✓ {name} passed." if mark.passed else f"✗ {mark.message}")
    passed = sum(mark.passed for mark in marks.values())
    print(f"{passed} of {len(marks)} passed.")
    return int(passed < len(marks))


def _grade(args: argparse.Namespace) -> None:
    from labkit.marking.grading import grade
    from labkit.marking.runner.sandbox import why_not_isolated

    if reason := why_not_isolated():
        print(f"Not isolated: {reason}.")
        print("Students' code runs with your permissions. This is not a security sandbox.")
    else:
        print("Isolated with bubblewrap: no network, and none of your files.")
    options = {key: value for key, value in vars(args).items() if key != "run"}
    results = grade(**options, say=print)
    unmarked = [result for result in results if result.status != "marked"]
    for result in unmarked:
        print(f"{result.status}: {result.file or result.student!r}")
    if doubted := sum(bool(result.doubts) for result in results):
        print(f"{doubted} may have lost marks unfairly: see the top of summary.html.")
    handed_in = sum(bool(result.file) or result.status == "marked" for result in results)
    print(f"Marked {len(results) - len(unmarked)} of {handed_in} submissions.")
    print(f"Partial credit (--partial) is {'on' if 'partial' in args else 'off'}.")
    gradebook = "gradebook.csv, " if "roster" in args else ""
    print(f"Wrote {gradebook}grades.csv, summary.html, feedback.zip and feedback/ in {args.out}")


def _add_grade(grade: argparse.ArgumentParser) -> None:
    add = grade.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="notebooks, folders or zips")
    add("--out", required=True, type=Path, metavar="DIR", help="where to write the reports")
    add("--notebook", metavar="NAME", help="the notebook asked for, such as 02; flags any other")
    add("--student", metavar="NAME", help="count every file as this one student's")
    add(
        "--platform",
        metavar="NAME",
        help="canvas, moodle, blackboard, brightspace, gradescope or folders (default: detected)",
    )
    add("--roster", type=Path, metavar="FILE", help="the class list; also writes gradebook.csv")
    add("--column", metavar="TITLE", help="part of the title of the roster's column for the marks")
    add("--adjust", type=Path, metavar="FILE", help="CSV of student, exercise, points, comment")
    add("--partial", action="store_true", help="each named slip halves its TODO's points")
    add("--gradescope", action="store_true", help="also write Gradescope's results.json")
    add(
        "--timeout",
        type=float,
        metavar="S",
        help="seconds of CPU for a statement or check (default: 10)",
    )
    add("--memory", type=int, metavar="MB", help="memory for each submission (default: 2000)")
    add("--jobs", type=int, metavar="N", help="submissions at once (default: the cores, up to 4)")
    grade.set_defaults(run=_grade)


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    new = commands.add_parser("new-course", help="make a folder for your own exercises")
    new.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    new.set_defaults(run=_new_course)

    start = commands.add_parser("start", help="write the student notebooks; keeps existing work")
    start.add_argument("folder", type=Path, metavar="DIR", help="the folder to work in")
    start.set_defaults(run=_start)

    release = commands.add_parser("release", help="make the students' copy of the notebooks")
    release.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    release.set_defaults(run=_release)

    check = commands.add_parser("check", help="run a saved notebook, and check each TODO")
    check.add_argument("notebook", type=Path, metavar="NOTEBOOK")
    check.set_defaults(run=_check)

    about = "mark submissions; runs the students' code, and without bubblewrap is not a sandbox"
    grade = commands.add_parser(
        "grade", help=about, description=about, argument_default=argparse.SUPPRESS
    )
    _add_grade(grade)
    for command in (start, release, check, grade):
        add_course_option(command)


def add_course_option(command: argparse.ArgumentParser) -> None:
    """Add ``--course`` to a subcommand."""
    about = "an instructor's own course, in place of labkit's"
    command.add_argument("--course", type=Path, metavar="DIR", help=about)
