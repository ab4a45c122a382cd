"""An IPython shell that runs a plan one statement at a time, and ignores ``!commands``."""

import ast
import importlib
import re
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from labkit.marking.runner.marker_notes import cause_of, describe
from labkit.marking.runner.statements import Statement
from labkit.marking.runner.steps import Steps

_IDLE_LINE_MAGICS = ("pip", "uv", "conda", "mamba", "micromamba", "matplotlib", "debug", "pdb")


class _Compiler(CachingCompiler):
    name = ""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return self.name or super().get_code_name(raw_code, transformed_code, number)


class Shell(InteractiveShell):
    """Runs cells through IPython's own machinery.

    Attributes:
        on_success: Called after each statement that raised nothing.
        lost_names: The names that may have another value in Jupyter, where every statement ran.
        unparsed: The syntax error of each cell that has one.
        current: The statement that is running.
    """

    steps: Steps
    on_success: Callable[[Statement], None]
    lost_names: set[str]
    unparsed: dict[int, BaseException]
    current: Statement | None = None
    _cell: tuple[int, Sequence[Statement] | None] | None = None

    @classmethod
    def start(cls) -> "Shell":
        """Return this process's one shell, which ``get_ipython()`` also finds."""
        if not cls.initialized():
            config = Config({"HistoryManager": {"enabled": False, "hist_file": ":memory:"}})
            with tempfile.TemporaryDirectory() as profile:
                cls.instance(config=config, compiler_class=_Compiler, ipython_dir=profile)._disarm()
        return cls.instance()

    def run(self, number: int, source: str, statements: Sequence[Statement] | None) -> None:
        """Run these statements of a cell. With None, run whatever IPython makes of it."""
        importlib.invalidate_caches()  # a module may have been written a millisecond ago
        self._cell, self.compile.name = (number, statements), f"cell {number}"
        if error := self.run_cell(source, store_history=True).error_before_exec:
            self.unparsed[number] = error

    async def run_ast_nodes(  # type: ignore[override]
        self, nodelist: list[ast.stmt], cell_name: str, interactivity: str = "none", **options: Any
    ) -> bool:
        """IPython calls this with each cell's statements.

        As in Jupyter, an error ends the cell, but for statements that only make new names. An
        error that the marker may have caused ends nothing.
        """
        if self.current or not self._cell:  # a statement is running a cell of its own
            return await super().run_ast_nodes(nodelist, cell_name, interactivity, **options)
        self.compile.name = ""
        number, statements = self._cell
        if statements is None:
            statements = [Statement(number, node) for node in nodelist]
        fixed: set[str] | None = None  # the names that existed when the cell failed
        for statement in statements:
            if fixed is not None and (not statement.writes or statement.writes & fixed):
                continue
            shown = interactivity if statement is statements[-1] else "none"
            await self._run_statement(statement, cell_name, shown, options["compiler"])
            if statement.stopped or statement.error:
                excused = statement.stopped or statement.reads & self.lost_names
                if excused or cause_of(describe(statement.error)):
                    self.lost_names |= statement.writes
                elif fixed is None:
                    fixed = set(self.user_ns)
        return False

    async def _run_statement(
        self, statement: Statement, cell_name: str, shown: str, compiler: Any
    ) -> None:
        key = f"{statement.place}, column {statement.node.col_offset}"
        statement.stopped = self.steps.stopped.get(key, "")
        if statement.stopped:
            return
        self.current, result = statement, ExecutionResult(None)
        with self.steps.step(key):
            await super().run_ast_nodes([statement.node], cell_name, shown, compiler, result)
            statement.error = result.error_before_exec or result.error_in_exec
            if isinstance(statement.error, MemoryError):  # what it took may still be held
                self.steps.send_last("memory limit")
            if not statement.error:
                self.on_success(statement)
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
