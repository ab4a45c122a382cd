"""How a notebook's cells and pictures appear on a page."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from labkit.course.markers import MARK_SCHEME, SOLUTION, passages
from sphinx_labkit import pictures

SOLUTION_TAG = "solution"

_FOLDS = {SOLUTION: "Model answer", MARK_SCHEME: "Rubric"}
_NOQA = re.compile(r" +# noqa.*")
_TODO = re.compile(r'NotImplementedError\("(?!This)(.+?) is not filled in')


def prose(cell: NotebookNode) -> str:
    """A Markdown cell's text, under its label, with any model answer and rubric folded."""
    lines = []
    for region, inside, _ in passages(cell.source):
        if region in _FOLDS:
            inside = [f"<details><summary>{_FOLDS[region]}</summary>\n", *inside, "\n</details>\n"]
        lines += inside
    text = "\n".join(lines)
    return f"({cell.metadata.label})=\n\n{text}" if "label" in cell.metadata else text


def presented(cell: NotebookNode, blank: NotebookNode) -> list[NotebookNode]:
    """``cell``, tidied. A solution is folded under ``blank``, the cell that students get."""
    parts = passages(cell.source)
    solved = any(part.region == SOLUTION for part in parts)
    cell.source = _NOQA.sub("", "\n".join(line for p in parts for line in p.lines)).strip("\n")
    with suppress(SyntaxError):  # a cell with magics stays as it is
        cell.source = _without_captions(cell.source)
    if not solved:
        return [cell]
    cell.metadata.tags = [*cell.metadata.get("tags", []), "hide-input", SOLUTION_TAG]
    todo = _TODO.search(blank.source)
    cell.metadata.mystnb = {"code_prompt_show": f"Solution: {todo[1]}" if todo else "Solution"}
    return [new_code_cell(blank.source), cell]


def _without_captions(code: str) -> str:
    """Shorten ``show(figure, alt=…, caption=…)`` to ``show(figure)``, which still runs."""
    short = code
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(func=ast.Name(id="show"), args=[figure]):
                call, kept = (ast.get_source_segment(code, part) or "" for part in (node, figure))
                gap = "\n    " if "\n" in kept else ""
                short = short.replace(call, f"show({gap}{kept}{gap[:1]})")
    return short


def with_picture(output: NotebookNode, outdir: Path, docname: str) -> NotebookNode:
    """A picture from ``show`` as HTML. Other outputs pass through."""
    if "page" not in output.get("metadata", {}):
        return output
    return new_output("display_data", {"text/html": pictures.as_html(output, outdir, docname)})
