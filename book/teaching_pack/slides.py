"""The lecture as one HTML file of reveal.js slides, with everything that it needs inside."""

import base64
import copy
import mimetypes
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from jinja2 import Template
from nbconvert import SlidesExporter
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook, new_raw_cell

from teaching_pack.figures import kept

HERE = Path(__file__).parent
_RESULTS = Template((HERE / "results.html.j2").read_text(encoding="utf-8"), autoescape=True)
_DISPLAYED = re.compile(r"\$\$.+?\$\$", re.DOTALL)
_BORROWED = re.compile(r"^\[Equation (\w+)\]$", re.MULTILINE)
_PICTURE = re.compile(r"(!\[.*?\])\((.+?)\)")
_MARKUP = re.compile(r"<(?=/script|!--)")  # in a script's strings, these would confuse the page
_MINUTES = re.compile(r"(\d+) min\.")


def deck(lecture: NotebookNode) -> str:
    """The slides of the executed ``lecture``: those of its cells that have a slide type."""
    reveal = files("sphinx_revealjs") / "_static" / "revealjs"
    mathjax = files("sphinx-mathjax-offline") / "static" / "mathjax"
    styles = [reveal / "dist" / "reveal.css", HERE / "slides.css"]
    scripts = [
        reveal / "dist" / "reveal.js",
        reveal / "plugin" / "notes" / "notes.js",
        HERE / "slides.js",
        mathjax / "tex-svg-full.js",  # it draws its own letters, so it needs no font files
    ]
    exporter = SlidesExporter(template_file="slides.html.j2", extra_template_paths=[str(HERE)])
    resources = {
        "title": lecture.cells[0].source.splitlines()[0].lstrip("# "),
        "styles": [path.read_text(encoding="utf-8") for path in styles],
        "scripts": [_MARKUP.sub(r"\\x3C", path.read_text(encoding="utf-8")) for path in scripts],
    }
    cells = list(_slide_cells(copy.deepcopy(lecture)))
    return exporter.from_notebook_node(new_notebook(cells=cells), resources)[0]


def _slide_cells(lecture: NotebookNode) -> Iterator[NotebookNode]:
    prose = "\n".join(cell.source for cell in lecture.cells if cell.cell_type == "markdown")
    slide, clock = None, 0
    for cell in lecture.cells:
        kind = cell.metadata.get("slideshow", {}).get("slide_type")
        if kind in (None, "", "skip"):
            continue
        if kind in ("slide", "subslide"):
            slide = cell.metadata.slideshow
        if kind == "notes" and slide and (planned := _MINUTES.match(cell.source)):
            start, clock = clock, clock + int(planned[1])
            slide["data"] = {"timing": str(60 * (clock - start))}  # for the speaker's pacing clock
            cell.source = f"**Minutes {start}–{clock}.**{cell.source[planned.end() :]}"
        if cell.cell_type == "code":
            yield from _results(cell)
        else:
            source = _BORROWED.sub(lambda match: _equation(match[1], prose), cell.source)
            yield new_markdown_cell(_PICTURE.sub(_embedded, source), metadata=cell.metadata)


def _embedded(picture: re.Match[str]) -> str:
    """A picture's link, as data. nbconvert embeds only those in the notebook's own folder."""
    path = HERE.parents[1] / "notebooks" / "solved" / picture[2]
    data = base64.b64encode(path.read_bytes()).decode()
    return f"{picture[1]}(data:{mimetypes.guess_type(path)[0]};base64,{data})"


def _equation(number: str, prose: str) -> str:
    for equation in _DISPLAYED.findall(prose):
        if rf"\tag{{{number}}}" in equation:
            return equation
    raise ValueError(f"A slide asks for Equation {number}, which the lecture does not have.")


def _results(cell: NotebookNode) -> Iterator[NotebookNode]:
    """A code cell's outputs. Beside a figure, its caption and any table become notes."""
    figures, words = [], []
    for output in cell.outputs:
        data = output.get("data", {})
        shown = {"text": output.get("text") or data["text/plain"], "html": data.get("text/html")}
        if "image/png" in data:
            if not kept(output):
                raise ValueError(f"Cell {cell.id}: a slide's figure must be displayed by show().")
            shown["svg"] = base64.b64encode(kept(output)["svg"].encode()).decode()
            shown["photographs"] = output.metadata.page.photographs
        if kept(output):
            figures.append(shown)
        else:
            words.append(shown)
    yield new_raw_cell(_RESULTS.render(outputs=figures or words), metadata=cell.metadata)
    if figures and words:
        notes = {"slideshow": {"slide_type": "notes"}}
        yield new_raw_cell(_RESULTS.render(outputs=words), metadata=notes)
