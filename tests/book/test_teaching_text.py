"""The run sheets, as text: they add up, and agree with the course."""

import re
from itertools import accumulate
from pathlib import Path

import nbformat
import pytest

from labkit.course import student_copy

ROOT = Path(__file__).parents[2]
SHEETS = (ROOT / "book" / "teaching_pack" / "run-sheets.md").read_text(encoding="utf-8")
LECTURE = nbformat.read(ROOT / "notebooks" / "solved" / "01_lecture_U0T4.ipynb", as_version=4)


@pytest.mark.parametrize("sheet", SHEETS.split("\n## ")[1:], ids=lambda text: text.split("\n")[0])
def test_a_sheet_leaves_no_minute_unplanned(sheet):
    starts, ends = zip(*re.findall(r"^\| (\d+)–(\d+) \|", sheet, re.MULTILINE), strict=True)
    assert starts == ("0", *ends[:-1]) and ends[-1] in ("30", "60", "90")


def test_every_stall_is_a_mistake_that_a_check_names():
    modules = (ROOT / "labkit" / "checks").rglob("*.py")
    checks = "".join(path.read_text(encoding="utf-8") for path in modules)
    titles = re.findall("“(.*?)”", " ".join(SHEETS.split()))
    assert titles and [title for title in titles if f'"{title}"' not in checks] == []


def test_the_lectures_sheet_agrees_with_the_speakers_notes():
    notes = [c for c in LECTURE.cells if c.metadata.get("slideshow") == {"slide_type": "notes"}]
    clock = [0, *accumulate(int(cell.source.split()[0]) for cell in notes)]
    rows = re.findall(r"^\| (\d+)–(\d+) \| (\d+)–(\d+) \|", SHEETS, re.MULTILINE)
    for start, end, first, last in (map(int, row) for row in rows):
        assert (clock[first - 1], clock[last]) == (start, end)
    assert (last, end) == (len(notes), 90)


def test_a_student_gets_no_slide_and_no_notes():
    slides = {
        c.id for c in LECTURE.cells if c.cell_type == "markdown" and "slideshow" in c.metadata
    }
    assert slides and not slides & {cell.id for cell in student_copy(LECTURE).cells}
