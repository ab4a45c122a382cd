import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from labkit.cli import main
from labkit.course import student_copy
from labkit.course.cells import open_notebook
from labkit.course.release import stale

SOLVED = "def f(x):\n    ### BEGIN SOLUTION\n    return SECRET\n    ### END SOLUTION"
ADDRESS = "https://example.org/course"


@pytest.fixture
def course(tmp_path, monkeypatch, open_lab):
    open_lab().save(tmp_path / "notebooks" / "solved" / "lab.ipynb")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_committed_student_notebooks_are_current(checkout):
    assert not list(stale(checkout / "notebooks")), "run `labkit release`"


def test_no_solution_is_left_in_code_outputs_or_metadata():
    cell = new_code_cell(SOLVED, execution_count=3, metadata={"history": "SECRET", "tags": ["a"]})
    cell.outputs = [new_output("stream", text="SECRET")]
    prose = new_markdown_cell("### TODO 3: AdaGN\n### BEGIN SOLUTION\nSECRET\n### END SOLUTION")
    solved = new_notebook(cells=[prose, cell], metadata={"widgets": {"state": "SECRET"}})
    student = student_copy(solved)
    nbformat.validate(student)
    assert "SECRET" not in nbformat.writes(student)
    assert student.cells[1].metadata.keys() == {"tags", "nbgrader"}
    assert student.metadata.labkit.format == 1
    assert solved.cells[1].source == SOLVED
    scope = {}
    exec(student.cells[1].source, scope)
    with pytest.raises(NotImplementedError, match="TODO 3 is not"):
        scope["f"](1)


def test_every_real_todo_names_itself_and_keeps_no_solution(checkout):
    from labkit.checks import EXERCISES

    for path in (checkout / "notebooks" / "solved").glob("*.ipynb"):
        solved = nbformat.read(path, 4)
        student = student_copy(solved)
        text = "\n".join(cell.source for cell in student.cells)
        after = {cell.id: cell.source for cell in student.cells}
        for before in solved.cells:
            if titles := re.findall(r"(?m)^#+ (TODO \w+)", before.source):
                heading = titles[-1]
            for region in re.findall(r"(?s)BEGIN SOLUTION\n(.*?)\n *### END", before.source):
                assert region not in text
                checked = EXERCISES.get(before.id.removeprefix("todo-"))
                label = checked.label if checked else heading
                assert f'"{label} is' in after[before.id]


@pytest.mark.parametrize(
    "source",
    [
        "### BEGIN SOLUTION\nSECRET",
        "SECRET\n### END SOLUTION",
        "### BEGIN SOLUTION\n### BEGIN SOLUTION\nSECRET\n### END SOLUTION",
        "x = SECRET  ### BEGIN SOLUTION",
        "x = SECRET",
    ],
)
def test_markers_that_would_leak_are_refused(source):
    cell = new_code_cell(source, metadata={"nbgrader": {"solution": True}})
    with pytest.raises(ValueError, match="cell 1"):
        student_copy(new_notebook(cells=[cell]))


@pytest.mark.parametrize("new_cell", [new_code_cell, new_markdown_cell])
@pytest.mark.parametrize(
    "marker", ["### {} HIDDEN TESTS", "=== {} MARK SCHEME ===", "# {} hidden_tests"]
)
def test_hidden_tests_and_mark_schemes_are_removed(new_cell, marker):
    source = "\n".join(["a", marker.format("BEGIN"), "SECRET", marker.format("END"), "# end of it"])
    assert student_copy(new_notebook(cells=[new_cell(source)])).cells[0].source == "a\n# end of it"


@pytest.mark.parametrize(
    "source",
    [
        "### BEGIN RUBRIC\nSECRET\n### END RUBRIC",
        "### BEGIN HIDDEN TEST\nSECRET\n### END HIDDEN TEST",
        "### BEGIN HIDDEN TESTS\nSECRET\n### END SOLUTION",
        "=== BEGIN MARK SCHEME ===\nSECRET",
        "<!-- BEGIN QUESTION -->",
        "x = SECRET  # SOLUTION",
    ],
)
def test_unknown_and_mismatched_markers_are_refused(source):
    with pytest.raises(ValueError, match="cell 1: .*(BEGIN|END)"):
        student_copy(new_notebook(cells=[new_code_cell(source)]))


@pytest.mark.parametrize(
    "source",
    [
        "x = 1  # SOLUTION",
        "# BEGIN QUESTION\nname: q1",
        '""" # BEGIN PROMPT',
        "# ASSIGNMENT CONFIG",
    ],
)
def test_otters_markers_are_named(source):
    with pytest.raises(ValueError, match="otter-grader") as refusal:
        student_copy(new_notebook(cells=[new_code_cell(source)]))
    assert source.splitlines()[0] in str(refusal.value)


@pytest.mark.parametrize("line", ["### Begin marking scheme", "<!-- begin rubric -->"])
def test_a_marker_in_other_words_does_not_release_what_follows(line):
    with pytest.raises(ValueError, match="looks like a marker"):
        student_copy(new_notebook(cells=[new_markdown_cell(f"Why?\n{line}\nA secret.")]))


