"""The pictures and data files that go out with a notebook: those that its kept cells refer to."""

import html
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from labkit.course.cells import Cell, is_inside

_LINKS = [
    r"\]\(\s*<([^>\n]+)>",  # [text](<a b.png>)
    r"\]\(\s*((?:[^()\n\"]|\([^()\n]*\))+)",  # [text](a.png "title")
    r"(?m)^ *\[[^\]\n]+\]: *(\S+)",  # [label]: a.png
    r"""\b(?:src|href) *= *["']([^"'\n]+)""",
]
# A string, and what stands before it if it is being read, as in np.load("a.npy") or open("a.txt").
_STRING = re.compile(
    r"""((?:read\w*|load\w*|open|genfromtxt)\(\s*)?["']([^"'\n]+)["'](, *(?:mode=)?["'][wax])?"""
)
_PAGES = (".ipynb", ".md")  # a link to one of these leads to another chapter


def links_in(markdown: str) -> set[str]:
    """Return the target of each link and picture in a cell's text."""
    targets = (target for pattern in _LINKS for target in re.findall(pattern, markdown))
    return {unquote(html.unescape(target)).strip() for target in targets}


def linked_files(released: Sequence[Cell], solved: Path, all_code: str) -> dict[str, bytes]:
    """Read the files that a student's notebook needs, by their path from the ``solved`` folder.

    Those are the files that its text links to, and those that its code reads. A file that
    ``all_code``, the whole course's, names in any other way may hold a solution's output.
    """
    others = {name for read, name, write in _STRING.findall(all_code) if write or not read}
    names = set()
    for cell in released:
        if cell.is_code:
            names |= {name for _, name, _ in _STRING.findall(cell.source)} - others
        else:
            names |= {re.split("[#?]", link)[0] for link in links_in(cell.source)}
    found = {Path(os.path.normpath(name)) for name in names if os.path.isfile(solved / name)}
    found = {path for path in found if path.suffix not in _PAGES}
    if outside := sorted(str(path) for path in found if not is_inside(path)):
        raise ValueError(f"students would not have {', '.join(outside)}. Move it into {solved}.")
    return {path.as_posix(): (solved / path).read_bytes() for path in sorted(found)}
