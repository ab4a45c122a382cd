"""Read the source of a right answer, and run it with a mistake's edits.

Only labkit's or an instructor's source is ever edited and run here.
"""

import ast
import inspect
import linecache
import math
import textwrap
from collections.abc import Sequence
from functools import cache
from itertools import permutations
from types import CodeType
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import nn
from torch.nn import functional

from labkit.checks.exercise import Replacements

#: Names that an edit may use, whether or not the reference's module imports them.
LIBRARIES = {"math": math, "np": np, "special": special, "torch": torch, "nn": nn, "F": functional}


def functions_of(piece: Any) -> list[Any]:
    """Return a function, or the methods that a class defines."""
    members = vars(piece).values() if isinstance(piece, type) else [piece]
    return [inspect.unwrap(member) for member in members if inspect.isfunction(member)]


def definitions_around(code: CodeType, name: str) -> list[ast.FunctionDef | ast.ClassDef]:
    """Return each ``def`` or ``class`` called ``name`` that holds ``code``, outermost first."""
    linecache.checkcache(code.co_filename)  # inspect.getsource would search every loaded module
    return [
        node
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name
        if _first_line(node) <= code.co_firstlineno <= (node.end_lineno or 0)
    ]


@cache
def source_of(piece: Any) -> str:
    """Return the source of a ``def`` or a ``class``, without its docstrings."""
    for code in (function.__code__ for function in functions_of(piece)):
        if nodes := definitions_around(code, piece.__name__):
            return _without_docstrings(nodes[0], list(linecache.getlines(code.co_filename)))
    raise ValueError(f"the source of {piece.__name__} is needed. Write it with `def`, in a file.")


def _first_line(node: Any) -> int:
    return min(part.lineno for part in [node, *node.decorator_list])


def _without_docstrings(node: Any, lines: list[str]) -> str:
    for part in ast.walk(node):
        if isinstance(part, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(part):
            for number in range(part.body[0].lineno, (part.body[0].end_lineno or 0) + 1):
                lines[number - 1] = ""
    return textwrap.dedent("".join(lines[_first_line(node) - 1 : node.end_lineno]))


def scope_of(piece: Any) -> dict[str, Any]:
    """Return the variables that a function or class can see."""
    scope: dict[str, Any] = {}
    for function in functions_of(piece):
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        scope |= function.__globals__ | dict(zip(function.__code__.co_freevars, cells, strict=True))
    return scope


def apply(source: str, edits: Sequence[Replacements]) -> str | None:
    """Make the edits, in any order in which each old text occurs once; ``None`` if none does."""
    for order in permutations(filter(None, edits)):
        text = source
        for old, new in (pair for edit in order for pair in edit.items()):
            if text.count(old) != 1:
                break
            text = text.replace(old, new)
        else:
            return text
    return None


def define(source: str, name: str, scope: dict[str, Any]) -> Any:
    """Run ``source`` with the variables of ``scope``, and return what it calls ``name``."""
    scope = LIBRARIES | scope
    exec(compile(source, f"<labkit {name}>", "exec"), scope)
    return scope[name]
