"""The small edits that might mend a piece of code, each with the mistake that it would reveal.

Nothing here knows an exercise. A message says what is wrong, and never what the edit put there.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional as F


class Edit(NamedTuple):
    """A replacement for a node, with the title and message to show if it mends the answer."""

    new: Any
    title: str
    text: str


#: A kind of edit is given a node, its parent, and the names of the function's variables.
Kind = Callable[[ast.AST, ast.AST, Sequence[str]], Iterator[Edit]]
OPERATORS: dict[type, tuple[str, list[ast.operator]]] = {
    ast.Add: ("+", [ast.Sub(), ast.Mult()]),
    ast.Sub: ("-", [ast.Add(), ast.Div()]),
    ast.Mult: ("*", [ast.Div(), ast.MatMult(), ast.Add(), ast.Pow()]),
    ast.Div: ("/", [ast.Mult(), ast.Sub()]),
    ast.FloorDiv: ("//", [ast.Div()]),
    ast.MatMult: ("@", [ast.Mult()]),
    ast.Pow: ("**", [ast.Mult()]),
}
#: Functions that get mistaken for each other. The right one is among those before the bar.
FAMILIES = [
    "sum mean max min trace | median prod amax amin std var norm det logsumexp",
    "log log2 exp sqrt square abs sin cos | log10 log1p exp2 expm1 tan tanh sinh cosh real",
    "silu softmax | relu relu6 gelu elu selu mish softplus hardswish sigmoid tanh log_softmax",
    "eigvals eig eigh | eigvalsh svdvals svd diag",
    "cat stack matmul outer chunk | concat hstack vstack mm bmm dot inner multiply mul split",
]
REDUCTIONS = {"sum", "mean", "max", "amax", "var", "std", "softmax", "logsumexp", "cat", "chunk"}


def _either(name: str) -> Any:
    return lambda x: getattr(torch if torch.is_tensor(x) else np, name)(x)


#: Steps that students leave out, by the words that describe them in a message.
STEPS: dict[str, Any] = {
    "a change of sign": lambda x: -x,
    "a square": lambda x: x**2,
    "a square root": lambda x: x**0.5,
    "a factor of 2": lambda x: 2 * x,
    "a factor of ½": lambda x: x / 2,
    "an added 1": lambda x: x + 1,
    "a subtracted 1": lambda x: x - 1,
    "an exponential": _either("exp"),
    "a logarithm": _either("log"),
    "a sum": _either("sum"),
    "a mean": _either("mean"),
    "a transpose": lambda x: x.swapaxes(-1, -2),
    "an activation": F.silu,
}


def _code(node: ast.AST) -> str:
    text = ast.unparse(node).splitlines()[0]
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def changed(node: ast.AST, **fields: Any) -> Any:
    """Return a copy of ``node`` with other values in these ``fields``."""
    new = copy(node)
    vars(new).update(fields)
    return new


def _callee(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", getattr(function, "id", ""))


def _is_number(node: ast.AST) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _relatives(name: str) -> list[str]:
    """The functions that might be right where ``name`` is used."""
    families = [family for family in FAMILIES if name in family.split()]
    return [other for family in families for other in family.split("|")[0].split() if other != name]


def _renamed(function: ast.expr, name: str) -> ast.expr:
    return changed(function, **{"attr" if isinstance(function, ast.Attribute) else "id": name})


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def removals(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Leave out a statement, a term, a call or an option."""
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
        yield Edit(ast.Pass(), "extra step", f"The step {_code(node)} does not belong.")
    inner: list[tuple[ast.AST, str]] = []
    if isinstance(node, ast.BinOp):
        inner = [(node.left, _code(node.right)), (node.right, _code(node.left))]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        yield Edit(node.operand, "wrong sign", f"The sign of {_code(node)} is wrong.")
    elif isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        inner = [(part, f"`{_callee(node)}`") for part in node.args[:1] + receiver]
        if node.args:
            text = f"In {_code(node)}, the argument {_code(node.args[-1])} does not belong."
            yield Edit(changed(node, args=node.args[:-1]), "wrong option", text)
        for keyword in node.keywords:
            rest = [other for other in node.keywords if other is not keyword]
            text = f"In {_code(node)}, the option {_code(keyword)} does not belong."
            yield Edit(changed(node, keywords=rest), "wrong option", text)
    elif isinstance(node, ast.Subscript):
        inner = [(node.value, "the indexing")]
    elif isinstance(node, ast.Attribute) and node.attr in ("T", "mT"):
        inner = [(node.value, "the transpose")]
    for part, what in inner:
        yield Edit(part, "extra step", f"In {_code(node)}, {what} does not belong.")


