"""Exporting from a notebook file: run it as the marker does, then export from that process."""

from pathlib import Path

from labkit.checks import EXERCISES
from labkit.course.assignments import load_assignments
from labkit.course.exporting import destination, finish
from labkit.course.exporting.pieces import LAB
from labkit.marking.runner.processes import Job, Limits, run_jobs
from labkit.marking.submissions.python_files import modules_beside
from labkit.marking.submissions.uploads import MAX_NOTEBOOK_MB, read_cells

LIMITS = Limits(seconds=10, memory_mb=2000)


def export_notebook(notebook: Path, output: str | Path) -> bool:
    """Write and check the module, and print the results. Return whether nothing failed."""
    path = destination(output)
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
    run_jobs([job], LIMITS, 1)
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
            job.extra["pieces"][name] |= {"lost": True, "note": why}
    for note in job.notes:
        print(f"Running the notebook as the marker does gave this note: {note}")
    return finish(path, job.extra)
