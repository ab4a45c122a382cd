"""What ``labkit release`` remembers of the student notebooks that it replaces.

Students still hand those in. The marker needs their demonstration cells, to skip them, their text,
to tell it from a written answer, and the TODOs that they had before there were stamps.
"""

import json
from pathlib import Path
from typing import NamedTuple

from labkit.course.cells import Notebook
from labkit.course.markers import CODE_PLACEHOLDER
from labkit.course.points import exercise_points

FORMAT = 1


class Earlier(NamedTuple):
    """The contents of a course's ``earlier/NOTEBOOK.json``.

    Attributes:
        cells: The demonstration cells that today's notebook no longer has.
        lines: The lines of text that it no longer has, if it has written questions.
        unstamped: The exercises of the last release that had no stamp, if there was one.
    """

    cells: list[str]
    lines: list[str]
    unstamped: list[str] | None = None


def read_earlier(path: Path) -> Earlier:
    """Read a file of ``earlier/``, which need not exist."""
    if not path.exists():
        return Earlier([], [])
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] != FORMAT:
            raise ValueError("it is from a newer labkit")
        return Earlier(saved["cells"], saved["lines"], saved["unstamped"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} cannot be read: {error}.") from None


def remember(path: Path, old: Notebook, new: Notebook) -> dict[Path, bytes]:
    """Map ``path`` to its contents once ``new`` has replaced ``old``, if the file is needed."""
    known = read_earlier(path)
    earlier = Earlier(
        _less(known.cells + demonstrations(old), demonstrations(new)),
        _less(known.lines + _text_around_answers(old), _text_around_answers(new)),
        list(exercise_points(old.cells)) if old.stamp is None else known.unstamped,
    )
    text = json.dumps({"format": FORMAT, **earlier._asdict()}, indent=1, ensure_ascii=False)
    return {path: f"{text}\n".encode()} if path.exists() or earlier != Earlier([], []) else {}


def demonstrations(released: Notebook) -> list[str]:
    """Return the code cells that are neither a TODO nor a check that earns points."""
    return [c.source for c in released.code if not c.points and CODE_PLACEHOLDER not in c.source]


def _text_around_answers(released: Notebook) -> list[str]:
    text = [cell for cell in released.cells if not cell.is_code]
    lines = [line.strip() for cell in text for line in cell.source.splitlines()]
    return lines if any(cell.points is not None for cell in text) else []


def _less(items: list[str], current: list[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if item not in current]
