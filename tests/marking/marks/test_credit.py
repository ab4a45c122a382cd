import csv
import io
import json
import re
import zipfile
from dataclasses import replace
from datetime import datetime
from unittest.mock import Mock

import pytest

from labkit.checks import EXERCISES
from labkit.checks.exercise import Fault
from labkit.checks.verdicts import decide
from labkit.cli import main
from labkit.marking.grading import grade
from labkit.marking.marks import credit
from labkit.marking.marks.results import PASSED, Adjustment, Mark, Result
from labkit.marking.reports.files import reports
from labkit.marking.runner.answers import _as_mark
from labkit.marking.submissions.platforms import Sender, feedback_name, identify
from labkit.marking.submissions.roster import Roster
from labkit.marking.submissions.students import by_student
from labkit.marking.submissions.uploads import Upload

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),Lab (8),Final Score
,,,,,Manual Posting,,
    Points Possible,,,,,5.00,10.00,(read only)
"""
MOODLE = """\ufeffIdentifier,Full name,Status,Grade,Maximum Grade,Last modified (grade)
Participant 11,Ana Li,Submitted for grading - 2 hours late,,"100,00",-
Participant 12,Ana Li,Submitted for grading,,"100,00",-
Participant 13,=Bo Ng,No submission,,"100,00",-
"""
WRONG = Mark("wrong")


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_bytes(text.encode())
        return tmp_path / "sheet.csv"

    return write


def result(student="ana", mark=PASSED, **more):
    return Result(student, "file", "marked", "lab", {"bpd": 2}, {"bpd": mark}, **more)


def matches(roster, *names):
    uploads = [Upload(("/", "in", *f"{name}.ipynb".split("/")), 2, []) for name in names]
    platform, senders = identify(uploads, ids=roster.ids)
    found = roster.match(by_student(uploads, [], senders), senders, platform)
    return {name: person.id for name, person in found.items()}


def test_moodles_worksheet_goes_back_with_only_the_marks_changed(sheet):
    roster = Roster(sheet(MOODLE))
    folders = [f"{who}_assignsubmission_file/a" for who in ("Ana Li_11", "Ana Li_12", "Team_13")]
    assert matches(roster, *folders) == {"Ana Li (11)": "11", "Ana Li (12)": "12"}
    assert [person.late for person in roster.people] == [True, False, False]
    expected = MOODLE.replace("late,,", "late,100,").replace(",,", ",0,").replace("=", "'=")
    filled = roster.gradebook([result("Ana Li (11)"), result("Ana Li (12)", WRONG)])
    assert filled.splitlines() == expected.splitlines()


def test_canvas_needs_a_column_and_keeps_an_excused_student(sheet):
    path = sheet(CANVAS + '"Li, Ana",1,,,A,3,,\n"Ng, Bo",2,,,A,,EX,\n')
    with pytest.raises(ValueError, match=r"--column .* Quiz \(7\), Lab \(8\)\.$"):
        Roster(path)
    lines = Roster(path, "lab").gradebook([result("Li, Ana (1)")]).splitlines()
    assert lines == [*CANVAS.splitlines(), '"Li, Ana",1,,,A,3,10,', '"Ng, Bo",2,,,A,,EX,']


def test_a_plain_list_matches_only_what_is_certain(sheet):
    roster = Roster(sheet("name,id\nAna Li,s1001\nAna Li,s1002\nBo Ng,4\nCy Ox,s1004\n"))
    names = ["ana_li", "lab_s1002", "Ng, Bo", "lab_4", "cy ox", "S1004"]
    assert matches(roster, *names) == {"lab_s1002": "s1002", "Ng, Bo": "4"}
    assert matches(Roster(sheet("name,id\nAna,101.0\n")), "101") == {"101": "101"}
    assert Roster(sheet("ana\nbo\n")).gradebook([result()]).split()[1:] == ["ana,2", "bo,0"]
    with pytest.raises(ValueError, match="row 3: the same student as in row 2"):
        Roster(sheet("name,id\nAna,1\nBo,1\n"))


@pytest.mark.parametrize(
    "text",
    [
        "student,exercise,points,comment\nana,bpd,1.5,Près\n",
        "\ufeffMy marks;;\r\n\r\nStudent ; Exercise;Points;Comment\r\nANA ;bpd;1,5;Près\r\n;;;\r\n",
        "points\tstudent\texercise\tcomment\n1.50\t007\tbpd\tPrès\n\tana\ttotal\n",
    ],
)
def test_adjustments_as_spreadsheets_save_them(sheet, text):
    found = credit.read_adjustments(sheet(text), [result()], {"ana": ["007"]})
    assert found == {("ana", "bpd"): (1.5, "Près")}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bo,bpd,1", "row 3: 'bo' is not a student"),
        ("ana,bdp,1", "row 3: 'bdp' is not one of bpd, total"),
        *[(f"ana,bpd,{points}", "row 3: .* 0 to 2") for points in ("3", "-1", "nan", '"1,000"')],
        ("ana,total,1", "row 3: row 2 already"),
        ("ana,bpd,1,5,Good", "row 3: too many cells"),
        ('ana,bpd,1,"Good', "quote"),
    ],
)
def test_a_bad_adjustment_gives_its_row(sheet, row, message):
    path = sheet(f"student,exercise,points,comment\nana,total,2\n{row}\n")
    with pytest.raises(ValueError, match=message):
        credit.read_adjustments(path, [result()], {})


def test_a_row_from_an_assignment_worth_other_points_is_refused(sheet):
    text = "student,exercise,points,comment,out of\nana,total,1,Late,{}\n"
    assert credit.read_adjustments(sheet(text.format("2.0")), [result()], {})
    with pytest.raises(ValueError, match="row 2: it is out of 7, but total is worth 2"):
        credit.read_adjustments(sheet(text.format(7)), [result()], {})


def test_one_assignments_adjustments_never_reach_the_next(tmp_path):
    (tmp_path / "ana.ipynb").write_text("Not a notebook.")
    paths, out = [tmp_path / "ana.ipynb"], tmp_path / "marks"
    grade(paths, out, notebook="03")
    (out / "adjust.csv").write_text("student,exercise,points\nana,total,3\n")
    with pytest.raises(ValueError, match="holds your marks for 03_first_flow"):
        grade(paths, out, notebook="06")
    assert grade(paths, out, notebook="03")[0].score == 3


@pytest.mark.parametrize(
    ("faults", "share"),
    [
        (["a"], 0.5),
        (["a", "b"], 0.25),
        (["a", None], 0),
        ([None], 0),
        (["nothing returned"], 0),
        (["name not defined"], 0),
    ],
)
def test_only_named_slips_keep_a_share(faults, share):
    fault = Fault.join([Fault("Text.", title) for title in faults])
    exercise = replace(EXERCISES["bpd"], judge=Mock(side_effect=fault))
    mark = _as_mark(decide(exercise, lambda log_prob, dim, bin_width=1.0: 0))
    assert credit.share("bpd", replace(mark, message="")) == share


@pytest.mark.parametrize(("timed", "counts"), [(True, [False, True]), (False, [True, False])])
def test_the_latest_version_counts_or_else_the_best(timed, counts):
    rows = [result(when=datetime(2025, 1, 1)), result(mark=WRONG)]
    rows[1].when = datetime(2025, 1, 2) if timed else None
    credit.choose_versions(rows)
    assert [row.counts for row in rows] == counts


def test_answers_comments_and_names_stay_text():
    marked = result("=a", Mark("wrong", source="<img src=x>"))
    assert "\n'=a,bpd,,,2," in reports([marked], False, [])["adjust.csv"].decode()
    marked.adjusted["bpd"] = Adjustment(1, "<b>")
    marked.returned_as = feedback_name("moodle", Sender("../A_1", "11"))
    archive = zipfile.ZipFile(io.BytesIO(reports([marked], False, [])["feedback.zip"]))
    page = archive.read("A_11_assignsubmission_file_/feedback.html").decode()
    assert "&lt;img src=x&gt;" in page and "&lt;b&gt;" in page and "<img" not in page


@pytest.mark.slow
def test_a_class_of_30_from_canvas_to_its_gradebook(tmp_path, monkeypatch, capsys):
    """The story of docs/credit.md, on a TODO worth 2 points and a written question worth 1."""

    def notebook(formula, answer):  # with no ids and no metadata, as after pasting
        cells = json.loads((tmp_path / "course/student/lab1.ipynb").read_text())["cells"]
        text = json.dumps([{key: cell[key] for key in ("cell_type", "source")} for cell in cells])
        text = re.sub(r"raise NotImplementedError\(.*?\)", f"return {formula}", text)
        return f'{{"cells": {text.replace("YOUR ANSWER HERE", answer)}}}'

    def run():
        options = ["--roster", "roster.csv", "--column", "Lab", "--notebook", "lab1", "--partial"]
        options += ["--course", "course", "--jobs", "1"]
        assert main(["grade", "class.zip", "--out", "marks", *options]) == 0
        return [row["Lab (8)"] for row in read("gradebook.csv")][2:]

    def read(name):
        with open(f"marks/{name}", encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    monkeypatch.chdir(tmp_path)
    assert main(["new-course", "course"]) == main(["release", "--course", "course"]) == 0
    slip, right = "np.var(x)", "np.var(x, ddof=1)"
    with zipfile.ZipFile("class.zip", "w") as archive:
        for n, formula in enumerate([slip, "np.cos(x[0]) + 7", *[right] * 26]):
            name = f"liana_{'LATE_' * (n == 2)}{100 + n}_{9000 + n}_lab.ipynb"
            archive.writestr(name, notebook(formula, "" if n == 4 else f"<Reason {min(n, 26)}>"))
        archive.writestr("liana_103_9103_lab-1.ipynb", notebook(slip, "A draft."))
        archive.writestr("liana_128_link.html", "")
        archive.writestr("guest_500_9500_lab.ipynb", notebook(right, "Hello."))
    people = "".join(f'"Li, Ana",{100 + n},,s{n},A,,,\n' for n in range(30))
    (tmp_path / "roster.csv").write_text(CANVAS + people)

    assert run() == [*[""] * 28, "0", "0"]
    printed = capsys.readouterr().out
    assert "Platform: canvas" in printed and "Whose is 'class.zip/guest" in printed
    assert "Written answers to mark: 29." in printed
    first, *rows = read("grades.csv")
    assert [first[key] for key in ("score", "max_score", "question_1")] == ["1", "3", "unmarked"]
    copied = [row["student"] for row in rows if "Matches" in row["notes"]]
    assert copied == ["Li, Ana (126)", "Li, Ana (127)"]
    page = (tmp_path / "marks/written.html").read_text("utf-8")
    assert page.count("&lt;Reason") == 27 and "1 point for saying" in page and "draft" not in page
    starter = read("adjust.csv")
    assert [row["exercise"] for row in starter] == ["variance", "total", "total"] + 29 * [
        "question_1"
    ]

    adjustments = tmp_path / "marks/adjust.csv"
    text = adjustments.read_text("utf-8").replace("variance,,", "variance,0.5,See me")
    text = text.replace(",,,1,written answer", ",1,,1,written answer")  # all but the blank one
    adjustments.write_text(text := text + "s2,total,2.7,A day late\n", "utf-8")
    assert run() == ["6.67", "5", "9", "10", "", *["10"] * 23, "0", "0"]
    assert adjustments.read_text("utf-8") == text
    with zipfile.ZipFile("marks/feedback.zip") as archive:
        page = archive.read("liana_101_9001_feedback.html").decode()
        assert all(part in page for part in ("See me", "np.cos(x[0])", "&lt;Reason 1&gt;"))
        assert "1 point for" not in page and len(archive.namelist()) == 30


def test_an_emailed_notebook_goes_back_through_the_platform(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("class.zip", "w") as archive:
        archive.writestr("liana_100_9000_lab.pdf", "")
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra/100.ipynb").write_text('{"cells": []}')
    people = "".join(f'"Li, Ana",{100 + n},,s{n},A,,,\n' for n in range(2))
    (tmp_path / "roster.csv").write_text(CANVAS + people)
    options = ["--roster", "roster.csv", "--column", "Lab", "--platform", "canvas", "--jobs", "1"]
    options += ["--notebook", "02_lab_U0L4"]
    assert main(["grade", "class.zip", "extra", "--out", "marks", *options]) == 0
    with zipfile.ZipFile("marks/feedback.zip") as archive:
        assert b"extra/100.ipynb" in archive.read("liana_100_9000_feedback.html")
    printed = capsys.readouterr().out
    assert "of 1 submissions" in printed and "(--partial) is off" in printed
