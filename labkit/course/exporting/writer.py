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
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from textwrap import indent
from types import ModuleType
from typing import Any

from torch import nn

import labkit
from labkit.course.exporting.literals import importer, literal, says
from labkit.course.exporting.pieces import Piece, reference_text, skeleton_text
from labkit.course.exporting.sources import Found, Notebook, Unwritable, global_names, replaced
from labkit.nets import UNetSkeleton

Scope = Mapping[str, Any]


def write_module(notebook: Notebook, pieces: list[Piece]) -> str:
    """The module's code. A piece that cannot be written becomes the reference, with a note."""
    while True:
        writer = _Writer(notebook, pieces)
        try:
            return writer.text()
        except Unwritable as error:
            writer.piece.give_up(str(error))


class _Writer:
    def __init__(self, notebook: Notebook, pieces: list[Piece]) -> None:
        self.notebook, self.pieces, self.piece = notebook, pieces, pieces[0]
        self.symbols = {piece.exercise.symbol for piece in pieces}
        self.taken = self.symbols | {"UNetSkeleton"}
        self.names: dict[Hashable, str] = {id(UNetSkeleton): "UNetSkeleton"}
        self.names |= {id(p.answer): p.exercise.symbol for p in pieces if p.answer is not None}
        self.imports: set[str] = set()
        # By name: the code, and the names that must stand above it.
        self.blocks: dict[str, tuple[str, list[str]]] = {}

    def text(self) -> str:
        home = self.notebook.variables
        library = self.name("labkit", labkit, home)
        for self.piece in self.pieces:  # noqa: B020
            symbol = self.piece.exercise.symbol
            if symbol == "UNet":
                self.blocks["UNetSkeleton"] = skeleton_text(library), ["ResBlock", "Conditioning"]
            if self.piece.answer is None:
                self.blocks[symbol] = reference_text(self.piece, library), []
            else:
                self.define(symbol, symbol, self.piece.answer, home)

        ordered: list[str] = []

        def place(name: str) -> None:
            text, needs = self.blocks.pop(name, ("", []))
            for need in needs:
                place(need)
            ordered.append(text)

        for name in list(self.blocks):
            place(name)
        lines = sorted(self.imports - {""}, key=lambda line: (line.startswith("from"), line))
        if home.get("annotations") is __future__.annotations:
            lines.insert(0, "from __future__ import annotations\n")
        return "\n\n\n".join(["\n".join(lines), *filter(None, ordered)]) + "\n"

    def name(self, wanted: str, value: Any, home: Scope) -> str:
        """Write ``value`` into the module unless it is there already, and return its name.

        That is ``wanted``, its name among the globals ``home``, with a number added if it is taken.
        """
        if id(value) in self.names:
            return self.names[id(value)]
        key: Hashable
        if lines := importer(wanted, value, self.notebook, home):
            key = wanted, id(value)
            if key not in self.names:
                self.imports.update(lines(self.reserve(key, wanted)).split("\n"))
            return self.names[key]
        key = id(value)
        if inspect.isfunction(value) and (found := self.notebook.definition(value)):
            if not (value.__closure__ or value.__defaults__ or vars(value)):
                key = id(value.__globals__), found.text()  # the same if its cell was run again
        elif not callable(value):
            with suppress(Unwritable):
                key = wanted, self.literal(value, home)[0]
        if key not in self.names:
            self.define(self.reserve(key, wanted), wanted, value, home)
        return self.names[key]

    def reserve(self, key: Hashable, wanted: str) -> str:
        choices = (f"{wanted}_{n}" if n > 1 else wanted for n in count(1))
        name = self.names[key] = next(name for name in choices if name not in self.taken)
        self.taken.add(name)
        return name

    def literal(self, value: Any, home: Scope) -> tuple[str, list[str]]:
        needs: list[str] = []

        def refer(wanted: str, part: Any) -> str:
            needs.append(self.name(wanted, part, home))
            return needs[-1]

        return literal(value, refer), needs

    def define(self, name: str, wanted: str, value: Any, home: Scope) -> None:
        inner = inspect.unwrap(value) if callable(value) else value
        found = self.notebook.definition(inner)
        if found and (inner is value or getattr(found.node, "decorator_list", None)):
            self.blocks[name] = self.definition(name, value, inner, found)
            return
        assigned = list(self.notebook.assignments(wanted, home))
        try:
            if callable(value):
                raise Unwritable("no `def` or `class` in the notebook made it")
            text, needs = self.literal(value, home)
        except Unwritable as error:
            if not assigned or not self.harmless(assigned[0], value, home):
                raise Unwritable(f"it needs `{wanted}`, and {error}") from None
            self.piece.rebuilt.append(wanted)
            # In `f = wrap(f)`, the second `f` is the function that was wrapped.
            self.blocks[name] = self.rewrite(name, assigned[0].text(), home, {wanted: inner})
            return
        if same := [found for found in assigned if says(found.node.value, text)]:
            self.blocks[name] = self.rewrite(name, same[0].text(), home, {})
            return
        comment = ""
        if assigned and home.get(wanted) is value:
            typed = re.sub(r"(?m)^_ =", f"{wanted} =", assigned[0].text(), count=1)
            comment = f"# Its value in the notebook, which has:\n{indent(typed, '#     ')}\n"
        self.blocks[name] = f"{comment}{name} = {text}", needs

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

    def definition(self, name: str, value: Any, inner: Any, found: Found) -> tuple[str, list[str]]:
        """A function or class as it was typed, then whatever was attached to it later."""
        text, home = found.text(), self.notebook.home(inner) or {}
        node = ast.parse(text).body[0]
        if value is inner and isinstance(node, ast.FunctionDef) and node.decorator_list:
            lines = text.split("\n")  # this object is the bare function, before any decorator
            del lines[node.decorator_list[0].lineno - 1 : node.lineno - 1]
            text = "\n".join(lines)
        captured = inspect.getclosurevars(inner).nonlocals if inspect.isfunction(inner) else {}
        text, needs = self.rewrite(name, text, home, captured, inner)
        for attribute, part in self.attached(inner, found):
            method = getattr(part, "__name__", attribute)
            if method != attribute and vars(inner).get(method) is part:
                code, more = f"{name}.{method}", list[str]()
            else:
                code, more = self.literal(part, home)
            text, needs = f"{text}\n\n\n{name}.{attribute} = {code}", needs + more
        return text, needs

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
                changed = says(constants[attribute], repr(part)) is False
            else:
                changed = attribute not in typed and not attribute.startswith("_")
            if changed:
                yield attribute, part

    def rewrite(
        self, name: str, text: str, home: Scope, captured: Scope, made: Any = None
    ) -> tuple[str, list[str]]:
        """Give a statement its name in the module, and write everything that it refers to."""
        in_notebook = home is self.notebook.variables
        earlier = self.piece.scope if in_notebook and self.piece.scope else home
        scope: Scope = ChainMap(captured, earlier, vars(builtins), home)  # type: ignore[arg-type]
        places = global_names(text)
        statement: Any = ast.parse(text).body[0]
        # Bases and defaults were read when the statement ran, and the object remembers them.
        remembered = dict(zip(getattr(statement, "bases", []), getattr(made, "__bases__", ())))  # noqa: B905
        if isinstance(statement, ast.FunctionDef):
            remembered = dict(zip(statement.args.defaults, made.__defaults__ or ()))  # noqa: B905
        nodes = list(ast.walk(statement))
        dotted = {node.value: node for node in nodes if isinstance(node, ast.Attribute)}
        changes, needs = {}, []
        for node in nodes:
            if not isinstance(node, ast.Name) or (node.lineno, node.col_offset) not in places:
                continue
            wanted = node.id
            span: Any = node
            at_import = places[node.lineno, node.col_offset]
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
            needs += [used] * at_import
        title = r"(?m)^(def +|class +|(?=_ =))\w+"
        return re.sub(title, rf"\g<1>{name}", replaced(text, changes), count=1), needs
