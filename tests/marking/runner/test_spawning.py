"""Servers that cannot start, or are killed. Windows and macOS spawn each worker anew."""

import subprocess
import sys

import pytest

from labkit.course.cells import Cell
from labkit.course.courses import load_course
from labkit.marking.runner import pool


@pytest.mark.parametrize("method", sorted({"spawn", pool.START_METHOD}))
def test_a_torch_that_cannot_load_is_reported_and_not_waited_for(tmp_path, monkeypatch, method):
    (tmp_path / "torch.py").write_text("raise OSError('The paging file is too small')")
    monkeypatch.setattr("sys.path", ["", str(tmp_path), *sys.path])
    monkeypatch.setattr(pool, "START_METHOD", method)
    course, more_than_a_pipe_holds = load_course(), [Cell(1, "#" * 200_000)]
    job = pool.Job(more_than_a_pipe_holds, course.named("04"))
    with pytest.raises(OSError, match=r"(?s)could not start.*paging file"):
        list(pool.run_notebooks([job], course, trusted=True))


def test_a_server_that_is_killed_costs_one_question_and_is_replaced(tmp_path, monkeypatch):
    """The server here is a mock: its first copy ends on reading a job, and the second answers."""
    script = (
        "import os, sys\ninput(); print(1, flush=True); input()\n"
        "if os.path.exists(sys.argv[1]): print('{\"extra\": 7}')\n"
        "open(sys.argv[1], 'w')"
    )
    command, pipes = [sys.executable, "-c", script, tmp_path / "ran"], subprocess.PIPE
    monkeypatch.setattr(
        pool, "_start_server", lambda *_: subprocess.Popen(command, stdin=pipes, stdout=pipes)
    )
    course = load_course()
    jobs = [pool.Job([], course.named("04")) for _ in range(2)]
    outcomes = dict(pool.run_notebooks(jobs, course, trusted=True))
    assert "lower --jobs" in outcomes[jobs[0]].marks["fid_1d"].doubt
    assert outcomes[jobs[1]].extra == 7
