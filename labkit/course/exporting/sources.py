"""Find the source code, comments included, of a function, class or variable in a notebook."""

import __future__

import ast
import dis
import inspect
import linecache
import re
import sys
import tokenize
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

_SOLUTION_MARK = re.compile(r"^ *### (BEGIN|END) SOLUTION *(\n|\Z)", re.MULTILINE)
_INSTALLED = re.compile(r"\b(site|dist)-packages\b")
Scope = Mapping[str, Any]


class Unwritable(Exception):
    """Something that a piece needs cannot be written as source."""


class Found(NamedTuple):
    """A statement or a lambda, and the cell or file that holds it."""

    source: str
    node: Any

    def text(self) -> str:
        """The statement with its comments. A lambda or an assignment is assigned to ``_``."""
        node, lines = self.node, self.source.split("\n")
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
        indent = lines[first].removesuffix(lines[first].lstrip())
        start, end = first, node.end_lineno
        while start and (not lines[start - 1].strip() or lines[start - 1].startswith(f"{indent}#")):
            start -= 1
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            # A comment below belongs to it if it is indented further, or if it ends the cell.
            ends_cell = all(re.match(r"\s*(#|$)", line) for line in lines[end:])
            while end < len(lines) and (ends_cell or re.match(rf"{indent}\s+#|\s*$", lines[end])):
                end += 1
            kept = lines[start:end]
        else:
            value = ast.get_source_segment(self.source, getattr(node, "value", node)) or ""
            try:
                ast.parse(value)
            except SyntaxError:  # it spans lines, inside brackets that are not its own
                value = f"({value})"
            after = lines[end - 1].encode()[node.end_col_offset :].decode()
            kept = [*lines[start:first], f"_ = {value}{after if re.match(' *#', after) else ''}"]
        text = "\n".join(line.removeprefix(indent) for line in kept)
        return _SOLUTION_MARK.sub("", text).strip().removeprefix("#\n")


class LiveNotebook:
    """What has run in an IPython shell, and the variables that it left."""

    def __init__(self, shell: Any) -> None:
        self.variables: dict[str, Any] = shell.user_ns
        self.cells: list[str] = []  # as plain Python, newest first
        for cell in reversed(shell.history_manager.input_hist_raw):
            with suppress(SyntaxError, tokenize.TokenError):
                # IPython keeps no source for code under `%%time`, so take a cell magic's body.
                self.cells.append(shell.transform_cell(re.sub(r"\A\s*%%.*\n", "", cell)))

    def owns(self, scope: Scope) -> bool:
        """Whether these globals are the notebook's, or those of a file that is not installed."""
        package, file = scope.get("__name__", "").partition(".")[0], scope.get("__file__") or ""
        library = package in {"labkit", *sys.stdlib_module_names} or _INSTALLED.search(file)
        return scope is self.variables or (file.endswith(".py") and not library)

    def home(self, value: Any) -> dict[str, Any] | None:
        """The globals of a function or class that the student wrote; else ``None``."""
        if inspect.isfunction(value):
            scope = value.__globals__
        elif isinstance(value, type) and value.__module__ == self.variables["__name__"]:
            scope = self.variables
        elif isinstance(value, type) and value.__module__ in sys.modules:
            scope = vars(sys.modules[value.__module__])
        else:
            return None
        return scope if self.owns(scope) else None

    def statements(self, scope: Scope) -> Iterator[Found]:
        """What ran in the notebook or in a file, outside functions and classes, newest first."""
        for source in self._sources(scope):
            yield from reversed([Found(source, node) for node in _statements(_parse(source))])

    def assignments(self, name: str, scope: Scope) -> Iterator[Found]:
        """The statements ``name = …``, newest first."""
        for found in self.statements(scope):
            targets = getattr(found.node, "targets", [getattr(found.node, "target", None)])
            assigns = isinstance(found.node, ast.Assign | ast.AnnAssign) and found.node.value
            if assigns and name in [getattr(target, "id", None) for target in targets]:
                yield found

    def definition(self, value: Any) -> Found | None:
        """The student's ``def``, ``lambda`` or ``class`` that made ``value``, if there is one."""
        if not (home := self.home(value)):
            return None
        is_class = isinstance(value, type)
        parts = map(inspect.unwrap, vars(value).values()) if is_class else [value]
        codes = [part.__code__ for part in parts if inspect.isfunction(part)]
        if is_class:  # a class doesn't record its line number, but its methods do
            codes = [c for c in codes if c.co_qualname == f"{value.__qualname__}.{c.co_name}"]
        code = codes[0] if codes else None
        exact = _read(code.co_filename) if code else ""
        for source in [exact] if exact else self._sources(home):
            nodes: list[Any] = [
                node for node in ast.walk(_parse(source)) if _made(node, value, code)
            ]
            if code and code.co_name == "<lambda>":  # several may share a line
                nodes.sort(key=lambda node: _compiles_to(ast.Expression(node), code, "eval"))
            if nodes and (exact or not code or _compiles_to(source, code)):
                return Found(source, nodes[-1])
        return None

    def _sources(self, scope: Scope) -> list[str]:
        return self.cells if scope is self.variables else [_read(scope.get("__file__", ""))]