def test_points_that_would_not_be_marked_are_refused_by_cell(course, open_lab, capsys):
    def graded(name, points, **kind):
        return {"nbgrader": {"grade_id": name, "points": points, "grade": True} | kind}

    lab = open_lab()
    lab.cells[:0] = [
        new_code_cell("assert f(2) == 4", metadata=graded("tests", 4)),
        new_markdown_cell("Plot it.", metadata=graded("plot", 3, grade=False, task=True)),
        new_code_cell(SOLVED, metadata=graded("style", 2, solution=True)),
        new_code_cell("assert f(3) == 9", metadata=graded("free", 0)),
    ]
    lab.save(course / "notebooks/solved/lab.ipynb")
    assert main(["release"]) == 2 and not (course / "notebooks/student").exists()
    named = re.findall(r"cell \d.*?\)", capsys.readouterr().err)
    assert named == ["cell 1 (tests, worth 4)", "cell 2 (plot, worth 3)", "cell 3 (style, worth 2)"]


def test_no_student_notebook_has_an_assert_without_a_message(checkout):
    for path in (checkout / "notebooks/student").glob("*.ipynb"):
        tree = ast.parse("\n".join(cell.source for cell in open_notebook(path).code))
        asserts = [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]
        assert not [ast.unparse(node) for node in asserts if node.msg is None], path.name


@pytest.mark.parametrize(
    ("solved", "released"),
    [
        ("a = 1\n\n# As claimed.\nassert (\n    a\n)\n\nb = 2", ["a = 1\n\nb = 2"]),
        ("assert a, 'Look at a.'\nassert b", ["assert a, 'Look at a.'"]),
        ("for a in b:\n    print(a)\n    assert a", ["for a in b:\n    print(a)"]),
        ("%time f()\nfor a in b:\n    if a:\n        assert a", ["%time f()"]),
        ("text = 'assert a'\n", ["text = 'assert a'\n"]),
        ("# The claim\nassert a\nassert b\n", []),
    ],
)
def test_the_books_claims_are_left_out_and_an_instructors_asserts_stay(solved, released):
    notebook = new_notebook(cells=[new_code_cell(solved)])
    assert [cell.source for cell in student_copy(notebook, claims=False).cells] == released
    assert student_copy(notebook).cells[0].source == solved


@pytest.mark.parametrize(
    "source", ["def f():\n    assert a", "if a:\n    f()\nelse:\n    assert b", "f(); assert a"]
)
def test_a_claim_that_cannot_go_cleanly_is_refused(source):
    with pytest.raises(ValueError, match="cell 1: .*line"):
        student_copy(new_notebook(cells=[new_code_cell(source)]), claims=False)


def test_check_fails_until_release_is_run(course):
    assert main(["release", "--check"]) == 1
    assert not (course / "notebooks" / "student").exists()
    assert main(["release"]) == 0
    assert main(["release", "--check"]) == 0
    (course / "notebooks/solved/lab.ipynb").rename(course / "notebooks/solved/new.ipynb")
    assert main(["release", "--check"]) == 1
    assert main(["release"]) == 0
    assert os.listdir(course / "notebooks" / "student") == ["new.ipynb"]


def test_release_keeps_work_typed_into_a_student_notebook(course, capsys):
    main(["release"])
    path = course / "notebooks" / "student" / "lab.ipynb"
    work = path.read_text("utf-8").replace("# YOUR CODE HERE", "mine = 1", 1)
    path.write_text(work, "utf-8")
    assert main(["release"]) == 2
    assert "edited by hand" in capsys.readouterr().err
    assert path.read_text("utf-8") == work


@pytest.mark.parametrize("address", ["", ADDRESS])
def test_the_setup_cell_installs_from_the_one_setting(course, monkeypatch, address):
    (course / "_config.yml").write_text(f'html:\n  baseurl: "{address}"\n')
    main(["release"])
    cells = nbformat.read(course / "notebooks" / "student" / "lab.ipynb", 4).cells
    setup = next(cell.source for cell in cells if cell.cell_type == "code")
    commands = []
    monkeypatch.setattr(subprocess, "check_call", commands.append)
    exec(setup, {})
    assert commands == []

    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)  # as on Colab
    if address:
        exec(setup, {})
        assert commands[0][-4:] == ["--no-index", "--no-deps", "-f", f"{ADDRESS}/book/intro.html"]
    else:
        with pytest.raises(RuntimeError, match="BOOK"):
            exec(setup, {})


def test_start_twice_keeps_the_work_and_restores_what_is_missing(tmp_path, capsys):
    folder = tmp_path / "my lab"
    assert main(["start", str(folder)]) == 0
    lecture, lab, *_ = sorted(folder.iterdir())
    lab.write_text("my work")
    lecture.unlink()
    capsys.readouterr()
    assert main(["start", str(folder)]) == 0
    said = capsys.readouterr().out
    assert lab.read_text() == "my work" and lecture.exists()
    assert f"Wrote {lecture}" in said and f"Kept  {lab}" in said
    assert main(["start", str(lab)]) == 2


def test_start_hands_out_a_checkouts_notebooks(course):
    assert main(["release"]) == main(["start", "mine", "--course", str(course)]) == 0
    assert os.listdir("mine") == ["lab.ipynb"]


@pytest.mark.slow
def test_start_works_from_a_wheel(tmp_path, checkout):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(checkout)).build(directory=str(tmp_path), versions=["standard"])
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    with zipfile.ZipFile(wheel) as archive:
        assert all(name.startswith("labkit") for name in archive.namelist())
    script = (
        "import labkit.cli; assert 'site' in labkit.__file__; labkit.cli.main(['start', 'lab']);"
        "labkit.load_mnist('test'); labkit.pretrained('vae')"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    released = {p.name: p.read_bytes() for p in (checkout / "notebooks/student").glob("*.ipynb")}
    assert {p.name: p.read_bytes() for p in (tmp_path / "lab").iterdir()} == released
