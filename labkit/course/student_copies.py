"""Turning a solved notebook into the copy that a student fills in."""

import copy
import hashlib
import json
import re
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

FORMAT = 1

_REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
_KNOWN = "|".join(region.replace(" ", "[ _-]*") for region in _REGIONS)
_MARKER = re.compile(rf"(\s*)(?:#+|=+|<!--)\s*(BEGIN|END)[ _-]*({_KNOWN})\W*", re.IGNORECASE)
_STRAY_MARKER = re.compile(rf"(BEGIN|END)[ _-]*({_KNOWN})|(?i:#\s*(begin|end)\W*({_KNOWN}))")
# Any other BEGIN or END in capitals, and otter-grader's marks at the end of a line.
_UNKNOWN_MARKER = re.compile(
    r"(^\W*|#\s*)(BEGIN|END)([ _-]+\w|\W*$)|#\s*(SOLUTION( NO PROMPT)?|HIDDEN( TESTS?)?)\W*$"
    r"|^\s*###\s*(HASHED_)?AUTOTEST"
)
_TODO_HEADING = re.compile(r"^#+ +([\w -]*TODO(?: [A-Z]?\d+)?)", re.MULTILINE)
_REPOSITORY = re.compile(r"^REPOSITORY = .*$", re.MULTILINE)

# Only these survive: editors and extensions keep outputs and old versions of a cell in the rest.
_NOTEBOOK_METADATA = ("kernelspec", "language_info")
_CELL_METADATA = ("nbgrader", "tags", "label", "jupyter")  # the last one folds a cell


def student_copy(notebook: NotebookNode, repository: str = "") -> NotebookNode:
    """Return a copy of ``notebook`` with no solution in its code, outputs or metadata.

    Each region from ``### BEGIN SOLUTION`` to ``### END SOLUTION`` becomes a ``raise`` that names
    the TODO, as the heading above it does. ``HIDDEN TESTS`` and ``MARK SCHEME`` regions go, and so
    do cells tagged ``slide-only``.

    Args:
        notebook: A solved notebook, which is left as it is.
        repository: The course's git address, from which the setup cell installs labkit on Colab.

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
    student = nbformat.from_dict(copy.deepcopy(notebook))
    student.metadata = _only(student.metadata, _NOTEBOOK_METADATA)
    label = "This TODO"
    for number, cell in enumerate(student.cells, start=1):
        if cell.cell_type == "markdown":
            label = [label, *_TODO_HEADING.findall(cell.source)][-1]
        try:
            cell.source = _without_solutions(cell, label)
        except ValueError as error:
            raise ValueError(f"cell {number}: {error}") from None
        cell.metadata = _only(cell.metadata, _CELL_METADATA)
        for name in list(cell.get("attachments", {})):
            if not any(form in cell.source for form in (name, quote(name))):
                del cell.attachments[name]  # a picture that only the solution showed
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            if repository:
                setting = f"REPOSITORY = {json.dumps(repository)}"
                cell.source = setting.join(_REPOSITORY.split(cell.source))
    student.cells = [c for c in student.cells if "slide-only" not in c.metadata.get("tags", [])]
    student.metadata["labkit"] = {"format": FORMAT, "sha256": _digest(student)}
    return student


def is_untouched(notebook: NotebookNode) -> bool:
    """Say whether ``notebook`` is a student copy in which nobody has typed."""
    return notebook.metadata.get("labkit", {}).get("sha256") == _digest(notebook)


def _digest(notebook: NotebookNode) -> str:
    sources = [cell.source for cell in notebook.cells]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()


def _only(metadata: NotebookNode, keys: tuple[str, ...]) -> NotebookNode:
    return NotebookNode({key: metadata[key] for key in keys if key in metadata})


def _without_solutions(cell: NotebookNode, label: str) -> str:
    stub = ["# YOUR CODE HERE", f'raise NotImplementedError("{label} is not filled in yet")']
    if cell.cell_type != "code":
        stub = ["YOUR ANSWER HERE"]
    lines: list[str] = []
    inside, found = "", False
    for number, line in enumerate(cell.source.split("\n"), start=1):
        if marker := _MARKER.fullmatch(line):
            indent, word = marker[1], marker[2].upper()
            region = next(name for name in _REGIONS if name[0] == marker[3][0].upper())
            if inside != (region if word == "END" else ""):
                other = f"END {inside}" if inside else "BEGIN"
                raise ValueError(f"line {number} has {word} {region} with no {other} before it.")
            inside = region if word == "BEGIN" else ""
            if inside == "SOLUTION":
                lines += [indent + text for text in stub]
                found = True
        elif _STRAY_MARKER.search(line):
            raise ValueError(f"put the marker in line {number} on a line of its own, after ###.")
        elif not inside:
            if _UNKNOWN_MARKER.search(line):
                raise ValueError(
                    f"line {number} looks like a marker, but labkit knows only BEGIN and END of "
                    f"{', '.join(_REGIONS)}. Use one of those, or reword: {line.strip()}"
                )
            lines.append(line)
    if inside:
        raise ValueError(f"BEGIN {inside} has no END {inside} after it.")
    if not found and cell.metadata.get("nbgrader", {}).get("solution"):
        raise ValueError("put its solution between ### BEGIN SOLUTION and ### END SOLUTION.")
    return "\n".join(lines)
