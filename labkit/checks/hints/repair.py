"""Find a mistake that is on no list, by looking for one small edit that makes the answer right.

The edits are made to a copy of the student's source, and tried first on the cases that failed it.
They name a mistake, and never change whether an answer passes.
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from types import CodeType, FrameType, FunctionType
from typing import Any

from labkit.checks.faults import Fault
from labkit.checks.hints.edits import KINDS, STEPS, Edit, Kind, changed
from labkit.checks.judging.editing import definitions_around
from labkit.checks.observing.student_code import bound, is_students, silenced, traced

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
        for function, line, edit in islice(_candidates(sources), MAX_EDITS):
            if lines > MAX_LINES:
                break
            if works(function, edit.new):
                where = f"line {line} of `{function.__qualname__.split('<locals>.')[-1]}`"
                text = f"One change mends this, at {where}. {edit.text}"
                return Fault(text, edit.title, slip=True)
    return None


def _candidates(
    sources: list[tuple[FunctionType, ast.FunctionDef]],
) -> Iterator[tuple[FunctionType, int, Edit]]:
    """Yield every edit at every line, each as a new definition of its function."""
    for kind in KINDS:
        for function, tree in sources:
            names = [name for name in function.__code__.co_varnames if name != "self"]
            for edit in kind(tree, tree, names):
                pairs = zip(tree.body, edit.new.body, strict=True)
                lines = (a.lineno for a, b in pairs if ast.dump(a) != ast.dump(b))
                yield function, next(lines, 0), edit
            for line, edit in _inside(tree, kind, names):
                yield function, line, edit


def _inside(parent: Any, kind: Kind, names: list[str]) -> Iterator[tuple[int, Edit]]:
    """Yield the edits below ``parent``, outermost first, each as a new copy of ``parent``."""
    guard = isinstance(parent, ast.If) and isinstance(parent.body[0], ast.Raise)
    if isinstance(parent, ast.Raise | ast.Assert) or (guard and not parent.orelse):
        return
    for field, value in ast.iter_fields(parent):
        for node in value if isinstance(value, list) else [value]:
            if not isinstance(node, ast.stmt | ast.expr | ast.keyword | ast.comprehension):
                continue
            own = [] if field == "func" else kind(node, parent, names)
            lined = ((getattr(node, "lineno", 0), edit) for edit in own)
            for line, edit in chain(lined, _inside(node, kind, names)):
                new = edit.new if value is node else [edit.new if x is node else x for x in value]
                yield line, edit._replace(new=changed(parent, **{field: new}))


@contextmanager
def _running(function: FunctionType, tree: ast.FunctionDef) -> Iterator[None]:
    """Have ``function`` run the code of ``tree`` for a while."""
    original = function.__code__
    # An enclosing function gives the new code the same free variables as the old.
    module: Any = ast.parse(f"def enclosing({', '.join(original.co_freevars)}): pass")
    module.body[0].body = [ast.fix_missing_locations(tree)]
    code = compile(module, original.co_filename, "exec")
    for name in ("enclosing", tree.name):
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    function.__code__ = code
    try:
        with bound(function.__globals__, "__steps__", STEPS):
            yield
    finally:
        function.__code__ = original
