"""Marks from spreadsheets: reading ``adjust.csv`` into the ledger, and the rows to fill in."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import NamedTuple

from labkit.marking.marks.class_store import Store
from labkit.marking.marks.ledger import OWNER, Entry, key_of, owner_entry
from labkit.marking.marks.output_folder import edited_sheets
from labkit.marking.marks.results import DEDUCTION, TOTAL, Key, Result, counted, one_per_author
from labkit.sheets import number, read_sheet, titles, to_csv

COLUMNS = ("student", "exercise", "points", "comment", "out of", "why", "notebook", "answer")
_COMMENT = re.compile(r"(comments?|comment\(s\)|feedback( comments?)?)( \d| (for|to) .*students?)?")

Listed = set[tuple[Key, str]]  # the answers that have a row in some sheet, filled in or not


class _Row(NamedTuple):
    where: str
    entry: Entry
    keys: Sequence[Key]
    names_answer: bool = False


def import_sheets(
    store: Store, results: Sequence[Result] | None, say: Callable[[str], object]
) -> Listed:
    """Bring the ledger up to date with the sheets, or change nothing if a row is bad.

    The sheets are those of ``--adjust``, and those that were edited in the output folder. A
    row replaces only what its own sheet said before, so it cannot overwrite another's mark.
    With no ``results``, only the rows that name owners are read: the results depend on those.
    """
    sheets = {path.resolve(): str(path) for path in store.options.adjust if path.exists()}
    sheets |= {(store.out / name).resolve(): name for name in edited_sheets(store.out)}
    listed: Listed = set()
    new, standing = [], set()
    with store.locked():
        ledger = store.ledger
        for path, name in sheets.items():
            rows = list(_read(path, results, store.results, say))
            listed |= {(row.entry.key, row.entry.answer) for row in rows if row.entry.is_blank}
            rows = [row for row in rows if not row.entry.is_blank]
            say(f"Adjustments from {name}: {len(rows)}.")
            for where, entry, keys, names_answer in rows:
                said = [e for e in ledger.history(*keys) if e.from_sheet and e.by == name]
                standing.update(ids := [e.id for e in said])
                last = said[-1] if said else Entry(*entry.key)
                changed = (last.points, last.comment) != (entry.points, entry.comment)
                if changed or (names_answer and last.answer != entry.answer):
                    new.append(last := replace(entry, by=name, from_sheet=True, replaces=ids))
                elif last not in ledger.current(*keys):
                    say(f"{where}: this mark has since been changed at the desk.")
                listed.add((entry.key, last.answer))
        # A row that was emptied or deleted is withdrawn, unless its whole sheet, from outside the
        # folder, has been thrown away.
        withdrawn = [
            Entry(*entry.key, entry.answer, by=entry.by, from_sheet=True, replaces=[entry.id])
            for entry in ledger.entries.values()
            if entry.from_sheet and not entry.is_blank and entry.id not in standing
            if entry.by in sheets.values() or entry.by.startswith("adjust.")
            if (results is not None or entry.task == OWNER) and entry in ledger.current(entry.key)
        ]
        store.add(new + withdrawn)
    for name, count in Counter(entry.by for entry in withdrawn).items():
        say(f"Withdrawn, because {name} no longer has them: {count}.")
    return listed


def blank_rows(results: Sequence[Result], listed: Listed) -> str:
    """Return a sheet with a row for each thing to mark or to look at that is not ``listed``."""
    rows = [
        (r.key, OWNER, "", "", "", r.question, "", "")
        for r in {r.key: r for r in results if r.question}.values()
        if ((r.key, "", OWNER), "") not in listed
    ]
    names = dict.fromkeys(name for result in results for name in result.tasks)
    for name in (*names, TOTAL, DEDUCTION):
        for r in counted(results) if name == TOTAL else one_per_author(results):
            key, answer = key_of(r, name), r.digest_of(name)
            why = r.waiting.get(name) or ("" if name in r.given else r.needs_a_look(name))
            if why == "unmarked":
                why = "written answer" if r.answers[name].text else "no answer found"
            if why and (key, answer) not in listed:
                most = f"{r.task(name).points:g}"
                rows.append((key[0], name, "", "", most, why, r.notebook, answer))
    return to_csv([COLUMNS, *rows]) if rows or not listed else ""


def _read(
    path: Path,
    results: Sequence[Result] | None,
    earlier: Sequence[Result],
    say: Callable[[str], object],
) -> Iterator[_Row]:
    header, rows = read_sheet(path, lambda row: set(COLUMNS[:3]) <= set(row))
    if not header:
        raise ValueError(f"{path} needs a header row with {', '.join(COLUMNS[:4])}.")
    columns = titles(header)
    comments = [n for n, title in enumerate(columns) if _COMMENT.fullmatch(title)]
    for n, title in enumerate(columns):
        if n not in comments and title not in COLUMNS and any(r[n].strip() for r in rows.values()):
            if not comments:
                raise ValueError(
                    f"{path}: is the column {header[n]!r} for students to read? If so, call it "
                    "comment. If not, add an empty column called comment."
                )
            say(f"{path}: the column {header[n]!r} is yours alone, and is not read.")
    known = defaultdict(list)
    for r in counted(results or ()):
        names = (r.student, r.student.rsplit(" (", 1)[0], r.author, *r.ids, *r.known_as)
        for name in set(map(_plain, names)):
            known[name].append(r)
    before = {(r.student, r.notebook): r for r in counted(earlier)}
    places: dict[Key, int] = {}
    for place, row in rows.items():
        cells = defaultdict(str, zip(columns, map(str.strip, row), strict=True))
        comment = "\n".join(filter(None, (row[n].strip() for n in comments)))
        where, task = f"{path}, row {place}", cells["exercise"].lower()
        if task == OWNER:
            entry = owner_entry(cells["student"].removeprefix("'"), comment)
            yield _Row(where, entry, [entry.key])
        if task == OWNER or results is None:
            continue
        try:
            chosen = _rows_meant(cells, task, known)
            points = _points(cells, chosen[0].task(task).points)
            if task == DEDUCTION and points and not comment:
                raise ValueError("give the deduction's reason as its comment")
        except ValueError as error:
            if cells["points"] or comment:
                raise ValueError(f"{where}: {error}.") from None
            continue
        for r in chosen if task == TOTAL else chosen[:1]:
            # A row that does not say which answer it is for was written after the last run.
            answer = cells["answer"] or before.get((r.student, r.notebook), r).digest_of(task)
            entry = Entry(*key_of(r, task), answer, points, comment=comment)
            if not entry.is_blank and (first := places.setdefault(entry.key, place)) != place:
                raise ValueError(f"{where}: row {first} already adjusts {task} for {r.student!r}.")
            yield _Row(where, entry, r.keys_of(task), bool(cells["answer"]))


def _rows_meant(
    cells: Mapping[str, str], task: str, known: Mapping[str, list[Result]]
) -> list[Result]:
    """Return the one notebook that a row is about: a student's, or that of each group member."""
    who = cells["student"]
    found = known.get(_plain(who), [])
    found = [r for r in found if who in (r.student, r.group)] or found
    if len({r.group if _plain(r.group) == _plain(who) else r.student for r in found}) != 1:
        problem = "could be several students" if found else "is not a student here"
        raise ValueError(f"{who!r} {problem}. Use the name in grades.csv")
    if not (found := [r for r in found if cells["notebook"] in r.notebook]):
        raise ValueError(f"{who!r} has no notebook {cells['notebook']!r} here")
    names = [*dict.fromkeys(name for r in found for name in r.tasks), TOTAL, DEDUCTION]
    if task not in names:
        raise ValueError(f"{task!r} is not one of {', '.join(names)}")
    found = [r for r in found if task in (*r.tasks, TOTAL, DEDUCTION)]
    if len({r.notebook for r in found}) > 1:
        raise ValueError(f"{who!r} has several notebooks. Say which, in a column called notebook")
    return found


def _points(cells: Mapping[str, str], most: float) -> float | None:
    if (out_of := number(cells["out of"])) and not isclose(out_of, most, abs_tol=0.01):
        raise ValueError(
            f"it is out of {out_of:g}, but {cells['exercise']} is worth {most:g} here. Is this "
            "file for another assignment? If not, correct the row"
        )
    return points_from(cells["points"], most)


def points_from(text: str, most: float) -> float | None:
    """Read the points that a marker typed, which are ``None`` if the text is empty."""
    points = number(text)
    if text.strip() and (points is None or not 0 <= points <= most):
        raise ValueError(f"points must be from 0 to {most:g}; got {text!r}")
    return points


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).removeprefix("'").casefold().split())
