"""The one record of marks given by hand: a file of entries that only ever grows.

An entry names the entries that it replaces, which are those that its marker saw. Two entries that
nothing replaces, and that give different points, are a conflict. So merging two markers' ledgers
is just taking the entries of both.
"""

import json
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from labkit.marking.marks.results import Given, Key, Result

OWNER = "owner"
_TICK_BOX = re.compile(r"\W*?([-−]?\d+(?:\.\d+)?) (?:points?|marks?)\b[:,]? *(.+)")


@dataclass(frozen=True)
class Entry:
    """One decision of a marker's.

    Attributes:
        student: Whose mark it is. It is empty for a change to the task's rubric. For the task
            ``OWNER`` it is a file's key, and ``comment`` names the owners, one on each line.
        answer: The digest of the answer that was read.
        points: The mark, if it is not the sum of ``lines``.
        lines: The rubric's lines that were ticked or changed, with their points at the time.
        by: The marker, or the spreadsheet if ``from_sheet``.
        undoes: The entry that this one takes back.
    """

    student: str
    notebook: str
    task: str
    answer: str = ""
    points: float | None = None
    lines: dict[str, float] = field(default_factory=dict)
    comment: str = ""
    by: str = ""
    from_sheet: bool = False
    replaces: list[str] = field(default_factory=list)
    undoes: str = ""
    when: str = ""
    id: str = ""

    @property
    def key(self) -> Key:
        """What the entry is about."""
        return self.student, self.notebook, self.task

    @property
    def is_mark(self) -> bool:
        """Whether it gives points."""
        return self.points is not None or bool(self.lines)

    @property
    def is_blank(self) -> bool:
        """Whether it gives neither points nor a comment, and so clears what it replaces."""
        return not (self.is_mark or self.comment)


def key_of(result: Result, task: str) -> Key:
    """Return the key under which a new mark for one of a student's tasks goes."""
    return result.keys_of(task)[-1]


def owner_entry(file: str, names: str) -> Entry:
    """Return the entry that gives a file to ``names``, which semicolons or lines separate."""
    owners = filter(None, map(str.strip, re.split("[;\n]", names)))
    return Entry(file, "", OWNER, comment="\n".join(owners))


class Rubric:
    """A task's mark scheme: the solved notebook's ``text``, with the markers' ``changes``.

    Attributes:
        original: The points of each line to tick, in the text.
        lines: The same, after the changes.
        guidance: The rest of the text.
    """

    def __init__(self, text: str, changes: list[Entry]) -> None:
        self.changes, self.guidance = changes, ""
        self.original: dict[str, float] = {}
        unwrapped = re.sub(r"\n +(?=[^\W\d])", " ", text)  # an indented word continues its line
        for line in filter(str.strip, unwrapped.splitlines()):
            if box := _TICK_BOX.fullmatch(" ".join(line.split())):
                self.original[box[2]] = float(box[1].replace("−", "-"))
            else:
                self.guidance += f"{line}\n"
        self.lines = self.original | {line: n for e in changes for line, n in e.lines.items()}

    def disputed(self, line: str) -> bool:
        """Whether two markers gave a line different points."""
        return len({change.lines[line] for change in self.changes if line in change.lines}) > 1

    def points(self, entry: Entry, most: float) -> float | None:
        """Return an entry's mark under this rubric, or ``None`` if it cannot be added up."""
        if entry.points is not None:
            return entry.points
        if any(line not in self.lines or self.disputed(line) for line in entry.lines):
            return None
        return round(min(max(sum(self.lines[line] for line in entry.lines), 0), most), 6)


class Ledger:
    """The entries in a ledger's file. Hold ``lock``, and ``refresh``, before you ``add``."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, FileLock(path.with_suffix(".lock"))
        self.entries: dict[str, Entry] = {}
        self._by_key: dict[Key, list[Entry]] = defaultdict(list)
        self._read = 0  # bytes
        self.refresh()

    def refresh(self) -> list[Entry]:
        """Read and return the entries added since. A line that a crash cut short is left out."""
        if not self.path.exists():
            return []
        if self.path.stat().st_size < self._read:
            raise ValueError(f"{self.path} was replaced while in use. Start labkit again.")
        with self.path.open("rb") as file:
            file.seek(self._read)
            *lines, _ = file.read().split(b"\n")
        try:
            entries = [Entry(**json.loads(line)) for line in lines]
        except (ValueError, TypeError):
            raise ValueError(f"{self.path} is damaged. Restore it from a copy.") from None
        self._read += sum(len(line) + 1 for line in lines)
        for entry in entries:
            self.entries[entry.id] = entry
            self._by_key[entry.key].append(entry)
        return entries

    def add(self, entries: Iterable[Entry]) -> list[Entry]:
        """Put entries on the disk, giving each a time and an id unless it has them."""
        now = datetime.now().astimezone().isoformat(" ", "seconds")
        stamped = [e if e.id else replace(e, when=now, id=uuid.uuid4().hex[:16]) for e in entries]
        with self.path.open("ab") as file:
            file.truncate(self._read)
            file.write("".join(json.dumps(asdict(entry)) + "\n" for entry in stamped).encode())
            file.flush()
            os.fsync(file.fileno())
        return self.refresh()

    def history(self, *keys: Key) -> list[Entry]:
        """Return the entries about one thing, which may have had several keys."""
        return [entry for key in keys for entry in self._by_key.get(key, ())]

    def current(self, *keys: Key) -> list[Entry]:
        """Return those of the ``history`` that no other replaces."""
        history = self.history(*keys)
        replaced = {old for entry in history for old in entry.replaces}
        return [entry for entry in history if entry.id not in replaced]

    @property
    def files(self) -> list[str]:
        """The keys of the files whose owners a marker has named."""
        return [key[0] for key in self._by_key if key[2] == OWNER]

    def owners(self) -> dict[str, list[str]]:
        """Return the owners given to each unmatched file, where the markers agree."""
        said = {f: {e.comment for e in self.current((f, "", OWNER))} - {""} for f in self.files}
        return {
            file: [name for name in names.pop().splitlines() if name.casefold() != "nobody"]
            for file, names in said.items()
            if len(names) == 1
        }

    def rubric(self, result: Result, task: str) -> Rubric:
        """Return the rubric by which one of a result's tasks is marked."""
        return Rubric(result.task(task).rubric, self.current(("", result.notebook, task)))

    def given(self, result: Result, task: str, rubric: Rubric) -> Given | None:
        """Return what the markers gave one answer, or the doubt that leaves it blank."""
        if not (entries := self.current(*result.keys_of(task))):
            return None
        live = [entry for entry in entries if entry.answer == result.digest_of(task)]
        comment = "\n".join(dict.fromkeys(entry.comment for entry in live if entry.comment))
        marks = [entry for entry in live if entry.is_mark]
        points = {rubric.points(entry, result.task(task).points) for entry in marks}
        if not marks and any(entry.is_mark for entry in entries):
            return Given(doubt="the answer has changed since it was marked")
        if None in points:
            return Given(None, comment, "a ticked line of the rubric is gone or in dispute")
        if len(points) > 1:
            return Given(None, comment, f"{' and '.join(entry.by for entry in marks)} disagree")
        return Given(next(iter(points), None), comment)
