import csv
import json
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from labkit.cli import main
from labkit.course.release import start
from labkit.marking.marks.results import PASSED, Mark, Result
from labkit.marking.reports.files import reports
from labkit.marking.reports.folder import OutputFolder
from labkit.marking.runner import processes

BEGIN = "### BEGIN SOLUTION"
LAB = "02_lab_U0L4.ipynb"


def rows_of(out):
    with open(out / "grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def result(student, mark=PASSED):
    return Result(student, student, "marked", "lab", {"bpd": 2}, {"bpd": mark})


def write(out, results, gradescope=False):
    folder = OutputFolder(out)
    folder.replace(reports(results, gradescope, folder.foreign))


def test_names_and_messages_stay_text(tmp_path):
    names = ['=HYPERLINK("x")', "<script>1</script>", "../../Zoë", "zoë", "a,b\nc\udcff"]
    write(tmp_path, [result(name, Mark("wrong", "<img>\n<img>", "<img>")) for name in names])
    rows = rows_of(tmp_path)
    assert list(rows) == ["'" + names[0], *names[1:4], "a,b c\ufffd"]
    assert len({row["feedback"].casefold() for row in rows.values()}) == 5
    for page in ["summary.html", *(row["feedback"] for row in rows.values())]:
        text = (tmp_path / page).read_text("utf-8")
        assert "&lt;img&gt;" in text and "<img" not in text and "<script" not in text


def test_the_summary_counts_each_mistake(tmp_path):
    marks = [Mark("wrong", "", "rare; common"), Mark("wrong", "", "common"), PASSED]
    write(tmp_path, [result(str(n), mark) for n, mark in enumerate(marks)])
    page = (tmp_path / "summary.html").read_text("utf-8")
    row = "<td>{}</td><td>TODO 8 (bpd)</td><td>{}</td>".format
    assert page.index(row(2, "common")) < page.index(row(1, "rare")) and "1 of 3" in page


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, [result("ana"), result("bo")], gradescope=True)
    assert json.loads((tmp_path / "gradescope/bo/results.json").read_text())["score"] == 2
    (tmp_path / "feedback" / "cy.html").write_text("mine")
    write(tmp_path, [result("cy")])
    assert {page.name for page in (tmp_path / "feedback").iterdir()} == {"cy.html", "cy-2.html"}
    assert (tmp_path / "feedback" / "cy.html").read_text() == "mine"
    assert not (tmp_path / "gradescope").exists()
    (tmp_path / "grades.csv").write_text("adjusted by hand")
    with pytest.raises(FileExistsError, match="grades.csv"):
        write(tmp_path, [result("cy")])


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
        "feature_stats": "hoard = [bytearray(10**8) for _ in range(30)]",
        "frechet_distance": "oops(",
    }.items():
        troubled.edit(f"todo-{name}", BEGIN, line)
    troubled.save(folder / "troubled.ipynb")

    (folder / "damaged.ipynb").write_text('{"cells": [')
    (folder / "printed.pdf").write_text("%PDF")
    lecture = checkout / "notebooks" / "solved" / "01_lecture_U0T4.ipynb"
    (folder / "lecture.ipynb").write_bytes(lecture.read_bytes())

    options = ["--notebook", "02", "--timeout", "3", "--memory", "500", "--jobs", "1"]
    assert main(["grade", str(folder), "--out", str(out), *options]) == 0
    rows = rows_of(out)
    assert {name: (row["status"], row["score"]) for name, row in rows.items()} == {
        "blank": ("marked", "0"),
        "damaged": ("unreadable", "0"),
        "lecture": ("wrong notebook", "0"),
        "printed": ("no notebook", "0"),
        "shuffled": ("marked", rows["blank"]["max_score"]),
        "troubled": ("marked", "3"),  # TODOs 4 and 8
    }
    notes = rows["troubled"]["notes"]
    assert notes.endswith(
        "TODO 1: time limit. TODO 2: crashed. TODO 6: memory limit. TODO 7: syntax error."
    )
    assert (
        "Cell 4 was stopped at the time limit" in notes
        and "TODO 5 waits for keyboard input" in notes
    )


