"""Marks given through spreadsheets, and the doubts that leave a blank."""

import json
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from labkit.marking.marks.gathering import choose_versions
from labkit.marking.marks.results import Answer, Result, Task

BOTH = ("ana,question_1,1", "ana,question_2,3")


@pytest.fixture
def ana(office):
    office.hand_in("ana"), office.enrol("ana")
    assert office.start() == 0
    return office


@pytest.mark.parametrize(
    "text",
    [
        "student,exercise,points,comment\nana,variance,1.5,Près\n",
        "\ufeffX;;\r\nStudent ; Exercise;Points;Comments\r\nANA ;variance;1,5;Près\r\n;;;\r\n",
        "points\tstudent\texercise\tFeedback\n1.50\ta1\tvariance\tPrès\n\tana\ttotal\n",
        "student,exercise,points,comment,comments,private comment\nana,variance,1.5,,Près,Cheat\n",
    ],
)
def test_adjustments_as_spreadsheets_save_them(ana, text):
    Path("out/adjust.csv").write_bytes(text.encode())
    assert ana.grade() == 0 and ana.column("variance") == {"ana": "1.5"}
    page = ana.page("feedback/ana-a1.html")
    assert "Près" in page and "Cheat" not in page


def test_a_workbook_saved_beside_the_sheet_is_read(ana):
    book = openpyxl.Workbook()
    for row in (["student", "exercise", "points"], ["ana", "total", 4.5]):
        book.active.append(row)
    book.save("out/adjust.xlsx")
    assert ana.grade() == 0 and ana.gradebook() == {"ana": "4.5"}


def test_a_bad_row_is_named_and_changes_nothing(ana):
    for row, message in {
        "bo,variance,1": "row 3: 'bo' is not a student",
        "ana,vraiance,1": "row 3: 'vraiance' is not one of variance, question_1",
        **{f"ana,variance,{n}": "row 3: points must be from 0 to 2" for n in ("3", "-1", "nan")},
        'ana,variance,"1,000"': "from 0 to 2",
        "ana,total,1": "row 3: row 2 already",
        "ana,deduction,1": "row 3: give the deduction's reason",
        "ana,variance,1,,7": "row 3: it is out of 7, but variance is worth 2",
        "ana,variance,1,Good,2,really": "row 3: too many cells",
        'ana,variance,1,"Good': "quote",
    }.items():
        ana.adjust("ana,total,2,,6.0", row, header="student,exercise,points,comment,out of")
        assert ana.grade() == 2 and message in ana.printed
    ana.adjust("ana,total,2,Well done", header="student,exercise,points,notes")
    assert ana.grade() == 2 and "'notes' for students to read?" in ana.printed
    assert ana.page("record/marks.jsonl") == ""


def test_a_sheet_can_change_and_withdraw_its_own_marks(ana):
    for rows, score in [(BOTH, "6"), ((BOTH[0], "ana,question_2,1"), "4"), (BOTH[:1], "")]:
        ana.adjust(*rows)
        assert ana.grade() == ana.grade() == 0 and ana.gradebook() == {"ana": score}
    assert len(ana.page("record/marks.jsonl").splitlines()) == 4


def test_every_sheet_is_read_and_a_conflict_is_a_blank(ana):
    ana.adjust("ana,question_1,1,Good.", path="bo.csv")
    ana.adjust("ana,question_2,2", "ana,question_1,1,Clear.", path="cy.csv")
    assert ana.grade("--adjust", "bo.csv", "--adjust", "cy.csv") == 0
    assert ana.gradebook() == {"ana": "5"} and "Good.\nClear." in ana.page("feedback/ana-a1.html")
    ana.adjust("ana,question_2,2", "ana,question_1,0", path="cy.csv")
    assert ana.grade() == 0 and "cy.csv disagree" in ana.printed
    assert ana.gradebook() == ana.column("score") == ana.column("question_1") == {"ana": ""}
    assert "cy.csv" not in ana.page("feedback/ana-a1.html")


def test_a_deduction_leaves_later_corrections_their_effect(ana):
    for points, score in (("3", "4.5"), ("1", "2.5")):
        ana.adjust(BOTH[0], f"ana,question_2,{points}", "ana,deduction,1.5,A day late.")
        assert ana.grade() == 0 and ana.gradebook() == {"ana": score}
    assert "Deducted: 1.5.</strong> A day late." in ana.page("feedback/ana-a1.html")
    ana.adjust("ana,total,1", "ana,deduction,2,Very late.")
    assert ana.grade() == 0 and ana.gradebook() == {"ana": "0"}


@pytest.mark.parametrize("read_in_between", [True, False])
def test_a_mark_lapses_with_its_answer_and_a_latecomer_gets_rows(ana, read_in_between):
    ana.adjust(*BOTH)
    if read_in_between:
        ana.grade()
    ana.hand_in("ana", answers=("First.", "Rewritten.")), ana.hand_in("bo"), ana.enrol("ana", "bo")
    assert ana.grade() == ana.grade() == 0 and "the answer has changed" in ana.printed
    assert ana.column("question_1") == {"ana": "1", "bo": "unmarked"}
    assert ana.column("question_2")["ana"] == ana.gradebook()["ana"] == ""
    rows = ana.sheet("adjust.new.csv")
    assert [(row["student"][:2], row["exercise"][-1]) for row in rows] == [
        ("bo", "1"),
        ("an", "2"),
        ("bo", "2"),
    ]
    Path("out/adjust.new.csv").write_text(
        ana.page("adjust.new.csv").replace(",,,", ",1,,"), "utf-8"
    )
    assert ana.grade() == 0 and ana.gradebook() == {"ana": "4", "bo": "4"}


