import shutil

import pytest

from labkit.course.courses import load_course
from labkit.marking.submissions.batch import read_batch
from labkit.marking.submissions.choosing import choose
from labkit.marking.submissions.roster import Roster

LAB, FLOW = "02_lab_U0L4", "03_first_flow"


@pytest.fixture(scope="module")
def course():
    return load_course()


@pytest.fixture
def plan(tmp_path, checkout, course):
    def plan(expected=None, **handed_in):
        for student, names in handed_in.items():
            (folder := tmp_path / "in" / student).mkdir(parents=True, exist_ok=True)
            for name in names:
                shutil.copy(checkout / "notebooks" / "student" / f"{name}.ipynb", folder)
        (tmp_path / "roster.csv").write_text("ana\nbo\ncy\ndi\n")
        batch = read_batch([tmp_path / "in"], [LAB, FLOW], roster=Roster(tmp_path / "roster.csv"))
        chosen, works = choose(batch, course, expected and course.named(expected))
        return chosen.name, [(w.submission.student, w.assignment.name, w.status) for w in works]

    return plan


def test_two_notebooks_from_everybody_need_a_choice(plan):
    with pytest.raises(ValueError, match=f"{LAB} and {FLOW}. Name the one .* --notebook"):
        plan(ana=[LAB, FLOW], bo=[LAB, FLOW], cy=[FLOW])
    chosen, works = plan("02")
    assert (chosen, [status for _, _, status in works]) == (
        LAB,
        ["marked", "marked", "wrong notebook", "no notebook"],
    )


def test_the_notebook_that_most_handed_in_is_the_one_that_was_set(plan):
    assert plan(ana=[LAB], bo=[LAB], cy=[FLOW]) == (
        LAB,
        [
            ("ana", LAB, "marked"),
            ("bo", LAB, "marked"),
            ("cy", FLOW, "wrong notebook"),
            ("di", LAB, "no notebook"),
        ],
    )


def test_a_notebook_of_another_release_is_not_run(tmp_path, checkout, course):
    text = (checkout / "notebooks" / "student" / f"{LAB}.ipynb").read_text("utf-8")
    (tmp_path / "ana.ipynb").write_text(text.replace(course.stamps[LAB]["bpd"], "other"), "utf-8")
    _, (work,) = choose(read_batch([tmp_path], [LAB]), course)
    assert (work.status, work.runs) == ("other release", False) and "bpd" in work.notes[0]
