"""Find a mistake that is on no list, by looking for one small edit that makes the answer right.

The edits are made to a copy of the student's source, and tried first on the cases that failed it.
They name a mistake, and never change whether an answer passes.
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from types import CodeType, FrameType, FunctionType
from typing import Any

from labkit.checks.faults import Fault
from labkit.checks.hints import edits
from labkit.checks.judging.editing import definitions_around
from labkit.checks.observing.student_code import is_students, silenced, traced

# The search is limited by counts, not by time, so it finds the same on every machine.
MAX_EDITS = 1500
MAX_LINES = 300_000  # of the student's code, run in all the tries together
MAX_LINES_PER_TRY = 30_000  # an edit may make an endless loop


class _Stop(BaseException):
    """Not an ``Exception``, so that the student's ``except`` lets it through."""


def own_functions(answer: Any) -> list[FunctionType]:
    """Return the student's function or their class's methods, and the helpers that these call."""
    found: list[FunctionType] = []
    waiting = list(vars(answer).values()) if isinstance(answer, type) else [answer]
    for value in waiting:
        value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
        if isinstance(value, FunctionType) and is_students(value.__code__) and value not in found:
            found.append(value)
            waiting += [value.__globals__.get(name) for name in value.__code__.co_names]
    return found


def definition(function: FunctionType) -> ast.FunctionDef | None:
    """The syntax tree of ``function``, with its cell's line numbers, if Python has its source."""
    try:
        nodes = definitions_around(function.__code__, function.__code__.co_name)
    except SyntaxError:
        return None
    return next((node for node in reversed(nodes) if isinstance(node, ast.FunctionDef)), None)


def repair(answer: Any, mended: Callable[[], bool]) -> Fault | None:
    """Find one edit after which ``mended()`` is true, and describe what it mends."""
    lines = limit = 0

    def count(frame: FrameType, *_: Any) -> Any:
        nonlocal lines
        if not is_students(frame.f_code):
            return None
        lines += 1
        if lines > limit:
            raise _Stop
        return count

    def works(function: FunctionType, tree: ast.FunctionDef) -> bool:
        nonlocal limit
        limit = lines + MAX_LINES_PER_TRY
        with suppress(_Stop, Exception), _running(function, tree), traced(count):
            return mended()
        return False  # most edits break the code

    functions = [f for f in own_functions(answer) if f.__name__ != "__init__"]  # has run by now
    sources = [(function, tree) for function in functions if (tree := definition(function))]
    with silenced():
        # If the unedited source passes, it is out of date: other code was judged. Skip it.
        sources = [source for source in sources if not works(*source)]
        for function, tree, parent, field, node, edit in islice(_candidates(sources), MAX_EDITS):
            if lines > MAX_LINES:
                break
            with _edited(parent, field, node, edit.new) as line:
                if not works(function, tree):
                    continue
            where = f"line {line} of `{function.__qualname__.split('<locals>.')[-1]}`"
            return Fault(f"One change mends this, at {where}. {edit.text}", edit.title, slip=True)
    return None


def _candidates(sources: list[tuple[FunctionType, ast.FunctionDef]]) -> Iterator[tuple[Any, ...]]:
    """Yield every edit at every place, with the most informative kinds of edit first."""
    kinds = [edits.removals, edits.regroupings, edits.replacements, edits.reorderings]
    kinds.append(edits.repetitions)
    for kind in [*kinds, edits.renamings, edits.insertions]:
        for function, tree in sources:
            names = [name for name in function.__code__.co_varnames if name != "self"]
            make: Any = kind if kind in kinds else partial(kind, names=names)  # type: ignore
            for parent, field, node in [(None, "", tree), *_places(tree)]:
                for edit in make(node, parent or tree):
                    yield function, tree, parent or tree, field, node, edit


def _places(parent: ast.AST) -> Iterator[tuple[ast.AST, str, ast.AST]]:
    """Yield (parent, field, node) for each node that could be edited, outermost first."""
    for field, value in ast.iter_fields(parent):
        for node in value if isinstance(value, list) else [value]:
            if isinstance(node, ast.stmt | ast.expr | ast.keyword | ast.comprehension):
                if field != "func":
                    yield parent, field, node
                guard = (
                    isinstance(node, ast.If)
                    and isinstance(node.body[0], ast.Raise)
                    and not node.orelse
                )
                if not (guard or isinstance(node, ast.Raise | ast.Assert)):
                    yield from _places(node)


@contextmanager
def _edited(parent: Any, field: str, node: Any, new: Any) -> Iterator[int]:
    """Put ``new`` in the place of ``node`` for a while, and yield the number of that line."""
    if node is parent:  # the function itself, with a new body
        field, node, new = "body", node.body, new.body
        line = next(
            (a.lineno for a, b in zip(node, new, strict=True) if ast.dump(a) != ast.dump(b)), 0
        )
    else:
        line = node.lineno
        if not hasattr(new, "lineno"):
            ast.fix_missing_locations(ast.copy_location(new, node))
        for keyword in getattr(new, "keywords", []):
            ast.fix_missing_locations(keyword)
    old = getattr(parent, field)
    setattr(parent, field, new if old is node else [new if x is node else x for x in old])
    try:
        yield line
    finally:
        setattr(parent, field, old)


@contextmanager
def _running(function: FunctionType, tree: ast.FunctionDef) -> Iterator[None]:
    """Have ``function`` run the code of ``tree`` for a while."""
    original = function.__code__
    # An enclosing function gives the new code the same free variables as the old.
    module: Any = ast.parse(f"def enclosing({', '.join(original.co_freevars)}): pass")
    module.body[0].body = [tree]
    function.__globals__["__steps__"] = edits.STEPS
    try:
        code = compile(module, original.co_filename, "exec")
        for name in ("enclosing", tree.name):
            code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
        function.__code__ = code
        yield
    finally:
        function.__code__ = original
        del function.__globals__["__steps__"]
