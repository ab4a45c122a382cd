"""Every page, as a reader meets it. The ``page`` fixture watches the console and the requests."""

import io
import json
import re
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
from axe_playwright_python.base import AXE_SCRIPT
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
PAGES = re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text())
LECTURE = "notebooks/solved/01_lecture_U0T4"

PHONE = {"width": 360, "height": 740}

UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
SETTLE = """async () => {
    await Promise.all([...document.querySelectorAll('picture img')].map(image =>
        image.decode().catch(() => image.decode())));
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}"""
# Every rule of WCAG 2.1 A and AA, or one rule. The inside of an equation is MathJax's business.
AXE = """async rule => {
    const runOnly = rule ? [rule] : ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'];
    const options = { runOnly, resultTypes: ['violations'], preload: false };
    const { violations } = await axe.run({ exclude: ['mjx-container'] }, options);
    return violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map(node =>
        `${id}: ${node.html.slice(0, 150)} ${node.any[0]?.message ?? ''}`));
}"""
# axe's time grows with the number of elements. Most are the glyphs of equations, and code tokens,
# of which one of each kind will do for each background.
THIN_OUT = """() => {
    document.querySelectorAll('mjx-container').forEach(equation => equation.replaceChildren());
    const seen = new Set();
    for (const token of document.querySelectorAll('pre > span, .sig > *')) {
        const kind = token.className + !token.closest('.cell_output') + !token.closest('.cell');
        if (seen.has(kind)) token.replaceWith(token.textContent);
        seen.add(kind);
    }
    document.querySelectorAll('pre, .sig').forEach(code => code.normalize());
}"""
FOLDS = """[...document.querySelectorAll('article summary')]
    .map(fold => fold.ariaLabel ?? fold.textContent)"""
PROSE = """skipped => {
    const copy = document.querySelector('main').cloneNode(true);
    copy.querySelectorAll(`pre, code, .sig, script, style, mjx-container, ${skipped}`)
        .forEach(node => node.remove());
    return copy.textContent;
}"""
TYPESET = """() => [...(window.MathJax?.startup?.document?.math ?? [])].map(item => {
    let shown = '';
    item.root.walkTree(node => { if (node.isToken) shown += node.getText(); });
    return [item.math, shown];
})"""
CUT_OFF = """() => [...document.querySelectorAll('article div.math')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.textContent)"""
# The page itself may hide its overflow, so look for content that no inner box scrolls or clips.
OVERFLOWING = """() => {
    const article = document.querySelector('article');
    const boxed = node => node !== article
        && (getComputedStyle(node).overflowX !== 'visible' || boxed(node.parentElement));
    return [...article.querySelectorAll('*:not(mjx-container *, pre *)')]
        .filter(node => node.getBoundingClientRect().right > innerWidth + 1)
        .filter(node => !boxed(node.parentElement))
        .map(node => node.outerHTML.slice(0, 200));
}"""
SCROLLING = """() => [...document.querySelectorAll('article *:not(mjx-container *, pre *)')]
    .filter(box => box.scrollWidth > box.clientWidth + 1)
    .filter(box => ['auto', 'scroll'].includes(getComputedStyle(box).overflowX))
    .map(box => ({
        text: box.textContent.slice(0, 100),
        cue: getComputedStyle(box, '::before').content,
        equation: box.matches('div.math'),
        code: box.matches('pre:not(.cell_output *)'),
        picture: box.matches(':has(picture)'),
    }))"""
# Printed text wraps. That suits a sentence, but ruins a row of a table.
BROKEN_ROWS = r"""() => [...document.querySelectorAll('.cell_output pre')].flatMap(box => {
    const row = box.appendChild(document.createElement('span'));
    const broken = box.textContent.split('\n').filter(line => /\S {2,}[-−]?[\d.]+\b/.test(line))
        .filter(line => {
            row.textContent = line;
            return new Set([...row.getClientRects()].map(part => part.top)).size > 1;
        });
    row.remove();
    return broken;
})"""
PICTURES = """() => [...document.querySelectorAll('picture img')]
    .filter(image => image.checkVisibility())
    .map(image => [image.currentSrc, image.clientWidth, image.alt])"""
