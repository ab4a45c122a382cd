"""Each number in the problem set's model answers is one that the notebook computes.

The cell after an answer holds ``assert np.allclose(computed, quoted, ...)`` lines, which run with
the notebook. These tests tie the quoted numbers to the answer's text.
"""

import ast
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest

from labkit.course import student_copy

SOLVED = nbformat.read(Path(__file__).parents[2] / "notebooks/solved/06_problem_set.ipynb", 4)
ANSWERS = [i for i, cell in enumerate(SOLVED.cells) if "MARK SCHEME" in cell.source]
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
NOT_A_RESULT = re.compile(r"\b[Kws] = [\d.]*\d|^\d\. |^- \d points?", re.MULTILINE)


def claimed(source):
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "np.allclose":
            (tolerance,) = call.keywords
            assert tolerance.value.value <= {"atol": 0.015, "rtol": 0.1}[tolerance.arg]
            yield from np.ravel(ast.literal_eval(call.args[1])).tolist()


@pytest.mark.parametrize("index", ANSWERS, ids=lambda i: SOLVED.cells[i].id)
def test_an_answer_quotes_what_the_next_cell_asserts(index):
    answer, claims = SOLVED.cells[index : index + 2]
    numbers = NUMBER.findall(NOT_A_RESULT.sub("", answer.source))
    results = [float(number) for number in numbers if "." in number]
    assert results and results == list(claimed(claims.source))

    # A whole number is a size or a count, which the student's own copy must give too.
    given = NUMBER.findall(
        " ".join(cell.source for cell in student_copy(SOLVED, claims=False).cells)
    )
    assert {n for n in numbers if "." not in n} - {*given, "95", "256"} == set()


def test_students_do_not_get_the_claims():
    kept = {cell.id for cell in student_copy(SOLVED, claims=False).cells}
    assert len(ANSWERS) == 5 and not kept & {SOLVED.cells[i + 1].id for i in ANSWERS}
