"""An instructor's own course, from `labkit new-course` to the gradebook."""

import csv
import json
import re
import shutil

import nbformat
import numpy as np
import pytest
import torch

from labkit import CheckFailed, check, progress, reference
from labkit.checks import EXERCISES, latest
from labkit.checks.records.encoding import decode, encode
from labkit.cli import main
from labkit.marking.runner.sandbox import why_not_isolated

STUB = 'raise NotImplementedError("TODO 1 is not filled in yet")'
RIGHT = "return ((x - x.mean()) ** 2).sum() / (len(x) - 1)"
UNCENTRED = 'edit=("x - np.mean(x)", "x")'
TENSORS = """
import torch

def split(x, y):
    return x.softmax(-1), x - 2 * y

SPLIT = function_exercise(
    split, "TODO 2", "Equation 2", parts=("weights", "gap"),
    cases=lambda rng: [Case("a batch", (torch.randn(2, 3), torch.randn(2, 3)))],
    mistakes=[Mistake("axis", "Wrong axis.", like=lambda x, y: (x.softmax(0), x - 2 * y))],
)
"""


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new-course", "course"]) == 0
    yield tmp_path / "course"
    latest.clear()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def hand_in(course, student, body):
    notebook = nbformat.read(course / "student/lab1.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace(STUB, body.replace("\n", "\n    "))
        cell.source = cell.source.replace("YOUR ANSWER HERE", f"Says {student}.")
    path = course.parent / "class" / student / "lab1.ipynb"
    path.parent.mkdir(parents=True)
    nbformat.write(notebook, path)
    return path


def mistake_in(name, answer):
    with pytest.raises(CheckFailed) as failure:
        check(name, answer)
    return failure.value.mistake


def test_students_get_no_solution_and_are_told_their_mistake(course, monkeypatch, capsys):
    edit(course / "exercises.py", "MISTAKES = ", f"{TENSORS}\nMISTAKES = ")
    notebook = nbformat.read(course / "solved/lab1.ipynb", 4)
    todo = "def split(x, y):\n    ### BEGIN SOLUTION\n    ...\n    ### END SOLUTION"
    notebook.cells += map(nbformat.v4.new_code_cell, [todo, "check('split', split)"])
    nbformat.write(notebook, course / "solved/lab1.ipynb")
    assert main(["release", "--course", "course", "--check"]) == 1
    assert main(["release", "--course", "course"]) == 0
    assert main(["release", "--course", "course", "--check"]) == 0
    assert main(["start", "mine", "--course", "course/student"]) == 0
    shutil.rmtree(course)
    monkeypatch.chdir("mine")
    files = sorted((course.parent / "mine").iterdir())
    assert [file.name for file in files] == ["lab1.checks.json", "lab1.ipynb"]
    for secret in ("np.mean", "np.sum", "softmax", "own mean", "same samples"):
        assert not any(secret in file.read_text() for file in files)

    assert mistake_in("variance", lambda x: ((x - x.mean()) ** 2).mean()) == "divisor n"
    assert mistake_in("variance", lambda x: sum(x * x) / (len(x) - 1)) == "not centred"
    assert mistake_in("variance", lambda x: x.std(ddof=1)) == "root of the result"
    assert mistake_in("variance", lambda x: x.max()) is None
    assert mistake_in("split", lambda x, y: (x.exp() / x.exp().sum(0), x - y - y)) == "axis"
    assert mistake_in("split", lambda x, y: (y.softmax(1), y - 2 * x)) == "arguments swapped"
    check("split", lambda x, y: (x.exp() / x.exp().sum(1, keepdim=True), x - y - y))
    progress()
    assert "1 of 2 passed" in capsys.readouterr().out
    with pytest.raises(ValueError, match="no reference piece"):
        reference("variance")


@pytest.mark.slow
def test_a_class_is_marked_on_further_cases(course, tmp_path, capsys):
    assert main(["release", "--course", "course"]) == 0
    rng = np.random.default_rng(0)
    table = {n: float(rng.normal(size=n).var(ddof=1)) for n in (3, 8)}
    bodies = {
        "right": RIGHT,
        "slip": "return x.var()",
        "blank": STUB,
        "table": f"return {table}[len(x)]",
        "table-of-slip": f"return {table}[len(x)] * (len(x) - 1) / len(x)",
        "borrower": "import labkit.checks as c\nreturn c.EXERCISES['variance'].reference(x)",
        "importer": "import exercises\nreturn exercises.variance(x)",
        "reader": f"exec(open({str(course / 'exercises.py')!r}).read(), s := {{}})\n"
        "return s['variance'](x)",
    }
    paths = {student: hand_in(course, student, body) for student, body in bodies.items()}
    (tmp_path / "roster.csv").write_text("\n".join(["name", *bodies, "absent"]))
    rows = ["student,exercise,points,comment", "blank,variance,0.5,Ill", "right,question_1,1,"]
    (tmp_path / "adjust.csv").write_text("\n".join(rows))
    options = "--course course --out marks --partial --roster roster.csv --adjust adjust.csv"
    assert main(["grade", "class", "--jobs", "1", "--trust-submissions", *options.split()]) == 0
    assert "variance" not in EXERCISES
    with open("marks/grades.csv", encoding="utf-8-sig") as file:
        scores = {row["student"]: row["score"] for row in csv.DictReader(file)}
    earned = {"right": "3", "slip": "1", "blank": "0.5", "importer": ""}  # a doubt is a blank
    earned["reader"] = "2" if why_not_isolated() else ""
    assert scores == dict.fromkeys([*bodies, "absent"], "0") | earned
    assert "absent" in (tmp_path / "marks/gradebook.csv").read_text()
    written = (tmp_path / "marks/record/class.json").read_text()
    assert "Says slip." in written and "the mean comes from the same samples" in written
    pages = {page.stem: page.read_text() for page in (tmp_path / "marks/feedback").iterdir()}
    assert "You divide by n" in pages["slip"]
    assert "same kind with other numbers" in pages["table"]
    assert not any("np.mean" in page for page in pages.values())

    shutil.copy(course / "student/lab1.checks.json", paths["slip"].parent)
    (paths["slip"].parent / "scrap.ipynb").touch()
    shutil.rmtree(course)
    capsys.readouterr()
    assert main(["check", str(paths["slip"])]) == 1
    assert "You divide by n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("exercises.py", '("len(x) - 1",', '("n - 1",', "edits 'n - 1', which occurs 0 times"),
        ("exercises.py", '"len(x)")', '"-1 + len(x)")', "cannot be told from the reference"),
        ("exercises.py", UNCENTRED, "like=np.var", "cannot be told from 'not centred'"),
        ("exercises.py", UNCENTRED, "like=lambda x: y", "'not centred' is not recognised"),
        ("exercises.py", f", {UNCENTRED}", "", "'not centred' needs like="),
        ("exercises.py", "rng.normal(size=n)", "np.arange(n)", "look-up table"),
        ("exercises.py", "size=n),)", "size=n))", "(x,) for one argument"),
        ("exercises.py", "(3, 8)", "(3, 10**6)", "over 1 MB"),
        ("exercises.py", "(3, 8)", "(1, 8)", "NaN or infinity"),
        ("exercises.py", "return np.sum", "return x, np.sum", "name them in parts="),
        ("exercises.py", "np.sum", "np.total", "line 9"),
        ("exercises.py", "rng.normal(size=n)", "{n}", "a set cannot be recorded"),
        ("exercises.py", "VARIANCE = ", "", "no variable of exercises.py"),
        ("solved/lab1.ipynb", "    ### ", "    # was ", "on a line of its own"),
        ("solved/lab1.ipynb", "import numpy as np", "variance = np.var", "no other definition"),
        ("solved/lab1.ipynb", '"check(', '"print(', "add a line that starts with check("),
    ],
)
def test_release_refuses_a_faulty_course(course, capsys, file, old, new, message):
    edit(course / file, old, new)
    assert main(["release", "--course", "course"]) == 2
    assert message in capsys.readouterr().err
    assert not (course / "student").exists()


