"""The ``BEGIN … END`` lines around what students do not get, and what they get in its place."""

import re
from typing import NamedTuple

SOLUTION, MARK_SCHEME = "SOLUTION", "MARK SCHEME"
REGIONS = (SOLUTION, "HIDDEN TESTS", MARK_SCHEME)
CODE_PLACEHOLDER, TEXT_PLACEHOLDER = "# YOUR CODE HERE", "YOUR ANSWER HERE"

_KNOWN = "|".join(region.replace(" ", "[ _-]*") for region in REGIONS)
_MARKER = re.compile(rf"(\s*)(?:#+|=+|<!--)\s*(BEGIN|END)[ _-]*({_KNOWN})\W*", re.IGNORECASE)
_MISPLACED = re.compile(rf"(BEGIN|END)[ _-]*({_KNOWN})|(?i:#\s*(begin|end)\W*({_KNOWN}))")
_OTTER = re.compile(
    r"^\W*((BEGIN|END) (QUESTION|TESTS|PROMPT|ASSIGNMENT)|ASSIGNMENT CONFIG)\b"
    r"|#\s*(SOLUTION( NO PROMPT)?|HIDDEN( TESTS?)?)\W*$"
)
_UNKNOWN = re.compile(
    r"(^\W*|#\s*)(BEGIN|END)([ _-]+\w|\W*$)|^\s*###\s*(HASHED_)?AUTOTEST"
    r"|(?i:^\W*begin\W+(marking\W+scheme|rubric|(model\W+)?answers?)\W*$)"
)


class Passage(NamedTuple):
    """Some lines of a cell, the region that they are in (or ``""``), and its markers' indent."""

    region: str
    lines: list[str]
    indent: str = ""


def passages(source: str) -> list[Passage]:
    """Split a cell's text at its markers.

    Raises:
        ValueError: If a marker is unknown or has no partner, since a solution could then leak.
    """
    found = [Passage("", [])]
    for number, line in enumerate(source.split("\n"), start=1):
        inside = found[-1].region
        if marker := _MARKER.fullmatch(line):
            word = marker[2].upper()
            region = next(name for name in REGIONS if name[0] == marker[3][0].upper())
            if inside != (region if word == "END" else ""):
                other = f"END {inside}" if inside else "BEGIN"
                raise ValueError(f"line {number} has {word} {region} with no {other} before it.")
            found.append(Passage(region if word == "BEGIN" else "", [], marker[1]))
        elif _MISPLACED.search(line):
            raise ValueError(f"put the marker in line {number} on a line of its own, after ###.")
        elif not inside and (_OTTER.search(line) or _UNKNOWN.search(line)):
            kind = "one of otter-grader's markers" if _OTTER.search(line) else "a marker"
            raise ValueError(
                f"line {number} looks like {kind}: {line.strip()!r}. labkit knows only BEGIN and "
                f"END of {', '.join(REGIONS)}, within one cell. Use one of those, or reword it."
            )
        else:
            found[-1].lines.append(line)
    if found[-1].region:
        raise ValueError(f"BEGIN {found[-1].region} has no END {found[-1].region} after it.")
    return found


def text_in(source: str, region: str) -> str:
    """Return what a cell has in one kind of region or, given ``""``, outside them all."""
    chosen = [passage for passage in passages(source) if passage.region == region]
    return "\n".join(line for passage in chosen for line in passage.lines).strip()
