"""The slides and the SVG figures, as `make slides figures` wrote them."""

import io
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
PACK = ROOT / "_build" / "pack"
CHAPTERS = sorted((ROOT / "notebooks" / "solved").glob("*.ipynb"))
# Shows every slide in full, with its sliders at either end, and lists what is wrong with it.
FAULTS = """() => Reveal.getSlides().flatMap((slide) => {
  const { h, v } = Reveal.getIndices(slide);
  Reveal.slide(h, v, 99);
  const faults = new Set(Reveal.getSlideNotes() ? [] : ["no notes"]);
  for (const end of ["min", "max"]) {
    for (const slider of slide.querySelectorAll("input")) {
      slider.value = slider[end];
      slider.dispatchEvent(new Event("input", { bubbles: true }));
    }
    const frame = slide.getBoundingClientRect();
    for (const part of slide.querySelectorAll("h1, h2, p, li, pre, td, img, label, svg > g")) {
      const box = part.getBoundingClientRect();
      if (!box.width) continue;
      if (box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom)
        faults.add("overflows");
      if (parseFloat(getComputedStyle(part).fontSize) < 26) faults.add("small type");
      if (part.naturalWidth === 0) faults.add("broken picture");
    }
  }
  if (slide.querySelector("[data-mjx-error]") || /\\$|\\[Equation/.test(slide.innerText))
    faults.add("maths not typeset");
  return [...faults].map((fault) => `slide ${h + 1}: ${fault}`);
})"""


def calls(name, path):
    cells = nbformat.read(path, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    return len(re.findall(rf"^ *{name}\(", code, re.MULTILINE))


@pytest.fixture
def deck(page, tmp_path):
    """The deck, copied alone to an empty folder. ``page`` fails if it fetches anything."""
    page.goto(Path(shutil.copy(PACK / "slides" / "lecture.html", tmp_path)).as_uri(), timeout=0)
    page.evaluate("async () => { await MathJax.startup.promise }")
    return page


def test_every_slide_fits_and_every_figure_is_there(deck):
    assert deck.evaluate(FAULTS) == []
    assert deck.locator("pre:not(:has(code))").count() == 0  # no console output
    assert deck.locator("section > img").count() == calls("show", CHAPTERS[0])
    assert deck.locator(".labkit-exploration").count() == calls("explore", CHAPTERS[0])


def test_slides_and_their_figures_are_light_or_dark_as_the_system_is(deck):
    for scheme, paper in [("light", 1), ("dark", 0)]:
        deck.emulate_media(color_scheme=scheme)
        for part in ["pre", "table", "> img", ".labkit-picture"]:
            slide = deck.locator(f"section section:has({part})").first
            slide.evaluate("slide => Reveal.slide(Reveal.getIndices(slide).h, 0, 99)")
            greys = np.asarray(Image.open(io.BytesIO(deck.screenshot())).convert("L")) / 255
            from_paper = np.abs(greys - paper)
            assert np.quantile(from_paper, 0.8) < 0.15 and from_paper.max() > 0.8, (scheme, part)


def test_a_lecturer_moves_a_slider_goes_on_and_reads_the_notes(deck):
    slide = deck.locator("section section:has(input)").first
    number = slide.evaluate("slide => Reveal.getIndices(slide).h")
    deck.evaluate(f"Reveal.slide({number})")
    before = slide.locator("img").get_attribute("src")
    slider = slide.locator("input").first
    slider.click(position={"x": 5, "y": 20})
    assert slide.locator("img").get_attribute("src") != before
    # A label hands the focus to its slider after the pointer is up, as a finger does.
    for key, step in [("PageDown", 1), ("ArrowRight", 1), ("PageUp", -1)]:  # what clickers send
        deck.evaluate(f"Reveal.slide({number})")
        slide.locator("label span").first.click()
        deck.keyboard.press(key)
        assert deck.evaluate("Reveal.getIndices().h") == number + step
        assert slider.input_value() == "0"

    deck.evaluate(f"Reveal.slide({number})")
    slider.focus()
    for key in ["Tab", "Shift+Tab", "ArrowRight"]:  # the keyboard can still move a slider
        deck.keyboard.press(key)
    assert (slider.input_value(), deck.evaluate("Reveal.getIndices().h")) == ("1", number)

    with deck.expect_popup() as speaker:
        deck.keyboard.press("s")
    speaker.value.get_by_text(re.compile(r"Minutes \d+–\d+")).wait_for(timeout=300_000)


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_every_figure_is_an_svg(chapter):
    files = list((PACK / "figures").glob(f"{chapter.name[:2]}-*.svg"))
    assert len(files) == calls("show", chapter) + calls("explore", chapter)
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in files)
