"""The marking desk, worked by keyboard, and the pages that ``labkit grade`` writes."""

import base64
import csv
import io
import shutil
import subprocess
import sys
import zipfile

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from labkit.cli import main

pytestmark = pytest.mark.browser

CUT_OFF = """[...document.querySelectorAll("body *:not(thead, thead *)")]
    .filter(element => element.getBoundingClientRect().right > innerWidth).length"""
HTML = """<script>document.title = "ran"</script><style>aside { display: none }</style>
<img src="http://example.invalid/a.png"> ![b](http://example.invalid/b.png) [c](http://example.invalid)"""
LONG = "Wolfeschlegelsteinhausenbergerdorff_2025_final"


@pytest.fixture(scope="module")
def graded(tmp_path_factory, checkout):
    """Three problem sets, one of them with no owner, really marked. Di handed in nothing."""
    folder = tmp_path_factory.mktemp("class")
    noise = np.random.default_rng(0).integers(0, 256, (1300, 1300, 3), np.uint8)
    Image.fromarray(noise).save(picture := io.BytesIO(), "png")
    assert picture.tell() > 5 * 10**6
    answers = {
        "s1": HTML,
        "s2": r"So $\frac{\sigma^2}{n}$ is **small**.",
        LONG: "![](attachment:a.png)",
    }
    with zipfile.ZipFile(folder / "class.zip", "w") as archive:
        for name, answer in answers.items():
            notebook = nbformat.read(checkout / "notebooks/student/06_problem_set.ipynb", 4)
            cells = [cell for cell in notebook.cells if "YOUR ANSWER HERE" in cell.source]
            for cell in cells:
                cell.source = cell.source.replace("YOUR ANSWER HERE", answer)
            if name == LONG:
                data = base64.b64encode(picture.getvalue()).decode()
                cells[0]["attachments"] = {"a.png": {"image/png": data}}
                todo = next(cell for cell in notebook.cells if cell.id == "todo-elbo")
                todo.source = "def elbo(log_pixels, mean, log_var):\n    return mean.cos().sum(1)"
            archive.writestr(f"{name}.ipynb", nbformat.writes(notebook))
    (folder / "roster.csv").write_text("name,id\nAna,s1\nBo,s2\nCy,s3\nDi,s4\n")
    options = ["--roster", f"{folder}/roster.csv", "--notebook", "06", "--jobs", "1"]
    assert main(["grade", f"{folder}/class.zip", "--out", f"{folder}/marks", *options]) == 0
    return folder / "marks"


@pytest.fixture
def desk(graded, tmp_path):
    """Starts `labkit mark` on a copy of the folder, and returns the process and its address."""
    shutil.copytree(graded, tmp_path / "marks")
    started = []

    def start():
        command = [sys.executable, "-m", "labkit", "mark", tmp_path / "marks", "--no-browser"]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return process, next(line for line in process.stdout if "http" in line).split()[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def press(page, keys):
    """Type without waiting between keys, and then wait for the last reply."""
    page.keyboard.type(keys)
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")


def test_a_class_from_the_zip_to_the_gradebook_with_a_kill_in_the_middle(page, desk, tmp_path):
    server, address = desk()
    assert address.startswith("http://127.0.0.1:")
    page.goto(address)
    press(page, "1")
    seen = []
    for keys in ("12cName the extractor.\n", "1A", "p1.5\n"):
        writing = page.locator(".writing")
        seen.append((writing.inner_text(), writing.locator("mfrac").count()))
        assert writing.locator("script, style, a").count() == 0 and page.title() != "ran"
        for picture in writing.locator("img").all():
            expect(picture).to_have_js_property("naturalWidth", 1300)
            seen.append(("5 MB", 0))
        press(page, keys)
        earned = page.locator("#earned").inner_text()
        assert earned == {"12": "2 / 2", "1A": "1 / 2", "p1": "1.5 / 2"}[keys[:2]]
        press(page, "n")
    texts, fractions = zip(*seen, strict=True)
    assert "5 MB" in texts and sum(fractions) == 1 and any("<script>" in text for text in texts)
    press(page, "2" + "123n" * 2)

    server.kill()
    server.wait()
    page.goto(desk()[1])
    press(page, "2")
    expect(page.locator("#progress")).to_contain_text("2 of 3")
    press(page, "4u")  # a slip, undone
    expect(page.locator("#progress")).to_contain_text("2 of 3")
    press(page, "123n" + "3" + "fn" * 3 + "4" + "0n" * 3 + "w")
    expect(page.locator("h1")).to_contain_text("5 of 5 students are still blank")
    expect(page.locator("main")).to_contain_text("Question 5")
    press(page, "h5" + "1n" * 3 + "os3\n" + "6")
    expect(page.locator("#reading")).to_contain_text("mean.cos()")
    press(page, "p0.5\n" + "rd" + "cA day late.\np1\n" + "w")
    expect(page.locator("h1")).to_contain_text("0 of 4 students are still blank")

    with open(tmp_path / "marks/gradebook.csv", encoding="utf-8-sig") as file:
        scores = {row["name"]: float(row["score"]) for row in csv.DictReader(file)}
    scores["Cy"] -= 0.5 - 1  # the TODO and the deduction
    assert scores.pop("Di") == 0 and sorted(scores.values()) == [8, 8.5, 9]
    with zipfile.ZipFile(tmp_path / "marks/feedback.zip") as archive:
        assert sum(b"Name the extractor." in archive.read(n) for n in archive.namelist()) == 2


def test_two_tabs_a_closed_tab_and_a_stopped_server_lose_nothing(tab, desk):
    server, address = desk()
    tabs = [tab, tab.context.new_page(), tab.context.new_page()]
    for page in tabs:
        page.goto(address)
        press(page, "1")
    press(tabs[0], "1")
    press(tabs[1], "2n")
    expect(tabs[1].locator("#problem")).to_contain_text("Not saved")
    expect(tabs[1].locator("#line-1")).to_be_checked()
    tabs[1].locator("#line-2").click()
    expect(tabs[1].locator("#earned")).to_have_text("2 / 2")
    press(tabs[1], "cHalf a thou")
    tabs[1].close(run_before_unload=True)
    for _ in range(100):
        if tabs[2].reload() and tabs[2].locator("#comment").input_value():
            break
    assert tabs[2].locator("#comment").input_value() == "Half a thou"
    server.kill()
    server.wait()
    press(tabs[2], "0")
    expect(tabs[2].locator("#problem")).to_contain_text("The desk has stopped")
    expect(tabs[2].locator("#state")).to_have_text("Not done")


def test_no_report_is_cut_off_on_a_phone(page, graded):
    page.set_viewport_size({"width": 360, "height": 700})
    for report in (reports := list(graded.rglob("*.html"))):
        page.goto(report.as_uri())
        assert page.evaluate(CUT_OFF) == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(reports) == 6
