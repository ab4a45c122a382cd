import csv
import json
import shutil
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from labkit.cli import main
from labkit.course.release import start

BEGIN = "### BEGIN SOLUTION"
LAB = "02_lab_U0L4.ipynb"

TRUST = [] if sys.platform == "linux" else ["--trust-submissions"]  # only Linux can isolate


def rows_of(out):
    with open(out / "grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "No such"),
        (["in"], "nothing to mark"),
        (["in", "--notebook", "99"], "02_lab_U0L4"),
        (["in", "--timeout", "nan"], "--timeout"),
        (["out"], "of its own"),
    ],
)
def test_bad_calls_say_how_to_fix_them(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    assert main(["grade", *arguments, "--out", "out"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_class_with_every_kind_of_trouble(tmp_path, open_lab, checkout):
    folder, out = tmp_path / "in", tmp_path / "out"
    open_lab("student").save(folder / "blank.ipynb")

    shuffled = open_lab()
    shuffled.cells.reverse()
    shuffled.notebook.metadata = {}
    for cell in shuffled.cells:
        cell.metadata = {}
    shuffled.save(folder / "shuffled.ipynb")

    troubled = open_lab()
    troubled.add("import os\nexit()\nwhile True: pass", after="imports")
    for name, line in {
        "sinusoidal_embedding": "while True: print('x' * 1000)",
        "conditioning": "os._exit(0)",
        "adagn": "exit()",
        "unet": "input()",
        "feature_stats": "hoard = bytearray(3 * 10**9)",
        "frechet_distance": "oops(",
    }.items():
        troubled.edit(f"todo-{name}", BEGIN, line)
    troubled.save(folder / "troubled.ipynb")

    (folder / "damaged.ipynb").write_text('{"cells": [')
    (folder / "printed.pdf").write_text("%PDF")
    lecture = checkout / "notebooks" / "solved" / "01_lecture_U0T4.ipynb"
    (folder / "lecture.ipynb").write_bytes(lecture.read_bytes())

    options = ["--notebook", "02", "--timeout", "3", "--memory", "500", "--jobs", "1"]
    assert main(["grade", str(folder), "--out", str(out), *options, *TRUST]) == 0
    rows = rows_of(out)
    assert {name: (row["status"], row["score"]) for name, row in rows.items()} == {
        "blank": ("marked", "0"),
        "damaged": ("unreadable", ""),
        "lecture": ("wrong notebook", ""),
        "printed": ("no notebook", ""),
        "shuffled": ("marked", rows["blank"]["max_score"]),
        "troubled": ("partly marked", ""),
    }
    troubled = rows["troubled"]
    assert [troubled[name] for name in ("resblock", "bpd")] == ["2", "1"]
    assert troubled["sinusoidal_embedding"] == troubled["conditioning"] == ""
    for note in ("Time limit: TODO 1", "Crashed: TODO 2", "Memory limit: TODO 6", "error: TODO 7"):
        assert note in troubled["notes"]


@pytest.mark.slow
def test_gradescope_results_without_a_fork_server(tmp_path, monkeypatch, checkout):
    monkeypatch.setattr(
        "labkit.marking.runner.pool.START_METHOD", "spawn"
    )  # as on macOS and Windows
    lecture = checkout / "notebooks" / "solved" / "01_lecture_U0T4.ipynb"
    main(["grade", str(lecture), "--out", str(tmp_path), "--gradescope", "--student", "me", *TRUST])
    (test,) = json.loads((tmp_path / "results.json").read_text())["tests"]
    assert (test["name"], test["score"], test["max_score"]) == ("Warm-up TODO (attention)", 1, 1)
    assert test["output"] == ""


@pytest.mark.parametrize(
    ("folders", "given", "students"),
    [
        (["in/ana/my-lab", "in/bo/my-lab"], "in", ["ana", "bo"]),
        (["in/ana/my-lab"], "in", ["ana"]),
        (["in/ana", "in/bo"], "in", ["ana", "bo"]),
        (["my-lab"], "my-lab", ["my-lab"]),
        (["in/Ana Li_11_assignsubmission_file/my-lab"], "in", ["Ana Li (11)"]),
    ],
)
def test_a_whole_folder_gets_one_row(tmp_path, office, open_lab, folders, given, students):
    for folder in map(tmp_path.joinpath, folders):
        start(folder)
        open_lab().save(folder / LAB)
        flow = nbformat.read(folder / "03_first_flow.ipynb", 4)
        flow.cells.append(open_lab()["todo-unet"])  # pasted in, to train it
        nbformat.write(flow, folder / "03_first_flow.ipynb")
        nbformat.write(nbformat.v4.new_notebook(), folder / "scratch.ipynb")
        (folder / "mine.py").write_text("A = 1")
        (folder / "figure.png").write_text("")
    assert office.grade(given, "--notebook", "02") == 0
    rows = rows_of(tmp_path / "out")
    assert list(rows) == students and len(office.ran) == 1
    assert all(row["score"] == "12" and row["file"].endswith(LAB) for row in rows.values())
    assert len(list((tmp_path / "out/feedback").iterdir())) == len(students)
    assert all(job.modules == {"mine.py": "A = 1"} for job in office.ran)


def test_the_first_flow_without_todos_is_not_an_attempt(tmp_path, office, open_lab, checkout):
    earlier = json.loads((checkout / "notebooks/earlier/03_first_flow.json").read_bytes())
    old = open_lab()
    old.cells[:] = map(nbformat.v4.new_code_cell, earlier["cells"])
    old.save(tmp_path / "in/ana.ipynb")
    old.cells.append(open_lab()["todo-unet"])  # as that release invited
    old.save(tmp_path / "in/bo.ipynb")
    office.grade("in")
    assert [job.assignment.name for job in office.ran] == ["02_lab_U0L4"]
    assert "03_first_flow, which had no TODOs" in rows_of(tmp_path / "out")["ana"]["notes"]


@pytest.mark.parametrize(
    ("notebook", "module", "given"),
    [
        ("in/ana/lab.ipynb", "in/ana/mine.py", "in"),
        ("in/ana.ipynb", "in/mine.py", "in"),
        ("in/ana.ipynb", "in/mine.py", "in/ana.ipynb"),
        ("in/ana_1_9001_lab.ipynb", "in/ana_1_9002_mine-1.py", "in"),
        (
            "in/L_ana_attempt_2025-01-31-09-00-00_a.ipynb",
            "in/L_ana_attempt_2025-01-31-09-00-00_mine.py",
            "in",
        ),
    ],
)
def test_a_students_own_module_comes_along(tmp_path, office, open_lab, notebook, module, given):
    lab = open_lab()
    lab.add("from mine import bpd", after="imports")
    lab.save(tmp_path / notebook)
    (tmp_path / module).write_bytes(b"# coding: latin-1\nA = '\xe9'")
    (tmp_path / "in/bo.py").write_text("somebody else's")
    assert office.grade(given) == 0
    ((name, text),) = office.ran[0].modules.items()
    assert (name, text.encode(errors="surrogateescape")[-4:]) == ("mine.py", b" '\xe9'")
    assert len(rows_of(tmp_path / "out")) == (2 if given == "in" else 1)


def test_an_earlier_output_folder_is_not_a_student(tmp_path, office, open_lab):
    open_lab().save(tmp_path / "in/ana.ipynb")
    assert office.grade("in", "--gradescope", out="in/old") == 0
    (tmp_path / "in/old/grades.xlsx").write_text("")
    assert office.grade("in/ana.ipynb", out="in") == 0
    for given in ("in", shutil.make_archive("class", "zip", "in")):
        assert office.grade(given) == 0
        assert list(rows_of(tmp_path / "out")) == ["ana"]


@pytest.mark.parametrize("blocker", ["out", "out/feedback"])
def test_an_unwritable_output_is_refused_before_the_work(tmp_path, office, open_lab, blocker):
    open_lab().save(tmp_path / "ana.ipynb")
    (tmp_path / blocker).parent.mkdir(exist_ok=True)
    (tmp_path / blocker).write_text("a file")
    assert office.grade("ana.ipynb", out="out/deeper" if blocker == "out" else "out") == 2
    assert not office.ran and "Cannot write to" in office.printed


def test_a_second_run_is_refused_and_an_edit_during_the_first_kept(tmp_path, office, open_lab):
    def meanwhile():
        assert office.grade("ana.ipynb") == 2 and "Another labkit grade" in office.printed
        (tmp_path / "out/grades.csv").write_text("adjusted")
        (tmp_path / "out/feedback/ana.html").write_text("annotated")

    open_lab().save(tmp_path / "ana.ipynb")
    assert office.grade("ana.ipynb") == 0
    office.meanwhile = meanwhile
    assert office.grade("ana.ipynb", "--afresh") == 2 and "grades.new.csv" in office.printed
    assert (tmp_path / "out/grades.csv").read_text() == "adjusted"
    assert (tmp_path / "out/feedback/ana.html").read_text() == "annotated"
    assert "ana,12,12" in (tmp_path / "out/grades.new.csv").read_text("utf-8")


def test_a_class_from_canvas_to_its_gradebook(office):
    """Versions, a late one, a link, a stranger and an emailed notebook, marked in a spreadsheet."""
    for n, code in enumerate(["slip", "wild", "right", "right"]):
        late = "LATE_" if n == 2 else ""
        office.hand_in(f"../zip/liana_{late}{100 + n}_{9000 + n}_lab", code, (f"<Why {n}>", "So."))
    office.hand_in("../zip/liana_103_9103_lab-1", "slip", ("A draft.", ""))
    office.hand_in("../zip/guest_500_9500_lab")
    Path("zip/liana_104_9004_lab.pdf").touch()
    office.hand_in("104", answers=("By email.", "So."))
    shutil.make_archive("class", "zip", "zip")
    people = "".join(f'"Li, Ana",{100 + n},A,\n' for n in range(6))
    Path("roster.csv").write_text(f"Student,ID,Section,Lab (8)\nPoints Possible,,,12\n{people}")
    options = ["--course", str(office.course), "--roster", "roster.csv", "--partial"]
    assert office.grade("class.zip", "in", *options) == 0
    assert "Platform: canvas" in office.printed and "Whose is 'class.zip/guest" in office.printed
    assert "Written answers to mark: 12." in office.printed
    first = office.sheet()[0]
    shown = [first[key] for key in ("score", "max_score", "status", "question_1")]
    assert (
        shown == ["1", "6", "partly marked", "unmarked"] and len(office.sheet("gradebook.csv")) == 1
    )

    text = office.page("adjust.csv").replace("variance,,", "variance,0.5,See me")
    text = text.replace("deduction,,", "deduction,1,Late").replace("owner,,", "owner,,nobody")
    rows = [row.replace(",,,", ",1,,") if "written" in row else row for row in text.splitlines()]
    text = "\n".join(row for row in rows if "on the roster)" not in row)
    Path("out/adjust.csv").write_text(text, "utf-8")
    assert office.grade() == 0 and office.page("adjust.csv") == text
    marks = [row["Lab (8)"] for row in office.sheet("gradebook.csv")[1:]]
    assert marks == ["6", "5", "6", "8", "8", "0"]
    with zipfile.ZipFile("out/feedback.zip") as archive:
        page = archive.read("liana_101_9001_feedback.html").decode()
        assert all(part in page for part in ("See me", "return wild", "&lt;Why 1&gt;"))
        assert b"By email." in archive.read("liana_104_9004_feedback.html")
        assert len(archive.namelist()) == 5


@pytest.mark.parametrize(
    ("good", "damaged", "score"),
    [
        ("L_ana_attempt_2025-01-30-09-00-00_a", "L_ana_attempt_2025-01-31-09-00-00_a", ""),
        ("L_ana_attempt_2025-01-31-09-00-00_a", "L_ana_attempt_2025-01-30-09-00-00_a", "2"),
        ("ana/lab1", "ana/final", ""),
    ],
)
def test_a_damaged_version_leaves_a_blank_unless_it_is_older(office, good, damaged, score):
    office.hand_in(good), office.hand_in(damaged).write_text('{"cells": [')
    office.hand_in("bo", "wild"), Path("roster.csv").write_text("username\nana\nbo\n")
    assert office.start("--notebook", "lab1") == 0
    assert [row["score"] for row in office.sheet() if row["variance"] == "2"] == [score]


def test_a_todo_that_one_copy_never_had_is_a_question(office, open_lab, tmp_path):
    for name in ("ana", "bo"):
        open_lab().save(tmp_path / f"in/{name}.ipynb")
    old = open_lab("student")
    del old.notebook.metadata["labkit"]["stamp"]["bpd"]
    old.cells[:] = [cell for cell in old.cells if not cell.id.endswith("-bpd")]
    old.add("def f():\n    return wild", after="imports")
    old.save(tmp_path / "in/cy.ipynb")
    assert office.grade("in") == 0
    assert (office.column("unet")["cy"], office.column("bpd")["cy"]) == ("0", "")


@pytest.mark.parametrize(
    "title", ["Lab [Total Pts: 30 Score] |123", "Lab Points Grade <Numeric MaxPoints:30 Weight:5>"]
)
def test_a_list_is_scaled_to_its_title_and_keeps_no_old_mark_of_a_student_in_doubt(office, title):
    office.hand_in("ana"), office.hand_in("bo", "einops")
    Path("roster.csv").write_text(f"name,{title}\nana,1\nbo,2\ncy,3\n")
    office.adjust("ana,total,5", path="mine.csv")
    assert office.start("--column", "Lab", "--adjust", "mine.csv") == 0
    assert office.column(title, "gradebook.csv") == {"ana": "25", "bo": "", "cy": "3"}