LAYOUT = re.compile(r"\\(begin|end)\{\w+\*?\}|\\\\\[[\d.]+(pt|ex|em)\]|\\[^a-zA-Z]")


def symbols(tex):
    """The Latin and Greek letters, digits, brackets and signs that `tex` asks for."""

    def greek(command):
        name = command[1].removeprefix("var").replace("ambda", "amda")
        case = "CAPITAL" if name[0].isupper() else "SMALL"
        try:
            return unicodedata.lookup(f"GREEK {case} LETTER {name.upper()}")
        except KeyError:
            return ""

    plain = re.sub(r"\\([a-zA-Z]+)", greek, LAYOUT.sub(" ", tex))
    return Counter(c for c in plain if c.isalnum() or c in "[]()=+;/")


def lost_symbols(page):
    """Each equation that lacks a symbol of its source. TeX can drop a part and raise no error."""
    missing = {
        tex: symbols(tex) - Counter(unicodedata.normalize("NFKC", shown))
        for tex, shown in page.evaluate(TYPESET)
    }
    return {tex: "".join(gone) for tex, gone in missing.items() if gone}


def lost_equations(page, notebook):
    cells = json.loads(notebook.read_bytes())["cells"]
    shown = [c for c in cells if "slide-only" not in c["metadata"].get("tags", [])]
    prose = "\n".join("".join(c["source"]) for c in shown if c["cell_type"] == "markdown")
    written = ["".join(tex.split()) for tex in re.findall(r"\$\$(.+?)\$\$", prose, re.S)]
    typeset = "".join("".join(tex.split()) for tex, _ in page.evaluate(TYPESET))
    assert written
    return [tex for tex in written if tex not in typeset]


@cache
def anchors(path):
    return set(re.findall(r' id="(.*?)"', path.read_text(encoding="utf-8")))


def broken_links(page, book):
    for url in map(urlsplit, set(page.evaluate("[...document.links].map(link => link.href)"))):
        if url.scheme == "file":
            path = Path(url2pathname(url.path))
            if not (path.is_relative_to(book) and path.is_file()):
                yield url.path
            elif url.fragment and unquote(url.fragment) not in anchors(path):
                yield f"{url.path}#{url.fragment}"


def undescribed_images(page):
    """Images that didn't load, or whose alt text is a single word, a file's name or a repr."""
    images = page.evaluate("""[...document.querySelectorAll('img')].map(image =>
        [image.src.slice(0, 99), image.alt, image.naturalWidth])""")
    useless = re.compile(r"\s*\S*|.*\.(png|svg|jpe?g)|<.*>")
    return [source for source, alt, width in images if useless.fullmatch(alt) or not width]


def greys(element):
    """An element's pixels on screen, from 0 for black to 1 for white."""
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"))[4:-4, 4:-4] / 255


def check_text(page, book, name):
    assert page.locator("mjx-merror, .math:not(:has(mjx-container))").all_text_contents() == []
    raw = r"\$.{0,30}|\\[a-zA-Z(\[].{0,30}|\*\*.{0,30}"
    assert re.findall(raw, page.evaluate(PROSE, "svg")) == []
    assert lost_symbols(page) == {}
    assert page.evaluate(CUT_OFF) == []
    assert list(broken_links(page, book)) == []
    if name.startswith("book/"):
        unlinked = page.evaluate(PROSE, "a, summary, h1, h2, h3")
        assert re.findall(r"Equations? [A-Z]?\d+", unlinked) == []
    if name.startswith("notebooks/"):
        assert lost_equations(page, ROOT / f"{name}.ipynb") == []


def check_outputs_are_light_on_dark(page):
    kinds = [".labkit-adapts img", ".only-dark img", "table", ".labkit-caption", ".labkit-picture"]
    for kind in kinds:
        for output in page.locator(f".cell_output {kind}:visible").all()[:1]:
            darkest, middle, lightest = np.quantile(greys(output), [0.001, 0.3, 0.999])
            assert lightest - darkest > 0.4 and middle < 0.3, kind


def check_accessibility(page):
    assert undescribed_images(page) == []
    assert [name for name, count in Counter(page.evaluate(FOLDS)).items() if count > 1] == []
    page.evaluate(THIN_OUT)
    page.evaluate(AXE_SCRIPT)
    assert page.evaluate(AXE) == []
    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    assert page.evaluate(AXE, "color-contrast") == []


