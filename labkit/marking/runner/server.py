"""The process that reads jobs from its input, starts a worker for each, and enforces limits.

It runs none of a student's code, so it can always end a worker: at a limit, or when the marker
itself has gone. Usage: ``python -m labkit.marking.runner.server SETTINGS``, the settings in JSON.
"""

import ctypes
import gc
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from labkit.marking.marks.results import Mark
from labkit.marking.runner.job import Job, Limits
from labkit.marking.runner.sandbox import kill

# Limits count CPU and sleep, never the clock, so that a busy machine changes no mark.
SLEEP_FACTOR = 3  # a step may sleep for so many times its limit of CPU
NOTEBOOK_FACTOR = 60  # and a whole notebook may take so many times that limit

_START_SECONDS = 300
_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36
_PRELOAD = ["labkit.marking.runner.worker", "scipy.linalg", "labkit.figures"]
_CRASHED = Mark("crashed", "Your code ended Python, as os._exit() or a crash in a library does.")


class Server:
    """Runs one job at a time, and exits if the process ``marker`` does (None in a sandbox)."""

    def __init__(self, limits: Limits, start_method: str, marker: int | None) -> None:
        self.limits, self.forks = limits, start_method == "fork"
        self.context: Any = multiprocessing.get_context(start_method)
        self.marker = psutil.Process(marker) if marker else None
        self.stopped: dict[str, Mark] = {}
        self.judged: dict[str, Mark] = {}
        self.spent = self.cpu = 0.0  # seconds used by the whole notebook, and by this worker
        if self.forks:
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children
            for module in _PRELOAD:
                import_module(module)

    def finish(self, job: Job) -> None:
        """Run the notebook to its end. If a step kills the worker, restart without that step."""
        self.stopped, self.judged, self.spent = {}, {}, 0.0
        if self.forks:  # the course's own imports are slow, and every worker would repeat them
            for line in job.assignment.imports:
                with suppress(ImportError, SyntaxError):
                    exec(line, {})
            gc.freeze()  # or each worker's collector would walk, and so copy, all of torch
        while not job.marks:
            with tempfile.TemporaryDirectory(prefix="labkit-", ignore_cleanup_errors=True) as path:
                ours, theirs = self.context.Pipe(duplex=False)
                arguments = (job, theirs, path, self.limits, self.stopped, self.judged)
                process = self.context.Process(target=_work, args=arguments)
                with theirs:
                    process.start()
                try:
                    self._follow(job, ours, psutil.Process(process.pid))
                finally:
                    kill(process.pid)
                    process.join()
                    while self.forks and (orphans := psutil.Process().children()):
                        for orphan in orphans:
                            kill(orphan.pid)
                            os.waitpid(orphan.pid, 0)
                    ours.close()

    def _follow(self, job: Job, pipe: Connection, process: psutil.Process) -> None:
        if not pipe.poll(_START_SECONDS) or _receive(pipe) != ["ready"]:
            raise SystemExit("A worker could not start.")
        self.cpu = _usage(process)[0]
        seconds = NOTEBOOK_FACTOR * self.limits.seconds
        running: list[str] = []
        while self.spent < seconds:
            match self._next(pipe, process):
                case ["begin", key]:
                    running.append(key)
                case ["end", fields] if running:
                    key = running.pop()
                    if fields:
                        self.judged[key] = Mark(*fields)
                case ["done", marks, notes, extra]:
                    job.notes, job.extra = notes, extra
                    job.marks = {name: Mark(*fields) for name, fields in marks.items()}
                    return
                case Mark() as ending if running and running[-1] not in self.stopped:
                    self.stopped[running[-1]] = ending
                    return
                case Mark() as ending:
                    return self._give_up(job, ending, "Python ended between two statements")
        ending = Mark("time limit", "The notebook was stopped before this could pass.")
        self._give_up(job, ending, f"The notebook took over {seconds:g} s in all")

    def _give_up(self, job: Job, ending: Mark, why: str) -> None:
        passed = {key.partition("@")[0]: mark for key, mark in self.judged.items() if mark.passed}
        job.marks = {name: passed.get(name, ending) for name in job.assignment.points}
        job.notes = [f"{why}. Remove its slow or fatal cells, or raise --timeout, and mark again."]

    def _next(self, pipe: Connection, process: psutil.Process) -> Any:
        """Return the worker's next message, or a mark that says why there will be none."""
        seconds, memory_mb = self.limits.seconds, self.limits.memory_mb
        too_large = Mark("memory limit", f"Your code took over {memory_mb} MB.")
        with suppress(OSError, psutil.Error):  # it has ended, perhaps after sending something
            first_cpu, first_memory = _usage(process)
            asleep = 0.0
            while True:
                self._stop_with_the_marker()
                heard = pipe.poll(_POLL_SECONDS)
                cpu, memory = _usage(process)
                nap = 0 if heard or _is_running(process, cpu > self.cpu) else _POLL_SECONDS
                asleep += nap
                self.spent += cpu - self.cpu + nap
                self.cpu = cpu
                if heard:
                    break
                if cpu - first_cpu > seconds or asleep > SLEEP_FACTOR * seconds:
                    return Mark(
                        "time limit",
                        f"Your code was stopped at the limit of {seconds:g} s. "
                        "Look for a loop that never ends.",
                    )
                if memory - first_memory > memory_mb * 10**6:
                    return too_large
        message = _receive(pipe)
        return too_large if message == ["memory"] else message

    def _stop_with_the_marker(self) -> None:
        if self.marker:
            with suppress(psutil.Error):
                if self.marker.is_running() and self.marker.status() != psutil.STATUS_ZOMBIE:
                    return
            raise SystemExit


def _work(*arguments: Any) -> None:
    # A spawned worker must read its job before it imports torch. If that import failed first,
    # as it does when memory is short, the server would wait for ever to hand the job over.
    from labkit.marking.runner.worker import work

    work(*arguments)


def _receive(pipe: Connection) -> Any:
    try:
        return json.loads(pipe.recv_bytes(10**8)) if pipe.poll(0) else _CRASHED
    except (EOFError, OSError, ValueError):
        return _CRASHED


def _is_running(process: psutil.Process, used_cpu: bool) -> bool:
    """Only Linux tells a process that waits for a core from one that sleeps."""
    return process.status() == psutil.STATUS_RUNNING if sys.platform == "linux" else used_cpu


def _usage(process: psutil.Process) -> tuple[float, int]:
    if process.status() == psutil.STATUS_ZOMBIE:
        raise psutil.ZombieProcess(process.pid)
    return sum(process.cpu_times()[:2]), process.memory_info().rss


def main() -> None:
    settings = json.loads(sys.argv[1])
    server = Server(Limits(*settings["limits"]), settings["start_method"], settings["marker"])
    # Kept apart from the streams that a worker inherits, and that a library may print to.
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    if server.forks:
        os.register_at_fork(after_in_child=jobs.close)
        os.register_at_fork(after_in_child=replies.close)
    for folder in settings["shared_folders"]:
        for cache in Path(folder).iterdir():  # what the libraries wrote when they were imported
            shutil.rmtree(cache) if cache.is_dir() else cache.unlink()
    replies.write(b"ready\n")
    while line := jobs.readline():
        server.finish(job := Job.decode(line))
        job.cells, job.modules, job.records, job.inputs = [], {}, [], {}
        # If a submission left files in a shared folder, ask for a new server for the next.
        littered = any(map(os.listdir, settings["shared_folders"]))
        replies.write(job.encode() + (b"leaving\n" if littered else b"ready\n"))


if __name__ == "__main__":
    main()
