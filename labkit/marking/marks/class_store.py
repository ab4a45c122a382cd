"""All that marking knows, kept in the output folder's ``record/``. Reports are views of it.

``options.json`` has the format and the options, ``class.json`` every result, and ``marks.jsonl``
the ledger. ``cache/`` has each finished run and each picture, under the hash of what made it.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from labkit.files import write_atomically
from labkit.marking.marks.ledger import Entry, Ledger
from labkit.marking.marks.options import Options
from labkit.marking.marks.output_folder import withdraw_gradebook
from labkit.marking.marks.results import DEDUCTION, TOTAL, Answer, Result, Task, counted

FORMAT = 1


def digest(*parts: Any) -> str:
    """Return a short hash of bytes, or of anything that JSON can hold."""
    data = parts[0] if isinstance(parts[0], bytes) else json.dumps(parts).encode()
    return "x" + hashlib.sha256(data).hexdigest()[:20]  # the x stops Excel reading a number


class Store:
    """The record in one output folder, which may be empty as yet.

    Attributes:
        options: Those of the last ``labkit grade``.
        about: The ``notebook`` that was set, the ``roster``'s copy, and hashes of what was read.
        results: Every row, with the ledger's marks on it.
    """

    def __init__(self, out: Path) -> None:
        self.out, self.path = out, out / "record"
        saved = self._read("options.json") or {"format": FORMAT, "options": {}}
        if saved.get("format") != FORMAT:
            raise ValueError(f"{self.path} is from a newer labkit. Upgrade, or give another --out.")
        self.options = Options(**saved["options"])
        self.about: dict[str, str] = {}
        self.results: list[Result] = []
        self.ledger, self._loaded = Ledger(self.path / "marks.jsonl"), (0, 0)
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written."""
        file = self.path / "class.json"
        version = (file.stat().st_mtime_ns, file.stat().st_ino) if file.exists() else (0, 0)
        self._settle(self.ledger.refresh())
        if version != self._loaded and (saved := self._read("class.json")):
            self.about, self._loaded = saved["about"], version
            tasks = {
                notebook: {name: Task(*task) for name, task in own.items()}
                for notebook, own in saved["tasks"].items()
            }
            self.results = [_result(row, tasks[row["notebook"]]) for row in saved["results"]]
            self._settle(self.ledger.entries.values())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, so that what is read in the block still holds at ``add``."""
        with self.ledger.lock:
            self.refresh()
            yield

    def add(self, entries: Iterable[Entry]) -> None:
        """Record marks, and remove the gradebook that they outdate."""
        with self.locked():
            if added := self.ledger.add(entries):
                withdraw_gradebook(self.out)
                self._settle(added)

    def merge(self, other: Path) -> int:
        """Take the marks from another marker's copy of the folder. Return how many were new."""
        file = other / "record" / "marks.jsonl" if other.is_dir() else other
        if not file.exists() or file.suffix != ".jsonl":
            raise FileNotFoundError(f"{other} is not a marker's folder, nor its marks.jsonl.")
        theirs = Ledger(file).entries.values()
        with self.locked():
            # Their adjust.csv is not ours, so ours must not withdraw its marks.
            new = [replace(e, from_sheet=False) for e in theirs if e.id not in self.ledger.entries]
            self.add(new)
        return len(new)

    def undo(self, marker: str) -> Entry:
        """Take back a marker's last change that still stands, and return it."""
        with self.locked():
            entries = self.ledger.entries
            own = [entry for entry in entries.values() if entry.by == marker]
            undone = {entry.undoes for entry in own}
            last = next((e for e in reversed(own) if not e.undoes and e.id not in undone), None)
            if last is None:
                raise ValueError("There is nothing to undo")
            current = self.ledger.current(last.key)
            if not all(entry.by == marker for entry in current):
                raise ValueError(
                    "Another marker has marked that answer since, so it was not undone"
                )
            blank = Entry(*last.key, by=marker, replaces=[e.id for e in current], undoes=last.id)
            before = [entries[old] for old in last.replaces] or [Entry(*last.key, last.answer)]
            self.add(
                replace(blank, answer=e.answer, points=e.points, lines=e.lines, comment=e.comment)
                for e in before
            )
        return last

    def save_options(self) -> None:
        """Keep the options for the next run."""
        saved = {"format": FORMAT, "options": vars(self.options)}
        write_atomically(self.path / "options.json", json.dumps(saved, indent=1, default=str))

    def save(self, results: Sequence[Result], about: dict[str, str]) -> None:
        """Replace the class's results."""
        rows: list[object] = [vars(result) | {"tasks": {}, "given": {}} for result in results]
        saved = {"about": about, "tasks": {r.notebook: r.tasks for r in results}, "results": rows}
        write_atomically(self.path / "class.json", json.dumps(saved, default=vars))
        self._loaded = (0, 0)
        self.refresh()

    def cached(self, name: str) -> Any:
        """Return the JSON that was kept under a name, or ``None``."""
        return self._read(f"cache/{name}")

    def keep(self, name: str, value: Any) -> str:
        """Keep bytes, or anything that JSON can hold, and return the name."""
        data = value if isinstance(value, bytes) else json.dumps(value, default=vars)
        write_atomically(self.path / "cache" / name, data)
        return name

    def forget_runs(self) -> None:
        """Delete the kept runs, so that every notebook runs again."""
        for file in self.path.glob("cache/run-*.json"):
            file.unlink()

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            raise ValueError(f"{self.path / name} is damaged. Delete it, and run again.") from None

    def _settle(self, entries: Iterable[Entry]) -> None:
        """Work out again the marks of those whom the entries concern."""
        if not (names := {entry.student for entry in entries}):
            return
        rubrics = {
            notebook: {name: self.ledger.rubric(r, name) for name in (*r.tasks, TOTAL, DEDUCTION)}
            for notebook, r in {result.notebook: result for result in self.results}.items()
        }
        for result in counted(self.results):
            if "" in names or names & result.names:  # a rubric's change concerns everybody
                result.given = {
                    name: given
                    for name, rubric in rubrics[result.notebook].items()
                    if (given := self.ledger.given(result, name, rubric))
                }


def _result(row: dict[str, Any], tasks: dict[str, Task]) -> Result:
    answers = {name: Answer(**fields) for name, fields in row["answers"].items()}
    return replace(Result(**row), tasks=tasks, answers=answers)
