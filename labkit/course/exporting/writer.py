"""Write the pieces, and everything that they use, as one module.

Nothing here works out what a cell would do. It follows each global name in a piece to the live
object behind it, and writes that object: an import, a definition or a value. Cells are never
copied, so prints and training stay behind. Two objects with one name get two names.
"""

import __future__

import ast
import builtins
import inspect
import re
from collections import ChainMap
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import count
from textwrap import indent
from types import ModuleType
from typing import Any, cast

from torch import nn

import labkit
from labkit.course.exporting.literals import imports, literal
from labkit.course.exporting.pieces import SKELETON, Piece, stand_in
from labkit.course.exporting.sources import Found, LiveNotebook, Scope, Unwritable, global_names
from labkit.nets import UNetSkeleton

_WIRING = "class UNet(UNetSkeleton):\n    forward = labkit.UNet.forward"


def write_module(notebook: LiveNotebook, pieces: dict[str, Piece]) -> str:
    """Return the module's code. A piece that cannot be written is replaced in ``pieces``."""
    while True:
        writer = _Writer(notebook, list(pieces.values()))
        try:
            return writer.text()
        except Unwritable as error:
            exercise, note = writer.piece.exercise, f"Your code could not be exported: {error}."
            pieces[exercise.name] = Piece(exercise, notes=[note], lost=True)


