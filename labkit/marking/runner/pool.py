"""Run notebooks in parallel, and hand on each one's marks as it finishes."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from labkit.checks.records.evidence import request
from labkit.checks.records.shipping import secrets_of
from labkit.course.assignments import Assignment
from labkit.course.courses import Course
from labkit.marking.runner import sandbox
from labkit.marking.runner.judging import judge
from labkit.marking.runner.outcomes import DEFAULT_LIMITS, Job, Limits, Outcome
from labkit.marking.runner.server import kill

__all__ = ["Job", "Limits", "run_notebooks"]

# Forking from a server imports torch once. That is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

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
    hidden = [*private, course.folder]
    assignments = {job.assignment.name: job.assignment for job in jobs}
    settings = vars(limits) | {
        "start_method": START_METHOD,
        "marker": os.getpid(),
        "readable": None if sandbox.why_not_isolated() else sandbox.readable_paths(hidden),
        "assignments": {name: _what_is_given(one) for name, one in assignments.items()},
    }
    requests = {one["name"]: {"name": one["name"], "record": one, "cases": []} for one in records}
    for name in {name for job in jobs for name in job.assignment.points} - requests.keys():
        requests[name] = request(course.exercises[name], secrets_of(course.own.values()))
    settings["requests"] = [requests[name] for name in sorted(requests)]
    pool = _Pool(jobs, settings)
    threads = [threading.Thread(target=pool.serve, daemon=True) for _ in jobs[:workers]]
    try:
        for thread in threads:
            thread.start()
        for _ in jobs:
            if isinstance(finished := pool.finished.get(), Exception):
                raise finished
            yield finished[0], judge(*finished, course)
    finally:
        pool.close()
        for thread in threads:
            thread.join()


class _Pool:
    """Each thread that serves keeps one server running, and gives it the next waiting job."""

    def __init__(self, jobs: Sequence[Job], settings: dict[str, Any]) -> None:
        self.waiting, self.settings = deque(jobs), settings
        self.finished: SimpleQueue[tuple[Job, dict[str, Any]] | Exception] = SimpleQueue()
        self.servers: set[subprocess.Popen[bytes]] = set()
        self.lock = threading.Lock()

    def serve(self) -> None:
        try:
            while self.waiting:
                self._use_one_server()
        except Exception as error:
            self.finished.put(error)

    def close(self) -> None:
        with self.lock:
            self.waiting.clear()
            for server in self.servers:
                kill(server.pid)

    def _use_one_server(self) -> None:
        """Return when no job is left, or when the server has been killed."""
        isolated = self.settings["readable"] is not None
        with tempfile.TemporaryFile() as log, _start_server(log.fileno(), isolated) as server:
            with self.lock:
                self.servers.add(server)
            try:
                started = reply = _ask(server, self.settings)
                while started and reply and (job := self._next_job()):
                    reply = _ask(server, _as_message(job))
                    if started := reply != {"unfinished": "unable to start"}:
                        self.finished.put((job, reply or {"attempts": {}}))
                if not started:
                    log.seek(0)
                    errors = log.read()[-2000:].decode(errors="replace")
                    raise OSError(f"A marking process could not start:\n{errors}")
            finally:
                with self.lock:
                    self.servers.remove(server)
                    kill(server.pid)

    def _next_job(self) -> Job | None:
        with self.lock:
            return self.waiting.popleft() if self.waiting else None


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


def _ask(server: "subprocess.Popen[bytes]", message: Any) -> Any:
    """Send a line of JSON and return the reply, or None if the server has ended."""
    assert server.stdin and server.stdout
    try:
        server.stdin.write(json.dumps(message).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())
    except (OSError, ValueError):
        with suppress(OSError):
            server.stdin.close()
        return None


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
        [sys.executable, "-P", "-m", "labkit.marking.runner.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=variables | _SET_VARIABLES | {"PYTHONPATH": os.pathsep.join(map(str, path))},
        start_new_session=True,  # Ctrl-C is for the marker alone
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **account,
    )
