"""The explorations: recorded in the book, and live in JupyterLab."""

import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

EXPLORATIONS = {"01_lecture_U0T4": 5, "03_first_flow": 1, "05_samplers": 1}
PATIENCE = 120  # seconds for JupyterLab and its kernel to start on a busy machine


@pytest.mark.parametrize(("chapter", "count"), EXPLORATIONS.items())
def test_each_slider_changes_its_picture_by_keyboard(visit, chapter, count):
    page = visit(f"notebooks/solved/{chapter}")
    explorations = page.locator(".labkit-exploration")
    expect(explorations).to_have_count(count)
    for exploration in explorations.all():
        picture = exploration.locator("img")
        sliders = exploration.locator("input[type=range]").all()
        assert sliders
        for slider in sliders:
            before, at_start = picture.screenshot(), slider.input_value() == "0"
            slider.press("ArrowRight" if at_start else "ArrowLeft")
            picture.evaluate("image => image.decode()")
            assert picture.screenshot() != before


def test_sliders_that_draw_afresh_say_so(book):
    lecture = (book / "notebooks/solved/01_lecture_U0T4.html").read_bytes()
    cells = BeautifulSoup(lecture, "html.parser").select(".cell")
    for name in ("ranking", "ring"):
        (cell,) = [cell for cell in cells if f'explore("{name}")' in cell.text]
        assert "fresh random draws" in cell.find_previous_sibling("p").text


@pytest.fixture
def jupyterlab(tmp_path):
    """The address of a notebook with one live exploration, in a JupyterLab of its own."""
    cell = nbformat.v4.new_code_cell('from labkit.figures import explore\nexplore("attention")')
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "live.ipynb")
    token = secrets.token_hex()
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "DATA", "RUNTIME")}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        # Otherwise the server asks the internet for news, updates and extensions.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | folders | {"JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            # The server writes this page once it has written the file with its address.
            deadline = time.monotonic() + PATIENCE
            while not (tmp_path / f"jpserver-{server.pid}-open.html").exists():
                assert server.poll() is None and time.monotonic() < deadline, "No JupyterLab."
                time.sleep(0.2)
            url = json.loads((tmp_path / f"jpserver-{server.pid}.json").read_text())["url"]
            yield f"{url}lab/tree/live.ipynb?token={token}"
        finally:
            server.terminate()


def test_a_live_slider_changes_its_picture_in_jupyterlab(jupyterlab, tab):
    tab.goto(jupyterlab)
    tab.get_by_text("(ipykernel) | Idle").wait_for()
    tab.locator("[data-command='notebook:run-cell-and-select-next']:visible").click()
    picture = tab.locator(".labkit-exploration img")
    before = picture.get_attribute("src")
    tab.locator(".labkit-exploration").get_by_role("slider").first.press("ArrowLeft")
    expect(picture).not_to_have_attribute("src", before)