def test_a_sheet_that_comes_back_after_a_resubmission_marks_the_answer_that_was_read(ana):
    Path("bo.csv").write_text(ana.page("adjust.csv").replace(",,,", ",1,,"), "utf-8")
    ana.hand_in("ana", answers=("First.", "Rewritten.")), ana.grade()
    assert ana.grade("--adjust", "bo.csv") == 0
    assert (ana.column("question_1"), ana.column("question_2")) == ({"ana": "1"}, {"ana": ""})


def test_a_doubt_is_a_blank_in_every_report_until_it_is_answered(office):
    (
        office.hand_in("ana", "einops"),
        office.hand_in("stranger"),
        office.enrol("ana", "bo", "cy", "di"),
    )
    office.hand_in("bo").write_text('{"cells": [')
    office.start("--gradescope")
    office.adjust(*BOTH, "stranger (not on the roster),question_1,1")
    assert office.grade() == 0 and "Whose is 'in/stranger.ipynb'?" in office.printed
    assert set(office.gradebook().values()) == {""} and set(
        office.column("max_score").values()
    ) == {"6"}
    assert office.column("score") == {"ana": "", "bo": "", "cy": "", "di": "", "stranger": "3"}
    assert (
        office.column("variance")["ana"] == "" and office.column("status")["ana"] == "partly marked"
    )
    assert "<einops>" in office.column("notes")["ana"]
    for page in ("feedback/ana-a1.html", "summary.html"):
        assert "&lt;einops&gt;" in office.page(page) and "–&nbsp;/&nbsp;6" in office.page(page)
    results = json.loads(office.page("gradescope/ana-a1/results.json"))
    assert "score" not in results and len(results["tests"]) == 2 and "<einops>" in results["output"]

    asked = office.sheet("adjust.new.csv")[0]
    answers = ["ana,variance,2", "bo,total,0", f"{asked['student']},owner,,c1", "cy,question_2,0"]
    office.adjust(*answers[:3], path="more.csv")
    assert office.grade("--adjust", "more.csv") == 0
    office.adjust(*answers, path="more.csv")
    assert office.grade() == 0 and office.gradebook() == {
        "ana": "6",
        "bo": "0",
        "cy": "3",
        "di": "0",
    }


def test_one_row_never_changes_two_notebooks(office, open_lab, checkout):
    Path("in/ana").mkdir(parents=True)
    for name in ("02_lab_U0L4.ipynb", "01_lecture_U0T4.ipynb"):
        Path("in/ana", name).write_bytes((checkout / "notebooks/student" / name).read_bytes())
    assert office.grade("in", "--student", "ana") == 0
    office.adjust("ana,deduction,1,Late.")
    assert office.grade() == 2 and "several notebooks" in office.printed
    office.adjust("ana,deduction,1,Late.,02", header="student,exercise,points,comment,notebook")
    assert office.grade() == 0 and [row["score"] for row in office.sheet()] == ["1", "11"]


def test_one_assignments_marks_never_reach_the_next(office):
    office.hand_in("ana").write_text("Not a notebook.")
    office.grade("in", "--notebook", "03"), office.adjust("ana,total,3")
    assert office.grade("--notebook", "06") == 2 and "marks for 03_first_flow" in office.printed
    assert office.grade() == 0 and office.column("score") == {"ana": "3"}


def test_every_member_of_a_group_gets_the_mark_and_the_feedback(office):
    office.hand_in("Team A_7_assignsubmission_file/lab")
    rows = [
        f"Participant {n},{who},Submitted for grading,Team A,,6"
        for n, who in enumerate(["ana", "bo"], 11)
    ]
    Path("roster.csv").write_text(
        "\n".join(["Identifier,Full name,Status,Group,Grade,Maximum Grade", *rows])
    )
    assert office.start() == 0 and len(office.ran) == 1 and len(office.sheet("adjust.csv")) == 2
    office.adjust("ana (11),question_1,1,Well put.", "Team A (group),question_2,2")
    assert office.grade() == 0 and [row["Grade"] for row in office.sheet("gradebook.csv")] == [
        "5",
        "5",
    ]
    assert all("Well put." in office.page(row["feedback"]) for row in office.sheet())
    office.adjust("bo (12),total,1,Did little.", path="more.csv")
    assert office.grade("--adjust", "more.csv") == 0 and office.column("score") == {
        "ana": "5",
        "bo": "1",
    }
    with zipfile.ZipFile("out/feedback.zip") as archive:
        (page,) = map(archive.read, archive.namelist())  # Moodle hands it to the whole group
        assert b"Well put." in page and b"Did little." not in page


@pytest.mark.parametrize(
    ("last", "counts"), [(datetime(2025, 1, 2), [False, True]), (None, [True, False])]
)
def test_the_latest_version_counts_or_else_the_best(last, counts):
    tasks = {"bpd": Task("TODO", 2)}
    rows = [
        Result("ana", "f", "marked", "lab", tasks, {"bpd": Answer(s)}) for s in ("passed", "wrong")
    ]
    choose_versions(rows, [datetime(2025, 1, 1), last])
    assert [row.counts for row in rows] == counts


def test_a_spare_sheet_may_be_a_workbook_and_its_removal_is_said(office):
    office.hand_in("ana"), office.start()
    workbook = openpyxl.Workbook()
    for row in (["student", "exercise", "points"], ["ana", "variance", 1]):
        workbook.active.append(row)
    workbook.save("out/adjust.new.xlsx")
    assert office.grade() == 0 and office.column("variance") == {"ana": "1"}
    Path("out/adjust.new.xlsx").unlink()
    assert office.grade() == 0 and "adjust.new.xlsx no longer has them: 1" in office.printed
