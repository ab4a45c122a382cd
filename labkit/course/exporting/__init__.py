"""Write a student's answers to the lab, called pieces, as a module that can be imported.

``pieces`` chooses the answers, ``sources`` finds their code, ``literals`` and ``writer`` write the
module, and ``trial`` checks it in a fresh process. ``loading`` imports it in a later chapter.
"""

import hashlib
import keyword
import os
import re
import sys
import textwrap
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from labkit.checks import EXERCISES, latest
from labkit.checks.notebook import shell, wrapped
from labkit.course.exporting import trial
from labkit.course.exporting.loading import import_lab
from labkit.course.exporting.pieces import LAB, choose
from labkit.course.exporting.sources import LiveNotebook
from labkit.course.exporting.writer import write_module
from labkit.files import write_atomically

__all__ = ["export", "import_lab"]

_ABOUT = "My pieces of the U-Net lab. Once this file is edited, labkit will not replace it."


def export(path: str | os.PathLike[str] = "mine.py") -> None:
    """Write the lab's pieces from this notebook to a module, and check it in a fresh process.

    The module holds your eight answers and the helpers that they use, and nothing that trains or
    prints. Its ``UNet()`` is built from your blocks. A skipped TODO becomes the reference piece.

    Raises:
        FileExistsError: If the file was edited, or holds a passed piece that would be lost.
        ValueError: If no TODO cell has run, or the module could not be imported.

    Example:
        >>> export("mine.py")  # outside a notebook
        Traceback (most recent call last):
        ValueError: Call this in a notebook. In a terminal, run: labkit export NOTEBOOK
    """
    if shell() is None:
        raise ValueError("Call this in a notebook. In a terminal, run: labkit export NOTEBOOK")
    try:
        finish(destination(path), draft())
    except (ValueError, OSError) as error:
        lines = wrapped(f"✗ {error}")
        vars(error)["_render_traceback_"] = lambda: lines  # IPython shows this as the traceback
        raise


def destination(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` if a module may be written there."""
    path = Path(path).expanduser()
    if path.suffix != ".py" or not path.stem.isidentifier() or keyword.iskeyword(path.stem):
        raise ValueError(f"Python could not import {path.name!r}. Choose a name such as mine.py.")
    installed = PathFinder.find_spec(path.stem, [p for p in sys.path if p.endswith("-packages")])
    if installed or path.stem in {"labkit", *sys.stdlib_module_names}:
        raise ValueError(f"{path.name} would hide the library {path.stem}. Choose another name.")
    _earlier_export(path)
    return path


def draft() -> dict[str, Any]:
    """Read the running IPython shell. Return the module's code and notes, as plain JSON data."""
    notebook = LiveNotebook(shell())
    if not any(EXERCISES[name].symbol in notebook.variables or name in latest for name in LAB):
        raise ValueError("No TODO cell of the U-Net lab has run: run the cells from the top first.")
    pieces = {name: choose(EXERCISES[name], notebook.variables) for name in LAB}
    code = write_module(notebook, pieces)
    about = {
        name: {"own": p.answer is not None, "passed": p.passed, "lost": p.lost, "notes": p.notes}
        for name, p in pieces.items()
    }
    return {"code": code, "pieces": about}


def finish(path: Path, drafted: dict[str, Any]) -> bool:
    """Check a draft, write it and print the results. Return whether nothing failed."""
    lines = trial.report(path, drafted["code"], drafted["pieces"])
    report, failed = "\n".join(lines), [line for line in lines if line.startswith("✗")]
    passed_before = re.findall(r"(?m)^# ✓ (TODO \d \(\w+\))", _earlier_export(path))
    if dropped := [todo for todo in passed_before if f"✓ {todo}" not in report]:
        refusal = (
            f"{path} is kept as it was. This export would lose work that passed there: "
            f"{', '.join(dropped)}. Get those TODOs to pass in this notebook (after a restart, run "
            "their cells again), or export under another name."
        )
        raise FileExistsError("\n".join([refusal, *failed]))
    text = f'"""{_ABOUT}"""\n\n{textwrap.indent(report, "# ")}\n\n{drafted["code"]}'
    write_atomically(path, f"{_stamp(text)}\n{text}")
    print(f"Wrote {path}, and checked it in a fresh Python:\n{report}")
    return not failed


def _stamp(text: str) -> str:
    return f"# labkit export, format 1, sha256 {hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _earlier_export(path: Path) -> str:
    """Return the text of the export at ``path``, if there is one. Refuse any other file."""
    if not path.exists():
        return ""
    # Read as text, so that git's or an editor's change of line ends does not count as an edit.
    stamp, _, text = path.read_text("utf-8-sig", errors="replace").partition("\n")
    if stamp != _stamp(text):
        how = "edited" if stamp.startswith("# labkit export") else "written"
        raise FileExistsError(f"{path} was {how} by hand, so it is kept. Choose another name.")
    return text
