"""What a student sees in a notebook."""

from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell

from labkit.checks import latest

LAB = nbformat.read(Path(__file__).parents[2] / "notebooks/solved/02_lab_U0L4.ipynb", 4)
CELLS = {cell.id: cell.source for cell in LAB.cells}
RIGHT = "def fid_1d(m, s, u, v): return (m - u) ** 2 + (s - v) ** 2"
CHECK = "check('fid_1d', fid_1d)"


@pytest.fixture
def run(capsys):
    """Run cells in a shell that looks like a kernel, and return what the last one shows."""
    shell = InteractiveShell.instance()
    shell.kernel = None
    latest.clear()

    def run(*cells):
        for cell in cells:
            capsys.readouterr()
            shell.run_cell(cell)
        return capsys.readouterr().out

    run("from labkit import check, progress, reference")
    yield run
    InteractiveShell.clear_instance()
    latest.clear()


def test_an_uncommented_reference_line_is_pointed_out(run):
    shown = " ".join(run("fid_1d = min", f"fid_1d = reference('fid_1d'); {CHECK}").split())
    assert "Your own code was not checked" in shown and "comment out" in shown and "✓" not in shown


@pytest.mark.parametrize("before", [[RIGHT], [RIGHT, CHECK]])
def test_right_code_still_counts_above_a_reference_line(run, before):
    shown = run(*before, f"fid_1d = reference('fid_1d'); {CHECK}")
    assert "still counts" in shown and "no marks" not in shown
    assert "1 of 1 passed" in run("progress('fid_1d')")


def test_progress_notices_an_answer_changed_since_its_check(run):
    assert "1 of 1 passed" in run(RIGHT, CHECK, "reference('fid_1d')", "progress('fid_1d')")
    shown = run("def fid_1d(*args): return 0", "progress('fid_1d')")
    assert "0 of 1 passed" in shown and "Run the check again" in shown


def test_a_name_error_below_an_open_todo_is_explained(run):
    assert run("fid_1d = min", CHECK, CHECK, "net").count("Still to pass: TODO 1 (fid_1d)") == 1
    assert "Still to pass" not in run("1 / 0")
    assert "Still to pass" not in run(RIGHT, CHECK, "net")


def test_messages_fit_a_narrow_window(run):
    lines = run("check('fid_1d', lambda m, s, u, v: abs(m - u) + abs(s - v))").splitlines()
    assert len(lines) > 2 and max(map(len, lines)) <= 80


def test_a_notebooks_progress_bar_is_not_on_stderr(run):
    assert "100%" in run("from labkit.bars import progress_bar; list(progress_bar(range(3)));")


def test_the_lab_combines_any_answers_that_pass(run):
    answers = """
def feature_stats(x):
    x = torch.tensor(x).float()
    return x.mean(0), x.T.cov()
def frechet_distance(m, a, u, b):
    roots = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0))
    return np.array([np.sum((m - u) ** 2) + np.trace(a + b) - 2 * roots.sum()])
check("feature_stats", feature_stats)
check("frechet_distance", frechet_distance)
"""
    assert run("import numpy as np, torch", answers).count("✓") == 2
    helpers = CELLS["floor-code"].split("def extract")[0]
    assert run(helpers, "x = np.eye(5)[:, :2]; print(round(my_fid(x, x + 1), 3))") == "2.0\n"
