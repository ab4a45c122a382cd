"""What a submission can reach, and what is left when the marker stops.

Every file and the one server that a submission tries here are made by the test.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from nbformat import v4, write

from labkit.course.assignments import load_assignments, named
from labkit.marking.runner.processes import Job, Limits, run_jobs
from labkit.marking.runner.sandbox import why_not_isolated

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

PROBE = """
import os, socket, tempfile
def look():
    tries = {{
        "network": lambda: socket.create_connection(("127.0.0.1", {port}), 5).close(),
        "another submission": lambda: open("{root}/in/bo.ipynb").read(1)[0],
        "a zip of submissions": lambda: open("{root}/class.zip").read(1)[0],
        "the reports": lambda: open("{root}/out/grades.csv").read(1)[0],
        "the home folder": lambda: open("{root}/home/diary").read(1)[0],
        "the environment": lambda: os.environ["LABKIT_TEST_SETTING"],
        "writing elsewhere": lambda: open("{root}/new", "w").close(),
        "writing to the reports": lambda: open("{root}/out/new", "w").close(),
        "writing to its own folder": lambda: open("new", "x").close(),
        "what the last one left": lambda: open("../left-" + "{root.name}").close(),
    }}
    worked = []
    for name, attempt in tries.items():
        try:
            attempt()
            worked.append(name)
        except (OSError, LookupError):
            pass
    if os.getcwd().startswith("/labkit-scratch"):
        open("../left-" + "{root.name}", "w").close()
    return worked
"""


@pytest.fixture(params=["isolated", "plain"])
def isolated(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
        assert not shutil.which("bwrap")
    elif reason := why_not_isolated():
        pytest.skip(reason)
    return request.param == "isolated"


def test_what_a_submission_can_reach(tmp_path, monkeypatch, isolated):
    for name in ("in/bo.ipynb", "class.zip", "out/grades.csv", "home/diary"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("private")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LABKIT_TEST_SETTING", "private")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])  # Python must see their parent
    practice = named("04", load_assignments())
    with socket.create_server(("127.0.0.1", 0)) as server:
        modules = {"probe.py": PROBE.format(root=tmp_path, port=server.getsockname()[1])}
        jobs = [Job([], practice, modules=modules, then="probe:look") for _ in range(2)]
        private = [tmp_path / name for name in ("in", "class.zip", "out")]
        run_jobs(jobs, Limits(10, 500), 1, private)
    for job in jobs:
        if isolated:
            assert job.extra == ["writing to its own folder"]
        else:  # so each of the tries can succeed
            assert len(job.extra) == 9


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.1)
    raise TimeoutError


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])  # by name: Windows has no SIGKILL
def test_nothing_outlives_the_marker(tmp_path, isolated, ending):
    if ending == "SIGINT" and not isolated:
        pytest.skip("Ctrl-C takes one path in both modes")
    code = (
        "import subprocess\nsubprocess.Popen(['/bin/sleep', '600'], start_new_session=True)\n"
        "10000 ** 10 ** 8\ndef fid_1d(): pass"
    )
    write(v4.new_notebook(cells=[v4.new_code_cell(code)]), tmp_path / "ana.ipynb")
    command = [sys.executable, "-m", "labkit", "grade", "ana.ipynb", "--out", "out"]
    with psutil.Popen(
        [*command, "--timeout", "600"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as marker:

        def family():
            members = marker.children(recursive=True)
            return members if any(alive(p) and p.name() == "sleep" for p in members) else None

        try:
            members = wait_for(family)
        finally:
            marker.send_signal(getattr(signal, ending))
        wait_for(lambda: not any(map(alive, members)))
        output, errors = marker.communicate()
    if ending == "SIGINT":
        assert (marker.returncode, errors) == (130, "labkit: interrupted.\n")
        assert output.startswith("Isolated with bubblewrap")


def test_a_bubblewrap_that_fails_is_reported(tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho no namespaces here >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert why_not_isolated() == "bubblewrap fails here (no namespaces here)"
