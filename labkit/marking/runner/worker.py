"""A submission's own process: it limits itself, runs the notebook, and reports each step."""

import ctypes
import json
import os
import pkgutil
import re
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import astuple
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
import torch

from labkit.checks import EXERCISES, patience
from labkit.checks.recorded import from_record
from labkit.marking.marks.results import Mark
from labkit.marking.runner.job import Job, Limits
from labkit.marking.runner.judging import Run
from labkit.marking.runner.marker_notes import describe

MAX_WRITTEN_FILE_MB = 100

_PR_SET_PDEATHSIG = 1
_INSTALL = re.compile(r"\b(pip[\d.]*|uv|conda|mamba|micromamba|apt|apt-get)\b.*\b(un)?install\b")


class Reporter:
    """Tells the server what is running, so that it knows what to blame if this process ends.

    Attributes:
        stopped: The steps that ended an earlier process, which must not be repeated.
        judged: The verdicts that earlier processes reached.
    """

    def __init__(self, pipe: Connection, stopped: dict[str, Mark], judged: dict[str, Mark]) -> None:
        self.pipe, self.stopped, self.judged = pipe, stopped, judged
        self.process = os.getpid()

    def send(self, *message: Any) -> None:
        if os.getpid() != self.process:  # a copy that the student's code forked
            os._exit(0)
        self.pipe.send_bytes(json.dumps(message).encode())

    def begin(self, key: str) -> None:
        self.send("begin", key)

    def end(self, mark: Mark | None = None) -> None:
        self.send("end", mark and astuple(mark))

    def recall(self, key: str) -> Mark | None:
        return self.stopped.get(key) or self.judged.get(key)

    def out_of_memory(self) -> None:
        self.send("memory")
        threading.Event().wait()


def work(
    job: Job,
    pipe: Connection,
    scratch: str,
    limits: Limits,
    stopped: dict[str, Mark],
    judged: dict[str, Mark],
) -> None:
    """Send ``["ready"]``, the steps as they begin and end, and ``["done", …]``."""
    reporter = Reporter(pipe, stopped, judged)
    for name, text in job.modules.items():
        with suppress(OSError, ValueError):  # a name that this file system refuses
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(text.encode(errors="surrogateescape"))
    os.chdir(scratch)
    os.environ.update(dict.fromkeys(("HOME", "IPYTHONDIR", "TMPDIR"), scratch))
    tempfile.tempdir = scratch
    patience.SECONDS = min(patience.SECONDS, limits.seconds / 4)  # naming a mistake must fit in
    EXERCISES.update({saved["name"]: from_record(saved) for saved in job.records})
    run = Run(job, reporter)
    _confine(limits.memory_mb)
    sys.path.insert(0, "")
    reporter.send("ready")
    marks, notes = run.mark()
    extra = None
    if job.then and job.then in stopped:
        notes.append(stopped[job.then].message)
    elif job.then:
        reporter.begin(job.then)
        try:
            extra = pkgutil.resolve_name(job.then)()
        except Exception as error:
            notes.append(describe(error))
        reporter.end()
    reporter.send("done", {name: astuple(mark) for name, mark in marks.items()}, notes, extra)
    threading.Event().wait()  # stay alive, so that the server can find and end child processes


def _confine(memory_mb: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    torch.set_num_threads(1)
    sys.addaudithook(_refuse_installs)
    if sys.platform != "win32":
        import resource

        os.setsid()
        limits = {resource.RLIMIT_FSIZE: MAX_WRITTEN_FILE_MB * 10**6, resource.RLIMIT_CORE: 0}
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            limits[resource.RLIMIT_AS] = psutil.Process().memory_info().vms + memory_mb * 10**6
        for kind, limit in limits.items():
            with suppress(ValueError):  # the machine's own limit is lower already
                resource.setrlimit(kind, (limit, limit))


def _refuse_installs(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("subprocess.Popen", "os.system") and _INSTALL.search(str(arguments[:2])):
        raise PermissionError("Nothing is installed during marking.")
