"""An IPython shell in which a cell goes on after an error, and ``!commands`` are ignored."""

import ast
import importlib
import linecache
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from labkit.marking.marks.results import Mark
from labkit.marking.runner.course_cells import CourseCells, Role
from labkit.marking.submissions.uploads import Cell

# These magics only wrap their cell. We comment them out, and run its statements one by one.
_WRAPPER = re.compile(r"\A(\s*\n)?[ \t]*%%(?:time|capture|prun)\b.*\n(?=([ \t]*))")
_IDLE_LINE_MAGICS = ("pip", "uv", "conda", "mamba", "micromamba", "matplotlib", "debug", "pdb")


class Steps(Protocol):
    """Reports each step to the server, and knows which steps killed an earlier worker."""

    stopped: dict[str, Mark]

    def begin(self, key: str) -> None: ...
    def end(self, mark: Mark | None = None) -> None: ...
    def recall(self, key: str) -> Mark | None: ...
    def out_of_memory(self) -> None: ...


@dataclass(eq=False)
class Statement:
    """One top-level statement. ``error`` is what it raised when it last ran."""

    cell: int
    place: int
    node: ast.stmt
    role: Role
    source: str
    done: bool = False
    error: BaseException | None = None

    @property
    def key(self) -> str:
        """Its cell, line and position, which identify it across restarts."""
        return f"Cell {self.cell}, line {self.node.lineno}#{self.place}"


class _Compiler(CachingCompiler):
    name = ""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return self.name or super().get_code_name(raw_code, transformed_code, number)


class Shell(InteractiveShell):
    """Runs cells through IPython's own machinery, one statement at a time.

    Attributes:
        statements: Each that has been seen, by its cell and its place there.
        ran: Those that ran without an error, in the order that they did.
        unparsed: The syntax error of each cell that has one.
        current: The statement that is running.
        on_success: Called after each statement that raised nothing.
    """

    @classmethod
    def start(cls, course: CourseCells, steps: Steps) -> "Shell":
        """Return this process's one shell, which ``get_ipython()`` also finds."""
        config = Config({"HistoryManager": {"enabled": False, "hist_file": ":memory:"}})
        shell = cls.instance(config=config, compiler_class=_Compiler)
        shell.course, shell.steps, shell.on_success = course, steps, lambda statement: None
        shell.statements, shell.ran, shell.unparsed = {}, [], {}
        shell.current = shell._cell = shell._only = None
        shell._disarm()
        return shell

    course: CourseCells
    steps: Steps
    on_success: Callable[[Statement], None]
    statements: dict[tuple[int, int], Statement]
    ran: list[Statement]
    unparsed: dict[int, BaseException]
    current: Statement | None
    _cell: Cell | None
    _only: Collection[Statement] | None

    def run(self, cell: Cell, only: Collection[Statement] | None = None) -> None:
        """Run the student's statements in ``cell``, or else ``only`` those given."""
        key = f"Cell {cell.number}"
        if key in self.steps.stopped:
            return
        self.steps.begin(key)
        importlib.invalidate_caches()  # a module may have been written a millisecond ago
        self._cell, self._only = cell, only
        self.compile.name = f"cell {cell.number}"
        source = _WRAPPER.sub(r"\2#\n", re.sub(r"\r\n?", "\n", cell.source))
        result = self.run_cell(source, store_history=True)
        if error := result.error_before_exec:
            self.unparsed[cell.number] = error
        self.steps.end()

    async def run_ast_nodes(  # type: ignore[override]
        self, nodelist: list[ast.stmt], cell_name: str, interactivity: str = "none", **options: Any
    ) -> bool:
        """IPython calls this with each cell's statements."""
        if self.current or not self._cell:  # a statement is running a cell of its own
            return await super().run_ast_nodes(nodelist, cell_name, interactivity, **options)
        self.compile.name = ""
        number, text = self._cell.number, "".join(linecache.getlines(cell_name))
        if (number, 0) not in self.statements:
            nodes = [one for node in nodelist for one in _one_name_each(node)]
            lines = text.split("\n")
            for place, (node, role) in enumerate(zip(nodes, self.course.roles(nodes), strict=True)):
                source = _source(node, lines)
                self.statements[number, place] = Statement(number, place, node, role, source)
        place = 0
        while statement := self.statements.get((number, place)):
            place += 1
            wanted = statement.role == "run" if self._only is None else statement in self._only
            if wanted and statement.key not in self.steps.stopped:
                shown = "none" if (number, place) in self.statements else interactivity
                await self._run_statement(statement, cell_name, shown, options["compiler"])
        return False

    async def _run_statement(
        self, statement: Statement, cell_name: str, shown: str, compiler: Any
    ) -> None:
        self.current, result = statement, ExecutionResult(None)
        self.steps.begin(statement.key)
        await super().run_ast_nodes([statement.node], cell_name, shown, compiler, result)
        statement.error = result.error_before_exec or result.error_in_exec
        statement.done = statement.error is None
        if isinstance(statement.error, MemoryError):  # what it took may still be held
            self.steps.out_of_memory()
        if statement.done:
            self.ran.append(statement)
            self.on_success(statement)
        self.steps.end()
        self.current = None

    def _disarm(self) -> None:
        def nothing(*_: object) -> None:
            pass

        self.system = self.system_raw = self.system_piped = nothing  # type: ignore[assignment]
        magics = self.magics_manager.magics
        scripts = ["script", *self.magics_manager.registry["ScriptMagics"].script_magics]
        magics["line"] |= dict.fromkeys(_IDLE_LINE_MAGICS, nothing)
        magics["cell"] |= dict.fromkeys(scripts, nothing)
        timeit = self.find_line_magic("timeit")
        magics["line"]["timeit"] = magics["cell"]["timeit"] = lambda line, cell=None: timeit(
            "-n1 -r1 " + re.sub(r"^(\s*-[nr]\s*\d+)*", "", line), cell
        )

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        """What ``x = !command`` gives: no output."""
        return SList() if split else ""

    def showtraceback(self, *args: Any, **options: Any) -> None:
        """Nobody reads the output, and formatting a traceback is slow."""

    def ask_exit(self) -> None:
        """What ``exit()`` calls."""
        raise SystemExit


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Split ``import a, b``, so that a missing package costs only its own name."""
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([name]), node) for name in node.names]
    return [node]


def _source(node: ast.stmt, lines: list[str]) -> str:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        first = min(part.lineno for part in [node, *node.decorator_list])
        return "\n".join(lines[first - 1 : node.end_lineno])
    return ast.unparse(node)
