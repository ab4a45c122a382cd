"""Running once, remembering, and opening what earlier releases wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from labkit.marking.marks.ledger import Entry, Ledger

RELEASED = Path(__file__).parents[1] / "released"


def test_only_what_changed_runs_again_and_the_options_are_remembered(office, monkeypatch):
    office.hand_in("ana", "slip"), office.hand_in("bo"), office.enrol("ana", "bo", "cy")
    assert office.start("--partial") == 0 and len(office.ran) == 2
    assert office.grade() == 0 and office.ran == []
    office.hand_in("cy", "wild")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("in")
        assert office.grade(out="../out") == 0 and len(office.ran) == 1
    assert office.column("variance") == {"ana": "1", "bo": "2", "cy": "0"}
    assert office.grade("--no-partial") == 0 and office.ran == []
    assert office.column("variance")["ana"] == "0"
    office.hand_in("ana"), office.hand_in("bo", "slip")  # the same two files, swapped
    assert office.grade() == 0 and office.column("variance") == {"ana": "2", "bo": "0", "cy": "0"}
    assert office.grade("in", "--course", str(office.course), "--afresh") == 0
    assert len(office.ran) == 3 and not Path("out/gradebook.csv").exists()


def test_changing_an_exercise_runs_everything_and_mending_a_rubric_nothing(office):
    office.course = Path(shutil.copytree(office.course, "course"))
    office.hand_in("ana"), office.start()
    solved, module = office.course / "solved/lab1.ipynb", office.course / "exercises.py"
    solved.write_text(solved.read_text().replace("Be kind", "Be fair"))
    assert (
        office.grade() == 0 and office.ran == [] and "Be fair" in office.page("record/class.json")
    )
    module.write_text(module.read_text().replace("(3, 8)", "(3, 9)"))
    assert office.grade("--any-release") == 0 and len(office.ran) == 1


def test_a_doubt_is_tried_again_when_a_package_or_a_limit_changes(office, monkeypatch):
    office.hand_in("ana", "einops"), office.hand_in("bo"), office.start()
    assert office.grade() == 0 and office.ran == []
    assert office.grade("--timeout", "20") == 0 and len(office.ran) == 1
    Path("site/einops-1.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend("site")
    assert office.grade() == 0 and len(office.ran) == 1


def test_an_interrupted_run_keeps_what_it_finished(office):
    def interrupt():
        if len(office.ran) == 2:
            raise KeyboardInterrupt

    for name in ("ana", "bo", "cy"):
        office.hand_in(name, name)
    office.meanwhile = interrupt
    assert office.start() == 130
    assert office.grade() == 0 and len(office.ran) == 1 and len(office.sheet()) == 3


def test_with_nothing_changed_torch_is_not_loaded(office):
    office.hand_in("ana"), office.enrol("ana"), office.start()
    office.adjust("ana,total,5")
    script = "from labkit.cli import main; import sys, labkit.marking.desk.app\n"
    script += "sys.exit(main(['grade', '--out', 'out']) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert office.gradebook() == {"ana": "5"}


def test_marks_follow_a_student_whom_the_roster_renames(office):
    office.hand_in("ana"), office.start()
    office.adjust("ana,question_1,1", "ana,question_2,2", "ana,deduction,1,Late", path="mine.csv")
    assert office.grade("--adjust", "mine.csv") == 0
    Path("mine.csv").unlink()
    office.enrol("ana")
    assert office.grade("--roster", "roster.csv") == 0 and office.gradebook() == {"ana": "4"}


def test_marks_follow_a_file_into_a_new_download(office):
    office.hand_in("liana_101_9001_lab"), office.hand_in("ngbo_102_9002_lab"), office.start()
    office.adjust("liana (101),total,5", "ngbo (102),total,6", path="mine.csv")
    assert office.grade("--adjust", "mine.csv") == 0
    Path("mine.csv").unlink(), Path("in").rename("in (1)")
    Path("roster.csv").write_text("name,id\nAna Li,101\nBo Ng,102\n")
    assert office.grade("in (1)", "--roster", "roster.csv") == 0
    assert office.gradebook() == {"Ana": "5", "Bo": "6"}


def test_marks_stay_with_the_work_when_its_group_is_named(office):
    office.hand_in("teama_101_9001_lab")
    head, ana, bo = "Student,ID,Section,Lab (8)", "Ana Li,101,A,", "Bo Ng,102,A,"
    Path("roster.csv").write_text(f"{head}\nPoints Possible,,,6\n{ana}\n{bo}\n")
    rows = ["101,question_1,1", "101,question_2,3", "101,deduction,2,Late"]
    office.adjust(*rows, path="mine.csv")
    assert office.start("--adjust", "mine.csv") == 0
    Path("mine.csv").unlink()
    Path("roster.csv").write_text(
        f"{head},Group\nPoints Possible,,,6,\n{ana},Team A\n{bo},Team A\n"
    )
    assert office.grade() == 0
    assert [row["Lab (8)"] for row in office.sheet("gradebook.csv")[1:]] == ["4", "4"]


def test_student_is_not_remembered_for_other_files(office):
    ana, _ = office.hand_in("ana/lab1", "wild"), office.hand_in("bo/lab1")
    assert office.grade(str(ana), "--course", str(office.course), "--student", "ana") == 0
    assert office.grade("in") == 0 and office.column("variance") == {"ana": "0", "bo": "2"}


def test_work_that_is_left_out_of_a_later_run_is_no_zero(office):
    office.hand_in("ana"), office.enrol("ana", "bo", "cy"), office.start()
    late = office.hand_in("../late/bo", "slip")
    for options in ([str(late)], ["--partial"]):
        assert office.grade(*options) == 0
        assert office.gradebook() == {"ana": "", "bo": "", "cy": "0"}


def test_a_line_that_a_crash_cut_short_is_dropped_and_damage_is_refused(tmp_path):
    Ledger(path := tmp_path / "marks.jsonl").add([Entry("ana", "lab", "q", points=1)])
    path.write_bytes(path.read_bytes() + b'{"student": "b')
    Ledger(path).add([Entry("cy", "lab", "q", points=2)])
    assert [entry.points for entry in Ledger(path).entries.values()] == [1, 2]
    path.write_bytes(b"?" + path.read_bytes())
    with pytest.raises(ValueError, match="damaged"):
        Ledger(path)


def test_a_newer_store_is_refused(office):
    office.hand_in("ana"), office.start()
    Path("out/record/options.json").write_text(json.dumps({"format": 2}))
    assert office.grade() == 2 and "newer labkit" in office.printed


def test_the_first_releases_folder_is_taken_over(office):
    shutil.copytree(RELEASED / "marks", "out")
    shutil.copy("out/feedback/ana.html", "out/feedback/ana (kept).html")
    office.hand_in("bo")
    assert office.start() == 0 and list(office.column("score")) == ["bo"]
    assert {page.name for page in Path("out/feedback").iterdir()} == {"ana (kept).html", "bo.html"}


def test_the_second_releases_folder_opens_with_its_adjustments(office):
    shutil.copytree(RELEASED / "problem-set", ".", dirs_exist_ok=True)
    Path("marks").rename("out")
    shutil.unpack_archive("class.zip")
    adjustments, gradebook, before = (
        Path("out/adjust.csv").read_bytes(),
        office.gradebook(),
        office.sheet(),
    )
    assert office.grade("class", "--notebook", "06", "--roster", "roster.csv") == 0
    assert office.gradebook() == gradebook == {"ana": "16.5", "bo": "", "cy": "11"}
    marks = [title for title in before[0] if title not in ("status", "notes")]
    assert [[row[t] for t in marks] for row in office.sheet()] == [
        [r[t] for t in marks] for r in before
    ]
    assert "Which extractor, though?" in office.page("feedback/ana.html")
    assert Path("out/adjust.csv").read_bytes() == adjustments
    assert not Path("out/written.html").exists() and not Path("out/adjust.new.csv").exists()
