"""A notebook as plain values: what is left of an ``.ipynb`` file without its outputs."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

MAX_NOTEBOOK_MB = 100
MAX_CODE_CHARACTERS = 2_000_000

_PASTED_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]*")  # Colab keeps it in the text


class Cell(NamedTuple):
    """One cell.

    Attributes:
        number: Its place among all cells, from 1.
        ran: Its execution count, or 0.
        ids: Those that nbgrader, Colab and Jupyter gave it, in that order.
        points: What its nbgrader metadata says that it is worth, if it is graded.
    """

    number: int
    source: str
    ran: int = 0
    is_code: bool = True
    ids: tuple[str, ...] = ()
    points: float | None = None


class Notebook(NamedTuple):
    """A notebook's cells, and what ``labkit release`` wrote into it.

    Attributes:
        stamp: A hash for each thing that earns points, or ``None`` if it was not stamped.
        files: The hash of each file that was released with it, by its path from the notebook.
    """

    cells: list[Cell]
    stamp: dict[str, str] | None = None
    files: Mapping[str, str] = {}

    @property
    def code(self) -> list[Cell]:
        """Its code cells."""
        return [cell for cell in self.cells if cell.is_code]


def open_notebook(path: Path) -> Notebook:
    """Read a notebook file. A ``ValueError`` names the file and says what is wrong with it."""
    try:
        if path.stat().st_size > MAX_NOTEBOOK_MB * 10**6:
            raise ValueError(f"it is larger than {MAX_NOTEBOOK_MB} MB")
        return read_notebook(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {error}.") from None


def read_notebook(data: bytes) -> Notebook:
    """Read the bytes of a notebook in format 3 or 4, whatever its metadata lacks."""
    if not data.strip():
        raise ValueError("the file is empty")
    try:
        notebook = from_json(json.loads(data))
    except ValueError as error:
        raise ValueError(f"it is damaged, or not a notebook: {error}") from None
    except (TypeError, KeyError, AttributeError, RecursionError):
        raise ValueError("it is JSON, but has no list of notebook cells") from None
    if sum(len(cell.source) for cell in notebook.code) > MAX_CODE_CHARACTERS:
        raise ValueError(f"it holds over {MAX_CODE_CHARACTERS:,} characters of code")
    return notebook


def from_json(parsed: Mapping[str, Any]) -> Notebook:
    """Convert a notebook that ``json`` or ``nbformat`` has parsed."""
    sheets = [parsed] if "cells" in parsed else parsed["worksheets"]
    cells = [cell for sheet in sheets for cell in sheet["cells"]]
    stamp, files = None, {}
    with suppress(KeyError, TypeError, ValueError):
        ours = parsed["metadata"]["labkit"]
        stamp = dict(ours["stamp"])
        files = {name: ours["files"][name] for name in ours["files"] if is_inside(Path(name))}
    numbered = [_cell(number, cell) for number, cell in enumerate(cells, start=1)]
    return Notebook(numbered, stamp, files)


def is_inside(path: Path) -> bool:
    """Whether ``path`` stays within the folder that it starts from."""
    return not path.anchor and ".." not in path.parts


def _cell(number: int, cell: Mapping[str, Any]) -> Cell:
    source = "".join(cell.get("source") or cell.get("input") or "")
    is_code, ids, points = cell.get("cell_type") == "code", [cell.get("id")], None
    with suppress(AttributeError, KeyError):  # its metadata is missing, or of another shape
        ids.insert(0, cell["metadata"].get("id"))
        grading = cell["metadata"]["nbgrader"]
        ids.insert(0, grading.get("grade_id"))
        points = grading.get("points", 0) if grading.get("grade") or grading.get("task") else None
    if not is_code:
        source = _PASTED_PICTURE.sub("a picture: see the notebook", source).replace("\xa0", " ")
    ran = cell.get("execution_count")
    known = tuple(key for key in ids if isinstance(key, str))
    return Cell(number, source, ran if isinstance(ran, int) else 0, is_code, known, points)