@pytest.mark.slow
def test_gradescope_results_without_a_fork_server(tmp_path, monkeypatch, checkout):
    monkeypatch.setattr(processes, "START_METHOD", "spawn")  # as on macOS and Windows
    lecture = checkout / "notebooks" / "solved" / "01_lecture_U0T4.ipynb"
    main(["grade", str(lecture), "--out", str(tmp_path), "--gradescope", "--student", "me"])
    (test,) = json.loads((tmp_path / "results.json").read_text())["tests"]
    assert (test["name"], test["score"], test["max_score"]) == ("Warm-up TODO (attention)", 1, 1)
    assert test["output"] == ""


def test_backticks_become_code_and_doubts_reach_every_report(tmp_path):
    marked = result("ana", Mark("wrong", "Use `a < b`.\n    `x`"))
    marked.doubts.append("Cell 3 needs the module <einops>.")
    write(tmp_path, [marked], gradescope=True)
    page = (tmp_path / "feedback/ana.html").read_text("utf-8")
    assert "<code>a &lt; b</code>" in page and "`" not in page
    assert "&lt;einops&gt;" in page and "&lt;einops&gt;" in (tmp_path / "summary.html").read_text()
    assert "<einops>" in rows_of(tmp_path)["ana"]["notes"]
    assert "<einops>" in json.loads((tmp_path / "results.json").read_text())["output"]


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """``labkit grade`` with nothing run: each job passes, and is kept in ``grade.jobs``."""

    def run_jobs(jobs, *_, **__):
        grade.jobs = jobs
        grade.meanwhile()
        for job in jobs:
            job.marks.update(dict.fromkeys(job.assignment.points, PASSED))

    def grade(*arguments, out="out"):
        return main(["grade", *arguments, "--out", out])

    grade.meanwhile, grade.jobs = lambda: None, None
    monkeypatch.setattr("labkit.marking.runner.one_notebook.run_jobs", run_jobs)
    monkeypatch.chdir(tmp_path)
    return grade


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
def test_a_whole_folder_gets_one_row(tmp_path, grade, open_lab, folders, given, students):
    for folder in map(tmp_path.joinpath, folders):
        start(folder)
        open_lab().save(folder / LAB)
        flow = nbformat.read(folder / "03_first_flow.ipynb", 4)
        flow.cells.append(open_lab()["todo-unet"])  # pasted in, to train it
        nbformat.write(flow, folder / "03_first_flow.ipynb")
        nbformat.write(nbformat.v4.new_notebook(), folder / "scratch.ipynb")
        (folder / "mine.py").write_text("A = 1")
        (folder / "figure.png").write_text("")
    assert grade(given, "--notebook", "02") == 0
    rows = rows_of(tmp_path / "out")
    assert list(rows) == students and len(grade.jobs) == len(students)
    assert all(row["score"] == "12" and row["file"].endswith(LAB) for row in rows.values())
    assert len(list((tmp_path / "out/feedback").iterdir())) == len(students)
    assert all(job.modules == {"mine.py": "A = 1"} for job in grade.jobs)


def test_the_first_flow_without_todos_is_not_an_attempt(tmp_path, grade, open_lab, checkout):
    earlier = json.loads((checkout / "notebooks/earlier/03_first_flow.json").read_bytes())
    old = open_lab()
    old.cells[:] = map(nbformat.v4.new_code_cell, earlier["cells"])
    old.save(tmp_path / "in/ana.ipynb")
    old.cells.append(open_lab()["todo-unet"])  # as that release invited
    old.save(tmp_path / "in/bo.ipynb")
    grade("in")
    assert [job.assignment.name for job in grade.jobs] == ["02_lab_U0L4"]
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
def test_a_students_own_module_comes_along(tmp_path, grade, open_lab, notebook, module, given):
    lab = open_lab()
    lab.add("from mine import bpd", after="imports")
    lab.save(tmp_path / notebook)
    (tmp_path / module).write_bytes(b"# coding: latin-1\nA = '\xe9'")
    (tmp_path / "in/bo.py").write_text("somebody else's")
    assert grade(given) == 0
    ((name, text),) = grade.jobs[0].modules.items()
    assert (name, text.encode(errors="surrogateescape")[-4:]) == ("mine.py", b" '\xe9'")
    assert len(rows_of(tmp_path / "out")) == (2 if given == "in" else 1)


