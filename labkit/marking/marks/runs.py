"""Running each notebook once: the store keeps every run under the hash of what decides it."""

import os
from collections.abc import Callable, Sequence

from labkit.course.courses import Course
from labkit.marking.marks.class_store import Store, digest
from labkit.marking.runner import pool, sandbox
from labkit.marking.runner.outcomes import Mark
from labkit.marking.submissions.choosing import Work


def run_what_is_new(
    works: Sequence[Work],
    course: Course,
    store: Store,
    *,
    version: str,
    machine: str,
    trusted: bool,
    say: Callable[[str], object],
) -> list[dict[str, Mark]]:
    """Return the marks of each work's TODOs. Each run is kept as soon as it ends.

    Args:
        version: A hash of labkit and the course. When it changes, everything runs again.
        machine: A hash of the limits and the packages. When it changes, each doubt is tried again.
    """
    names = [""] * len(works)
    marks: dict[str, dict[str, Mark]] = {}
    jobs: dict[str, pool.Job] = {}
    for place, work in enumerate(works):
        file, assignment = work.upload, work.assignment
        if not (work.runs and file and file.notebook and assignment and assignment.points):
            continue
        key = digest(file.notebook.cells, file.modules, assignment.name, assignment.points, version)
        names[place] = name = f"run-{key}.json"
        kept = store.cached(name)
        in_doubt = kept and any(mark["doubt"] for mark in kept["marks"].values())
        if kept and (kept["machine"] == machine or not in_doubt):
            marks[name] = {todo: Mark(**mark) for todo, mark in kept["marks"].items()}
        else:
            jobs[name] = pool.Job(file.notebook.cells, assignment, modules=file.modules)
    say(f"Notebooks to run: {len(jobs)}. Kept from earlier runs: {len(marks)}.")
    if jobs:
        say(sandbox.isolation(trusted))
        options, usual = store.options, pool.Limits()
        name_of = {id(job): name for name, job in jobs.items()}
        for job, outcome in pool.run_notebooks(
            list(jobs.values()),
            course,
            limits=pool.Limits(options.timeout or usual.seconds, options.memory or usual.memory_mb),
            workers=options.jobs or min(os.cpu_count() or 1, 4),
            private=[*options.paths, *options.sheets, store.out],
            trusted=trusted,
        ):
            marks[name_of[id(job)]] = outcome.marks
            store.keep(name_of[id(job)], {"machine": machine, "marks": outcome.marks})
    return [marks.get(name, {}) for name in names]
