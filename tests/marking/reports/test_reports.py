import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from labkit.cli import main
from labkit.marking.marks.adjustments import blank_rows
from labkit.marking.marks.output_folder import replace_reports, reserved, survey
from labkit.marking.marks.results import WRITTEN, Answer, Given, Result, Task
from labkit.marking.marks.similarity import REFERENCE
from labkit.marking.reports.summary import find_matches, remarks
from labkit.marking.reports.writing import reports

TASKS = {"bpd": Task("TODO 8 (bpd)", 2), "why": Task("Question 1", 1, "Why?", "Rubric", "Model")}


def result(student, status="passed", essay="", **fields):
    answers = {"bpd": Answer(status, **fields), "why": Answer(WRITTEN, essay)}
    return Result(student, student, "marked", "lab", TASKS, answers)


def written(results, gradescope=False):
    files = reports(results, gradescope, [])
    return {name: data.decode("utf-8-sig") for name, data in files.items() if ".zip" not in name}


def write(out, results, gradescope=False):
    with reserved(out):
        _, foreign = survey(out)
        replace_reports(out, reports(results, gradescope, foreign))


def test_names_answers_and_messages_stay_text(office):
    names = ['=HYPERLINK("x")', "<script>1</script>", "../../Zoë", "zoë", "a,b\nc\udcff"]
    fields = {"text": "<img>", "message": "Use `a < b`.\n<img>", "mistakes": ["<img>"]}
    results = [result(name, "wrong", "<img>", **fields) for name in names]
    results[0].given["why"] = Given(1, "<img>")
    write(Path("out"), results)
    rows = office.sheet()
    assert [row["student"] for row in rows] == ["'" + names[0], *names[1:4], "a,b c\ufffd"]
    assert len({row["feedback"].casefold() for row in rows}) == 5
    for page in map(office.page, ["summary.html", *(row["feedback"] for row in rows)]):
        assert "&lt;img&gt;" in page and "<img" not in page and "<script" not in page
    assert "<code>a &lt; b</code>" in page and "`" not in page
    assert "\n\"'=HYPERLINK" in blank_rows(results, set())


def test_the_summary_counts_each_mistake():
    slips = (["rare", "common"], ["common"])
    results = [*(result(str(n), "wrong", mistakes=m) for n, m in enumerate(slips)), result("2")]
    page = written(results)["summary.html"]
    row = "<td>{}</td><td>TODO 8 (bpd)</td><td>{}</td>".format
    assert page.index(row(2, "common")) < page.index(row(1, "rare")) and "1 of 3" in page


def test_an_answer_is_unmarked_until_it_has_points_and_no_report_has_the_rubric():
    ana = result("ana")
    ana.given["why"] = Given(None, "Where?")
    files = written([ana], gradescope=True)
    assert "ana,2,3,partly marked,2,unmarked," in files["grades.csv"]
    assert [test["name"] for test in json.loads(files["results.json"])["tests"]] == ["TODO 8 (bpd)"]
    assert all(text in files["feedback/ana.html"] for text in ("so far", "Where?", "No answer was"))
    assert not any("Rubric" in text or "Model" in text for text in files.values())
    ana.given["why"] = Given(0)
    assert "ana,2,3,marked,2,0," in written([ana])["grades.csv"]


def test_matches_are_noted_for_the_instructor_alone():
    results = [result("<ana>", form="a"), result("bo", form="a"), result("cy", form=REFERENCE)]
    results += [result(f"twin{n}") for n in range(6)] + [
        result(f"idle{n}", "empty") for n in range(2)
    ]
    for one in results[3:]:
        one.digest = one.student[:4]
    matches = find_matches(results)
    notes = [[note for note in remarks(r, matches) if note.startswith("Matches")] for r in results]
    assert notes[:4] == [
        ["Matches bo: TODO 8 (bpd)."],
        ["Matches <ana>: TODO 8 (bpd)."],
        ["Matches the reference: TODO 8 (bpd)."],
        ["Matches twin1, twin2, twin3 and 2 more: every cell."],
    ]
    assert notes[-2:] == [[], []]
    files = written(results, gradescope=True)
    assert "&lt;ana&gt;; bo" in files["summary.html"]
    assert "ana" not in files["feedback/bo.html"] + files["gradescope/bo/results.json"]


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, [result("ana"), result("bo")], gradescope=True)
    assert json.loads((tmp_path / "gradescope/bo/results.json").read_text())["score"] == 2
    (tmp_path / "feedback/cy.html").write_text("mine")
    shutil.copy(tmp_path / "feedback/ana.html", tmp_path / "feedback/ana-as-sent.html")
    write(tmp_path, [result("cy")])
    pages = {page.stem for page in (tmp_path / "feedback").iterdir()}
    assert pages == {"ana-as-sent", "cy", "cy-2"} and not (tmp_path / "gradescope").exists()
    assert (tmp_path / "feedback/cy.html").read_text() == "mine"
    (tmp_path / "grades.csv").write_text("adjusted by hand")
    with pytest.raises(FileExistsError, match="grades.csv"):
        write(tmp_path, [result("cy")])


