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
    from labkit.checks import EXERCISES
    from labkit.course.assignments import load_assignments
    from labkit.course.exporting.pieces import LAB
    from labkit.marking.runner.processes import Job, Limits, run_jobs
    from labkit.marking.submissions.python_files import modules_beside
    from labkit.marking.submissions.uploads import MAX_NOTEBOOK_MB, read_cells

    try:
        if notebook.stat().st_size > MAX_NOTEBOOK_MB * 10**6:
            raise ValueError(f"it is larger than {MAX_NOTEBOOK_MB} MB")
        cells = read_cells(notebook.read_bytes())
    except ValueError as error:
        raise ValueError(f"{notebook} cannot be read: {error}.") from None
    lab = next(found for found in load_assignments() if set(LAB) <= set(found.points))
    if not lab.answered_in(cells) and not any("check(" in cell.source for cell in cells):
        raise ValueError(f"{notebook} has none of the TODOs of {lab.name}.ipynb. Export that one.")

    modules = modules_beside(notebook, cells)
    job = Job(cells, lab, modules=modules, then="labkit.course.exporting:draft")
    run_jobs([job], Limits(seconds=10, memory_mb=2000), 1)
    # For each answer that is missing or did not finish, the reason that the run gave.
    stopped = {
        name: mark.message
        for name, mark in job.marks.items()
        if mark.status in ("missing", "syntax error", "time limit", "memory limit", "crashed")
    }
    if job.extra is None:
        causes = [
            f"{EXERCISES[n].label}: {why}" for n, why in stopped.items() if job.marks[n].source
        ]
        raise ValueError("\n".join([f"{path} was not written.", *(causes or job.notes)]))
    for name, why in stopped.items():
        if not job.extra["pieces"][name]["own"] and job.marks[name].status == "syntax error":
            job.extra["pieces"][name] |= {"lost": True, "notes": [why]}
    for note in job.notes:
        print(f"Running the notebook as the marker does gave this note: {note}")
    return job.extra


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
