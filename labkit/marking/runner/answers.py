"""Find a running notebook's answers, and judge each."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from labkit.checks import EXERCISES, CheckFailed, Verdict, latest, patience, verdict
from labkit.checks.recorded import results_of
from labkit.checks.values import decode
from labkit.marking.marks.results import Mark
from labkit.marking.runner.job import Job
from labkit.marking.runner.marker_notes import describe
from labkit.marking.runner.shell import Shell, Statement

MAX_MESSAGE = 4000
MAX_SOURCE = 50_000
MAX_RESULTS = 10**7
UNDEFINED = re.compile(r"NameError: name '(\w+)'")

_FATAL = ("time limit", "memory limit", "crashed")


class _Answer(NamedTuple):
    value: Any
    defined_by: Statement | None


class Answers:
    """Each TODO's answers so far, and how they did.

    Attributes:
        marks: By exercise, its pass, or else its most informative failure.
        failures: Every verdict that was not a pass, with its exercise and answer.
        own: By exercise, the latest function or class under its name that is not labkit's.
        checked: By exercise, what its ``check`` was last given.
    """

    def __init__(self, job: Job, shell: Shell) -> None:
        self.job, self.shell, self.scope = job, shell, shell.user_ns
        self.sources = {cell.number: cell.source[:MAX_SOURCE] for cell in job.cells}
        self.symbols = {name: EXERCISES[name].symbol for name in job.assignment.points}
        self.records = {saved["name"]: saved for saved in job.records}
        self.marks: dict[str, Mark] = {}
        self.failures: list[tuple[str, _Answer, Mark]] = []
        self.own: dict[str, _Answer] = {}
        self.checked: dict[str, _Answer] = {}
        self._by_id: dict[int, _Answer] = {}
        self._counts: Counter[str] = Counter()

    @property
    def open(self) -> list[str]:
        """The exercises that have not passed."""
        return [n for n in self.symbols if n not in self.marks or not self.marks[n].passed]

    def note_definitions(self, statement: Statement) -> None:
        """See which answers a statement has just defined."""
        for symbol in {getattr(statement.node, "name", ""), *self.symbols.values()}:
            if callable(value := self.scope.get(symbol)):
                self._by_id.setdefault(id(value), _Answer(value, statement))
        for name, symbol in self.symbols.items():
            value = self.scope.get(symbol)
            if callable(value) and not str(getattr(value, "__module__", "")).startswith("labkit."):
                self.own[name] = self._by_id[id(value)]

    def check(self, name: str, answer: Any) -> None:
        """What the notebook calls as ``check``."""
        if name not in self.open:
            return
        self.checked[name] = self._by_id.get(id(answer), _Answer(answer, self.shell.current))
        mark = self._judge(name, self.checked[name])
        if mark.status == "reference piece":
            if name in self.own and self.own[name].value is not answer:
                self._judge(name, self.own[name])  # a `reference` line replaced their attempt
        elif not mark.passed:
            raise CheckFailed(mark.message, mark.mistake)

    def judge_what_is_open(self) -> None:
        """Judge every TODO that has not passed, as it stands now."""
        for name in self.open:
            self.judge_again(name)

    def judge_again(self, name: str) -> None:
        """Judge what `check` got, then the student's latest definition, until one passes."""
        standing = self._by_id.get(id(self.scope.get(self.symbols[name])))
        answers = [self.checked.get(name), self.own.get(name), standing]
        for answer in {id(answer.value): answer for answer in answers if answer}.values():
            if name in self.open:
                self._judge(name, answer)

    def stand_ins(self, name: str) -> dict[str, Any]:
        """The reference pieces of the other TODOs, except those that an instructor keeps secret."""
        others = self.symbols.keys() - {name, *self.records}
        return {self.symbols[other]: EXERCISES[other].reference for other in others}

    @contextmanager
    def bound(self, values: Mapping[str, Any]) -> Iterator[None]:
        """Give some of the notebook's names other values for a while."""
        before = {symbol: self.scope[symbol] for symbol in values if symbol in self.scope}
        self.scope.update(values)
        try:
            yield
        finally:
            for symbol in values:
                self.scope.pop(symbol, None)
            self.scope.update(before)

    def _judge(self, name: str, answer: _Answer) -> Mark:
        """Judge an answer with labkit's pieces for the other TODOs, then with the student's."""
        for exercise, earlier, mark in self.failures:
            same = exercise == name and earlier.defined_by is answer.defined_by
            if same and mark.status in _FATAL:
                return mark
        own = name in self.own and self.own[name].value is answer.value
        itself = {self.symbols[name]: answer.value} if own else {}  # for super(AdaGN, self)
        with self.bound(self.stand_ins(name) | itself):
            mark = self._verdict(name, answer)
        if mark.status == "wrong" and self.own.keys() - {name}:
            with self.bound(itself):
                second = self._verdict(name, answer)
            return second if second.passed else mark
        return mark

    def _verdict(self, name: str, answer: _Answer) -> Mark:
        """Judge an answer under the limits, or reuse the mark from before a restart."""
        steps, current = self.shell.steps, self.shell.current
        place = f"{name}@{current.key if current else 'the end'}"
        self._counts[place] += 1
        key, found = f"{place}#{self._counts[place]}", None
        source = self.sources.get(answer.defined_by.cell, "") if answer.defined_by else ""
        mark = steps.recall(key)
        if mark is None or (mark.passed and self.job.then):
            # The search for a mistake's name is slow, and only the first such name is reported.
            named = name in self.marks and _rank(self.marks[name]) <= _rank(Mark("wrong"))
            seconds = patience.SECONDS
            patience.SECONDS = 0 if named else seconds
            steps.begin(key)
            try:
                found = verdict(name, answer.value)
                mark = _as_mark(found)
                if name in self.job.inputs and (mark.passed or mark.mistake):
                    inputs, count = decode(self.job.inputs[name]), len(self.records[name]["parts"])
                    results = json.dumps(results_of(answer.value, inputs, count))
                    mark = replace(mark, results=results[:MAX_RESULTS])
            except BaseException as error:
                mark = Mark("crashed", f"Your code stopped the check with {describe(error)}")
            patience.SECONDS = seconds
            steps.end(replace(mark, source=source))
        mark = replace(mark, source=source)
        if not mark.passed:
            self.failures.append((name, answer, mark))
        if name not in self.marks or _rank(mark) < _rank(self.marks[name]):
            self.marks[name] = mark
            if found:
                latest[name] = replace(found, scope=dict(self.scope))
        return mark


def _as_mark(found: Verdict) -> Mark:
    text = found.message[:MAX_MESSAGE]
    if found.state == "passed":
        return Mark("passed")
    if found.state == "reference piece":
        return Mark("reference piece", text)
    if "MemoryError" in text or "can't allocate memory" in text:
        return Mark("memory limit", text)
    if found.empty:
        return Mark("empty", text)
    return Mark("wrong", text, found.mistake, faults=found.faults)


def _rank(mark: Mark) -> tuple[bool, ...]:
    """Lower is better: a pass, then the failures that say most about the student's own attempt."""
    vague = bool(UNDEFINED.search(mark.message))
    return not mark.passed, mark.status == "empty", mark.status == "reference piece", vague