def test_sample_files_are_scored_once_and_a_missing_one_is_said(office, checkout, monkeypatch):
    def score_samples(data):
        scored.append(data)
        return {
            "numbers": ["0.5"] * 4,
            "medal": "gold",
            "said": "FID 0.5, gold",
            "warnings": ["Do so."],
            "causes": ["It is."],
        }

    scored = []
    monkeypatch.setattr("labkit.marking.marks.samples.score_samples", score_samples)
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("ana_1_9001_a", "bo_2_9003_a", "cy_3_9005_a"):
            archive.write(checkout / "notebooks/student/06_problem_set.ipynb", f"{name}.ipynb")
        archive.writestr("ana_1_9002_samples-1.npz", "mine")
        archive.writestr("bo_2_9004_big.NPZ", bytes(11 * 10**6))
    assert office.grade("in.zip") == office.grade("--partial") == 0 and scored == [b"mine", b""]
    notes = office.column("notes")
    assert "Samples: FID 0.5, gold. It is." in notes["ana"] and "Do so" not in notes["ana"]
    assert "Do so." in office.page("feedback/ana-1.html")
    office.adjust("cy,answer_open,2", "cy,answer_vae,2"), office.grade()
    assert "no samples.npz" in notes["cy"] and "no samples.npz" in office.page("feedback/cy-3.html")
    assert len(office.sheet("samples.csv")) == 2 and 'href="samples.html"' in office.page(
        "summary.html"
    )
    with zipfile.ZipFile("in.zip", "a") as archive:
        archive.writestr("cy_3_9006_samples.npz", "found again")
    assert office.grade() == 0
    assert (office.column("answer_vae")["cy"], office.column("answer_open")["cy"]) == ("2", "")


def test_gradescopes_score_is_disowned_while_there_is_a_doubt():
    unread = Result("ana", "ana.ipynb", "unreadable", "lab", TASKS)
    for one in (unread, result("bo", "wrong", doubt="It needs a GPU."), result("cy")):
        output = json.loads(written([one], gradescope=True)["results.json"])["output"]
        assert ("not your mark" in output) == (one.student != "cy")


def test_the_guides_commands_run(office, checkout):
    guide = (checkout / "docs/marking.md").read_text("utf-8")
    first, again, latecomer = re.findall(r"labkit grade ([^`\n]*--out marks[^`\n]*)", guide)[:3]
    notebook = checkout / "notebooks/student/06_problem_set.ipynb"
    with zipfile.ZipFile("submissions.zip", "w") as archive:
        archive.write(notebook, "ana.ipynb")
    Path("extra").mkdir(), shutil.copy(notebook, "extra/bo.ipynb"), office.enrol("ana", "bo")
    for command, handed_in in ((first, 1), (again, 1), (latecomer, 2)):
        assert main(["grade", *command.split()]) == 0
        assert Path("marks/grades.csv").read_text("utf-8").count("partly marked") == handed_in


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names ignore the locale")
def test_a_name_that_the_locale_cannot_write_is_named_and_nothing_is_lost(office, in_ascii):
    office.hand_in("Zoë")
    assert office.start() == 0
    before = office.page("feedback/Zoë.html")
    script = "import pathlib, labkit.marking.grading as g; g.write(pathlib.Path('out'), print)"
    assert in_ascii("-c", script).endswith("Set PYTHONUTF8=1, and try again.")
    assert office.page("feedback/Zoë.html") == before
