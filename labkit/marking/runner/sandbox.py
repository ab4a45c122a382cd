"""Starting and ending a server: inside bubblewrap where that works, else as a plain process."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from labkit.marking.runner.job import Limits

SCRATCH_MB = 500

_PACKAGE = Path(__file__).parents[2]
_SCRATCH = "/labkit-scratch"
_WRITABLE = [_SCRATCH, "/dev/shm"]
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/ld.so.cache /etc/alternatives "
_SYSTEM += "/etc/fonts /etc/passwd /etc/localtime /sys/devices/system/cpu"
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "MPLBACKEND": "agg",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def why_not_isolated() -> str | None:
    """Say why submissions cannot be isolated on this machine, or return None if they can."""
    program = shutil.which("bwrap")
    return _try(program) if program else "bubblewrap (bwrap) is not on the PATH"


def isolation(trusted: bool) -> str:
    """Return a line that says how students' code will run, or refuse to run it."""
    if not (reason := why_not_isolated()):
        return "Isolated: no network, and none of your files."
    if trusted:
        return f"Not isolated: {reason}. Students' code runs with your permissions."
    raise PermissionError(f"Nothing was run: {reason}. To run it so, pass --trust-submissions.")


@cache
def _try(program: str) -> str | None:
    command = [*_bubblewrap(program, []), sys.executable, "-c", ""]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return f"bubblewrap fails here ({trial.stderr.strip()})" if trial.returncode else None


def start_server(
    limits: Limits, start_method: str, private: Sequence[Path], log: int
) -> "subprocess.Popen[bytes]":
    """Start a server that, if isolated, cannot see ``private``. Its errors go to ``log``."""
    isolated = why_not_isolated() is None
    settings = {
        "limits": astuple(limits),
        "start_method": start_method,
        "marker": None if isolated else os.getpid(),
        "shared_folders": _WRITABLE if isolated else [],
    }
    command = [sys.executable, "-P", "-m", "labkit.marking.runner.server", json.dumps(settings)]
    environment = dict(os.environ)
    account: dict[str, Any] = {}
    if isolated:
        command = [*_bubblewrap("bwrap", private), *command]
        kept = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
        environment = {key: os.environ[key] for key in kept if key in os.environ}
        environment |= {"HOME": _SCRATCH, "TMPDIR": _SCRATCH}
    elif sys.platform != "win32" and (name := os.environ.get("LABKIT_RUN_AS")):
        import pwd

        user = pwd.getpwnam(name)  # root can keep its files from students' code in this way
        account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    path = os.pathsep.join(map(str, [*_libraries(), _PACKAGE.parent]))
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=environment | _ENVIRONMENT | {"PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the marker alone
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **account,
    )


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


def _libraries() -> list[Path]:
    """Return the folders on ``sys.path``, except the working folder and labkit's checkout."""
    folders = [Path(entry).absolute() for entry in sys.path[0 if sys.flags.safe_path else 1 :]]
    checkout = _PACKAGE.parent if (_PACKAGE.parent / "pyproject.toml").exists() else None
    return [folder for folder in folders if folder not in (Path.cwd(), checkout)]


def _bubblewrap(program: str, private: Sequence[Path]) -> list[str]:
    """Return a bwrap command: the system, Python and labkit, read-only, and no network."""
    python = [Path(sys.prefix), Path(sys.base_prefix), *_libraries(), _PACKAGE]
    shown = {*map(Path, _SYSTEM.split()), *python, *(path.resolve() for path in python)}
    shown = {path for path in shown if path.exists()}
    # A private path may lie inside a shown one, and a shown one (a venv) inside a private one.
    hidden = {
        folder / path.resolve().relative_to(folder.resolve())
        for path in [Path.home(), *private]
        for folder in shown
        if path.exists() and path.resolve().is_relative_to(folder.resolve())
    }
    command = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--proc", "/proc", "--dev", "/dev"]
    for path in sorted(shown | hidden):
        if path not in hidden:
            command += ["--ro-bind", str(path), str(path)]
        elif path.is_dir():
            command += ["--tmpfs", str(path)]
        else:
            command += ["--ro-bind", os.devnull, str(path)]
    for folder in _WRITABLE:
        command += ["--size", str(SCRATCH_MB * 10**6), "--tmpfs", folder]
    for path in [*filter(Path.is_dir, hidden), Path("/proc"), Path("/dev"), Path("/")]:
        command += ["--remount-ro", str(path)]
    return [*command, "--chdir", _SCRATCH]
