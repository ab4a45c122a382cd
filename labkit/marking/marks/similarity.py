"""Finding answers that are the same as the reference or as another student's.

Each answer is reduced to a form without its names, comments and layout. Equal forms then meet in
a dictionary, so no two students are ever compared, and the time grows as the class does.
"""

import ast
import inspect
import re
import textwrap
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress

from labkit.marking.marks.class_store import digest

REFERENCE = "the reference"

# Shorter answers are alike by nature, and are never noted.
MIN_NODES = 40  # of the syntax tree, beyond the stub's: about three full lines of code
MIN_WORDS = 20

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IGNORED = ("ctx", "name", "annotation", "returns", "type_comment", "type_params", "kind")

Form = tuple[Hashable, ...]


def code_forms(
    symbol: str, released: Sequence[str], solved: Sequence[str], reference: Callable[..., object]
) -> Callable[[str], str]:
    """Return what gives an answer to one TODO its form: a hash, ``REFERENCE``, or ``""`` if short.

    ``released`` and ``solved`` are the code cells of the two notebooks.
    """
    stub = max((len(form(source, symbol)) for source in released), default=0)
    references = {form(source, symbol) for source in solved}
    with suppress(OSError, TypeError):  # what a student sees who opens labkit's own piece
        references.add(form(textwrap.dedent(inspect.getsource(reference)), symbol))

    def of(source: str) -> str:
        if len(found := form(source, symbol)) - stub < MIN_NODES:
            return ""
        return REFERENCE if found in references else digest(repr(found))

    return of


def text_form(text: str, model: str) -> str:
    """Return a written answer's form: a hash, ``REFERENCE``, or ``""`` if it is short."""
    words, model = _words(text), _words(model)
    if model and model in words:
        return REFERENCE
    return digest(words) if words else ""


def form(source: str, symbol: str) -> Form:
    """Return one item for each syntax node of ``symbol``'s definition, and of the helpers it uses.

    Names are numbered as they appear. Comments, annotations and the text of strings are left out.
    """
    if symbol not in source:
        return ()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(re.sub(r"(?m)^( *)(%%?|!)\w.*", r"\1''", source))  # less IPython's magics
        defined = {n.name: n for n in tree.body if isinstance(n, (*_FUNCTIONS, ast.ClassDef))}
        used = [defined.pop(symbol)] if symbol in defined else []
        own: dict[str, None] = {}  # the attributes and methods that the student named
        for definition in used:  # which grows as helpers are found
            for node in ast.walk(definition):
                if isinstance(node, ast.Name) and node.id in defined:
                    used.append(defined.pop(node.id))
                elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    own[node.attr] = None
                elif isinstance(node, _FUNCTIONS):
                    own[node.name] = None
        attributes = {name: number for number, name in enumerate(own)}
        return tuple(item for definition in used for item in _items(definition, {}, attributes))
    return ()


def _items(node: ast.AST, names: dict[str, int], attributes: dict[str, int]) -> Iterator[Hashable]:
    """Describe a node, and then those under it. ``names`` numbers the variables met so far."""
    if isinstance(node, ast.Expr) and _is_text(node.value):
        return
    if _is_text(node):
        yield "text"
        return
    if isinstance(node, _FUNCTIONS):
        names = dict(names)  # each method names its variables afresh
    item: list[Hashable] = [type(node).__name__]
    children: list[ast.AST] = []
    for field, value in ast.iter_fields(node):
        for part in () if field in _IGNORED else value if isinstance(value, list) else [value]:
            if isinstance(part, ast.operator | ast.unaryop | ast.cmpop | ast.boolop):
                item.append(type(part).__name__)
            elif isinstance(part, ast.AST):
                children.append(part)
            elif isinstance(node, ast.Name | ast.arg):
                item.append(names.setdefault(part, len(names)))
            else:
                item.append(attributes.get(part, part) if field == "attr" else part)
    below = [each for child in children for each in _items(child, names, attributes)]
    yield (*item, len(below))
    yield from below


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


def _words(text: str) -> str:
    """The words of a text, or nothing if they are too few."""
    words = re.findall(r"\w+", text.casefold())
    return " ".join(words) if len(words) >= MIN_WORDS else ""
