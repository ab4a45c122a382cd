"""The class's answers in piles, one for each task, and what a marker does to them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

from labkit.marking.marks.class_store import Store, digest
from labkit.marking.marks.ledger import Entry, key_of
from labkit.marking.marks.results import DEDUCTION, TOTAL, Result, counted, one_per_author


@cache
def alias(name: str) -> str:
    """Return what stands for a student in addresses. Piles are in its order, which hides names."""
    return digest(name)[:12]


@dataclass
class Pile:
    """The answers to one task that are there to mark or to look at."""

    notebook: str
    name: str
    title: str
    results: list[Result]

    def is_open(self, result: Result) -> bool:
        """Whether an answer has no points from a marker yet."""
        return result.by_hand(self.name).points is None and (
            result.by_hand(TOTAL).points is None or self.name == DEDUCTION
        )

    @property
    def done(self) -> int:
        """How many answers have their points."""
        return len(self.results) - sum(map(self.is_open, self.results))

    @property
    def needed(self) -> int:
        """How many answers keep a student's mark blank."""
        return sum(self.name in result.waiting for result in self.results)

    def next_open(self, place: int = -1) -> Result | None:
        """Return the first other answer after ``place`` that is open, going round at the end."""
        others = self.results[place + 1 :] + self.results[: max(place, 0)]
        return next(filter(self.is_open, others), None)


def pile(store: Store, example: Result, name: str) -> Pile:
    """Return the pile for one task of the notebook that ``example`` is marked against."""
    rows = counted(store.results) if name == TOTAL else one_per_author(store.results)
    rows = [
        r
        for r in rows
        if r.notebook == example.notebook and (name in (*r.answers, TOTAL, DEDUCTION))
        if r.is_written(name) or name in r.given or r.needs_a_look(name) or r.doubt(name)
    ]
    title = {TOTAL: "Whole notebooks in doubt", DEDUCTION: "Late work and deductions"}.get(name)
    rows.sort(key=lambda result: alias(result.student))
    return Pile(example.notebook, name, title or example.task(name).title, rows)


def piles(store: Store) -> list[Pile]:
    """Return the piles that hold something, the written questions first."""
    examples = {result.notebook: result for result in store.results}.values()
    every = [
        pile(store, one, name)
        for one in examples
        for name in (*sorted(one.tasks, key=lambda n: not one.tasks[n].prompt), TOTAL, DEDUCTION)
    ]
    return [one for one in every if one.results]


def comments(pile: Pile) -> list[str]:
    """Return each line of the comments in a pile, the commonest first."""
    lines = Counter(line for r in pile.results for line in r.by_hand(pile.name).comment.split("\n"))
    return [line for line, _ in lines.most_common() if line.strip()]


def standing(store: Store, result: Result, name: str) -> list[Entry]:
    """Return the ledger's entries for one answer that nothing has replaced."""
    return store.ledger.current(key_of(result, name), result.other_names(name))


def undo(store: Store, marker: str) -> Entry:
    """Take back a marker's last change that still stands, and return it."""
    own = [entry for entry in store.ledger.entries.values() if entry.by == marker]
    undone = {entry.undoes for entry in own}
    last = next((e for e in reversed(own) if not e.undoes and e.id not in undone), None)
    if last is None:
        raise ValueError("There is nothing to undo")
    current = store.ledger.current(last.key)
    if not all(entry.by == marker for entry in current):
        raise ValueError("Another marker has marked that answer since, so it was not undone")
    before = [store.ledger.entries[old] for old in last.replaces] or [Entry(*last.key, last.answer)]
    again = {"by": marker, "from_sheet": False, "undoes": last.id, "id": ""}
    store.add(
        replace(entry, student=last.student, replaces=[e.id for e in current], **again)  # type: ignore[arg-type]
        for entry in before
    )
    return last
