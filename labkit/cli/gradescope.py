"""``labkit gradescope``."""

import argparse
from pathlib import Path

from labkit.cli.releasing import add_course_option


def _gradescope(args: argparse.Namespace) -> None:
    from labkit.marking.gradescope import build_autograder

    build_autograder(**{key: value for key, value in vars(args).items() if key != "run"})
    print(
        f'Wrote {args.output}. Upload it under "Configure Autograder", and keep it from students.'
    )
    if "notebook" not in args:
        print("It gives marks for any notebook of the course. To ask for one, pass --notebook.")


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommand to the parser."""
    about = "build an autograder for Gradescope"
    parser = commands.add_parser(
        "gradescope", help=about, description=about, argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="FILE.zip", help="the zip to write")
    add("--notebook", metavar="NAME", help="the notebook asked for, such as 02")
    add("--partial", action="store_true", help="each named mistake halves its TODO's points")
    add("--any-release", action="store_true", help="also mark notebooks of another release")
    add("--memory", type=int, metavar="MB", help="memory for the student's code (default: 200)")
    add_course_option(parser)
    parser.set_defaults(run=_gradescope)
