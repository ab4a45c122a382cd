"""Run notebooks in parallel, and hand on each one's marks as it finishes."""

import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from labkit.checks.records.evidence import request
from labkit.checks.records.shipping import secrets_of
from labkit.course.assignments import Assignment
from labkit.course.courses import Course
from labkit.marking.runner import sandbox
from labkit.marking.runner.judging import judge
from labkit.marking.runner.outcomes import DEFAULT_LIMITS, Job, Limits, Outcome
from labkit.marking.runner.server import UNABLE, kill

__all__ = ["Job", "Limits", "run_notebooks"]

# Forking from a server imports torch once. That is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
NOTEBOOK_FACTOR = 60  # a whole notebook may take so many times the limit of one step

_KEPT_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
_SET_VARIABLES = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_SET_VARIABLES |= {"CUDA_VISIBLE_DEVICES": "", "MPLBACKEND": "agg", "PYTHONDONTWRITEBYTECODE": "1"}


def run_notebooks(
    jobs: Sequence[Job],
    course: Course,
    *,
    limits: Limits = DEFAULT_LIMITS,
    workers: int = 1,
    private: Sequence[Path] = (),
    trusted: bool = False,
    records: Sequence[dict[str, Any]] = (),
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome, in the order that they finish.

    Students' code is isolated wherever that is possible. It then cannot read the course's folder
    or ``private``, even if they lie among Python's libraries. ``records`` are those of any of the
    course's exercises that were read from a ``.checks.json`` file, and so have no further cases.

    Raises:
        PermissionError: If it cannot be isolated here, and is not ``trusted``.
    """
    sandbox.isolation(trusted)
    isolated = not sandbox.why_not_isolated()
    servers = [_Server(isolated) for _ in jobs[:workers]]  # they load torch while we prepare
    idle, threads = deque(servers), ThreadPoolExecutor(workers)

    def run(job: Job) -> tuple[Job, dict[str, Any]]:
        server = idle.pop()
        try:
            return job, server.run(settings, job)
        finally:
            idle.append(server)

    torch_threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)  # the servers have the cores, so more would wait for each other
        assignments = {job.assignment.name: job.assignment for job in jobs}
        requests = {r["name"]: {"name": r["name"], "record": r, "cases": []} for r in records}
        for name in {name for job in jobs for name in job.assignment.points} - requests.keys():
            requests[name] = request(course.exercises[name], secrets_of(course.own.values()))
        settings = vars(limits) | {
            "seconds_in_all": NOTEBOOK_FACTOR * limits.seconds,
            "marker": os.getpid(),
            "readable": sandbox.readable_paths([*private, course.folder]) if isolated else None,
            "assignments": {name: _what_is_given(one) for name, one in assignments.items()},
            "requests": list(requests.values()),
        }
        for finished in as_completed([threads.submit(run, job) for job in jobs]):
            job, reply = finished.result()
            yield job, judge(job, reply, course)
    finally:
        torch.set_num_threads(torch_threads)
        threads.shutdown(wait=False, cancel_futures=True)
        for server in servers:
            server.stop()
        threads.shutdown()
        for server in servers:
            server.close()


class _Server:
    """The marker's end of a server. If something kills that, another is started."""

    def __init__(self, isolated: bool) -> None:
        self.isolated, self.stopped, self.ready = isolated, False, False
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = _start_server(self.log.fileno(), isolated)

    def run(self, settings: dict[str, Any], job: Job) -> dict[str, Any]:
        self.ready = self.ready or self._ask(settings)
        reply = self._ask(_as_message(job))
        if not self.ready or reply == {"unfinished": UNABLE}:
            self.log.seek(0)
            errors = self.log.read()[-2000:].decode(errors="replace")
            raise OSError(f"A marking process could not start:\n{errors}")
        if reply is None and not self.stopped:
            self.process.kill()
            self.process.communicate()
            self.process, self.ready = _start_server(self.log.fileno(), self.isolated), False
        return reply or {}

    def stop(self) -> None:
        self.stopped = True
        kill(self.process.pid)

    def close(self) -> None:
        self.process.communicate()
        self.log.close()

    def _ask(self, message: Any) -> Any:
        """Send a line of JSON and return the reply, or None if the server has ended."""
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, ValueError):
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()
            return json.loads(self.process.stdout.readline())


def _what_is_given(assignment: Assignment) -> dict[str, Any]:
    files = {name: path.read_bytes() for name, path in assignment.files.items() if path.is_file()}
    return {
        "imports": assignment.imports,
        "demonstrations": assignment.demonstrations,
        "files": {name: data.decode(errors="surrogateescape") for name, data in files.items()},
    }


def _as_message(job: Job) -> dict[str, Any]:
    return {
        "cells": [(cell.number, cell.source, cell.ran) for cell in job.cells if cell.is_code],
        "assignment": job.assignment.name,
        "exercises": list(job.assignment.points),
        "modules": job.modules,
        "then": job.then,
    }


def _start_server(log: int, isolated: bool) -> "subprocess.Popen[bytes]":
    variables = {k: v for k, v in os.environ.items() if k in _KEPT_VARIABLES or not isolated}
    # The server must import this labkit, even if another is installed.
    path, home = sandbox.libraries(), sandbox.PACKAGE.parent
    path = path if home in path else [home, *path]
    account: dict[str, Any] = {}
    if sys.platform != "win32" and (name := os.environ.get("LABKIT_RUN_AS")):
        import pwd

        user = pwd.getpwnam(name)  # root can keep its files from students' code in this way
        account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "labkit.marking.runner.server", START_METHOD],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=variables | _SET_VARIABLES | {"PYTHONPATH": os.pathsep.join(map(str, path))},
        start_new_session=True,  # Ctrl-C is for the marker alone
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **account,
    )
