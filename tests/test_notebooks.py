"""The solved notebooks as source files: clean, portable, and in step with the rest of the book."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from pybtex.database import parse_file

from labkit.figures.style import same_picture

ROOT = Path(__file__).parents[1]
SOLVED = sorted((ROOT / "notebooks" / "solved").glob("*.ipynb"))
FIGURES = [
    "attention-triangle",
    "sinusoidal-rungs",
    "unet-anatomy",
    "fid-bias-curve",
    "ring-precision-recall",
]
# A MyST directive, role or label, which JupyterLab would show as typed.
DIRECTIVE = re.compile(r"^ *(?:```|:::)+ *\{.*|(?<![\w}^])\{[a-z:]+\}`.*|^\(\S+\)=$", re.MULTILINE)

each_notebook = pytest.mark.parametrize("path", SOLVED, ids=lambda path: path.stem)


def prose(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def test_the_book_has_every_notebook():
    listed = re.findall(r"notebooks/solved/(\S+)", (ROOT / "_toc.yml").read_text())
    assert sorted(listed) == [path.stem for path in SOLVED]


@each_notebook
def test_outputs_are_stripped(path):
    notebook = nbformat.read(path, as_version=4)
    assert [c.id for c in notebook.cells if c.get("outputs") or c.get("execution_count")] == []
    assert "widgets" not in notebook.metadata


@each_notebook
def test_cell_ids_are_unique(path):
    ids = [
        cell["id"] for cell in json.loads(path.read_bytes())["cells"]
    ]  # nbformat would mend them
    assert len(set(ids)) == len(ids)


@each_notebook
def test_prose_is_plain_markdown(path):
    assert DIRECTIVE.findall(prose(path)) == []


def test_the_bibliography_is_what_the_chapters_and_the_glossary_cite():
    links = re.compile(r"\]\((https?://(?:[^()\s]|\([^()\s]*\))+)\)")
    texts = [*map(prose, SOLVED), (ROOT / "book" / "glossary.md").read_text(encoding="utf-8")]
    cited = {url for text in texts for url in links.findall(text)}
    entries = parse_file(ROOT / "book" / "references.bib").entries.values()
    assert sorted(entry.fields["url"] for entry in entries) == sorted(cited)


@pytest.mark.browser
@pytest.mark.parametrize("name", FIGURES)
def test_the_book_shows_the_named_figure(name):
    html = ROOT / "_build" / "html"
    lecture = (html / "notebooks" / "solved" / "01_lecture_U0T4.html").read_text(encoding="utf-8")
    shown = [(html / image).read_bytes() for image in re.findall(r"_images/\w+\.png", lecture)]
    saved = (ROOT / "book" / "figures" / f"{name}.png").read_bytes()
    found = any(same_picture(saved, png) for png in shown)
    assert found, "The book shows another picture. `make test` regenerates book/figures."
