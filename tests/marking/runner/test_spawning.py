"""Marking as on Windows and macOS, where each worker is a new Python and imports torch itself."""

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