def replacements(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Change a number, an axis, an operator or a function."""
    if _is_number(node) and not isinstance(parent, ast.UnaryOp):
        value = ast.literal_eval(node)  # type: ignore[arg-type]
        others: list[Any] = [1000, 10000] if abs(value) > 9 else [0, 1, 2, -1, -2, 0.5, -value]
        title, text = "wrong number", f"In {_code(parent)}, the number {_code(node)} is wrong."
        if isinstance(value, bool):
            others, title, text = [not value], "wrong option", f"{_code(parent)} is wrong."
        elif getattr(parent, "arg", "") in ("dim", "axis") or _callee(parent) in REDUCTIONS:
            title, text = "wrong axis", f"{_code(parent)} works along the wrong axis."
        yield from (Edit(ast.Constant(other), title, text) for other in others if other != value)
    if isinstance(node, ast.BinOp | ast.AugAssign):
        sign, operators = OPERATORS.get(type(node.op), ("", []))
        operand = node.right if isinstance(node, ast.BinOp) else node.value
        for operator in operators:
            text = f"The `{sign}` before {_code(operand)} is the wrong operation."
            yield Edit(changed(node, op=operator), "wrong operator", text)
    if isinstance(node, ast.Call):
        name = _callee(node)
        for other in _relatives(name):
            text = f"In {_code(node)}, `{name}` is the wrong function."
            yield Edit(changed(node, func=_renamed(node.func, other)), "wrong function", text)
        if name in REDUCTIONS:
            for axis in (0, 1, -1):
                keywords = [*node.keywords, ast.keyword("axis", ast.Constant(axis))]
                text = f"{_code(node)} is not told which axis to work along."
                yield Edit(changed(node, keywords=keywords), "wrong axis", text)
            keywords = [*node.keywords, ast.keyword("keepdims", ast.Constant(True))]
            text = f"{_code(node)} drops its axis, so the result lines up with the wrong one."
            yield Edit(changed(node, keywords=keywords), "axis not kept", text)


def repetitions(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Make one removal or replacement at every call of a function, for a slip made twice."""
    if not isinstance(node, ast.FunctionDef):
        return
    for name, count in Counter(filter(None, map(_callee, ast.walk(node)))).items():
        for other in [None, *_relatives(name)] if count > 1 else []:
            new, nothing = deepcopy(node), _expression("lambda x, *_, **__: x")
            for call in ast.walk(new):
                if isinstance(call, ast.Call) and _callee(call) == name:
                    call.func = _renamed(call.func, other) if other else nothing
            title = "wrong function" if other else "extra step"
            fault = "is the wrong function" if other else "does not belong"
            yield Edit(new, title, f"`{name}` {fault}, in each of its {count} places.")


def regroupings(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Move the brackets among three terms."""
    if not isinstance(node, ast.BinOp):
        return
    text = f"In {_code(node)}, the terms are grouped wrongly: check the brackets."
    if isinstance(left := node.left, ast.BinOp):
        new = ast.BinOp(left.left, left.op, ast.BinOp(left.right, node.op, node.right))
        yield Edit(new, "wrong brackets", text)
    if isinstance(right := node.right, ast.BinOp):
        new = ast.BinOp(ast.BinOp(node.left, node.op, right.left), right.op, right.right)
        yield Edit(new, "wrong brackets", text)


def reorderings(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Swap two operands, arguments, calls or statements, or keep a dropped result."""
    if isinstance(node, ast.BinOp):
        text = f"In {_code(node)}, the two sides are the wrong way round."
        yield Edit(ast.BinOp(node.right, node.op, node.left), "wrong order", text)
        if isinstance(left := node.left, ast.BinOp):
            new = ast.BinOp(ast.BinOp(node.right, left.op, left.right), node.op, left.left)
            ends = f"{_code(left.left)} and {_code(node.right)} are in each other's places."
            yield Edit(new, "wrong order", ends)
    if isinstance(node, ast.Call) and node.args:
        first, *rest = node.args
        if isinstance(first, ast.Call) and first.args:
            swapped = changed(
                first, args=[changed(node, args=[first.args[0], *rest]), *first.args[1:]]
            )
            text = f"`{_callee(first)}` and `{_callee(node)}` are applied in the wrong order."
            yield Edit(swapped, "wrong order", text)
    for field in ("args", "elts", "body"):
        items: Any = getattr(node, field, None)
        for i, (a, b) in enumerate(pairwise(items if isinstance(items, list) else [])):
            swapped = changed(node, **{field: [*items[:i], b, a, *items[i + 2 :]]})
            yield Edit(swapped, "wrong order", f"{_code(a)} and {_code(b)} are in the wrong order.")
    if isinstance(node, ast.Expr):
        for name in (n.id for n in ast.walk(node) if isinstance(n, ast.Name)):
            text = f"The result of {_code(node)} is thrown away: nothing is assigned."
            kept = ast.Assign([ast.Name(name, ast.Store())], node.value)
            yield Edit(kept, "result dropped", text)


def renamings(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Use another of the function's variables, or one of them in place of a number."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names:
        title, text = "wrong variable", f"In {_code(parent)}, `{node.id}` is the wrong variable."
    elif _is_number(node):
        title, text = "number hard-coded", f"In {_code(parent)}, {_code(node)} should not be fixed."
    else:
        return
    yield from (Edit(ast.Name(name, ast.Load()), title, text) for name in names)


def insertions(node: ast.AST, parent: ast.AST, names: Sequence[str]) -> Iterator[Edit]:
    """Put a value through one of ``STEPS`` (``__steps__`` in the edited code), or scale it."""
    if isinstance(parent, ast.Attribute) and isinstance(node, ast.Name):
        return  # most often a module or `self`
    if isinstance(node, ast.BinOp | ast.Call | ast.Name | ast.Subscript):
        for words in STEPS:
            text = f"At {_code(node)}, {words} is missing."
            step = _expression(f"__steps__[{words!r}]")
            yield Edit(ast.Call(step, [node], []), "missing step", text)
    if isinstance(node, ast.BinOp | ast.Call):
        sizes = (size for x in names[:2] for size in (x, f"len({x})", f"(len({x}) - 1)"))
        for factor in map(_expression, sizes):
            for operator, words in [(ast.Mult(), "multiplied"), (ast.Div(), "divided")]:
                text = f"{_code(node)} still has to be {words} by a size or a count."
                yield Edit(ast.BinOp(node, operator, factor), "missing step", text)


#: The most informative come first.
KINDS = [removals, regroupings, replacements, reorderings, repetitions, renamings, insertions]
