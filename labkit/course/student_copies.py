"""Turning a solved notebook into the copy that a student fills in."""

from __future__ import annotations

import copy
import hashlib
import json
import re
from typing import TYPE_CHECKING

from labkit.course.cells import from_json
from labkit.course.claims import without_claims
from labkit.course.linked_files import links_in
from labkit.course.markers import CODE_PLACEHOLDER, SOLUTION, TEXT_PLACEHOLDER, passages, text_in
from labkit.course.points import CHECK, fill_in_metadata, stamp_of

if TYPE_CHECKING:  # nbformat takes seconds to load, and marking does not need it
    from nbformat import NotebookNode

FORMAT = 1

_TODO_HEADING = re.compile(r"^#+ +([\w -]*TODO(?: [A-Z]?\d+[a-z]?)?)", re.MULTILINE)
_BOOK = re.compile(r"^BOOK = .*$", re.MULTILINE)

# Only these survive: editors and extensions keep outputs and old versions of a cell in the rest.
_NOTEBOOK_METADATA = ("kernelspec", "language_info")
_CELL_METADATA = ("nbgrader", "tags", "label", "jupyter")  # the last one folds a cell


def student_copy(notebook: NotebookNode, book: str = "", *, claims: bool = True) -> NotebookNode:
    """Return a stamped copy of ``notebook`` with no solution in its code, outputs or metadata.

    Each region from ``### BEGIN SOLUTION`` to ``### END SOLUTION`` becomes a ``raise`` that names
    the TODO, as the heading above it does. ``HIDDEN TESTS`` and ``MARK SCHEME`` regions go, and so
    do cells tagged ``slide-only``.

    Args:
        notebook: A solved notebook, which is left as it is.
        book: The published book's address, from which the setup cell installs labkit on Colab.
        claims: Whether to keep each ``assert`` that has no message. In labkit's own notebooks
            those guard what the book claims, and are left out.

    Raises:
        ValueError: If markers are unknown or don't pair up, or a solution cell has none.

    Example:
        >>> from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
        >>> code = "def f(x):\\n    ### BEGIN SOLUTION\\n    return 2 * x\\n    ### END SOLUTION"
        >>> solved = new_notebook(cells=[new_markdown_cell("### TODO 1"), new_code_cell(code)])
        >>> print(student_copy(solved).cells[1].source)
        def f(x):
            # YOUR CODE HERE
            raise NotImplementedError("TODO 1 is not filled in yet")
    """
    student = copy.deepcopy(notebook)
    fill_in_metadata(student.cells)
    stamp = stamp_of(from_json(student).cells)
    label, kept = "This TODO", []
    for number, cell in enumerate(student.cells, start=1):
        if "slide-only" in cell.metadata.get("tags", []):
            continue
        if cell.cell_type == "markdown":
            label = [label, *_TODO_HEADING.findall(cell.source)][-1]
        was_blank = not cell.source.strip()
        try:
            _remove_solutions(cell, label)
            if cell.cell_type == "code" and not claims and not _earns_points(cell):
                cell.source = without_claims(cell.source)
        except ValueError as error:
            raise ValueError(f"cell {number}: {error}") from None
        if book and cell.cell_type == "code":
            cell.source = f"BOOK = {json.dumps(book)}".join(_BOOK.split(cell.source))
        if cell.source or was_blank or "nbgrader" in cell.metadata:
            kept.append(cell)
    student.cells = kept
    student.metadata = _only(student.metadata, _NOTEBOOK_METADATA)
    student.metadata["labkit"] = {"format": FORMAT, "sha256": _digest(student), "stamp": stamp}
    return student


def is_untouched(notebook: NotebookNode) -> bool:
    """Say whether ``notebook`` is a student copy in which nobody has typed."""
    return notebook.metadata.get("labkit", {}).get("sha256") == _digest(notebook)


def require_all_points_marked(notebook: NotebookNode) -> None:
    """Raise ``ValueError`` if a cell has points that neither a check nor an answer can earn."""
    unmarked = [
        f"cell {number} ({grading.get('grade_id')}, worth {grading['points']:g})"
        for number, cell in enumerate(notebook.cells, start=1)
        if _earns_points(cell) and (grading := cell.metadata.nbgrader)
        if grading.get("task")
        or (cell.cell_type == "code" and not CHECK.search(text_in(cell.source, "")))
    ]
    if unmarked:
        raise ValueError(
            f"labkit would not mark {', '.join(unmarked)}. It gives points to a cell that calls "
            "`check`, and to a Markdown cell with a solution, but not to nbgrader's tests, tasks "
            "or manually graded code. Rewrite these cells so, or give them 0 points."
        )


def _earns_points(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("points"))


def _digest(notebook: NotebookNode) -> str:
    sources = [cell.source for cell in notebook.cells]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()


def _only(metadata: NotebookNode, keys: tuple[str, ...]) -> dict[str, object]:
    return {key: metadata[key] for key in keys if key in metadata}


def _remove_solutions(cell: NotebookNode, label: str) -> None:
    """Remove a cell's marked regions, and the outputs, metadata and pictures that may show them."""
    stub = [TEXT_PLACEHOLDER]
    if cell.cell_type == "code":
        stub = [CODE_PLACEHOLDER, f'raise NotImplementedError("{label} is not filled in yet")']
        cell.outputs, cell.execution_count = [], None
    parts, lines = passages(cell.source), []
    if cell.metadata.get("nbgrader", {}).get("solution") and SOLUTION not in (p[0] for p in parts):
        raise ValueError("put its solution between ### BEGIN SOLUTION and ### END SOLUTION.")
    for part in parts:
        if part.region == SOLUTION:
            lines += [part.indent + line for line in stub]
        elif not part.region:
            lines += part.lines
    cell.source = "\n".join(lines)
    cell.metadata = _only(cell.metadata, _CELL_METADATA)
    for name in list(cell.get("attachments", {})):
        if f"attachment:{name}" not in links_in(cell.source):
            del cell.attachments[name]
