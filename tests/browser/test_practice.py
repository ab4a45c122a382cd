"""The practice chapter's flashcards and forced-choice study, in the built book."""

import base64
import io
import re
import unicodedata

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader
from scipy.stats import binomtest

from labkit import load_mnist
from labkit.figures.practice.flashcards import CARDS

pytestmark = pytest.mark.browser


@pytest.fixture
def practice(visit):
    return visit("notebooks/solved/04_practice")


@pytest.fixture(scope="module")
def held_out():
    return {image.tobytes() for image in load_mnist("test")[0].numpy()}


def letters(text):
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKC", text).lower())


def press_print(page):
    """Press the button, with a stand-in for the print dialogue, which would block the PDF."""
    page.evaluate("() => { window.print = () => { window.printed = true } }")
    page.get_by_role("button", name="Print the cards").click()
    assert page.evaluate("window.printed")


def printed_pages(page, **options):
    pages = PdfReader(io.BytesIO(page.pdf(**options))).pages
    return [letters(sheet.extract_text()) for sheet in pages]


def test_every_card_flips_by_mouse_and_by_keyboard(practice):
    cards = practice.locator(".labkit-flashcard").all()
    assert len(cards) == 10
    for card, (question, answer) in zip(cards, CARDS.items(), strict=True):
        assert question in card.inner_text() and answer not in card.inner_text()
        card.click()
        assert answer in card.inner_text() and question not in card.inner_text()

    practice.get_by_role("button", name="Print the cards").focus()
    for card, (question, answer) in zip(cards, CARDS.items(), strict=True):
        practice.keyboard.press("Tab")
        practice.keyboard.press("Enter")
        assert question in card.inner_text()
        practice.keyboard.press("Space")
        assert answer in card.inner_text()


def test_the_button_prints_ten_white_pages_of_one_card_each(practice):
    practice.emulate_media(color_scheme="dark")
    expect(practice.locator("html")).to_have_attribute("data-theme", "dark")
    practice.locator(".labkit-flashcard").nth(3).click()
    press_print(practice)
    expected = [
        letters(f"Question {question} Answer {answer}") for question, answer in CARDS.items()
    ]
    for paper in [{"format": "A4"}, {"format": "Letter", "landscape": True}]:
        assert printed_pages(practice, **paper) == expected
    practice.emulate_media(media="print")
    assert np.asarray(Image.open(io.BytesIO(practice.screenshot())).convert("L")).mean() > 230


def test_afterwards_the_chapter_prints_whole_with_a_page_to_each_card(practice):
    practice.emulate_media(color_scheme="dark")
    press_print(practice)
    practice.keyboard.press("Escape")
    practice.evaluate("""addEventListener("beforeprint", () => {
        window.printedIn = document.documentElement.dataset.theme })""")
    pages = printed_pages(practice)
    assert practice.evaluate("window.printedIn") == "light"
    expect(practice.locator("html")).to_have_attribute("data-theme", "dark")
    assert letters("choosing and reading metrics") in pages[0]
    homes = [
        [i for i, text in enumerate(pages) if letters(f"{question} Answer {answer}") in text]
        for question, answer in CARDS.items()
    ]
    assert homes == [[homes[0][0] + i] for i in range(10)]


def rate(study, held_out, right, choose):
    """Rate one round, the first ``right`` pairs correctly. Return the pairs and the real sides."""
    buttons, pairs, sides = study.locator(".labkit-pair button"), [], []
    for trial in range(20):
        expect(study.get_by_role("status")).to_contain_text(f"Pair {trial + 1} of 20")
        sources = buttons.locator("img").evaluate_all("images => images.map(image => image.src)")
        pictures = [Image.open(io.BytesIO(base64.b64decode(url[22:]))) for url in sources]
        (side,) = np.flatnonzero([picture.tobytes() in held_out for picture in pictures])
        pairs.append(frozenset(sources))
        sides.append(side)
        choose(buttons.nth(int(side if trial < right else 1 - side)))
    return pairs, sides


def assert_verdict(study, right, reading):
    low, high = binomtest(right, 20).proportion_ci(method="exact")
    verdict = study.locator(".labkit-verdict")
    expect(verdict).to_be_focused()
    for phrase in [f"{right} of 20", f"{low:.1%} to {high:.1%}", reading]:
        expect(verdict).to_contain_text(phrase)


def test_the_study_scores_each_round_on_fresh_pairs_and_a_double_click_once(practice, held_out):
    study, pairs, sides = practice.locator(".labkit-study").first, [], []
    rounds = [(15, "above 50%"), (14, "includes 50%"), (0, "you think the fakes are real")]
    for right, reading in rounds:
        if pairs:
            expect(study.get_by_text("not enough unseen pairs")).to_be_hidden()
            study.get_by_role("button", name="Rate fresh pairs").click()
        seen, tossed = rate(study, held_out, right, lambda button: button.dblclick())
        assert_verdict(study, right, reading)
        pairs, sides = pairs + seen, sides + tossed
    assert len(set(pairs)) == 60
    assert 8 < sum(sides) < 52  # a fair coin fails this less than once in a hundred million
    expect(study.get_by_role("button")).to_have_count(0)
    expect(study.get_by_text("not enough unseen pairs")).to_be_visible()


def test_the_study_works_by_keyboard_on_a_phone(practice, held_out):
    practice.set_viewport_size({"width": 360, "height": 800})
    study = practice.locator(".labkit-study").last
    rate(study, held_out, 20, lambda button: button.press("Enter"))
    assert_verdict(study, 20, "above 50%")
    assert study.evaluate("study => study.scrollWidth <= study.clientWidth")


def test_nothing_gives_an_answer_away(practice):
    expect(practice.locator("pre", has_text="2048 * 2049")).to_be_hidden()
    expect(practice.locator("pre", has_text="2048 * 2049")).to_have_count(1)

    buttons = practice.locator(".labkit-study").first.locator(".labkit-pair button").all()
    markup = [button.evaluate("button => button.outerHTML") for button in buttons]
    left, right = (re.sub(r'src=".*?"', "", html) for html in markup)
    assert left.replace("Digit A", "Digit B") == right
    sizes = [button.bounding_box() for button in buttons]
    assert all(sizes[0][key] == sizes[1][key] for key in ("width", "height", "y"))