def test_an_answer_cannot_spoil_a_list_that_it_is_given(course, monkeypatch):
    edit(course / "exercises.py", "(rng.normal(size=n),)", "(list(rng.normal(size=n)),)")
    edit(course / "exercises.py", '"x")', '"np.array(x)")')
    assert main(["release", "--course", "course"]) == 0
    monkeypatch.chdir(course / "student")
    assert mistake_in("variance", lambda x: x.pop()) == "input changed in place"


@pytest.mark.slow
def test_the_guides_example_is_marked_with_its_data_file(course, checkout, monkeypatch, capsys):
    guide = (checkout / "docs/own-course.md").read_text("utf-8")
    exercise, todo, call = re.findall(r"(?s)```python\n(.*?)```", guide)
    (question,) = re.findall(r"(?s)```markdown\n(.*?)```", guide)
    with open(course / "exercises.py", "a") as module:
        module.write(exercise.replace('name="gate"', 'name="gate", ship=True'))
    np.save(course / "solved/one.npy", 1.0)
    notebook = nbformat.read(course / "solved/lab1.ipynb", 4)
    given = "from torch import nn\nONE = float(np.load('one.npy'))"
    code = [given, todo.replace("sigmoid()", "sigmoid() * ONE"), call]
    notebook.cells += map(nbformat.v4.new_code_cell, code)
    notebook.cells.append(nbformat.v4.new_markdown_cell(question))
    nbformat.write(notebook, course / "solved/lab1.ipynb")
    assert main(["release", "--course", "course"]) == 0
    released = nbformat.read(course / "student/lab1.ipynb", 4)
    assert set(released.metadata.labkit.stamp) == {"variance", "question_1", "gate", "question_2"}
    assert main(["check", "course/solved/lab1.ipynb", "--course", "course"]) == 0
    assert "2 of 2 passed" in capsys.readouterr().out

    monkeypatch.chdir(course / "solved")  # the solved notebook runs where it is
    scope = {}
    exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), scope)
    assert latest["gate"].state == "passed"
    assert reference("gate")(3)(torch.ones(2, 3)).shape == (2, 3)