def check_it_fits_a_phone_or_says_where_it_scrolls(page, book, name):
    desktop = page.viewport_size
    page.set_viewport_size(PHONE)
    page.evaluate(SETTLE)
    assert page.evaluate(OVERFLOWING) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    boxes = page.evaluate(SCROLLING)
    assert [box["text"] for box in boxes if "Scroll" not in box["cue"]] == []
    assert [box["text"] for box in boxes if box["equation"]] == []
    if name.startswith("notebooks/"):
        assert [box["text"] for box in boxes if not (box["code"] or box["picture"])] == []
        assert page.evaluate(BROKEN_ROWS) == []

    for url, width, alt in page.evaluate(PICTURES):
        picture = Image.open(book / "_images" / Path(url).name)
        pixels_per_point = width / picture.width * picture.info["dpi"][0] / 72
        assert pixels_per_point > 1 or alt.startswith("A grid of"), alt  # a grid has no labels
    page.set_viewport_size(desktop)
    page.evaluate(SETTLE)


@pytest.mark.parametrize("name", [*PAGES, "search"])
def test_a_page_from_disk_dark_and_light_and_on_a_phone(page, visit, book, name):
    """One test, because loading a page and typesetting it take most of the time."""
    page.emulate_media(color_scheme="dark")
    visit(name).add_style_tag(
        content="* { transition: none !important; animation: none !important }"
    )
    page.evaluate(UNFOLD)
    page.evaluate(SETTLE)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    check_text(page, book, name)
    check_outputs_are_light_on_dark(page)
    if name != "search":
        check_it_fits_a_phone_or_says_where_it_scrolls(page, book, name)
    check_accessibility(page)


def test_a_button_without_a_name_is_noticed(visit):
    page = visit("book/bibliography")
    page.evaluate("document.querySelector('article').append(document.createElement('button'))")
    with pytest.raises(AssertionError, match="button-name"):
        check_accessibility(page)


def test_a_swallowed_bracket_is_noticed(visit):
    page = visit("book/glossary")
    tex = r"\begin{aligned} [\gamma ; \beta] &= Wc + b \end{aligned}"
    page.evaluate(
        r"""async tex => {
            document.querySelector('.math').append(`\\[${tex}\\]`);
            await MathJax.typesetPromise();
        }""",
        tex,
    )
    assert lost_symbols(page) == {tex: "[γ;β]"}


def test_the_front_door_leads_to_the_introduction_and_names_the_chapters(page, site):
    page.goto(site)
    page.wait_for_url("**/book/intro.html")
    first = page.locator("article h1 + *")
    expect(first.get_by_role("img")).to_be_in_viewport()
    expect(page.locator(f".bd-links a[href*='{LECTURE}']")).to_contain_text("Lecture")
    expect(page.locator(".bd-links a[href*='02_lab']")).to_contain_text("Lab")


def test_a_term_leads_to_its_definition(visit):
    page = visit("book/intro")
    page.locator("article").get_by_role("link", name="FID", exact=True).click()
    page.wait_for_url("**/glossary.html#*")
    expect(page.locator("dt:target + dd")).to_contain_text("Fréchet Inception Distance")


def test_an_equations_number_leads_to_it(visit):
    page = visit("book/glossary")
    page.get_by_role("link", name="Equation 12", exact=True).click()
    page.wait_for_url(f"**/{LECTURE}.html#*")
    equation = page.locator("div.math:target")
    expect(equation.locator("mjx-container")).to_contain_text("(12)")
    expect(equation).to_be_in_viewport()


def test_the_notebook_button_downloads_the_student_copy_from_disk(visit):
    page = visit("notebooks/solved/02_lab_U0L4")
    with page.expect_download() as download:
        page.get_by_role("link", name="Notebook", exact=True).click()
    student = ROOT / "notebooks" / "student" / download.value.suggested_filename
    assert download.value.path().read_bytes() == student.read_bytes()


def test_other_courses_can_cite_the_labels(book):
    assert {"time-conditioning-patterns", "fid-definition"} <= anchors(book / f"{LECTURE}.html")
