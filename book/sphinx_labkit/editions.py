"""From solved notebooks to pages, in the full edition or in the term edition without solutions."""

import base64
import io
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import ConfigError

from labkit.course import student_copy
from labkit.course.locations import MODULE
from labkit.course.release import handed_out
from sphinx_labkit import cells, execution, installing

STAFF_PART = "For instructors"  # the caption, in _toc.yml, of what the term edition leaves out
TERM_NOTICE = "Term edition: the solutions are left out. The outputs show what right answers give."


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.connect("config-inited", _announce_edition)
    app.add_config_value("staff_pages", [], "env")
    app.connect("config-inited", _leave_out_staff_pages, priority=950)  # once _toc.yml is read
    app.connect("doctree-read", _unlink_staff_pages)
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


def _leave_out_staff_pages(app: Sphinx, config: Config) -> None:
    if _with_solutions():
        return
    contents = config.external_site_map
    parts = contents.root.subtrees
    pages = [page for part in parts if part.caption == STAFF_PART for page in part.files()]
    parts[:] = [part for part in parts if part.caption != STAFF_PART]
    for page in pages:  # the list grows by each page's sections
        pages += contents[page].child_files()
        del contents[page]
    if "book/exam" in contents:
        raise ConfigError(f"In _toc.yml, keep the exam under the caption {STAFF_PART!r}.")
    config.staff_pages = [page.removesuffix(".md").removesuffix(".ipynb") for page in pages]
    config.exclude_patterns = [*config.exclude_patterns, *(f"{p}.*" for p in config.staff_pages)]


def _unlink_staff_pages(app: Sphinx, doctree: nodes.document) -> None:
    for link in list(doctree.findall(addnodes.pending_xref)):
        if link["reftarget"] in app.config.staff_pages:
            link.replace_self(nodes.inline(text=link.astext()))


def _forget_last_build(app: Sphinx, config: Config) -> None:
    """Only execution is cached, so no page, picture or search term of another edition survives."""
    for folder in filter(Path.exists, (app.outdir, app.doctreedir)):
        shutil.rmtree(folder)
        folder.mkdir()


def _cache(app: Sphinx, notebook: Path) -> Path:
    return app.srcdir / "_build" / "executed" / notebook.stem


def _is_own_course(notebook: Path) -> bool:
    return (notebook.parents[1] / MODULE).exists()


def _execute_notebooks(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
    paths = [path for name in docnames if (path := Path(env.doc2path(name))).suffix == ".ipynb"]
    if any(map(_is_own_course, paths)):  # "### TODO 1" may stand straight under its title
        app.config.suppress_warnings = [*app.config.suppress_warnings, "myst.header"]
    execution.run_all({_cache(app, path): _with_its_files(path) for path in paths})


def _with_its_files(path: Path) -> nbformat.NotebookNode:
    """Read a notebook. One from an instructor's course is told where its checks and data are."""
    notebook = nbformat.read(path, as_version=4)
    if _is_own_course(path):
        notebook.metadata.labkit_folder = str(path.parent)
    return notebook


def _read_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if path.suffix != ".ipynb":
        return
    solved = _with_its_files(path)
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
    if _is_own_course(path):  # its checks and data must come along
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
            for name, data in handed_out(path.parents[1] / "student" / path.name).items():
                files.writestr(name, data)
        name, kind, data = f"{path.stem}.zip", "zip", archive.getvalue()
    else:
        solved = nbformat.read(path, as_version=4)
        notebook = student_copy(solved, installing.address(app), claims=False)
        name, kind, data = path.name, "x-ipynb+json", f"{nbformat.writes(notebook)}\n".encode()
    # In a book opened from disk, a browser downloads a data URL, but only displays a linked file.
    context["student_copy"] = f"data:application/{kind};base64,{base64.b64encode(data).decode()}"
    context["student_copy_name"] = name
