"""Search leads to the section that teaches a term."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

HIGHLIGHTED = "[...CSS.highlights.get('labkit')].map(String)"


@pytest.fixture
def search(page, book):
    def hits(query):
        page.goto(f"{book.as_uri()}/search.html?q={query}")
        return page.locator("#search-results li")

    return hits


def test_the_first_hit_teaches_the_term_and_shows_it(page, search):
    for query, section, marked in [
        ("AdaGN", "From the ladder to the features", "AdaGN"),
        ("FID", "The Fréchet Inception Distance", "FID"),
        ("Frechet", "The Fréchet Inception Distance", "Fréchet"),
        ("skips", "The skips", "skip"),
        ("skip connection", "The skips", "skip"),
        ("normalization", "The block", "normalisation"),
        ("labkit.fid", "fid", "FID"),
        ("unet", "3. The U-Net", "U-Net"),
        ("inception score", "2. The Inception Score by hand", "Score"),
        ("sample_panel", "sample_panel", "sample_panel"),
    ]:
        first = search(query).first
        assert first.locator("a").inner_text() == section, query
        assert len(first.inner_text()) > 150 and "\\" not in first.inner_text()
        assert "assert " not in page.locator("#search-results").inner_text()
        assert any(word.startswith(marked) for word in page.evaluate(HIGHLIGHTED))
    assert "fidelity" not in search("FID").page.evaluate(HIGHLIGHTED)


def test_an_equation_is_found_by_its_number_and_code_by_its_names(search):
    for query, target in [("Equation 7", "#equation-7"), ("eq. s2", "#equation-S2")]:
        assert search(query).first.locator("a").get_attribute("href").endswith(target)
    hit = search("share_inside").first.inner_text()
    assert hit.startswith("Precision and recall") and "torch." not in hit


def test_a_query_stays_text_and_may_find_nothing(page, search):
    expect(search("<b>zzz(</b>")).to_have_count(0)
    expect(page.get_by_role("status")).to_have_text("No sections found for “<b>zzz(</b>”.")


def test_the_one_search_box_opens_the_section_with_the_word_highlighted(visit, site):
    page = visit("book/intro", site)
    page.locator(".search-button__button:visible").click()  # strict: fails if there are two
    page.locator("#pst-search-dialog input").fill("AdaGN")
    page.keyboard.press("Enter")
    page.locator("#search-results a").first.click()
    page.wait_for_url("**/01_lecture_U0T4.html*")
    page.evaluate("async () => { await MathJax.startup.promise; await document.fonts.ready }")
    expect(page.get_by_role("heading", name="From the ladder to the")).to_be_in_viewport()
    assert "AdaGN" in page.evaluate(HIGHLIGHTED)
    assert page.locator("mjx-merror, .math:not(:has(mjx-container))").count() == 0