def global_names(tree: ast.Module) -> dict[ast.Name, bool]:
    """Map each use of a global name in ``tree`` to whether it happens at import."""
    places = {}  # by line and column

    def visit(code: CodeType, at_import: bool) -> None:
        own = set()  # what a class body has defined so far
        for step in dis.get_instructions(code):
            if step.opname == "STORE_NAME":
                own.add(step.argval)
            elif step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL") or (
                step.opname == "LOAD_NAME" and step.argval not in own
            ):
                where: Any = step.positions
                places[where.lineno, where.col_offset] = at_import
        for inner in filter(inspect.iscode, code.co_consts):
            visit(inner, at_import and not inner.co_flags & inspect.CO_NEWLOCALS)

    try:
        visit(compile(tree, "export", "exec", dont_inherit=True), True)
    except SyntaxError as error:
        raise Unwritable(f"it has code that cannot stand on its own ({error.msg})") from None
    names = {(n.lineno, n.col_offset): n for n in ast.walk(tree) if isinstance(n, ast.Name)}
    return {names[place]: places[place] for place in places if place in names}


def _read(file: str) -> str:
    linecache.checkcache(file)  # it may have been edited and reloaded
    return "".join(linecache.getlines(file))


def _compiles_to(source: Any, code: CodeType, mode: str = "exec") -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag
    with suppress(SyntaxError):
        made = [compile(source, "cell", mode, flags, dont_inherit=True)]
        for outer in made:
            made += filter(inspect.iscode, outer.co_consts)
        return code in made
    return False


@cache
def _parse(source: str) -> ast.Module:
    with suppress(SyntaxError, ValueError):
        return ast.parse(source)
    return ast.Module([], [])


def _statements(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.expr | ast.FunctionDef | ast.ClassDef):
            yield node
            yield from _statements(node)


def _made(node: Any, value: Any, code: CodeType | None) -> bool:
    """Whether ``node`` defines ``value``, whose code (a method's, for a class) is ``code``."""
    if isinstance(value, type):
        named = isinstance(node, ast.ClassDef) and node.name == value.__name__
        return named and (not code or node.lineno <= code.co_firstlineno <= node.end_lineno)
    if not code or not isinstance(node, ast.FunctionDef | ast.Lambda):
        return False
    if isinstance(node, ast.FunctionDef):
        top = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, top) == (code.co_name, code.co_firstlineno)
    span: Any = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    starts = [(line, column) for line, _, column, _ in code.co_positions() if column]
    inside = all(span[0] <= start < span[1] for start in starts)
    return inside and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
