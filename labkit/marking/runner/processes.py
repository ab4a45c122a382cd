"""Run notebooks in parallel. Each server takes the next one from a shared queue."""

import sys
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

from tqdm import tqdm

from labkit.marking.marks.results import Mark
from labkit.marking.runner.job import Job, Limits
from labkit.marking.runner.sandbox import kill, start_server

__all__ = ["Job", "Limits", "run_jobs"]

# Forking from a server imports torch once. That is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def run_jobs(
    jobs: Sequence[Job], limits: Limits, workers: int, private: Sequence[Path] = ()
) -> None:
    """Fill in the ``marks`` of every job. With bubblewrap, ``private`` is hidden from them."""
    with (
        tqdm(None, "Marking", len(jobs), leave=False, disable=None, unit="notebook") as bar,
        ThreadPoolExecutor(workers) as threads,
    ):
        pool = _Pool(jobs, limits, private, bar)
        try:
            for thread in [threads.submit(pool.serve) for _ in jobs[:workers]]:
                thread.result()
        finally:
            pool.close()  # Ctrl-C reaches only this thread


class _Pool:
    def __init__(
        self, jobs: Sequence[Job], limits: Limits, private: Sequence[Path], bar: tqdm
    ) -> None:
        self.waiting, self.limits, self.private, self.bar = deque(jobs), limits, private, bar
        self.servers: set[Popen[bytes]] = set()
        self.lock = threading.Lock()

    def serve(self) -> None:
        """Keep one server running until the queue is empty."""
        while True:
            with tempfile.TemporaryFile() as log:
                with self.lock:
                    if not self.waiting:
                        return
                    server = start_server(self.limits, START_METHOD, self.private, log.fileno())
                    self.servers.add(server)
                with suppress(BrokenPipeError), server:
                    try:
                        failed = not self._feed(server)
                    finally:
                        with self.lock:
                            self.servers.remove(server)
                            kill(server.pid)
                if failed and self.waiting:
                    log.seek(0)
                    errors = log.read()[-2000:].decode(errors="replace")
                    raise OSError(f"A marking process could not start:\n{errors}")

    def _feed(self, server: "Popen[bytes]") -> bool:
        """Give the server jobs for as long as it is ready. Return False if it never was."""
        assert server.stdin and server.stdout
        started = False
        while server.stdout.readline() == b"ready\n":
            started = True
            with self.lock:
                if not self.waiting:
                    break
                job = self.waiting.popleft()
            try:
                server.stdin.write(job.encode())
                server.stdin.flush()
                done = Job.decode(server.stdout.readline())
            except (OSError, ValueError):
                lost = Mark("crashed", "The marking process ended while this notebook ran.")
                job.marks.update(dict.fromkeys(job.assignment.points, lost))
                job.notes.append(
                    f"{lost.message} The machine may have run out of memory: lower --jobs, and "
                    "mark again."
                )
            else:
                job.marks.update(done.marks)
                job.notes += done.notes
                job.extra = done.extra
            self.bar.update()
        return started

    def close(self) -> None:
        with self.lock:
            self.waiting.clear()
            for server in self.servers:
                kill(server.pid)
