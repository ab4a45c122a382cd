"""Run a notebook as Jupyter would, and report the best answer to each TODO, with any doubt.

This happens only inside a submission's own process.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import labkit.checks
from labkit.marking.runner.answers import Answers, Attempt
from labkit.marking.runner.marker_notes import (
    STOPS,
    cause_of,
    describe,
    newer_syntax,
    question,
    syntax_error,
)
from labkit.marking.runner.shell import Shell
from labkit.marking.runner.statements import ANY_NAME, Plan, Statement
from labkit.marking.runner.steps import Steps

# These magics only wrap their cell. We comment them out, and run its statements one by one.
_WRAPPER = re.compile(r"\A(\s*\n)?[ \t]*%%(?:time|capture|prun)\b.*\n(?=([ \t]*))")
_UNDEFINED = re.compile(r"NameError: name '(\w+)'")


class NotebookRun:
    """One notebook. Its cell 0 holds the course's imports, in case the student deleted any."""

    def __init__(self, job: dict[str, Any], steps: Steps) -> None:
        self.job, self.shell = job, Shell.start()
        self.sources = {0: "\n".join(job["imports"])} | {
            number: _WRAPPER.sub(r"\2#\n", re.sub(r"\r\n?", "\n", source))
            for number, source, _ in job["cells"]
        }
        self.answers = Answers(job, self.shell, self._report)
        self.plan = Plan(self.sources, job["demonstrations"], self.answers.symbols)
        self.statements = [statement for cell in self.plan.cells.values() for statement in cell]
        self.shell.steps, self.shell.on_success = steps, self.answers.note_definitions
        self.shell.lost_names, self.shell.unparsed = set(self.plan.skipped_names), {}
        labkit.checks.check, labkit.checks.reference = self.answers.check, self.answers.reference

    def run(self) -> None:
        """Run from the top. If a TODO is still open, run afresh in the order that was saved."""
        names = set(self.shell.user_ns)
        self._run_cells(self.sources)
        saved_order = sorted((ran, number) for number, _, ran in self.job["cells"])
        counted = [number for ran, number in saved_order if ran]
        if self.answers.open and counted != sorted(counted):
            for name in self.shell.user_ns.keys() - names:
                del self.shell.user_ns[name]
            self._run_cells([0, *(number for _, number in saved_order)])
        for name in self.answers.open:
            self._define_with_stand_ins(name)
        for name in self.answers.open:
            self._report(name)

    def _run_cells(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if self.answers.open or self.job["then"]:
                self.shell.run(number, self.sources[number], self.plan.cells.get(number))
        for name in self.answers.open:
            self.answers.try_again(name)

    def _define_with_stand_ins(self, name: str) -> None:
        """An answer may hold another open TODO as its base class or as a default."""
        symbols = self.answers.symbols
        others = {symbols[other] for other in self.answers.open if other != name}
        definitions = [s for s in self.statements if getattr(s.node, "name", "") == symbols[name]]
        if definitions and (last := definitions[-1]).reads & others:
            with self.answers.bound(self.answers.stand_ins(name)):
                self.shell.run(last.cell, self.sources[last.cell], [last])
            self.answers.try_again(name)

    def _report(self, name: str) -> None:
        missing = f"Running the notebook defines no {self.answers.symbols[name]}."
        attempt = self.answers.best.get(name, Attempt("missing", missing))
        doubts = list(self._limits_hit(name, attempt))
        if attempt.status != "passed":
            attempt = self._explain(name, attempt)
            doubts += self._markers_faults(name, attempt)
        doubt = question(*doubts[0]) if doubts else ""
        self.shell.steps.send("attempt", name, vars(replace(attempt, doubt=doubt)))

    def _homes(self, name: str) -> list[int]:
        """Return the cells that define an answer, or try to."""
        symbol = self.answers.symbols[name]
        defines = re.compile(rf"(?m)^\s*(def|class) +{symbol}\b|^{symbol} *=(?! *reference)")
        return [number for number, source in self.sources.items() if defines.search(source)]

    def _explain(self, name: str, attempt: Attempt) -> Attempt:
        """Add the errors of the cells that should have defined an answer, or what it lacks."""
        homes, unparsed = self._homes(name), self.shell.unparsed
        wanted = set(_UNDEFINED.findall(attempt.message))
        broken = [number for number in unparsed if number in homes]
        if broken and attempt.status in ("missing", "empty", "reference piece"):
            error = syntax_error(broken[-1], unparsed[broken[-1]])
            return Attempt("syntax error", error, source=self.sources[broken[-1]])
        lines = [syntax_error(n, unparsed[n]) for n in (unparsed if wanted else broken)]
        lines += [
            f"{statement.place}, stops with {describe(statement.error)}"
            for statement in self.statements
            if statement.error and (statement.cell in homes or statement.writes & wanted)
        ]
        if len(homes) > 1:
            lines.append(f"{self.answers.symbols[name]} is defined in cells {str(homes)[1:-1]}.")
        return replace(attempt, context=lines[:4])

    def _limits_hit(self, name: str, attempt: Attempt) -> Iterator[tuple[str, str]]:
        """Yield the place and cause of each limit that may have changed how an answer did."""
        if attempt.status in STOPS:
            yield "The answer", STOPS[attempt.status]
        for statement in self.statements:
            if statement.stopped and (_lacks_a_name(attempt) or self._matters(statement, name)):
                yield statement.place + ",", STOPS[statement.stopped]

    def _markers_faults(self, name: str, attempt: Attempt) -> Iterator[tuple[str, str]]:
        """Yield the place and cause of each error that the student may not have had."""
        lacks = _lacks_a_name(attempt)
        if cause := cause_of(attempt.message):
            yield "The answer", cause
        for number, error in self.shell.unparsed.items():
            if (lacks or number in self._homes(name)) and (cause := newer_syntax(error)):
                yield f"Cell {number}", cause
        for statement in self.statements:
            is_magic = "get_ipython" in statement.reads  # we cannot see what that assigns
            if statement.error and (self._matters(statement, name) or (lacks and is_magic)):
                text = describe(statement.error)
                wanted = set(_UNDEFINED.findall(text))
                if cause := cause_of(text) or newer_syntax(statement.error):
                    yield statement.place + ",", cause
                elif wanted & self.plan.skipped_names:
                    yield statement.place + ",", f"needs the course's {min(wanted)}. Copy it there"
                elif lacks and wanted & self.shell.user_ns.keys():
                    yield statement.place + ",", f"stands above the {min(wanted)} it uses. Move it"

    def _matters(self, statement: Statement, name: str) -> bool:
        return bool(statement.writes & (self.plan.needs[name] | {ANY_NAME}))


def _lacks_a_name(attempt: Attempt) -> bool:
    return attempt.status == "missing" or bool(_UNDEFINED.search(attempt.message))