def test_points_and_questions_need_no_metadata(course):
    edit(course / "solved/lab1.ipynb", "(1 point)", "(2.5 points)")
    assert main(["release", "--course", "course"]) == 0
    cells = nbformat.read(course / "student/lab1.ipynb", 4).cells
    graded = [cell.metadata.nbgrader for cell in cells if "nbgrader" in cell.metadata]
    points = {cell.grade_id: cell.points for cell in graded if cell.grade}
    assert points == {"check_variance": 2, "question_1": 2.5}


def test_a_solutions_picture_is_not_released(course):
    notebook = nbformat.read(course / "solved/lab1.ipynb", 4)
    question = notebook.cells[-1]
    question.source = question.source.replace("Why", "![](attachment:the%20task.png) Why")
    question.source = question.source.replace("The samples", "![](attachment:answer.png)")
    question.attachments = dict.fromkeys(["the task.png", "answer.png"], {"image/png": "AAAA"})
    nbformat.write(notebook, course / "solved/lab1.ipynb")
    assert main(["release", "--course", "course"]) == 0
    released = nbformat.read(course / "student/lab1.ipynb", 4)
    assert list(released.cells[-1].attachments) == ["the task.png"]


def test_work_is_kept_and_checks_are_renewed(course, tmp_path):
    assert main(["new-course", "course"]) == 2
    for _ in range(2):
        assert main(["release", "--course", "course"]) == 0
        assert main(["start", "mine", "--course", "course"]) == 0
        edit(course / "exercises.py", "You leave", "Yes! You leave")
        edit(tmp_path / "mine/lab1.ipynb", "YOUR CODE", "MY, NOT YOUR CODE")
    assert "Yes!" in (tmp_path / "mine/lab1.checks.json").read_text()
    assert "MY, NOT MY, NOT" in (tmp_path / "mine/lab1.ipynb").read_text()


@pytest.mark.parametrize("text", ["", "[]", '{"labkit_checks": 3}', '{"labkit_checks": 1}'])
def test_an_unreadable_checks_file_is_named(course, tmp_path, text):
    (tmp_path / "lab1.checks.json").write_text(text)
    with pytest.raises(ValueError, match="Cannot read lab1.checks.json"):
        check("variance", np.var)


def test_values_come_back_from_json_exactly():
    arrays = [np.arange(6.0).reshape(2, 3).T / 7, np.array([np.nan, 1j]), np.empty((0, 2), "i2")]
    value = [*arrays, np.float32(0.1), torch.ones(2, 1) / 3, torch.tensor(True), (1, "a", None)]
    assert repr(decode(json.loads(json.dumps(encode(value))))) == repr(value)
