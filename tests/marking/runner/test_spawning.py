"""Marking as on Windows and macOS, where each worker is a new Python and imports torch itself."""

import sys

from labkit.course.assignments import Assignment
from labkit.marking.runner import processes
from labkit.marking.submissions.uploads import Cell


def test_a_worker_that_cannot_load_torch_is_reported_and_not_waited_for(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise OSError('The paging file is too small')")
    monkeypatch.setattr("sys.path", ["", str(tmp_path), *sys.path])
    monkeypatch.setattr(processes, "START_METHOD", "spawn")
    more_than_a_pipe_holds = [Cell(1, "#" * 200_000, 0)]
    job = processes.Job(more_than_a_pipe_holds, Assignment("lab", {"bpd": 1}, []))
    processes.run_jobs([job], processes.Limits(10, 500), workers=1)
    assert not job.marks["bpd"].passed and "run out of memory" in job.notes[0]
