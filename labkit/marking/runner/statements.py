"""Split a notebook into statements, and leave out the course's demonstrations and training.

A demonstration is known by the names that it uses, so other numbers, text or comments change
nothing. It stays in if an answer depends on a name that it assigns.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

from IPython.core.inputtransformer2 import TransformerManager

ANY_NAME = "*"  # what `from module import *` assigns

_ALIKE = 0.6  # the share of their names that two versions of one statement have in common
_DISTINCTIVE = 8  # with this many names, a resemblance to the course's is not chance
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(eq=False)
class Statement:
    """A statement, and the notebook's names that it reads and changes.

    Once it has run, ``error`` is what it raised, and ``stopped`` the limit that it hit.
    """

    cell: int
    node: ast.stmt
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    error: BaseException | None = None
    stopped: str = ""

    @property
    def place(self) -> str:
        return f"Cell {self.cell}, line {self.node.lineno}"


class Plan:
    """What to run of a notebook.

    Args:
        sources: The code of each cell, by its number.
        demonstrations: The course's cells, other than its TODOs and their checks.
        symbols: By exercise, the name of the function or class that answers it.

    Attributes:
        cells: The statements to run in each cell that parses.
        needs: By exercise, the names that its answer depends on, directly or through others.
        skipped_names: The names that the statements which are left out would have assigned.
    """

    def __init__(
        self, sources: Mapping[int, str], demonstrations: Iterable[str], symbols: Mapping[str, str]
    ) -> None:
        self._known, given = known_statements(tuple(demonstrations))
        bodies = {number: parse(source) for number, source in sources.items()}
        tops = [top for body in bodies.values() for top in body]
        self._symbols = symbols
        self._imported = {
            _bound(node)
            for top in tops
            for node in _outside_functions(top)
            if isinstance(node, ast.alias)
        }
        self._own_functions = {  # each with the names that a call of it assigns
            top.name: {n for g in ast.walk(top) if isinstance(g, ast.Global) for n in g.names}
            for top in tops
            if isinstance(top, ast.FunctionDef) and top.name not in {*given, *symbols.values()}
        }
        parts = [[self._statement(n, p) for p in self._parts(body)] for n, body in bodies.items()]
        self.needs = {name: _closure(symbol, parts) for name, symbol in symbols.items()}
        needed = set().union(*self.needs.values())
        skipped = [s for cell in parts for s in self._of_course(cell) if not s.writes & needed]
        self.skipped_names = {name for statement in skipped for name in statement.writes}
        gone = {statement.node for statement in skipped}
        self.cells = {
            number: [self._statement(number, node) for node in self._without(gone, body)]
            for number, body in bodies.items()
            if body
        }

    def _without(self, gone: set[ast.stmt], body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
        for node in body:
            parts = set(self._parts([node]))
            blanks = {id(part): ast.copy_location(ast.Pass(), part) for part in parts & gone}
            if not parts <= gone:  # deepcopy takes `blanks` for the copies that it has made
                yield deepcopy(node, blanks) if blanks else node

    def _parts(self, nodes: Iterable[ast.AST]) -> Iterator[ast.stmt]:
        """Look inside a ``try``, ``if`` or ``with`` that wraps a demonstration."""
        for node in nodes:
            wraps = isinstance(node, ast.Try | ast.ExceptHandler | ast.If | ast.With)
            inside = list(self._parts(ast.iter_child_nodes(node))) if wraps else []
            if any(self._is_distinctive(_names(part)) for part in inside):
                yield from inside
            elif isinstance(node, ast.stmt):
                yield node

    def _of_course(self, cell: Sequence[Statement]) -> list[Statement]:
        """A short statement is the course's only in a cell that is mostly the course's."""
        work = {s: _names(s.node) for s in cell if not _only_defines(s.node)}
        alike = sum(len(names) for names in work.values() if self._resembles(names))
        mostly = 2 * alike > sum(map(len, work.values()))
        return [
            statement
            for statement, names in work.items()
            if self._is_distinctive(names) or (mostly and names in self._known)
            if not self._calls_own_function(statement)
        ]

    def _calls_own_function(self, statement: Statement) -> bool:
        """Whether it is a bare call of a student's function, which may have any name."""
        match statement.node:
            case ast.Expr(ast.Call(ast.Name(name))):
                return name in self._own_functions
        return False

    def _resembles(self, names: frozenset[str]) -> bool:
        return any(len(names & known) >= _ALIKE * len(names | known) for known in self._known)

    def _is_distinctive(self, names: frozenset[str]) -> bool:
        return len(names) >= _DISTINCTIVE and self._resembles(names)

    def _statement(self, cell: int, top: ast.stmt) -> Statement:
        reads, writes = _reads(top), set()
        for node in _outside_functions(top):
            writes.add(_bound(node))
            match node:
                case ast.Call(ast.Name("check"), [ast.Constant(str(name)), *_]):
                    writes.add(self._symbols.get(name, ""))  # its argument may have another name
                case ast.Call(ast.Name(name)):
                    writes |= self._own_functions.get(name, set())
                case (
                    ast.Expr(ast.Call(ast.Attribute(ast.Name(name))))
                    | ast.Attribute(ast.Name(name), ctx=ast.Store())
                    | ast.Subscript(ast.Name(name), ctx=ast.Store())
                ) if name not in self._imported:
                    writes.add(name)
        return Statement(cell, top, reads, writes - {""})


