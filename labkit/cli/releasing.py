"""What an instructor builds: ``labkit new-course``, ``release`` and ``gradescope``."""

import argparse
import shlex
from pathlib import Path


def _new_course(args: argparse.Namespace) -> None:
    from labkit.course.release import new_course

    for path in new_course(args.folder):
        print("Wrote", path)
    print(f"Edit those, and then run: labkit release --course {shlex.quote(str(args.folder))}")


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


def _gradescope(args: argparse.Namespace) -> None:
    from labkit.marking.gradescope import build_autograder

    build_autograder(**{key: value for key, value in vars(args).items() if key != "run"})
    print(
        f'Wrote {args.output}. Upload it under "Configure Autograder", and keep it from students.'
    )
    if "notebook" not in args:
        print("It gives marks for any notebook of the course. To ask for one, pass --notebook.")


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    new = commands.add_parser("new-course", help="make a folder for your own exercises")
    new.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    new.set_defaults(run=_new_course)

    release = commands.add_parser("release", help="make the students' copy of the notebooks")
    release.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    add_course_option(release)
    release.set_defaults(run=_release)

    about = "build an autograder for Gradescope"
    gradescope = commands.add_parser(
        "gradescope", help=about, description=about, argument_default=argparse.SUPPRESS
    )
    add = gradescope.add_argument
    add("-o", "--output", required=True, type=Path, metavar="FILE.zip", help="the zip to write")
    add("--notebook", metavar="NAME", help="the notebook asked for, such as 02")
    add("--partial", action="store_true", help="each named mistake halves its TODO's points")
    add("--any-release", action="store_true", help="also mark notebooks of another release")
    add("--memory", type=int, metavar="MB", help="memory for the student's code (default: 200)")
    add_course_option(gradescope)
    gradescope.set_defaults(run=_gradescope)


def add_course_option(command: argparse.ArgumentParser) -> None:
    """Add ``--course`` to a subcommand."""
    about = "an instructor's own course, or a checkout of labkit's"
    command.add_argument("--course", type=Path, metavar="DIR", help=about)
