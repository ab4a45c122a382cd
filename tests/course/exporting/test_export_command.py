"""`labkit export` on saved notebooks, and the lab's last cell in a real kernel."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from labkit.cli import main

pytestmark = pytest.mark.slow


def export(lab, folder, name="mine.py"):
    return main(["export", str(lab.save(folder / "lab.ipynb")), "-o", str(folder / name)])


def test_a_much_edited_lab_of_version_0_1_becomes_a_module(quick_trial, open_lab, tmp_path, capsys):
    solved = open_lab()
    lab = type(solved)(
        nbformat.read(Path(__file__).parents[2] / "marking" / "released" / "lab-0.1.json", 4)
    )
    for cell in lab.cells:
        if cell.id.startswith("todo-"):
            cell.source = solved[cell.id].source
    lab.add("def setup():\n    global SCALE\n    SCALE = 1000\nsetup()", after="imports")
    lab.add('if __name__ == "__main__":\n    BASE = 10000', after="imports")
    lab.edit("todo-sinusoidal_embedding", "1000 * t[:, None] * 10000", "SCALE * t[:, None] * BASE")
    lab.add("class AdaGN(nn.Module):\n    pass", after="imports")
    lab.edit("todo-adagn", "    def forward", "    def debug(self):\n        pass\n\n    def later")
    lab.add("for cls in [AdaGN]:\n    cls.forward = cls.later", after="todo-adagn")
    lab.add("W = np.zeros((2, 2)); np.fill_diagonal(W, 1)", after="imports")
    lab.edit("todo-frechet_distance", "- 2 *", "- W.sum() *")
    lab["todo-frechet_distance"].source += "\nprint('defined')"
    lab["todo-bpd"].source = (
        "%%writefile own.py\nimport math, numpy as np\n" + lab["todo-bpd"].source
    )
    lab.add("from own import bpd", after="todo-bpd")
    (tmp_path / "stats.py").write_text(lab["todo-feature_stats"].source)
    lab["todo-feature_stats"].source = "from stats import feature_stats"
    lab.add("for len in [100, 200]: print(len)", after="progress")

    assert export(lab, tmp_path, "elsewhere/mine.py") == 0
    printed = capsys.readouterr().out
    assert printed.count("✓") == 9, printed
    assert {path.name for path in tmp_path.iterdir()} == {"elsewhere", "lab.ipynb", "stats.py"}
    use = "import mine; assert type(mine.UNet().encoder[0].norm2).__module__ == 'mine'"
    used = subprocess.run(
        [sys.executable, "-c", use], cwd=tmp_path / "elsewhere", capture_output=True
    )
    assert (used.returncode, used.stdout, used.stderr) == (0, b"", b"")


def test_a_half_done_lab_says_what_became_of_each_piece(quick_trial, open_lab, tmp_path, capsys):
    lab, solved = open_lab("student"), open_lab()
    for name in ("resblock", "feature_stats", "frechet_distance", "bpd"):
        lab[f"todo-{name}"].source = solved[f"todo-{name}"].source
    lab.edit("check-adagn", "# AdaGN =", "AdaGN =")
    lab.edit("check-resblock", "# ResBlock =", "ResBlock =")  # their own still counts
    lab.edit("todo-feature_stats", " - 1)", ")")
    lab.edit("todo-frechet_distance", "sigma2):", "sigma2)")
    lab.edit("todo-bpd", "def bpd", "%%timeit\ndef bpd")

    assert export(lab, tmp_path) == 1
    printed = capsys.readouterr().out
    marks = [line[0] for line in printed.splitlines() if line[1:].startswith(" TODO")]
    assert "".join(marks) == "○○○✓○✗✗○", printed
    assert "SyntaxError" in printed or "syntax" in printed
    assert "# TODO 3 is the reference piece." in (tmp_path / "mine.py").read_text(encoding="utf-8")

    main(["check", str(tmp_path / "lab.ipynb")])
    assert re.findall(r"✓ (\w+)", capsys.readouterr().out) == ["resblock"]


@pytest.mark.parametrize(("dropped", "passes"), [((), 9), (("todo-bpd", "check-bpd"), 8)])
def test_a_lab_with_other_todos_is_exported(
    dropped, passes, quick_trial, open_lab, tmp_path, monkeypatch, capsys
):
    lab = open_lab()
    lab.cells[:] = [cell for cell in lab.cells if cell.id not in dropped]
    added = "def euler():\n    ### BEGIN SOLUTION\n    return (\n    ### END SOLUTION"
    lab.cells += map(nbformat.v4.new_code_cell, [added, 'check("euler", euler)'])
    lab.save(tmp_path / "notebooks/solved/lab.ipynb")
    (tmp_path / "labkit").mkdir()  # so that this folder counts as a checkout
    monkeypatch.chdir(tmp_path)
    assert main(["release"]) == export(lab, tmp_path) == 0
    assert capsys.readouterr().out.count("✓") == passes


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        ("", "cannot be read: the file is empty"),
        ("def bpd(): pass", "not a notebook"),
        ('{"cells": []}', "has none of the TODOs"),
    ],
)
def test_a_file_that_is_not_the_lab_is_refused(contents, message, tmp_path, capsys):
    if contents is not None:
        (tmp_path / "lab.ipynb").write_text(contents)
    assert main(["export", str(tmp_path / "lab.ipynb"), "-o", str(tmp_path / "mine.py")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "mine.py").exists()


def test_the_command_keeps_a_file_written_by_hand(open_lab, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("x = 1\n")
    assert export(open_lab(), tmp_path) == 2
    assert "by hand" in capsys.readouterr().err
    assert (tmp_path / "mine.py").read_text() == "x = 1\n"


def test_the_last_cell_works_in_a_kernel_and_can_be_run_again(open_lab, tmp_path):
    lab = open_lab()
    last = lab["export-code"].source
    cells = [cell.source for cell in lab.cells if cell.id.startswith(("imports", "todo-"))]
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(code) for code in [*cells, last, last]]
    client = NotebookClient(notebook, timeout=600)
    client.km = client.create_kernel_manager()
    client.km.kernel_spec_manager.kernel_dirs = []  # this Python, no other
    client.execute(cwd=tmp_path)
    first, second = ("".join(out.text for out in cell.outputs) for cell in notebook.cells[-2:])
    assert first == second and first.count("✓") == 9, first
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]