@cache
def parse(source: str) -> list[ast.stmt]:
    """Return a cell's statements, or none if it does not parse.

    ``import a, b`` is split, so that a missing package costs only its own name.
    """
    try:
        body = ast.parse(source).body
    except Exception:  # it may have a magic
        try:
            body = ast.parse(TransformerManager().transform_cell(source)).body
        except Exception:  # IPython reports it when the cell runs
            return []
    nodes: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.Import):
            nodes += [ast.copy_location(ast.Import([name]), node) for name in node.names]
        else:
            nodes.append(node)
    return nodes


@cache
def known_statements(demonstrations: tuple[str, ...]) -> tuple[set[frozenset[str]], set[str]]:
    """Return the names in each of the course's statements that does work, and what it defines."""
    nodes = [node for source in demonstrations for node in parse(source)]
    for node in nodes:  # fill these caches for the workers, whose notebooks hold the same cells
        _reads(node)
        _outside_functions(node)
    work = [part for node in nodes if not _only_defines(node) for part in ast.walk(node)]
    return {_names(part) for part in work if isinstance(part, ast.stmt)}, set(map(_bound, nodes))


def _closure(symbol: str, cells: Sequence[Sequence[Statement]]) -> set[str]:
    names, size = {symbol}, 0
    while len(names) > size:
        size = len(names)
        names = names.union(*(s.reads for cell in cells for s in cell if s.writes & names))
    return names


@cache
def _names(statement: ast.stmt) -> frozenset[str]:
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.keyword: "arg"}
    return frozenset(getattr(n, fields[type(n)]) for n in ast.walk(statement) if type(n) in fields)


def _only_defines(statement: ast.stmt) -> bool:
    """Imports, definitions and constants cost nothing, and always run."""
    if isinstance(statement, ast.Assign):
        return not any(isinstance(node, ast.Name) for node in ast.walk(statement.value))
    return isinstance(statement, (ast.Import, ast.ImportFrom, *_DEFINITIONS))


def _bound(node: ast.AST) -> str:
    """Return the name that this node binds, or an empty string."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
        case ast.alias(name, other):
            return other or name.partition(".")[0]
    return node.name if isinstance(node, _DEFINITIONS) else ""


@cache
def _outside_functions(node: ast.AST) -> list[ast.AST]:
    closed = isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension))
    children = [] if closed else ast.iter_child_nodes(node)
    return [node, *(inner for child in children for inner in _outside_functions(child))]


@cache
def _reads(node: ast.AST) -> set[str]:
    """Return the names that a node reads, less its functions' local variables."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names = set().union(*map(_reads, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        names -= set(map(_bound, ast.walk(node)))
        names |= _reads(node.args)  # defaults are read outside the function
    for loop in getattr(node, "generators", []):
        names -= set(map(_bound, ast.walk(loop.target)))
    return names