class _Writer:
    def __init__(self, notebook: LiveNotebook, pieces: list[Piece]) -> None:
        self.notebook, self.pieces, self.piece = notebook, pieces, pieces[0]
        self.symbols = {piece.exercise.symbol for piece in pieces}
        self.names: dict[Hashable, str] = {id(labkit): "labkit", id(UNetSkeleton): "UNetSkeleton"}
        self.names |= {id(p.answer): p.exercise.symbol for p in pieces if p.answer is not None}
        self.imports = {"import labkit"}
        self.blocks: dict[str, str] = {}  # the code that defines each name

    def text(self) -> str:
        home = self.notebook.variables
        passed = [piece.exercise.symbol for piece in self.pieces if piece.passed]
        for self.piece in self.pieces:  # noqa: B020
            label, symbol = self.piece.exercise.label, self.piece.exercise.symbol
            if symbol == "UNet":
                self.blocks["UNetSkeleton"] = SKELETON
            if self.piece.answer is None:
                code = _WIRING if symbol == "UNet" else stand_in(symbol, passed)
                self.blocks[symbol] = f"# {label} is the reference piece.\n{code}"
            else:
                self.blocks[symbol] = self.define(symbol, symbol, self.piece.answer, home)
        lines = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        if home.get("annotations") is __future__.annotations:
            lines.insert(0, "from __future__ import annotations\n")
        return "\n\n\n".join(["\n".join(lines), *self.in_order(list(self.blocks))]) + "\n"

    def in_order(self, names: list[str]) -> Iterator[str]:
        """Take out the code for ``names``, and yield each after the code that it needs."""
        for name in names:
            if text := self.blocks.pop(name, ""):
                uses = global_names(ast.parse(text))
                yield from (*self.in_order([node.id for node in uses if uses[node]]), text)

    def name(self, wanted: str, value: Any, home: Scope) -> str:
        """Write ``value`` into the module unless it is there already, and return its name.

        That is ``wanted``, its name among the globals ``home``, with a number added if it is taken.
        """
        if id(value) in self.names:
            return self.names[id(value)]
        key: Hashable = wanted, id(value)
        if lines := imports(wanted, value, self.notebook, home):
            if not lines[0].endswith(f" {self.reserve(key, wanted)}"):
                lines[0] += f" as {self.names[key]}"
            self.imports |= set(lines) - {f"from builtins import {wanted}"}
            return self.names[key]
        key = id(value)
        if inspect.isfunction(value) and (found := self.notebook.definition(value)):
            if not (value.__closure__ or value.__defaults__ or vars(value)):
                key = id(value.__globals__), found.text()  # the same if its cell was run again
        elif not callable(value):
            with suppress(Unwritable):
                key = wanted, self.literal(value, home)
        if key not in self.names:
            name = self.reserve(key, wanted)
            self.blocks[name] = self.define(name, wanted, value, home)
        return self.names[key]

    def reserve(self, key: Hashable, wanted: str) -> str:
        taken = {*self.symbols, *self.names.values()}
        choices = (f"{wanted}_{n}" if n > 1 else wanted for n in count(1))
        return self.names.setdefault(key, next(name for name in choices if name not in taken))

    def literal(self, value: Any, home: Scope) -> str:
        return literal(value, lambda wanted, part: self.name(wanted, part, home))

    def define(self, name: str, wanted: str, value: Any, home: Scope) -> str:
        """Return code that gives ``name`` the value that ``wanted`` has in ``home``."""
        inner = inspect.unwrap(value) if callable(value) else value
        found = self.notebook.definition(inner)
        if found and (inner is value or getattr(found.node, "decorator_list", None)):
            return self.definition(name, value, inner, found)
        assigned = list(self.notebook.assignments(wanted, home))
        try:
            if callable(value):
                raise Unwritable("no `def` or `class` in the notebook made it")
            text = self.literal(value, home)
        except Unwritable as error:
            if not assigned or not self.harmless(assigned[0], value, home):
                raise Unwritable(f"it needs `{wanted}`, and {error}") from None
            self.piece.notes += [f"Only the assignment to `{wanted}` is exported, no later change."]
            # In `f = wrap(f)`, the second `f` is the function that was wrapped.
            return self.rewrite(name, assigned[0].text(), home, {wanted: inner})
        if same := [found for found in assigned if ast.unparse(found.node.value) == text]:
            return self.rewrite(name, same[0].text(), home, {})
        if not assigned or home.get(wanted) is not value:
            return f"{name} = {text}"
        typed = re.sub(r"(?m)^_ =", f"{wanted} =", assigned[0].text(), count=1)
        return (
            f"# Its value in the notebook, which has:\n{indent(typed, '#     ')}\n{name} = {text}"
        )

    def harmless(self, assigned: Found, value: Any, home: Scope) -> bool:
        """Whether an assignment is safe to run at import: it makes no weights and can't train."""
        if isinstance(value, nn.Module) and list(value.parameters()):
            return False
        calls = [node.func for node in ast.walk(assigned.node) if isinstance(node, ast.Call)]
        for called in (home.get(ast.unparse(call).partition(".")[0]) for call in calls):
            package = getattr(called, "__module__", None) or getattr(called, "__name__", "")
            own = self.notebook.home(called) and not isinstance(called, type)
            if own or package.startswith("labkit"):
                return False
        return True

    def definition(self, name: str, value: Any, inner: Any, found: Found) -> str:
        """A function or class as it was typed, then whatever was attached to it later."""
        text, home = found.text(), self.notebook.home(inner) or {}
        node = ast.parse(text).body[0]
        if value is inner and isinstance(node, ast.FunctionDef) and node.decorator_list:
            lines = text.split("\n")  # this object is the bare function, before any decorator
            del lines[node.decorator_list[0].lineno - 1 : node.lineno - 1]
            text = "\n".join(lines)
        captured = inspect.getclosurevars(inner).nonlocals if inspect.isfunction(inner) else {}
        lines = [self.rewrite(name, text, home, captured, inner)]
        for attribute, part in self.attached(inner, found):
            method = getattr(part, "__name__", attribute)
            is_alias = method != attribute and vars(inner).get(method) is part
            code = f"{name}.{method}" if is_alias else self.literal(part, home)
            lines.append(f"{name}.{attribute} = {code}")
        return "\n\n\n".join(lines)

    def attached(self, value: Any, found: Found) -> Iterator[tuple[str, Any]]:
        """The attributes that were set on a class or function after it was defined."""
        body = found.node.body if isinstance(value, type) else []
        nodes = [node for statement in body for node in ast.walk(statement)]
        typed = {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes}
        constants = {ast.unparse(n.targets[0]): n.value for n in body if isinstance(n, ast.Assign)}
        for attribute, part in vars(value).items():
            function = inspect.unwrap(part)  # a static method, say
            if inspect.isfunction(function) and (method := self.notebook.definition(function)):
                as_typed = attribute in (function.__name__, *constants)
                changed = method.node not in nodes or not as_typed
            elif attribute in constants and isinstance(part, int | float | str):
                changed = ast.unparse(constants[attribute]) != repr(part)
            else:
                changed = attribute not in typed and not attribute.startswith("_")
            if changed:
                yield attribute, part

    def rewrite(self, name: str, text: str, home: Scope, captured: Scope, made: Any = None) -> str:
        """Give a statement its name in the module, and write everything that it refers to."""
        in_notebook = home is self.notebook.variables
        earlier = self.piece.scope if in_notebook and self.piece.scope else home
        scope: Scope = ChainMap(captured, earlier, vars(builtins), home)  # type: ignore[arg-type]
        statement: Any = (tree := ast.parse(text)).body[0]
        # Bases and defaults were read when the statement ran, and the object remembers them.
        remembered = dict(zip(getattr(statement, "bases", []), getattr(made, "__bases__", ())))  # noqa: B905
        if isinstance(statement, ast.FunctionDef):
            remembered = dict(zip(statement.args.defaults, made.__defaults__ or ()))  # noqa: B905
        dotted = {node.value: node for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        changes: dict[ast.expr, str] = {}
        for node, at_import in global_names(tree).items():
            wanted, span = node.id, cast(ast.expr, node)
            other_piece = wanted in self.symbols - {self.piece.exercise.symbol, *captured}
            if node in remembered:
                used = self.name(wanted, remembered[node], home)
            elif in_notebook and other_piece:
                used = wanted
            elif wanted in scope and not wanted.startswith("__"):
                value, source = scope[wanted], home
                while isinstance(value, ModuleType) and span in dotted:  # as in `helpers.f`
                    part = getattr(value, dotted[span].attr, None)
                    if part is not UNetSkeleton and not self.notebook.owns(vars(value)):
                        break
                    span = dotted[span]
                    wanted, value, source = span.attr, part, vars(value)
                used = self.name(wanted, value, source)
            else:
                continue
            if at_import and used == name:
                raise Unwritable(f"`{name}` is made from an earlier `{name}`, which is gone")
            changes[span] = used
        lines = text.encode().split(b"\n")  # `ast` counts columns in bytes
        for span in sorted(changes, key=lambda span: -span.col_offset):
            line, new = lines[span.lineno - 1], changes[span].encode()
            lines[span.lineno - 1] = line[: span.col_offset] + new + line[span.end_col_offset :]
        title = r"(?m)^(def +|class +|(?=_ =))\w+"
        return re.sub(title, rf"\g<1>{name}", b"\n".join(lines).decode(), count=1)
