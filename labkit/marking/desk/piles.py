"""The class's answers in piles, one for each task."""

from collections import Counter
from functools import cache

from labkit.marking.marks.class_store import digest
from labkit.marking.marks.results import DEDUCTION, TOTAL, Result, counted, one_per_author

_TITLES = {TOTAL: "Whole notebooks in doubt", DEDUCTION: "Late work and deductions"}


@cache
def alias(name: str) -> str:
    """Return what stands for a student in addresses. Piles are in its order, which hides names."""
    return digest(name)[:12]


class Pile:
    """The answers to one task of ``example``'s notebook that are there to mark or to look at."""

    def __init__(self, results: list[Result], example: Result, name: str) -> None:
        self.notebook, self.name = example.notebook, name
        self.title = _TITLES.get(name) or example.task(name).title
        self.results = [
            r
            for r in (counted(results) if name == TOTAL else one_per_author(results))
            if r.notebook == self.notebook and (name in (*r.answers, TOTAL, DEDUCTION))
            if r.is_written(name) or name in r.given or r.needs_a_look(name) or r.doubt(name)
        ]
        self.results.sort(key=lambda result: alias(result.student))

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

    def comments(self) -> list[str]:
        """Return each line of the comments, the commonest first."""
        lines = (line for r in self.results for line in r.by_hand(self.name).comment.split("\n"))
        return [line for line, _ in Counter(lines).most_common() if line.strip()]


def piles(results: list[Result]) -> list[Pile]:
    """Return the piles that hold something, the written questions first."""
    every = [
        Pile(results, one, name)
        for one in {result.notebook: result for result in results}.values()
        for name in (*sorted(one.tasks, key=lambda n: not one.tasks[n].prompt), TOTAL, DEDUCTION)
    ]
    return [pile for pile in every if pile.results]
