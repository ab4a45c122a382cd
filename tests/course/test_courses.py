"""Loading a course, and telling whether it is the one that a class was handed."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from labkit.cli import main
from labkit.course import locations
from labkit.course.assignments import recognise
from labkit.course.cells import open_notebook, read_notebook
from labkit.course.courses import load_course
from labkit.course.earlier import demonstrations, read_earlier
from labkit.course.points import exercise_points

LAB = "02_lab_U0L4"
with zipfile.ZipFile(Path(__file__).with_name("released") / "student-d8b4430.zip") as archive:
    RELEASED = {Path(name).stem: read_notebook(archive.read(name)) for name in archive.namelist()}


def todo(name):
    solution = f"def {name}():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION"
    return [new_code_cell(solution), new_code_cell(f'check("{name}", {name})  # 3 points')]


def question(heading, text):
    return new_markdown_cell(f"### {heading}\n{text}\n### BEGIN SOLUTION\nSo.\n### END SOLUTION")


@pytest.fixture(scope="module")
def built_in():
    return load_course()


@pytest.fixture
def adapt(tmp_path, open_lab, checkout):
    """Release a lecturer's version of the lab in their checkout, and return its student copy."""
    shutil.copytree(checkout / "notebooks/earlier", tmp_path / "notebooks/earlier")

    def released(change=lambda lab: None):
        change(lab := open_lab())
        lab.save(tmp_path / f"notebooks/solved/{LAB}.ipynb")
        assert main(["release", "--course", str(tmp_path)]) == 0
        return open_notebook(tmp_path / f"notebooks/student/{LAB}.ipynb")

    return released


@pytest.mark.parametrize("name", RELEASED)
def test_a_notebook_of_the_last_release_is_marked_as_it_was(built_in, name):
    old = RELEASED[name]
    course = built_in.as_handed_out([old])
    assignment = recognise(old.cells, course.assignments)
    assert assignment.name == name and not assignment.had_no_todos(old.cells)
    assert assignment.points == exercise_points(old.cells)
    assert set(demonstrations(old)) <= set(assignment.demonstrations)

    asked = {cell.ids[0]: cell.points for cell in old.cells if cell.points and not cell.is_code}
    assert course.papers[name].points == asked
    cells = [c._replace(source=c.source.replace("YOUR ANSWER HERE", "Mine.")) for c in old.cells]
    for copy in (cells, [cell._replace(ids=()) for cell in cells]):
        assert course.papers[name].answers(copy)[0] == dict.fromkeys(asked, "Mine.")
    assert not any(course.papers[name].answers(old.cells)[0].values())


def test_no_remembered_cell_repeats_one_of_todays(checkout):
    for path in (checkout / "notebooks/student").glob("*.ipynb"):
        earlier = read_earlier(checkout / "notebooks/earlier" / f"{path.stem}.json").cells
        assert not set(earlier) & set(demonstrations(open_notebook(path)))


def test_release_remembers_the_cells_that_it_replaces(adapt, tmp_path):
    for source in ("train(1)", "train(2)", "train(3)", "train(1)"):
        adapt(lambda lab, source=source: lab.cells.append(new_code_cell(source)))
    known = load_course(tmp_path).named("02").demonstrations
    assert [cell for cell in known if cell.startswith("train(")] == [
        "train(2)",
        "train(3)",
        "train(1)",
    ]


def test_a_notebook_with_brackets_in_its_name_is_remembered_too(tmp_path):
    (tmp_path / "solved").mkdir()
    for source in ("train(1)", "train(2)"):
        notebook = new_notebook(cells=[new_code_cell(source)])
        nbformat.write(notebook, tmp_path / "solved/lab [1].ipynb")
        assert main(["release", "--course", str(tmp_path)]) == 0
    assert load_course(tmp_path).assignments[0].demonstrations == ["train(1)", "train(2)"]


def test_an_earlier_wording_of_a_question_is_not_an_answer(adapt, tmp_path):
    old = adapt(lambda lab: lab.cells.append(question("Question 9", "Why?")))
    adapt(lambda lab: lab.cells.append(question("Question 9", "Say why.")))
    course = load_course(tmp_path).as_handed_out([old])
    assert course.papers[LAB].answers(old.cells)[0] == {"question_9": ""}


def another_answer(lab):
    lab.edit("todo-bpd", "    ### END SOLUTION", "    return 2 * dim\n    ### END SOLUTION")


