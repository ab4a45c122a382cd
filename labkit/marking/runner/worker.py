"""A submission's own process: it confines itself, runs the notebook, and reports each step."""

import ctypes
import os
import pkgutil
import re
import signal
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
import torch

from labkit.checks.records.evidence import Witness
from labkit.marking.runner.marker_notes import describe
from labkit.marking.runner.notebook_run import NotebookRun
from labkit.marking.runner.sandbox import confine
from labkit.marking.runner.shell import Shell
from labkit.marking.runner.statements import known_statements
from labkit.marking.runner.steps import Steps

MAX_WRITTEN_FILE_MB = 100

_PR_SET_PDEATHSIG = 1
_INSTALL = re.compile(r"\b(pip[\d.]*|uv|conda|mamba|micromamba|apt|apt-get)\b.*\b(un)?install\b")


def preload(settings: dict[str, Any]) -> None:
    """Do once, in the server, the slow things that every worker would repeat."""
    for course in settings["assignments"].values():
        known_statements(tuple(course["demonstrations"]))
        for line in ["import scipy.linalg", *course["imports"]]:
            with suppress(ImportError, SyntaxError):
                exec(line, {})
    witness = settings["witness"] = Witness(settings["requests"])
    for name, exercise in witness.exercises.items():
        if exercise.reference:  # this fills the caches of expected results
            witness.examine(name, exercise.reference)
    Shell.start()


def work(job: dict[str, Any], settings: dict[str, Any], pipe: Connection, scratch: str) -> None:
    """Send ``["ready"]``, then the steps and attempts, and last ``["done", extra, failure]``."""
    steps = Steps(pipe, job["stopped"])
    _limit(settings, scratch)
    job |= settings["assignments"][job["assignment"]]
    for name, text in (job["files"] | job["modules"]).items():
        with suppress(OSError, ValueError):  # a name that this file system refuses
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode(errors="surrogateescape"))
    job["witness"] = settings.get("witness") or Witness(settings["requests"])
    steps.send("ready")
    NotebookRun(job, steps).run()
    extra, failure = None, ""
    if job["then"] in steps.stopped:
        failure = f"It was stopped: {steps.stopped[job['then']]}."
    elif job["then"]:
        with steps.step(job["then"]):
            try:
                extra = pkgutil.resolve_name(job["then"])()
            except Exception as error:
                failure = describe(error)
    steps.send_last("done", extra, failure)


def _limit(settings: dict[str, Any], scratch: str) -> None:
    os.chdir(scratch)
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR"), scratch))
    tempfile.tempdir = scratch
    sys.path.insert(0, "")
    torch.set_num_threads(1)
    sys.addaudithook(_refuse_installs)
    if sys.platform != "win32":
        import resource

        os.setsid()
        limits = {resource.RLIMIT_FSIZE: MAX_WRITTEN_FILE_MB * 10**6, resource.RLIMIT_CORE: 0}
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            taken = psutil.Process().memory_info().vms
            limits[resource.RLIMIT_AS] = taken + settings["memory_mb"] * 10**6
        for kind, limit in limits.items():
            with suppress(ValueError):  # the machine's own limit is lower already
                resource.setrlimit(kind, (limit, limit))
    if settings["readable"] is not None:
        confine(settings["readable"], scratch)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)


def _refuse_installs(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("subprocess.Popen", "os.system") and _INSTALL.search(str(arguments[:2])):
        raise PermissionError("Nothing is installed during marking.")
