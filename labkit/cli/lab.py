"""A student's commands: ``labkit start``, ``lab``, ``check`` and ``export``."""

import argparse
import json
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from labkit.cli.releasing import add_course_option
from labkit.files import write_atomically

# nbgrader's Validate button says "Success" for work that would not earn full marks.
_PARTS = ["formgrader", "validate_assignment", "assignment_list", "course_list"]
WITHOUT_NBGRADER = {
    "labconfig/page_config.json": {"disabledExtensions": {"@jupyter/nbgrader": True}},
    "jupyter_server_config.d/nbgrader.json": {
        "ServerApp": {
            "jpserver_extensions": {f"nbgrader.server_extensions.{part}": False for part in _PARTS}
        }
    },
}


def _start(args: argparse.Namespace) -> None:
    from labkit.course.release import start

    for path, written in start(args.folder.expanduser(), args.course).items():
        print(f"Wrote {path}" if written else f"Kept  {path} (already there)")


def _lab(args: argparse.Namespace) -> None:
    from labkit.course.release import start

    if find_spec("jupyterlab") is None:
        raise ImportError('JupyterLab is not installed. Run: pip install "jupyterlab<5"')
    folder = args.folder.expanduser()
    late = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    add_course_option(late)  # after DIR, it lands among JupyterLab's options
    args, options = late.parse_known_args(args.options, args)
    start(folder, args.course)
    with tempfile.TemporaryDirectory() as settings:  # for this run only: an instructor keeps theirs
        for name, content in WITHOUT_NBGRADER.items():
            write_atomically(Path(settings, name), json.dumps(content))
        paths = filter(None, [settings, os.environ.get("JUPYTER_CONFIG_PATH")])
        os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(paths)
        from jupyterlab.labapp import LabApp

        # In this process, so that whatever stops labkit stops the server.
        LabApp.launch_instance([str(folder.resolve()), *options])


def _check(args: argparse.Namespace) -> int:
    from labkit.marking.runner.one_notebook import check_notebook

    marks = check_notebook(args.notebook, args.course, args.any_release)
    for name, mark in marks.items():
        print(f"✓ {name} passed." if mark.passed else f"✗ {mark.message}")
    passed = sum(mark.passed for mark in marks.values())
    print(f"{passed} of {len(marks)} passed.")
    return int(passed < len(marks))


def _export(args: argparse.Namespace) -> int:
    """Run a saved notebook as the marker does, and export from that process."""
    from labkit.course.cells import open_notebook
    from labkit.course.courses import load_course
    from labkit.course.exporting import destination, finish
    from labkit.course.exporting.pieces import LAB
    from labkit.marking.runner.pool import Job, run_notebooks
    from labkit.marking.submissions.python_files import modules_beside

    path, notebook = destination(args.output), args.notebook.expanduser()
    cells, course = open_notebook(notebook).code, load_course()
    lab = max(course.assignments, key=lambda one: len(one.points.keys() & LAB))
    if not lab.answered_in(cells) and not any("check(" in cell.source for cell in cells):
        raise ValueError(f"{notebook} has none of the TODOs of {lab.name}.ipynb. Export that one.")

    job = Job(cells, lab, modules_beside(notebook, cells), then="labkit.course.exporting:draft")
    ((_, outcome),) = run_notebooks([job], course, trusted=True)  # it is the user's own notebook
    if outcome.extra is None:
        causes = [
            f"{course.exercises[name].label}: {mark.message}"
            for name, mark in outcome.marks.items()
            if mark.status in ("syntax error", "time limit", "memory limit", "crashed")
        ]
        raise ValueError("\n".join([f"{path} was not written.", *(causes or [outcome.failure])]))
    for name, piece in outcome.extra["pieces"].items():
        mark = outcome.marks.get(name)  # an adapted lab may have other TODOs
        if mark and mark.status == "syntax error" and not piece["own"]:
            piece.update(lost=True, notes=[mark.message])
    for doubt in dict.fromkeys(mark.doubt for mark in outcome.marks.values() if mark.doubt):
        print(f"Running the notebook as the marker does gave this note: {doubt}")
    return 0 if finish(path, outcome.extra) else 1


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    start = commands.add_parser("start", help="write the student notebooks; keeps existing work")
    start.add_argument("folder", type=Path, metavar="DIR", help="the folder to work in")
    start.set_defaults(run=_start)

    lab = commands.add_parser("lab", help="write the student notebooks, and open JupyterLab")
    add = lab.add_argument
    add("folder", type=Path, nargs="?", default="my-lab", metavar="DIR", help="default: my-lab")
    add("options", nargs=argparse.REMAINDER, help="after DIR, options for JupyterLab")
    lab.set_defaults(run=_lab)

    check = commands.add_parser("check", help="run a saved notebook, and check each TODO")
    check.add_argument("notebook", type=Path, metavar="NOTEBOOK")
    check.add_argument("--any-release", action="store_true", help="even if of another release")
    check.set_defaults(run=_check)

    for command in (start, lab, check):
        add_course_option(command)

    about = "write your pieces of the U-Net lab as a module, and check it; runs the notebook"
    export = commands.add_parser("export", help=about, description=about)
    add = export.add_argument
    add("notebook", type=Path, metavar="NOTEBOOK", help="your saved copy of the lab")
    add(
        "-o", "--output", default="mine.py", metavar="FILE.py", help="the module (default: mine.py)"
    )
    export.set_defaults(run=_export)
