"""Which statements are left out as the course's. Nothing is run here."""

import ast
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from labkit.course.cells import open_notebook
from labkit.course.courses import load_course
from labkit.marking.runner.statements import Plan

COURSE = load_course()
LAB = COURSE.named("02")
RELEASED = open_notebook(Path(__file__).parents[1] / "released" / "lab-0.1.json").code
(TRAINING,) = [cell.source for cell in RELEASED if "backward()" in cell.source]


def kept(*sources, assignment=LAB):
    plan = Plan(dict(enumerate(sources)), assignment.demonstrations, assignment.symbols)
    return [ast.unparse(statement.node) for cell in plan.cells.values() for statement in cell]


def calls(statements):
    defining = ("def ", "class ", "@", "import ", "from ")
    return [
        code for code in statements if re.search(r"\w\(", code) and not code.startswith(defining)
    ]


@pytest.mark.parametrize("cells", [RELEASED, COURSE.solved[LAB.name].code], ids=["first", "today"])
def test_of_a_solved_lab_only_the_definitions_and_checks_are_kept(cells):
    work = calls(kept(*(cell.source for cell in cells)))
    assert [code.partition("(")[0] for code in work] == ["check"] * 8


@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda one: one.name)
def test_no_demonstration_calls_labkit_or_trains(assignment):
    work = calls(kept(*assignment.demonstrations, assignment=replace(assignment, symbols={})))
    assert [code for code in work if "labkit" in code or "backward" in code] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("250", "5000"),
        ("optimiser", "opt"),
        ("Adam(", "AdamW("),
        ("    loss.backward()", "    loss.backward()\n    print(loss)  # mine"),
    ],
)
def test_an_edited_training_loop_is_still_the_courses(old, new):
    assert old in TRAINING and "backward" not in "".join(kept(TRAINING.replace(old, new)))


@pytest.mark.parametrize("block", ["if __name__ == '__main__':\n{}", "try:\n{}\nfinally: pass"])
def test_an_answer_in_a_block_with_the_training_is_kept_without_it(block):
    (code,) = kept(block.format(textwrap.indent(f"{TRAINING}\ndef bpd(): return 1", "    ")))
    assert "def bpd" in code and "backward" not in code


def test_a_students_own_lines_are_kept_even_in_a_cell_of_the_courses():
    own = ["W = np.zeros((2, 2))", "np.fill_diagonal(W, 1)", "x = torch.randn(3)"]
    assert kept("\n".join(own)) == own
    assert kept(f"{TRAINING}\nsys.path.append('lib')")[-1] == "sys.path.append('lib')"


def test_a_course_variable_is_assigned_only_if_an_answer_reads_it():
    course = "rng = np.random.default_rng(0)"
    assert course in kept("def helper(): return rng", "def bpd(): return helper()", course)
    assert course not in kept("def bpd(rng): return rng", course)
    assert course not in kept("def bpd(): return [rng for rng in 'ab']", course)
