"""``labkit new-course``, ``release``, ``start`` and ``check``."""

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
    from labkit.course.locations import find_course
    from labkit.course.release import release, stale

    here = Path() if Path("notebooks/solved").is_dir() else None
    course = find_course(args.course or here)
    changes = stale(course) if args.check else release(course)
    for path, data in changes.items():
        print("Stale:" if args.check else "Removed" if data is None else "Wrote", path)
    if args.check and changes:
        print(f"Run `labkit release` without --check to regenerate {course / 'student'}.")
        return 1
    print(f"{course / 'student'} is up to date.")
    return 0


def _check(args: argparse.Namespace) -> int:
    from labkit.marking.runner.one_notebook import check_notebook

    marks = check_notebook(args.notebook, args.course, args.any_release)
    for name, mark in marks.items():
        print(f"✓ {name} passed." if mark.passed else f"✗ {mark.message}")
    passed = sum(mark.passed for mark in marks.values())
    print(f"{passed} of {len(marks)} passed.")
    return int(passed < len(marks))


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
    check.add_argument("--any-release", action="store_true", help="even if of another release")
    check.set_defaults(run=_check)

    for command in (start, release, check):
        add_course_option(command)


def add_course_option(command: argparse.ArgumentParser) -> None:
    """Add ``--course`` to a subcommand."""
    about = "an instructor's own course, or a checkout of labkit's"
    command.add_argument("--course", type=Path, metavar="DIR", help=about)
