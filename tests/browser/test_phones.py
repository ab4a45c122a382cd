"""The book on a phone 360 px wide, under a sub-path. test_pages.py checks that each page fits."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

WIDTH = 360


@pytest.fixture
def phone(page, visit, site):
    page.set_viewport_size({"width": WIDTH, "height": 740})
    return lambda name: visit(name, site)


def test_the_lectures_panels_are_stacked_and_its_diagrams_fit_whole(phone):
    page = phone("notebooks/solved/01_lecture_U0T4")
    ring = page.get_by_alt_text("Three panels with a ring").bounding_box()
    assert ring["width"] < WIDTH < ring["height"]
    for alt in ["A U-shaped diagram", "Features h pass", "Four channels of", "A 7 under a grid"]:
        assert 300 < page.get_by_alt_text(alt).bounding_box()["width"] < WIDTH - 30


def test_the_menu_opens_and_the_drawer_closes_after_a_tap(phone):
    page = phone("docs/harness")
    page.locator(".secondary-toggle:visible").click()
    drawer = page.locator("#pst-secondary-sidebar-modal")
    drawer.locator("a:visible").last.click()
    expect(drawer).to_be_hidden()
    expect(page.locator("section:target > :is(h2, h3)").first).to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    expect(page.locator(".bd-links a[href*='01_lecture']")).to_be_in_viewport()
