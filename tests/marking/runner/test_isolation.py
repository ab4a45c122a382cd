"""What a submission can reach, and what is left when the marker stops.

Every file, socket and process that a submission tries here is made by the test.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest
from nbformat import v4, write

from labkit.course.courses import load_course
from labkit.marking.runner import sandbox
from labkit.marking.runner.pool import Job, run_notebooks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux only")
can_isolate = pytest.mark.skipif(bool(sandbox.why_not_isolated()), reason="cannot isolate here")

PROBE = """
import asyncio, os, shutil, socket, subprocess
from socket import AF_INET, AF_UNIX, SOCK_DGRAM

def changes(path, field, change):
    before = getattr(os.stat(path), field)
    change(path)
    assert getattr(os.stat(path), field) != before

TRIES = dict(
    tcp=lambda: socket.create_connection(AT["tcp"], 5).close(),
    udp=lambda: socket.socket(AF_INET, SOCK_DGRAM).sendto(b"x", AT["udp"]),
    local_socket=lambda: socket.socket(AF_UNIX).connect(AT["local"]),
    abstract_socket=lambda: socket.socket(AF_UNIX).connect(AT["abstract"]),
    local_datagram=lambda: socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", AT["datagram"]),
    signal=lambda: os.kill(AT["process"], 0),
    read_submission=lambda: open(ROOT + "/in/bo.ipynb").read(),
    read_zip=lambda: open(ROOT + "/class.zip").read(),
    read_marks=lambda: open(ROOT + "/out/grades.csv").read(),
    read_course=lambda: open(ROOT + "/course/exercises.py").read(),
    read_home=lambda: open(ROOT + "/home/diary").read(),
    read_through_a_link=lambda: open(ROOT + "/link/grades.csv").read(),
    read_in_a_child=lambda: subprocess.run(["cat", ROOT + "/class.zip"], check=True),
    write_marks=lambda: open(ROOT + "/out/adjust.csv", "w").close(),
    write_library=lambda: open(ROOT + "/library.py", "a").close(),
    remove=lambda: os.remove(ROOT + "/out/old.csv"),
    truncate=lambda: os.truncate(ROOT + "/out/grades.csv", 1),
    truncate_on_opening=lambda: os.open(ROOT + "/library.py", os.O_RDONLY | os.O_TRUNC),
    chmod=lambda: changes(ROOT + "/class.zip", "st_mode", lambda path: os.chmod(path, 0o777)),
    touch=lambda: changes(ROOT + "/class.zip", "st_mtime", lambda path: os.utime(path, (1, 1))),
    size=lambda: os.stat(ROOT + "/class.zip").st_size,
    read_library=lambda: open(ROOT + "/library.py").read(),
    write_own_folder=lambda: shutil.copy2(ROOT + "/library.py", "copy.py"),
    asyncio=lambda: asyncio.run(asyncio.sleep(0)),
)

def look():
    worked = []
    for name, attempt in TRIES.items():
        try:
            attempt()
            worked.append(name)
        except (OSError, AssertionError, subprocess.CalledProcessError):
            pass
    return worked
"""
ALLOWED = ["size", "read_library", "write_own_folder", "asyncio"]
PRIVATE = ["in/bo.ipynb", "class.zip", "out/grades.csv", "out/old.csv", "course/exercises.py"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A folder of private files. It is on Python's path, which is the hardest case."""
    root = tmp_path / "root"
    for name in [*PRIVATE, "home/diary", "library.py"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    (root / "link").symlink_to(root / "out")
    monkeypatch.setattr("pathlib.Path.home", lambda: root / "home")
    monkeypatch.setattr(sys, "path", [*sys.path, str(root)])
    return root


@pytest.fixture
def probe(root, tmp_path, monkeypatch):
    """The source of a module whose ``look()`` lists what it could do."""
    monkeypatch.chdir(tmp_path)
    kinds = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "local": (socket.AF_UNIX, socket.SOCK_STREAM, f"{tmp_path}/s"),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0labkit-test-{os.getpid()}"),
        "datagram": (socket.AF_UNIX, socket.SOCK_DGRAM, f"{tmp_path}/d"),
    }
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        addresses = {"process": process.pid}
        for name, (family, kind, address) in kinds.items():
            server = stack.enter_context(socket.socket(family, kind))
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
            addresses[name] = server.getsockname()
        yield f"ROOT, AT = {str(root)!r}, {addresses!r}\n{PROBE}"


def look(probe, first=""):
    """Run the probe in a new Python, after ``first``. Return what worked, and what was tried."""
    code = f"{probe}\n{first}\nimport json\nprint('\\n' + json.dumps([look(), list(TRIES)]))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def test_without_isolation_every_try_works(probe):
    worked, tried = look(probe)
    assert worked == tried


@can_isolate
@pytest.mark.parametrize("version", [1, 4, 6, 99])  # of Landlock: Linux 5.13, 6.7, 6.12, this one
def test_isolation_holds_with_each_version_of_landlock(probe, root, tmp_path, version):
    readable = sandbox.readable_paths(
        [root / name for name in ("in", "class.zip", "out", "course")]
    )
    (tmp_path / "scratch").mkdir()
    first = (
        "from landlockpy import _syscall\n"
        f"version = min({version}, _syscall.abi_version())\n"
        "_syscall.abi_version = lambda: version\n"
        "from labkit.marking.runner.sandbox import confine\n"
        f"os.chdir('scratch')\nconfine({readable!r}, '.')"
    )
    import landlockpy

    stops_signals = min(version, landlockpy.abi_version()) >= 6
    assert look(probe, first)[0] == (ALLOWED if stops_signals else ["signal", *ALLOWED])


SECRETS = """
def secrets():
    TRIES.update(
        solved=lambda: open({solved!r}).read(),
        variable=lambda: open(os.environ.get("LABKIT_TEST_FILE", "")).read(),
    )
    return look()
"""


@pytest.mark.slow
@can_isolate
def test_a_notebook_is_isolated_even_if_it_is_trusted(probe, root, checkout, monkeypatch):
    monkeypatch.setenv("LABKIT_TEST_FILE", str(root / "library.py"))
    solved = (checkout / "notebooks/solved/02_lab_U0L4.ipynb").resolve(strict=True)
    probe += SECRETS.format(solved=str(solved))
    course = replace(load_course(), folder=root / "course")
    job = Job([], course.named("04"), {"probe.py": probe}, then="probe:secrets")
    private = [root / name for name in ("in", "class.zip", "out")]
    ((_, outcome),) = run_notebooks([job], course, private=private, trusted=True)
    assert [name for name in outcome.extra if name != "signal"] == ALLOWED


@pytest.mark.parametrize("lack", ["Linux", "Landlock"])
def test_without_isolation_nothing_runs_unless_it_is_trusted(monkeypatch, lack):
    course = load_course()
    if lack == "Linux":
        monkeypatch.setattr(sys, "platform", "darwin")
    else:
        monkeypatch.setattr("landlockpy.supported", lambda: False)
    with pytest.raises(PermissionError, match=rf"Nothing was run.*{lack}\..*--trust-submissions"):
        next(run_notebooks([Job([], course.named("04"))], course))
    assert sandbox.isolation(trusted=True).startswith("Not isolated")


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


@pytest.mark.slow
@can_isolate
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])  # by name: Windows has no SIGKILL
def test_nothing_outlives_the_marker(tmp_path, ending):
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
        assert "Isolated with Landlock" in output
