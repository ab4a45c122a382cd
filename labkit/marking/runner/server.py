"""The process that imports torch once, starts a worker for each notebook, and enforces limits.

It runs none of a student's code, so it can always end a worker: at a limit, or when the marker
has gone. It reads its settings and then each job as a line of JSON, and answers with a line.
Its one argument is how to start a worker: ``fork`` or ``spawn``.
"""

import ctypes
import gc
import json
import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, BinaryIO

import psutil

# Limits count CPU and sleep, never the clock, so that a busy machine stops nothing sooner.
SLEEP_FACTOR = 3  # a step may sleep for so many times its limit of CPU

UNABLE = "unable to start"

_START_SECONDS = 300
_POLL_SECONDS = 0.05
_MAX_MESSAGE_BYTES = 10**8
_PR_SET_CHILD_SUBREAPER = 36
_TIME, _MEMORY = ["time limit"], ["memory limit"]


class Supervisor:
    """Runs one job. If a step ends the worker, it starts another, which leaves that step out.

    Attributes:
        reply: ``attempts``, the best answer to each TODO; ``extra`` and ``failure``, from the
            job's ``then``; and ``unfinished``, a status if the notebook was given up.
    """

    def __init__(self, job: dict[str, Any], settings: dict[str, Any]) -> None:
        self.job, self.settings = job, settings
        self.reply: dict[str, Any] = {"attempts": {}}
        self.stopped: dict[str, str] = {}
        self.seconds_left = settings["seconds_in_all"]

    def run(self) -> None:
        context: Any = multiprocessing.get_context(sys.argv[1])
        while not self.reply.keys() & {"extra", "unfinished"}:
            with tempfile.TemporaryDirectory(prefix="labkit-", ignore_cleanup_errors=True) as path:
                ours, theirs = context.Pipe(duplex=False)
                job = self.job | {"stopped": self.stopped, "reported": [*self.reply["attempts"]]}
                worker = context.Process(target=_work, args=(job, self.settings, theirs, path))
                with theirs:
                    worker.start()
                try:
                    self._follow(ours, psutil.Process(worker.pid), Path(path))
                finally:
                    kill(worker.pid)
                    worker.join()
                    while sys.argv[1] == "fork" and (orphans := psutil.Process().children()):
                        for orphan in orphans:
                            kill(orphan.pid)
                            os.waitpid(orphan.pid, 0)
                    ours.close()

    def _follow(self, pipe: Connection, worker: psutil.Process, scratch: Path) -> None:
        if not pipe.poll(_START_SECONDS) or _receive(pipe) != ["ready"]:
            self.reply = {"unfinished": UNABLE}
            return
        step = ""
        while self.seconds_left > 0:
            match self._watch(pipe, worker, scratch) or _receive(pipe):
                case ["step", str(step)]:
                    pass
                case ["attempt", str(name), attempt] if name in self.job["exercises"]:
                    self.reply["attempts"][name] = attempt
                case ["done", extra, str(failure)]:
                    self.reply |= {"extra": extra, "failure": failure}
                    return
                case ending:
                    status = ending[0] if ending in (_TIME, _MEMORY) else "crashed"
                    if not step or step in self.stopped:
                        self.reply["unfinished"] = status
                    self.stopped[step] = status
                    self.seconds_left -= self.settings["seconds"] / 10  # or it could crash for ever
                    return
        self.reply["unfinished"] = "time limit"

    def _watch(self, pipe: Connection, worker: psutil.Process, scratch: Path) -> list[str] | None:
        """Wait until the worker sends something or ends. If it hits a limit first, say which."""
        seconds, most_bytes = self.settings["seconds"], self.settings["memory_mb"] * 10**6
        cpu = asleep = 0.0
        try:
            start, memory = _cpu(worker), worker.memory_info().rss
            while not pipe.poll(_POLL_SECONDS):
                if not _is_alive(self.settings["marker"]):
                    raise SystemExit
                if not _is_alive(worker.pid):  # a child of its own may hold the pipe open
                    return None
                before, cpu = cpu, _cpu(worker) - start
                # Only Linux tells a process that waits for a core from one that sleeps.
                waits = sys.platform == "linux" and worker.status() == psutil.STATUS_RUNNING
                asleep += 0 if waits or cpu > before else _POLL_SECONDS
                if cpu > seconds or asleep > SLEEP_FACTOR * seconds:
                    return _TIME
                if max(worker.memory_info().rss - memory, _size(scratch)) > most_bytes:
                    return _MEMORY
            cpu = _cpu(worker) - start
        except (OSError, psutil.Error):  # it has ended, perhaps after sending something
            pass
        finally:
            self.seconds_left -= cpu + asleep
        return None


def kill(pid: int) -> None:
    """End a process, its descendants and, where there are groups, the orphans in its group."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _work(*arguments: Any) -> None:
    # A spawned worker must read its job before it imports torch. If that import failed first,
    # as it does when memory is short, the server would wait for ever to hand the job over.
    from labkit.marking.runner.worker import work

    work(*arguments)


def _receive(pipe: Connection) -> Any:
    with suppress(EOFError, OSError, ValueError, RecursionError):
        return json.loads(pipe.recv_bytes(_MAX_MESSAGE_BYTES)) if pipe.poll(0) else None


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def _is_alive(pid: int) -> bool:
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _size(folder: Path) -> int:
    with suppress(OSError):  # a file has just been removed
        return sum(path.lstat().st_size for path in folder.rglob("*"))
    return 0


def _serve_one(jobs: BinaryIO, replies: BinaryIO, settings: dict[str, Any]) -> bool:
    """Run the next job. Return False if there is none."""
    if line := jobs.readline():
        supervisor = Supervisor(json.loads(line), settings)
        supervisor.run()
        replies.write(json.dumps(supervisor.reply).encode() + b"\n")
        replies.flush()
    return bool(line)


def _serve_one_in_a_copy(jobs: BinaryIO, replies: BinaryIO, settings: dict[str, Any]) -> bool:
    """Only the copy reads the job, so no later worker finds this student's code in its memory."""
    if os.fork():
        return os.wait()[1] == 0
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children
    os.register_at_fork(after_in_child=jobs.close)
    os.register_at_fork(after_in_child=replies.close)
    os._exit(0 if _serve_one(jobs, replies, settings) else 1)


def main() -> None:
    # Kept apart from the streams that a worker inherits, and that a library may print to.
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.disable()  # importing makes many objects and little garbage
    if forks := sys.argv[1] == "fork":
        from labkit.marking.runner.worker import preload
    settings = json.loads(jobs.readline())
    if forks:
        preload(settings)
        gc.freeze()  # or each worker's collector would walk, and so copy, all of torch
    gc.enable()
    os.write(replies.fileno(), b'"ready"\n')
    serve = _serve_one_in_a_copy if forks else _serve_one
    while serve(jobs, replies, settings):
        pass


if __name__ == "__main__":
    main()
