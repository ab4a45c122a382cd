"""The book's pages, printed to PDF by Chromium, with solutions and without."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

HERE = Path(__file__).parent
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
MARGINS = dict.fromkeys(["top", "right", "bottom", "left"], "18mm")
FOOTER = """<div style="width: 100%; font: 8pt sans-serif; text-align: center">
<span class="title"></span> · <span class="pageNumber"></span></div>"""


def from_source(root: Path, chapters: Sequence[str]) -> dict[str, bytes]:
    """Build both editions of the book at ``root``, and return their :func:`pdf_files`."""
    _chromium()  # better to hear that it is missing before the builds than after
    with TemporaryDirectory() as scratch:
        full, term = (_build(root, Path(scratch, edition), edition) for edition in ("yes", "no"))
        return pdf_files(full, term, chapters)


def pdf_files(full: Path, term: Path, chapters: Sequence[str]) -> dict[str, bytes]:
    """Map each handout's path to its PDF, given the folders of the two built editions."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=_chromium()).new_page()
        tab.set_default_timeout(300_000)  # milliseconds: typesetting is slow on a busy laptop
        files = {}
        for chapter in chapters:
            page = f"notebooks/solved/{chapter}.html"
            files[f"students/{chapter}.pdf"] = printed(tab, term / page, solutions=False)
            files[f"staff/{chapter}-solutions.pdf"] = printed(tab, full / page, solutions=True)
        for name, page, solutions in [
            ("exam", "book/exam.html", False),
            ("exam-solutions", "book/exam.html", True),
            ("run-sheets", "book/teaching_pack/run-sheets.html", True),
        ]:
            files[f"staff/{name}.pdf"] = printed(tab, full / page, solutions)
        return files


def printed(tab: Page, page: Path, solutions: bool) -> bytes:
    """``page`` as a PDF, with everything unfolded. Without ``solutions``, folded answers go."""
    tab.emulate_media(media="print", color_scheme="light")
    tab.goto(page.as_uri())
    tab.add_style_tag(path=HERE / "handout.css")
    tab.evaluate((HERE / "handout.js").read_text(encoding="utf-8"), solutions)
    return tab.pdf(
        format="A4",
        margin=MARGINS,  # type: ignore[arg-type]
        display_header_footer=True,
        header_template="<span></span>",
        footer_template=FOOTER,
        outline=True,
        tagged=True,
    )


def _chromium() -> str:
    names = [chosen] if (chosen := os.environ.get("LABKIT_CHROMIUM")) else BROWSERS
    for path in filter(None, map(shutil.which, names)):
        return path
    raise SystemExit("Handouts need Chromium. Install it, or set LABKIT_CHROMIUM to its path.")


def _build(root: Path, output: Path, solutions: str) -> Path:
    """Build one edition in ``output``. It shares the notebooks' cache with ``make book``."""
    program = Path(sys.executable).with_name("jupyter-book")
    command = [str(program), "build", str(root), "--warningiserror"]
    environment = os.environ | {"SOLUTIONS": solutions}
    subprocess.run([*command, "--path-output", output], env=environment, check=True)
    return output / "_build" / "html"
