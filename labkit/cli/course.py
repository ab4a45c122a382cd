"""``labkit grade``."""

import argparse
from pathlib import Path

from labkit.cli.releasing import add_course_option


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
    about = "mark submissions; runs the students' code, and without bubblewrap is not a sandbox"
    grade = commands.add_parser(
        "grade", help=about, description=about, argument_default=argparse.SUPPRESS
    )
    _add_grade(grade)
    add_course_option(grade)
