"""``labkit export``: run a saved notebook as the marker does, and export from that process."""

import argparse
from pathlib import Path
from typing import Any


def _export(args: argparse.Namespace) -> int:
    from labkit.course.exporting import destination, finish

    path = destination(args.output)
    return 0 if finish(path, _run(args.notebook.expanduser(), path)) else 1


def _run(notebook: Path, path: Path) -> dict[str, Any]:
    """Run ``notebook``, and return the draft of the module that is to be written at ``path``."""
    from labkit.course.cells import open_notebook
    from labkit.course.courses import load_course
    from labkit.course.exporting.pieces import LAB
    from labkit.marking.runner.pool import Job, run_notebooks
    from labkit.marking.submissions.python_files import modules_beside

    cells, course = open_notebook(notebook).code, load_course()
    lab = next(found for found in course.assignments if set(LAB) <= set(found.points))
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
    for name, mark in outcome.marks.items():
        if mark.status == "syntax error" and not outcome.extra["pieces"][name]["own"]:
            outcome.extra["pieces"][name] |= {"lost": True, "notes": [mark.message]}
    for doubt in dict.fromkeys(mark.doubt for mark in outcome.marks.values() if mark.doubt):
        print(f"Running the notebook as the marker does gave this note: {doubt}")
    return outcome.extra


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommand to the parser."""
    about = "write your pieces of the U-Net lab as a module, and check it; runs the notebook"
    export = commands.add_parser("export", help=about, description=about)
    add = export.add_argument
    add("notebook", type=Path, metavar="NOTEBOOK", help="your saved copy of the lab")
    add(
        "-o", "--output", default="mine.py", metavar="FILE.py", help="the module (default: mine.py)"
    )
    export.set_defaults(run=_export)
