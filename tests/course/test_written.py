import copy
import json
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from labkit.cli import main
from labkit.course import student_copy
from labkit.course.cells import from_json
from labkit.course.written import Paper
from labkit.marking.grading import grade


def question(name, start=""):
    grading = {"grade": True, "solution": True, "points": 2, "grade_id": name}
    source = f"{start}<!-- BEGIN SOLUTION -->\nModel {name}\n<!-- END SOLUTION -->\n"
    source += f"=== BEGIN MARK SCHEME ===\nRubric {name}\n=== END MARK SCHEME ==="
    return new_markdown_cell(source, metadata={"nbgrader": grading})


SOLVED = new_notebook(
    cells=[
        new_markdown_cell("# Problems\nRead on."),
        new_markdown_cell("### Question 1\nWhy is\n$$\nx\n$$\nsmall?"),
        question("one", "**Answer 1.**\n\n"),
        new_markdown_cell("Now think of size.\nAnd say more."),
        question("Two"),
        question("total", "### Question 12\nAnd then?\n\n"),
        new_code_cell("plot()"),
        new_markdown_cell("## The end"),
    ]
)
RELEASED = student_copy(SOLVED)
PAPER = Paper(from_json(RELEASED).cells, from_json(SOLVED).cells)
ANSWERS = {"one": "As\n$$\ny\n$$\n\nis.", "two": "Large.", "total_written": "Nothing."}


def filled():
    cells = copy.deepcopy(RELEASED.cells)
    for place, text in zip((2, 4, 5), ANSWERS.values(), strict=True):
        cells[place].source = cells[place].source.replace("YOUR ANSWER HERE", text)
    return cells


def as_saved(cells):
    pass


def merged_into_one_cell(cells):
    cells[:6] = [new_markdown_cell("\n\n".join(cell.source for cell in cells[:6]))]


def in_a_new_cell_below(cells):
    cells[4:5] = [copy.deepcopy(RELEASED.cells[4]), new_markdown_cell("Large.")]


def in_the_questions_cell(cells):
    cells[3].source += "\nLarge."
    del cells[4]


def on_the_labels_line(cells):
    cells[2].source = f"**Answer 1.** {ANSWERS['one']}"
    del cells[1]


def in_a_code_cell(cells):
    cells[4].cell_type = "code"


def in_another_order(cells):
    cells[1:6] = [cells[5], *cells[3:5], *cells[1:3]]


def with_other_spaces_and_line_ends(cells):
    for cell in cells:
        cell.source = cell.source.replace("\n", "\r\n").replace(" ", "\xa0")


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        as_saved,
        merged_into_one_cell,
        in_a_new_cell_below,
        in_the_questions_cell,
        on_the_labels_line,
        in_a_code_cell,
        in_another_order,
        with_other_spaces_and_line_ends,
    ],
)
def test_answers_are_found(change, ids):
    change(cells := filled())
    if not ids:
        cells = [{"cell_type": cell.cell_type, "source": cell.source} for cell in cells]
    assert PAPER.answers(from_json({"cells": cells}).cells) == (ANSWERS, "")


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("new_cell", "text"),
    [
        (new_code_cell, "plot()\nprint(mine)"),
        (new_markdown_cell, "## The end\nof my argument"),
        (new_markdown_cell, "# Problems\nThere are two."),
        (new_markdown_cell, "### Question 1 revisited\nIt was small."),
        (new_markdown_cell, "**Answer 1.** shows it too."),
    ],
)
def test_an_answer_goes_on_through_a_cell_that_starts_like_the_courses(new_cell, text, ids):
    cells = filled()
    cells[6:6] = [new_cell(text), new_markdown_cell("And so on.")]
    cells = [cell if ids else cell._replace(ids=()) for cell in from_json({"cells": cells}).cells]
    whole = ANSWERS | {"total_written": f"Nothing.\n\n{text}\n\nAnd so on."}
    assert PAPER.answers(cells) == (whole, "")
    assert PAPER.owners(cells) == ["", "one", "one", "two", "two", *["total_written"] * 3, "", ""]


def test_text_under_no_question_is_kept_and_a_blank_is_blank():
    picture = new_markdown_cell("It is large: ![](data:image/png;base64,AAAA)")
    found = PAPER.answers(from_json({"cells": [*RELEASED.cells, picture]}).cells)
    assert found == (dict.fromkeys(ANSWERS, ""), "It is large: ![](a picture: see the notebook)")


def test_the_rubric_is_in_the_solved_notebook_alone():
    assert PAPER.questions["two"][1:] == (2, RELEASED.cells[3].source, "Rubric Two", "Model Two")
    assert [question.title for question in PAPER.questions.values()][::2] == [
        "Question 1",
        "Question 12",
    ]
    assert (
        "Rubric" not in json.dumps(RELEASED)
        and Paper(from_json(RELEASED).cells).points == PAPER.points
    )


def test_a_notebook_with_only_written_questions_is_marked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new-course", "course"]) == 0
    (tmp_path / "course/solved/essay.ipynb").write_text(json.dumps(SOLVED))
    assert main(["release", "--course", "course"]) == 0
    (tmp_path / "ana.ipynb").write_text(json.dumps({"cells": filled()}))
    for notebook in (None, "essay"):
        (result,) = grade(
            [Path("ana.ipynb")], Path("out"), course=Path("course"), notebook=notebook
        )
        answers = {name: answer.text for name, answer in result.answers.items()}
        assert (result.status, result.max_score, answers) == ("marked", 6, ANSWERS)
