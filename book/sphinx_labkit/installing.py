"""The wheel that is published with the book. Students install it, and never the repository."""

import os
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx

from labkit.course.release import book_address


def setup(app: Sphinx) -> None:
    """Connect this module's handler."""
    app.connect("source-read", _name_the_package)


def address(app: Sphinx) -> str:
    """Return where the book is published: its ``html.baseurl``, or else what the workflow says."""
    return book_address(app.srcdir / "_config.yml") or os.environ.get("BOOK_URL", "").rstrip("/")


def build_wheel(checkout: Path, folder: Path) -> Path:
    """Build labkit with its student notebooks, but not their earlier drafts."""
    builder = WheelBuilder(str(checkout))
    builder.target_config["only-include"] = ["labkit", "notebooks/student"]
    (path,) = builder.build(directory=str(folder), versions=["standard"])
    return Path(path)


def _name_the_package(app: Sphinx, docname: str, source: list[str]) -> None:
    """Fill in ``@PACKAGE@`` and ``@WHEEL@``, and set the tag that the page's ``only`` tests."""
    if docname != "book/intro":
        return
    wheel = build_wheel(app.srcdir, app.outdir / "_downloads").name
    package = f"{wheel}[lab]"
    if book := address(app):
        app.tags.add("published")
        package = f"labkit[lab] @ {book}/_downloads/{wheel}"
    source[0] = source[0].replace("@PACKAGE@", package).replace("@WHEEL@", wheel)
