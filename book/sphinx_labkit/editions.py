"""From solved notebooks to pages, in the full edition or in the term edition without solutions."""

import base64
import os
import shutil
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import ConfigError

from labkit.course import student_copy
from sphinx_labkit import cells, execution, installing

TERM_NOTICE = "Term edition: the solutions are left out. The outputs show what right answers give."


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.connect("config-inited", _announce_edition)
    app.connect("config-inited", _forget_last_build)
    app.connect("env-before-read-docs", _execute_notebooks)
    app.connect("source-read", _read_notebook)
    app.connect("html-page-context", _offer_student_copy)


def _with_solutions() -> bool:
    setting = os.environ.get("SOLUTIONS", "yes")
    if setting not in ("yes", "no"):
        raise ConfigError(f"SOLUTIONS must be yes or no; got {setting!r}.")
    return setting == "yes"


def _announce_edition(app: Sphinx, config: Config) -> None:
    if not _with_solutions():
        config.html_theme_options["announcement"] = TERM_NOTICE


def _forget_last_build(app: Sphinx, config: Config) -> None:
    """Only execution is cached, so no page, picture or search term of another edition survives."""
    for folder in filter(Path.exists, (app.outdir, app.doctreedir)):
        shutil.rmtree(folder)
        folder.mkdir()


def _cache(app: Sphinx, notebook: Path) -> Path:
    return app.srcdir / "_build" / "executed" / notebook.stem


def _execute_notebooks(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
    paths = [path for name in docnames if (path := Path(env.doc2path(name))).suffix == ".ipynb"]
    execution.run_all({_cache(app, path): nbformat.read(path, as_version=4) for path in paths})


def _read_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if path.suffix != ".ipynb":
        return
    solved = nbformat.reads(source[0], as_version=4)
    solved.cells = [c for c in solved.cells if "slide-only" not in c.metadata.get("tags", [])]
    outputs = iter(execution.outputs(solved, _cache(app, path)))
    page = []
    for full, blank in zip(solved.cells, student_copy(solved).cells, strict=True):
        cell = full if _with_solutions() else blank
        if cell.cell_type == "code":
            cell.outputs = [cells.with_picture(out, app.outdir, docname) for out in next(outputs)]
            page += cells.presented(cell, blank)
        else:
            cell.source = cells.prose(cell)
            page.append(cell)
    solved.cells = page
    source[0] = nbformat.writes(solved)


def _offer_student_copy(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if context.get("page_source_suffix") != ".ipynb":
        return
    path = Path(app.env.doc2path(pagename))
    book = installing.address(app)
    notebook = student_copy(nbformat.read(path, as_version=4), book, claims=False)
    # In a book opened from disk, a browser downloads a data URL, but only displays a linked file.
    encoded = base64.b64encode((nbformat.writes(notebook) + "\n").encode()).decode()
    context["student_copy"] = f"data:application/x-ipynb+json;base64,{encoded}"
    context["student_copy_name"] = path.name
