"""The class list: who each submission is from, and the gradebook that goes back.

The layouts are those read by Canvas's ``lib/gradebook_importer.rb`` and by Moodle's
``mod/assign/feedback/offline/importgradeslib.php``.
"""

import codecs
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from labkit.marking.marks.results import Result, counted
from labkit.marking.submissions.platforms import Sender
from labkit.marking.submissions.uploads import Parts, Upload
from labkit.sheets import as_text, number, read_sheet, titles, to_csv

_NAME = re.compile(r"student( name)?|(full|first|last|given|family|sur)? ?name")
_ID = re.compile(
    r"(student |user |sis user |sis login )?id( number)?|student number|identifier"
    r"|e-?mail( address)?|user ?name|login"
)
_NUMBER = re.compile(r"-|-?[\d.,]+%?")  # these may start with a minus, yet are no formula


class Person(NamedTuple):
    """A student on the roster. ``id`` is from the first column of IDs, and ``ids`` from all."""

    row: int
    name: str
    id: str
    ids: set[str]
    late: bool

    @property
    def label(self) -> str:
        """The student's name in the reports."""
        return Sender(self.name, self.id).label


class Roster:
    """Canvas's gradebook export, Moodle's grading worksheet or a plain list.

    ``column`` is part of the title of the column that takes the marks.
    """

    def __init__(self, path: Path, column: str | None = None) -> None:
        self.header, self.rows = read_sheet(
            path, lambda row: any(_NAME.fullmatch(t) or _ID.fullmatch(t) for t in row)
        )
        if not self.header and any(len(row) > 1 for row in self.rows.values()):
            raise ValueError(f"{path} needs a header row with a column called name, id or email.")
        self.header = self.header or ["student"]
        self.bom = path.read_bytes().startswith(codecs.BOM_UTF8)
        self.titles = titles(self.header)
        self.kind = "list"
        if {"identifier", "grade"} <= set(self.titles):
            self.kind = "moodle"
        elif "section" in self.titles and (
            self.titles[:2] == ["student", "id"]
            or self.titles[:3] == ["lastname", "firstname", "id"]
        ):
            self.kind = "canvas"
        self.people = [person for place in self.rows if (person := self._person(place))]
        if not self.people:
            raise ValueError(f"{path} lists no students.")
        first: dict[str, int] = {}
        for person in self.people:
            if (row := first.setdefault(person.id or person.name, person.row)) != person.row:
                raise ValueError(f"{path}, row {person.row}: the same student as in row {row}.")
        self.ids = {key for person in self.people for key in person.ids}
        self.column = self._column(column)

    def match(
        self, students: Mapping[str, list[Upload]], senders: Mapping[Parts, Sender], platform: str
    ) -> dict[str, Person]:
        """Say who each of ``students`` is, leaving out those in any doubt."""
        claims: dict[tuple[int, bool], list[tuple[str, Person]]] = defaultdict(list)
        for name, files in students.items():
            sender = next((senders[file.parts] for file in files if file.parts in senders), None)
            if len(found := self._candidates(name, sender, platform)) == 1:
                claims[found[0].row, sender is None].append((name, found[0]))
        # One person may have a submission from the platform and another in a plain folder. If two
        # of the same kind match one person, one is somebody else's, so neither is taken.
        return dict(claim[0] for claim in claims.values() if len(claim) == 1)

    def gradebook(self, results: Sequence[Result]) -> str:
        """Return the roster with the marks filled in, scaled to its own maximum if it has one."""
        notebooks = Counter(result.notebook for result in results if result.notebook)
        if not notebooks:
            raise ValueError("No notebook of the course was handed in. Name it with --notebook.")
        notebook = notebooks.most_common(1)[0][0]
        marks = {r.student: r for r in counted(results) if r.notebook == notebook}
        header = self.header + ["score"] * (self.column == len(self.header))
        rows = {place: (row + [""])[: len(header)] for place, row in self.rows.items()}
        possible = [r[self.column] for r in rows.values() if "Points Possible" in r[0]]
        for person in self.people:
            row, result = rows[person.row], marks.get(person.label)
            absent = result is None or not (result.file or result.adjusted)
            if row[self.column].strip().upper() == "EX" or (absent and row[self.column].strip()):
                continue  # excused, or marked on the platform
            if result and result.unmarked:
                continue  # the score so far would be published as if the rest were zero
            top = number("".join(possible[:1]) or self._cell(person.row, "maximum grade"))
            score = result.score if result else 0
            if top and result and result.max_score:
                score *= top / result.max_score
            row[self.column] = f"{round(score, 2):g}"
        own = [title in ("notes", "feedback comments") for title in titles(header)]
        safe = [
            [
                c if keep or _NUMBER.fullmatch(c) else as_text(c)
                for c, keep in zip(row, own, strict=True)
            ]
            for row in rows.values()
        ]
        return to_csv([header, *safe], self.bom or self.kind == "list")

    def _cell(self, place: int, title: str) -> str:
        return self.rows[place][self.titles.index(title)] if title in self.titles else ""

    def _person(self, place: int) -> Person | None:
        cells = [
            (t, " ".join(c.split())) for t, c in zip(self.titles, self.rows[place], strict=True)
        ]
        name = " ".join(cell for title, cell in cells if _NAME.fullmatch(title) and cell)
        ids = [cell for title, cell in cells if _ID.fullmatch(title) and cell]
        ids = [re.sub(r"^(\d+)\.0$", r"\1", key) for key in ids]  # pandas writes 101 as 101.0
        if self.kind == "moodle":
            ids[:1] = [re.sub(r"^\D+", "", key) for key in ids[:1]] + ids[:1]  # "Participant 11"
        if name == "Points Possible" or not (name or ids):
            return None
        late = bool(re.search(r"\blate\b", self._cell(place, "status")))
        return Person(place, name, "".join(ids[:1]), {key.casefold() for key in ids}, late)

    def _column(self, wanted: str | None) -> int:
        if wanted is None and self.kind != "canvas":
            title = "grade" if self.kind == "moodle" else "score"
            return [*self.titles, title].index(title)
        choices = {
            place: title
            for place, title in enumerate(self.header)
            if self.kind != "canvas" or re.search(r"\(\d+\)\s*$", title)
        }
        found = [p for p, title in choices.items() if (wanted or "").lower() in title.lower()]
        if not choices:
            raise ValueError("The roster has no assignment's column. Publish it, and export again.")
        if len(found) != 1:
            raise ValueError(f"Pass --column with one of: {', '.join(choices.values())}.")
        return found[0]

    def _candidates(self, name: str, sender: Sender | None, platform: str) -> list[Person]:
        words = _words(sender.name if sender else name)
        if sender and platform == self.kind:
            # Moodle also numbers groups, and numbers afresh for each assignment: check the name.
            return [
                p
                for p in self.people
                if p.id == sender.id
                and (platform == "canvas" or "".join(_words(p.name)) in "".join(words))
            ]
        keys = {name.casefold()}
        if sender is None:  # an ID among other words, unless it could be a lab's number or a year
            keys |= {word for word in words if len(word) >= 5 and not word.isalpha()}
        elif platform == "gradescope":
            keys |= set(re.findall(r"\((.*?)\)", name.casefold()))
        elif self.kind == "list" and platform != "moodle":
            keys.add(sender.id)
        by_id = [p for p in self.people if keys & p.ids]
        return by_id or [p for p in self.people if words and _same_name(words, _words(p.name))]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold())


def _same_name(one: list[str], other: list[str]) -> bool:
    """Whether two names differ only in the order of their words, or by Canvas's joining them."""
    return sorted(one) == sorted(other) or one in (
        ["".join(other)],
        ["".join(other[-1:] + other[:-1])],
    )
