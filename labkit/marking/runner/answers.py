"""Find a running notebook's answers, and observe each. The marker's process has the last word."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from labkit.checks import EXERCISES, Verdict, latest
from labkit.checks.records.evidence import Witness
from labkit.marking.runner.marker_notes import STOPS, cause_of, describe
from labkit.marking.runner.outcomes import Mark
from labkit.marking.runner.shell import Shell
from labkit.marking.runner.statements import Statement

# Of several attempts at a TODO, the first with the earliest of these statuses is reported.
_RANKS = ["passed", *STOPS, "wrong", "reference piece", "empty"]


@dataclass(frozen=True)
class Attempt(Mark):
    """The mark that the student's process claims for an answer.

    Attributes:
        context: Further lines for the student, such as an error in the cell that defines it.
        evidence: What it did on the marker's cases.
    """

    context: Sequence[str] = ()
    evidence: Any = None


class _Answer(NamedTuple):
    value: Any
    defined_by: Statement | None


class Answers:
    """Each TODO's answers so far. ``on_pass`` is given the name of each that passes.

    Attributes:
        symbols: By exercise, the name of the function or class that answers it.
        best: By exercise, its pass, or else its most informative failure.
    """

    def __init__(self, job: dict[str, Any], shell: Shell, on_pass: Callable[[str], None]) -> None:
        self.shell, self.scope, self.on_pass = shell, shell.user_ns, on_pass
        self.sources = {number: source for number, source, _ in job["cells"]}
        self.witness: Witness = job["witness"]
        self.symbols = {name: self.witness.exercises[name].symbol for name in job["exercises"]}
        self.names_mistakes = not job["then"]  # the search is slow, and an export has no use for it
        self.best: dict[str, Attempt] = {}
        # An earlier worker has reported these. Only an export needs them checked again.
        self._settled = set() if job["then"] else set(job["reported"])
        self._own: dict[str, _Answer] = {}  # the latest under each symbol that is not labkit's
        self._checked: dict[str, _Answer] = {}  # what each `check` was last given
        self._by_id: dict[int, _Answer] = {}

    @property
    def open(self) -> list[str]:
        """The exercises that have not passed."""
        return [name for name in self.symbols if name not in self._settled]

    def note_definitions(self, statement: Statement) -> None:
        """See which answers a statement has just defined."""
        for symbol in {getattr(statement.node, "name", ""), *self.symbols.values()}:
            if callable(value := self.scope.get(symbol)):
                self._by_id.setdefault(id(value), _Answer(value, statement))
        for name, symbol in self.symbols.items():
            value = self.scope.get(symbol)
            is_labkits = str(getattr(value, "__module__", "")).startswith("labkit.")
            if callable(value) and not (
                is_labkits or value is self.witness.exercises[name].reference
            ):
                self._own[name] = self._by_id[id(value)]

    def check(self, name: str, answer: Any) -> None:
        """What the notebook calls as ``check``. It raises nothing, so that its cell goes on."""
        if name in self.open:
            self._checked[name] = self._by_id.get(id(answer), _Answer(answer, self.shell.current))
            status = self._try(name, self._checked[name])
            if status == "reference piece" and name in self._own:
                self._try(name, self._own[name])  # a `reference` line replaced their attempt

    def reference(self, name: str) -> Any:
        """What the notebook calls as ``reference``."""
        piece = (self.witness.exercises.get(name) or EXERCISES[name]).reference
        if piece is None:
            raise ValueError(f"{name} has no reference piece: your instructor keeps the solution.")
        return piece

    def try_again(self, name: str) -> None:
        """Try what ``check`` was given, then the student's latest definition, until one passes."""
        standing = self._by_id.get(id(self.scope.get(self.symbols[name])))
        answers = [self._checked.get(name), self._own.get(name), standing]
        for answer in {id(answer.value): answer for answer in answers if answer}.values():
            if name in self.open:
                self._try(name, answer)

    def stand_ins(self, name: str) -> dict[str, Any]:
        """Return the reference pieces of the other TODOs, less any that are kept secret."""
        others = [self.witness.exercises[other] for other in self.symbols if other != name]
        return {other.symbol: other.reference for other in others if other.reference}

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

    def _try(self, name: str, answer: _Answer) -> str:
        """Try an answer with labkit's pieces for the other TODOs, then with the student's."""
        own = name in self._own and self._own[name].value is answer.value
        itself = {self.symbols[name]: answer.value} if own else {}  # for super(AdaGN, self)
        with self.bound(self.stand_ins(name) | itself):
            status = self._observe(name, answer)
        if status == "wrong" and self._own.keys() - {name}:
            with self.bound(itself):
                self._observe(name, answer)
        return status

    def _observe(self, name: str, answer: _Answer) -> str:
        """Observe an answer under the limits, keep the attempt if it is the best, and say how."""
        steps, home, verdict = self.shell.steps, answer.defined_by, None
        key = f"{name}, from {home.place if home else 'nowhere'}"
        if status := steps.stopped.get(key):
            ending = "ended Python" if status == "crashed" else f"was stopped at the {status}"
            attempt = Attempt(status, f"Your {self.symbols[name]} {ending}.")
        else:
            named = name in self.best and _rank(self.best[name]) <= _rank(Attempt("wrong"))
            with steps.step(key):
                try:
                    search = self.names_mistakes and not named
                    verdict, evidence = self.witness.examine(name, answer.value, search)
                    attempt = _as_attempt(verdict, evidence)
                except BaseException as error:
                    attempt = Attempt("wrong", f"Your code stopped the check:\n{describe(error)}")
        if name not in self.best or _rank(attempt) < _rank(self.best[name]):
            source = self.sources.get(home.cell, "") if home else ""
            self.best[name] = replace(attempt, source=source)
            if verdict:  # `labkit export` reads this
                latest[name] = replace(verdict, scope=dict(self.scope))
            if attempt.status == "passed":
                self._settled.add(name)
                self.on_pass(name)
        return attempt.status


def _as_attempt(verdict: Verdict, evidence: Any) -> Attempt:
    status = "empty" if verdict.empty else verdict.state.replace("not yet", "wrong")
    if cause_of(verdict.message) == STOPS["memory limit"]:
        status = "memory limit"
    return Attempt(status, verdict.message, [*verdict.mistakes], verdict.slips, evidence=evidence)


def _rank(attempt: Attempt) -> tuple[int, bool]:
    """Lower is better. A NameError says least, since the name may be defined further down."""
    return _RANKS.index(attempt.status), "NameError" in attempt.message
