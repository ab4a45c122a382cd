"""The class list, and who on it a name or an ID could mean.

The layouts are those of Canvas's ``lib/gradebook_exporter.rb`` and of Moodle's
``mod/assign/gradingtable.php``.
"""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from labkit.marking.submissions.platforms import Sender
from labkit.sheets import number, read_sheet, titles

NAME = re.compile(r"student( name)?|(full|first|last|given|family|sur)? ?name")
ID = re.compile(
    r"(student |user |sis user |sis login )?id( number)?|student number|identifier"
    r"|e-?mail( address)?|user ?name|login"
)
_OWN_ID = {"canvas": "id", "moodle": "identifier"}  # the ID that is in a platform's file names
_ASSIGNMENT = re.compile(r".*\(\d+\)")  # the title of an assignment's column in Canvas
_OUT_OF = re.compile(r"(?:total pts|maxpoints): ?([\d.,]+)")  # in Blackboard's and Brightspace's
_NO_GROUP = re.compile(r"Default group|(Not a m|M)ember of (any|more than one) group.*")


class Person(NamedTuple):
    """A student on the roster.

    Attributes:
        id: From the platform's own column, or else the first of IDs.
        ids: From every such column, in lower case.
        status: What Moodle says of their submission.
    """

    row: int
    name: str
    id: str
    ids: frozenset[str]
    group: str = ""
    status: str = ""

    @property
    def label(self) -> str:
        """The student's name in the reports."""
        return Sender(self.name, self.id).label


