"""A check or a question is worth the points that its author stated."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from labkit.course.points import fill_in_metadata

SOLUTION = "\n### BEGIN SOLUTION\nSo.\n### END SOLUTION\n"


def worth(*cells):
    fill_in_metadata(cells)
    return cells[-1].metadata["nbgrader"]["points"]


@pytest.mark.parametrize(
    ("code", "points"),
    [
        ('check("f", f)', 1),
        ('check("f", f)  # 2.5 marks, all or nothing', 2.5),
        ('check("f", f)  # worth 3 points', 3),
        ('# 3 points\ncheck("f", f)', 3),
        ('check(\n    "f", f\n)  # 3 points', 3),
        ('x = ring(500)  # 500 points\ncheck("f", f)  # 2 points', 2),
    ],
)
def test_only_a_checks_own_comment_gives_its_points(code, points):
    assert worth(new_code_cell(code)) == points


@pytest.mark.parametrize(
    ("texts", "points"),
    [
        (["### Question 1\nWhy?"], 1),
        (["### Question 1\nWhy? (2 points)"], 2),
        (["### Question 1 [3 points]\nWhy?"], 3),
        (["### Question 1\nPlot 100 points. This is worth 2 marks."], 2),
        (["### Question 1\nPlot 100 points."], 1),
        (["### Question 1 (5 points)\n(a) Why? (2 points)\n(b) How? (3 points)"], 5),
        (["The ring (500 points) is thin.\n### Question 1 (2 points)"], 2),
        (["### Question 1 (3 points)\nWhy?", "Answer:"], 3),
        (["## Part B (10 points)", "Why? (2 points)"], 2),
        (["## Part B (10 points)", "### Question 1\nWhy?"], 1),
    ],
)
def test_a_question_has_the_points_of_its_heading_or_text(texts, points):
    *above, last = texts
    assert worth(*map(new_markdown_cell, above), new_markdown_cell(last + SOLUTION)) == points


def test_parts_with_no_total_are_refused():
    text = f"### Question 1\n(a) Why? (2 points){SOLUTION}(b) How? (3 points){SOLUTION}"
    with pytest.raises(ValueError, match="cell 1: .*2, 3.*heading"):
        worth(new_markdown_cell(text))


@pytest.mark.parametrize("line", ["x = ring(500)  # 500 points", "# 500 points on a ring"])
def test_points_in_another_comment_are_asked_about(line):
    with pytest.raises(ValueError, match="cell 1: is this check worth 500 points"):
        worth(new_code_cell(f'{line}\ncheck("f", f)'))


@pytest.mark.parametrize(
    "cell",
    [
        new_code_cell('check("f", f)  # this gives 3 points'),
        new_markdown_cell(f"### Question 2: 3 points{SOLUTION}"),
    ],
)
def test_points_in_other_words_are_asked_about_and_never_become_1(cell):
    with pytest.raises(ValueError, match="worth 3 points"):
        worth(cell)
