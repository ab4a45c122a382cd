"""The pages that ``labkit grade`` writes."""

import pytest

from labkit.marking.marks.results import Mark, Question, Result
from labkit.marking.reports.files import reports

pytestmark = pytest.mark.browser

CUT_OFF = """[...document.querySelectorAll("body *")]
    .filter(element => element.getBoundingClientRect().right > innerWidth).length"""


def test_nothing_is_cut_off_on_a_phone(page):
    name, long = "bhattacharyya_distance", "Wolfeschlegelsteinhausenbergerdorff_2025_final"
    mark = Mark("wrong", f"No.\n    {long}", long, source=long)
    result = Result(long, long, "marked", "lab", {name: 1, "why": 1}, {name: mark}, [long], [long])
    result.questions, result.answers = {"why": Question(long, 1, long, long)}, {"why": long}
    pages = [data for path, data in reports([result], False, []).items() if path.endswith(".html")]
    page.set_viewport_size({"width": 360, "height": 700})
    for html in pages:
        page.set_content(html.decode())
        assert page.evaluate(CUT_OFF) == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(pages) == 3