class Roster:
    """Canvas's gradebook export, Moodle's grading worksheet or a plain list.

    Args:
        column: Part of the title of the column that takes the marks.

    Attributes:
        kind: ``canvas``, ``moodle`` or ``list``.
        column: The place of the column that takes the marks, which may be one past the last.
        maximum: What the platform marks the assignment out of, if it says.
    """

    def __init__(self, path: Path, column: str | None = None) -> None:
        header, self.rows = read_sheet(
            path, lambda row: any(NAME.fullmatch(title) or ID.fullmatch(title) for title in row)
        )
        if not header and any(len(row) > 1 for row in self.rows.values()):
            raise ValueError(f"{path} needs a header row with a column called name, id or email.")
        self.header = header or ["student"]
        self.titles = titles(self.header)
        self.kind = "list"
        if {"identifier", "grade"} <= set(self.titles):
            self.kind = "moodle"
        elif {"id", "section"} <= set(self.titles) and {"student", "lastname"} & set(self.titles):
            self.kind = "canvas"
            if not any(map(_ASSIGNMENT.fullmatch, self.titles)):
                raise ValueError(
                    f"{path} has no assignment's column. Publish it, and export again."
                )
        self.people = [person for place in self.rows if (person := self._person(place))]
        if not self.people:
            raise ValueError(f"{path} lists no students.")
        self.column = self._column(column)
        self.maximum = self._maximum(path)

        self._by_id: dict[str, set[Person]] = defaultdict(set)
        self._by_name: dict[str, set[Person]] = defaultdict(set)
        first: dict[str, int] = {}
        for person in self.people:
            if not words(person.label):
                raise ValueError(
                    f"{path}, row {person.row}: {person.label!r} is not a student, since it has "
                    "no letter or digit. Remove the row."
                )
            if (row := first.setdefault(person.id or person.name, person.row)) != person.row:
                raise ValueError(f"{path}, row {person.row}: the same student as in row {row}.")
            for key in person.ids:
                self._by_id[key].add(person)
            parts = words(person.name)  # Canvas joins them, starting from either name
            joined = ["".join(parts[start:] + parts[:start]) for start in range(len(parts))]
            for key in [*joined, _name_key(person.name)] if parts else ():
                self._by_name[key].add(person)

    def with_id(self, key: str) -> set[Person]:
        """Return those who have this ID, user name or email address."""
        return self._by_id.get(key.casefold(), set())

    def with_name(self, name: str) -> set[Person]:
        """Return those who have this name, whatever its case, punctuation and order of words."""
        return self._by_name.get(_name_key(name), set())

    def has(self, text: str) -> bool:
        """Whether this is a student's name or ID. A short number could be a section's or a year."""
        is_short_number = text.isdigit() and len(text) < 5
        return bool(self.with_name(text) or (self.with_id(text) and not is_short_number))

    def fit(self, sender: Sender) -> int:
        """Give 2 if one student has the sender's ID and name, 1 if one has the ID, and else 0."""
        found = self.with_id(sender.id or sender.name)
        return 2 if found & self.with_name(sender.name) else min(len(found), 1)

    def _cell(self, place: int, title: str) -> str:
        return self.rows[place][self.titles.index(title)].strip() if title in self.titles else ""

    def _person(self, place: int) -> Person | None:
        cells = list(zip(self.titles, (" ".join(c.split()) for c in self.rows[place]), strict=True))
        name = " ".join(cell for title, cell in cells if NAME.fullmatch(title) and cell)
        cells.sort(key=lambda pair: pair[0] != _OWN_ID.get(self.kind))
        ids = [cell for title, cell in cells if ID.fullmatch(title) and cell]
        ids = [re.sub(r"^(\d+)\.0$", r"\1", key) for key in ids]  # pandas writes 101 as 101.0
        if self.kind == "moodle":
            ids[:1] = [re.sub(r"^\D+", "", key) for key in ids[:1]] + ids[:1]  # "Participant 11"
        if not any(ids[:1]) and (self.kind != "list" or name.casefold() in ("", "points possible")):
            return None
        group = self._cell(place, "group")
        if self.kind == "list" or _NO_GROUP.fullmatch(group):  # on a list, it may be a tutorial
            group = ""
        status = self._cell(place, "status") if self.kind == "moodle" else ""
        return Person(
            place, name, "".join(ids[:1]), frozenset(map(str.casefold, ids)), group, status
        )

    def _column(self, wanted: str | None) -> int:
        if self.kind == "moodle":
            return self.titles.index("grade")
        if wanted is None and self.kind == "list":
            return [*self.titles, "score"].index("score")
        choices = [
            place
            for place, title in enumerate(self.titles)
            if (_ASSIGNMENT.fullmatch(title) or self.kind == "list")
            and not (NAME.fullmatch(title) or ID.fullmatch(title))
        ]
        (part,) = titles([wanted or ""])
        found = [place for place in choices if self.titles[place].rsplit(" (", 1)[0] == part]
        found = found or [place for place in choices if part in self.titles[place]]
        if len(found) != 1:
            names = ", ".join(self.header[place] for place in choices) or "(the roster has none)"
            raise ValueError(f"Pass --column with one of: {names}.")
        return found[0]

    def _maximum(self, path: Path) -> float | None:
        """Read Moodle's column, Canvas's row with points and no student, or the column's title."""
        if self.kind == "moodle" and "scale" in self.titles:
            raise ValueError(f"{path} grades on a scale. Set the grade's type to Point in Moodle.")
        students = {person.row for person in self.people}
        cells = {self._cell(place, "maximum grade") for place in students}
        for place in self.rows.keys() - students:
            cells.update(self.rows[place][self.column : self.column + 1])
        cells.update(_OUT_OF.findall("".join(self.titles[self.column : self.column + 1])))
        values = {number(cell) for cell in cells if re.search(r"\d", cell)}
        if (values or self.kind != "list") and not (len(values) == 1 and all(values)):
            raise ValueError(
                f"{path} does not say what the assignment is out of, as one number above 0 in "
                '"Points Possible" or "Maximum Grade". Set its points, and export again.'
            )
        return values.pop() if values else None


def words(text: str) -> list[str]:
    """Split at all but letters, digits and combining marks, which tell many names apart."""
    text = unicodedata.normalize("NFC", re.sub("['’]", "", text.casefold()))  # platforms drop these
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()


def _name_key(name: str) -> str:
    return " ".join(sorted(words(name)))