def other_points(lab):
    del lab["check-bpd"].metadata["nbgrader"]
    lab["check-bpd"].source += "  # 5 points"


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (another_answer, "bpd"),
        (other_points, "bpd"),
        (lambda lab: lab.cells.extend(todo("elbo")), "elbo"),
        (lambda lab: lab.cells.append(question("Question 9", "Why?")), "question_9"),
    ],
)
def test_a_class_with_another_version_is_refused(built_in, adapt, tmp_path, change, name):
    theirs = adapt(change)
    with pytest.raises(ValueError, match=f"{LAB} that was handed out .* points of {name}\\."):
        built_in.as_handed_out([theirs])
    assert not built_in.as_handed_out([theirs], any_release=True).difference(theirs)
    assert not built_in.difference(theirs._replace(stamp=None))
    own = load_course(tmp_path).as_handed_out([theirs])
    assert name in own.named("02").points | own.papers[LAB].points

    ours = open_notebook(built_in.folder / f"student/{LAB}.ipynb")
    course = built_in.as_handed_out([ours, ours, theirs])  # one student's copy stops nobody else
    assert course.difference(theirs) and not course.difference(ours)


def test_prose_comments_and_demonstrations_leave_the_stamp_alone(adapt):
    def reworded(lab):
        lab.edit("todo-bpd", "    ### END SOLUTION", "    # Done.\n\n    ### END SOLUTION")
        lab.cells[:0] = [new_markdown_cell("Welcome"), new_code_cell("plot()")]

    assert adapt().stamp == adapt(reworded).stamp


def test_a_todo_counts_for_a_class_only_if_most_were_handed_it(adapt, tmp_path):
    before, after = adapt(), adapt(lambda lab: lab.cells.extend(todo("elbo")))
    cut = after._replace(cells=after.cells[:-2])
    course = load_course(tmp_path)
    for notebooks, total in [
        ([before], 12),
        ([RELEASED[LAB]], 12),
        ([before, before, after], 12),
        ([cut], 15),
        ([after, after._replace(stamp=None), before], 15),
    ]:
        assert sum(course.as_handed_out(notebooks).named("02").points.values()) == total


def test_any_release_leaves_out_a_todo_that_the_class_never_had(adapt, tmp_path):
    adapt(another_answer)
    shutil.copy(tmp_path / f"notebooks/student/{LAB}.ipynb", ana := tmp_path / "ana.ipynb")
    adapt(lambda lab: lab.cells.extend(todo("elbo")))
    options = ["--course", str(tmp_path), "--out", str(tmp_path / "marks"), "--trust-submissions"]
    assert main(["grade", str(ana), "--any-release", *options]) == 0
    (row,) = csv.DictReader((tmp_path / "marks/grades.csv").read_text("utf-8-sig").splitlines())
    assert float(row["max_score"]) == 12


def test_a_checkout_is_used_from_inside_unless_its_checks_differ(adapt, tmp_path, monkeypatch):
    adapt()
    name = "checks/exercise.py"
    (tmp_path / "labkit" / name).parent.mkdir(parents=True)
    shutil.copy(locations.PACKAGE / name, tmp_path / "labkit" / name)
    monkeypatch.chdir(tmp_path / "notebooks")
    assert load_course().folder == tmp_path / "notebooks"
    (tmp_path / "labkit" / name).write_text("changed = True")
    with pytest.raises(ValueError, match=r"exercise\.py.*python -m labkit"):
        load_course()
    assert main(["release"]) == 2


def test_without_the_solved_notebooks_it_says_why_there_are_no_rubrics(built_in, tmp_path):
    shutil.copytree(built_in.folder / "student", tmp_path / "student")
    installed, name = load_course(tmp_path), "06_problem_set"
    assert "--course" in installed.missing_rubrics(name) and not installed.missing_rubrics(LAB)
    assert not built_in.missing_rubrics(name)
    assert all(question.rubric for question in built_in.papers[name].questions.values())
    assert installed.stamps == built_in.stamps


def test_notebooks_of_questions_alone_are_told_apart(tmp_path):
    assert main(["new-course", str(tmp_path)]) == 0
    for name in ("essay1", "essay2"):  # all three notebooks have this heading
        cells = [question("Question 1 (1 point)", f"Discuss {name}.")]
        nbformat.write(new_notebook(cells=cells), tmp_path / f"solved/{name}.ipynb")
    assert main(["release", "--course", str(tmp_path)]) == 0
    course = load_course(tmp_path)
    for path in (tmp_path / "student").glob("*.ipynb"):
        cells = read_notebook(path.read_bytes().replace(b"YOUR ANSWER HERE", b"Mine.")).cells
        assert recognise(cells, course.assignments).name == path.stem
    stranger = read_notebook(json.dumps({"cells": [{"source": "Discuss."}]}).encode())
    assert recognise(stranger.cells, course.assignments) is None


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "cells": [], "unstamped": null}'])
def test_an_unreadable_memory_is_named(tmp_path, text):
    (tmp_path / "lab.json").write_text(text)
    with pytest.raises(ValueError, match="lab.json cannot be read"):
        read_earlier(tmp_path / "lab.json")
