"""Run notebooks in parallel, and judge each one as it finishes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from labkit.marking.runner.job import Job, Limits
from labkit.marking.runner.outcomes import Mark, Outcome

__all__ = ["Job", "Limits", "run_notebooks"]

DEFAULT_LIMITS = Limits()


def run_notebooks(
    jobs: Sequence[Job],
    course: Any,
    *,
    limits: Limits = DEFAULT_LIMITS,
    workers: int = 1,
    private: Sequence[Path] = (),
    trusted: bool = False,
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome, as it finishes."""
    from labkit.marking.marks.credit import share
    from labkit.marking.runner.one_notebook import run_course

    run_course(course, jobs, limits, workers, private)
    for job in jobs:
        marks = {}
        for name, mark in job.marks.items():
            titles = mark.mistake.split("; ") if mark.mistake else []
            slips = len(titles) if share(name, mark) else 0
            doubt = "" if mark.passed or mark.status == "empty" else " ".join(job.notes)
            if mark.status in ("time limit", "memory limit", "crashed"):
                doubt = doubt or mark.message
            marks[name] = Mark(mark.status, mark.message, titles, slips, mark.source, doubt)
        yield job, Outcome(marks, job.extra, " ".join(job.notes) if job.extra is None else "")