def test_an_earlier_output_folder_is_not_a_student(tmp_path, grade, open_lab):
    open_lab().save(tmp_path / "in/ana.ipynb")
    assert grade("in", "--gradescope", out="in/old") == 0
    (tmp_path / "in/old/grades.xlsx").write_text("")
    assert grade("in/ana.ipynb", out="in") == 0
    for given in ("in", shutil.make_archive("class", "zip", "in")):
        assert grade(given) == 0
        assert list(rows_of(tmp_path / "out")) == ["ana"]


@pytest.mark.parametrize("blocker", ["out", "out/feedback"])
def test_an_unwritable_output_is_refused_before_the_work(
    tmp_path, grade, open_lab, capsys, blocker
):
    open_lab().save(tmp_path / "ana.ipynb")
    (tmp_path / blocker).parent.mkdir(exist_ok=True)
    (tmp_path / blocker).write_text("a file")
    assert grade("ana.ipynb", out="out/deeper" if blocker == "out" else "out") == 2
    assert grade.jobs is None and "Cannot write to" in capsys.readouterr().err


def test_a_second_run_is_refused_and_an_edit_during_the_first_kept(
    tmp_path, grade, open_lab, capsys
):
    def meanwhile():
        assert grade("ana.ipynb") == 2 and "Another labkit grade" in capsys.readouterr().err
        (tmp_path / "out/grades.csv").write_text("adjusted")
        (tmp_path / "out/feedback/ana.html").write_text("annotated")

    open_lab().save(tmp_path / "ana.ipynb")
    assert grade("ana.ipynb") == 0
    grade.meanwhile = meanwhile
    assert grade("ana.ipynb") == 2 and "grades.new.csv" in capsys.readouterr().err
    assert (tmp_path / "out/grades.csv").read_text() == "adjusted"
    assert (tmp_path / "out/feedback/ana.html").read_text() == "annotated"
    assert '"ana",12,12' in (tmp_path / "out/grades.new.csv").read_text("utf-8")


def test_the_first_releases_output_folder_is_taken_over(tmp_path):
    shutil.copytree(Path(__file__).parent / "released" / "marks", tmp_path, dirs_exist_ok=True)
    write(tmp_path, [result("bo")])
    assert list(rows_of(tmp_path)) == ["bo"] and not (tmp_path / "feedback/ana.html").exists()


def test_sample_files_reach_the_class_table(tmp_path, grade, checkout, monkeypatch):
    def class_table(files):
        assert files == {
            "ana (1)": [("in.zip/ana_1_9002_samples-1.npz", b"mine")],
            "bo (2)": [("in.zip/bo_2_9004_big.NPZ", b"")],
        }
        return {"samples.html": b"table"}, {"ana (1)": ["Gold."]}

    for module in ("grading", "submissions.planning"):
        monkeypatch.setattr(f"labkit.marking.{module}.PROBLEM_SET", Path(LAB).stem)
    stand_in = SimpleNamespace(class_table=class_table)
    monkeypatch.setitem(sys.modules, "labkit.marking.reports.class_table", stand_in)
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(checkout / "notebooks/student" / LAB, "ana_1_9001_a.ipynb")
        archive.writestr("ana_1_9002_samples-1.npz", "mine")
        archive.writestr("bo_2_9004_big.NPZ", bytes(11 * 10**6))
    assert grade("in.zip") == grade("in.zip") == 0
    assert rows_of(tmp_path / "out")["ana (1)"]["notes"] == "Gold."
    assert (tmp_path / "out/samples.html").read_text() == "table"
    assert 'href="samples.html"' in (tmp_path / "out/summary.html").read_text("utf-8")
