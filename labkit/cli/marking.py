"""``labkit grade`` and ``labkit mark``."""

import argparse
import getpass
import logging
import webbrowser
from pathlib import Path

from labkit.cli.releasing import add_course_option


def _grade(args: argparse.Namespace) -> None:
    from labkit.marking.grading import grade

    grade(**{key: value for key, value in vars(args).items() if key != "run"}, say=print)


def _mark(args: argparse.Namespace) -> None:
    from werkzeug.serving import make_server

    from labkit.marking.desk.app import Desk
    from labkit.marking.grading import write
    from labkit.marking.marks.class_store import Store

    out = args.folder
    if not (store := Store(out)).results:
        raise ValueError(f"{out} has no results. Run `labkit grade SUBMISSIONS --out {out}` first.")
    for other in args.merge:
        print(f"New entries from {other}: {store.merge(other)}.")
    desk = Desk(store, args.marker or getpass.getuser(), write)
    try:
        write(out, print)  # which reads any spreadsheet that was edited since
    except (OSError, ValueError) as error:
        desk.news.append(str(error))
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server("127.0.0.1", 0, desk.app, threaded=True)
    address = f"http://127.0.0.1:{server.server_port}/{desk.token}/"
    print(f"The desk is at {address}")
    print("Each mark is saved at once. Ctrl-C stops the desk, and writes the reports.", flush=True)
    if not args.no_browser:
        webbrowser.open(address)
    server.serve_forever()  # it returns at Ctrl-C
    write(out, print)


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    about = "mark submissions; the next run remembers the options, and runs only what changed"
    grade = commands.add_parser(
        "grade", help=about, description=about, argument_default=argparse.SUPPRESS
    )
    add = grade.add_argument
    add(
        "paths", nargs="*", default=[], type=Path, metavar="PATH", help="notebooks, folders or zips"
    )
    add("--out", required=True, type=Path, metavar="DIR", help="where to keep the marks")
    add("--notebook", metavar="NAME", help="the notebook asked for, such as 02; flags any other")
    add("--student", metavar="NAME", help="count every file as this one student's")
    add("--platform", metavar="NAME", help="such as canvas, moodle or folders (default: detected)")
    add("--roster", type=Path, metavar="FILE", help="the class list; also writes gradebook.csv")
    add("--column", metavar="TITLE", help="part of the title of the roster's column for the marks")
    columns = "student, exercise, points, comment"
    add("--adjust", action="append", type=Path, metavar="FILE", help=f"a sheet of {columns}")
    halves = "each mistake that a check names halves its TODO's points"
    add("--partial", action=argparse.BooleanOptionalAction, help=halves)
    add("--gradescope", action="store_true", help="also write Gradescope's results.json")
    add("--timeout", type=float, metavar="S", help="seconds of CPU for a statement or check")
    add("--memory", type=int, metavar="MB", help="memory for each submission")
    add("--jobs", type=int, metavar="N", help="submissions at once (default: the cores, up to 4)")
    add("--any-release", action="store_true", help="mark notebooks of another release too")
    unsafe = "run students' code where it cannot be isolated, with your permissions; not remembered"
    add("--trust-submissions", action="store_true", help=unsafe)
    add("--afresh", action="store_true", help="forget the options, and run everything; marks stay")
    add_course_option(grade)
    grade.set_defaults(run=_grade)

    about = "mark answers by hand, in the browser"
    mark = commands.add_parser("mark", help=about, description=about)
    add = mark.add_argument
    add("folder", type=Path, metavar="DIR", help="the --out of labkit grade, or a copy of it")
    add("--as", dest="marker", metavar="NAME", help="who is marking (default: your login)")
    copies = "take in the marks from other markers' copies of the folder"
    add("--merge", action="extend", nargs="+", default=[], type=Path, metavar="COPY", help=copies)
    add("--no-browser", action="store_true", help="only print the address")
    mark.set_defaults(run=_mark)
