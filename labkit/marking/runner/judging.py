"""Run a notebook from the top. A TODO earns its points if `check` passes.

This happens only inside a submission's own process.
"""

import ast
import re
from dataclasses import replace

import labkit.checks
from labkit.checks import CheckFailed
from labkit.marking.marks.results import Mark
from labkit.marking.runner.answers import MAX_MESSAGE, MAX_SOURCE, UNDEFINED, Answers
from labkit.marking.runner.course_cells import CourseCells
from labkit.marking.runner.job import Job
from labkit.marking.runner.marker_notes import describe, doubts, syntax_error
from labkit.marking.runner.shell import Shell, Statement, Steps
from labkit.marking.submissions.uploads import Cell


class Run:
    """Runs one notebook, then retries the TODOs that are open (have not passed) in other ways."""

    def __init__(self, job: Job, steps: Steps) -> None:
        self.job, self.steps = job, steps
        self.cells = {cell.number: cell for cell in job.cells}
        self.shell = Shell.start(CourseCells(job.assignment.demonstrations), steps)
        self.answers = Answers(job, self.shell)
        self.symbols, self.marks = self.answers.symbols, self.answers.marks
        self.shell.on_success = self.answers.note_definitions
        labkit.checks.check = self.answers.check

    def mark(self) -> tuple[dict[str, Mark], list[str]]:
        """Run the notebook, and return each TODO's mark, with any notes."""
        self._run_cells([self._imports(), *self.job.cells])
        self.answers.judge_what_is_open()
        if self._run_what_is_left():
            self.answers.judge_what_is_open()
        by_count = sorted((cell for cell in self.job.cells if cell.ran), key=lambda cell: cell.ran)
        if self.answers.open and by_count != sorted(by_count):
            self._run_cells(by_count)
            self.answers.judge_what_is_open()
        self._define_again()
        marks = {name: self._explain(name) for name in self.symbols}
        return marks, doubts(self.shell, marks, self.steps.stopped) if self.answers.open else []

    def _imports(self) -> Cell:
        """Return a cell with the released notebook's imports that the student has deleted."""
        code = "\n".join(cell.source for cell in self.job.cells)
        cell = Cell(0, "\n".join(line for line in self.job.assignment.imports if line not in code))
        self.cells[0] = cell
        return cell

    def _run_cells(self, cells: list[Cell]) -> None:
        for cell in cells:
            if self.answers.open or self.job.then:
                self.shell.run(cell)

    def _run_what_is_left(self) -> bool:
        """Retry failed and postponed statements until none succeeds. Return whether any did.

        A skipped course statement runs only if it assigns a name that caused a NameError,
        and it stands above an open TODO.
        """
        ran, missed = len(self.shell.ran), set[str]()
        tried: set[tuple[Statement, int]] = set()
        while any(
            n not in self.marks or self.marks[n].status != "empty" for n in self.answers.open
        ):
            left = [s for s in self.shell.statements.values() if not s.done]
            errors = [describe(s.error) for s in left if s.error]
            missed.update(UNDEFINED.findall("\n".join(errors)))
            missed.update(
                UNDEFINED.findall("\n".join(m.message for *_, m in self.answers.failures))
            )
            last = max(self._home(name) for name in self.answers.open)
            progress = len(self.shell.ran)
            due = [
                s
                for s in left
                if (s, progress) not in tried
                and not isinstance(s.error, CheckFailed)
                and (s.role != "skip" or (s.cell <= last and _assigned(s.node) & missed))
            ]
            if not due:
                break
            tried.update((statement, progress) for statement in due)
            for number in sorted({statement.cell for statement in due}):
                self.shell.run(self.cells[number], set(due))
        return len(self.shell.ran) > ran

    def _define_again(self) -> None:
        """If an answer has an open TODO as a base class or default, redefine it with labkit's."""
        for name in self.answers.open:
            others = {self.symbols[other] for other in self.answers.open if other != name}
            for statement in list(self.shell.statements.values()):
                node = statement.node
                if getattr(node, "name", "") == self.symbols[name] and others & _read_at_once(node):
                    with self.answers.bound(self.answers.stand_ins(name)):
                        self.shell.run(self.cells[statement.cell], [statement])
                    self.answers.judge_again(name)

    def _homes(self, name: str) -> list[int]:
        """The cells that define an answer, or try to."""
        symbol = self.symbols[name]
        defines = re.compile(rf"(?m)^\s*(def|class) +{symbol}\b|^{symbol} *=(?! *reference)")
        return [cell.number for cell in self.job.cells if defines.search(cell.source)]

    def _home(self, name: str) -> int:
        return max(self._homes(name), default=0)

    def _explain(self, name: str) -> Mark:
        """Return a TODO's mark, adding the errors of the cells that should have defined it."""
        symbol, homes = self.symbols[name], self._homes(name)
        mark = self.marks.get(name, Mark("missing", f"Running the notebook defines no {symbol}."))
        if mark.passed:
            return mark
        if broken := [number for number in homes if number in self.shell.unparsed]:
            error = syntax_error(broken[-1], self.shell.unparsed[broken[-1]])
            if mark.status in ("missing", "empty", "reference piece"):
                source = self.cells[broken[-1]].source[:MAX_SOURCE]
                return Mark("syntax error", error, source=source)
            return replace(mark, message=f"{mark.message}\n    {error}")
        wanted = set(UNDEFINED.findall(mark.message))
        lines = [
            f"Cell {s.cell}, line {s.node.lineno}, stops with {describe(s.error)}"
            for s in self.shell.statements.values()
            if s.error and not isinstance(s.error, CheckFailed)
            if s.cell in homes or _assigned(s.node) & wanted
        ]
        if wanted:
            lines += [syntax_error(*pair) for pair in self.shell.unparsed.items()]
        if len(homes) > 1:
            lines.append(f"{symbol} is defined in cells {', '.join(map(str, homes))}.")
        message = "\n    ".join([mark.message, *lines[:4]])
        return replace(mark, message=message[:MAX_MESSAGE])


def _assigned(node: ast.stmt) -> set[str]:
    targets = node.targets if isinstance(node, ast.Assign) else []
    return {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}


def _read_at_once(definition: ast.AST) -> set[str]:
    """Return the names that a definition reads as it runs: bases, defaults and class bodies."""
    names, pending = set(), [definition]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            names.add(node.id)
        pending += [node.args] if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    return names
