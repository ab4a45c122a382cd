"""A readable API reference: examples that run as copied, and no internal names."""

import builtins
import doctest
import re
import symtable
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.connect("autodoc-process-docstring", _add_imports)
    app.connect("autodoc-process-signature", _show_constants)
    app.connect("autodoc-skip-member", _skip_bare_fields)


def _add_imports(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    """Start an example with imports for the names that doctest would take from its module."""
    examples = doctest.DocTestParser().get_examples("\n".join(lines))
    if not examples:
        return
    home = sys.modules[getattr(obj, "fget", obj).__module__]
    public = sys.modules.get(name.rpartition(".")[0], home)  # the package that the page lists
    scope = symtable.symtable("".join(example.source for example in examples), name, "exec")
    defined = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()}
    modules: list[str] = []
    members: dict[str, list[str]] = {}
    for needed in sorted(_globals_read(scope) - defined - set(dir(builtins))):
        value = getattr(home if hasattr(home, needed) else public, needed)
        if isinstance(value, ModuleType):
            package, _, last = value.__name__.rpartition(".")
            line = f"from {package} import {last}" if package else f"import {last}"
            modules.append(line if last == needed else f"import {value.__name__} as {needed}")
        else:
            members.setdefault(_public_home(needed, value, home), []).append(needed)
    imports = modules + [f"from {path} import {', '.join(some)}" for path, some in members.items()]
    first = next(i for i, line in enumerate(lines) if line.lstrip().startswith(">>>"))
    prompt = lines[first].partition(">>>")[0] + ">>> "
    lines[first:first] = [prompt + line for line in sorted(imports, key=lambda s: s[0] == "f")]


def _globals_read(scope: symtable.SymbolTable) -> set[str]:
    here = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return here.union(*map(_globals_read, scope.get_children()))


def _public_home(name: str, value: object, home: ModuleType) -> str:
    """The shortest module path from which ``name`` can be imported."""
    for path in (getattr(value, "__module__", ""), home.__name__):
        parts = path.split(".")
        for package in (".".join(parts[: n + 1]) for n in range(len(parts))):
            if getattr(sys.modules.get(package), name, None) is value:
                return package
    return home.__name__


def _show_constants(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, signature: str | None, result: Any
) -> tuple[str, Any] | None:
    """Show a default such as ``keep=KEEP`` as its value, since the page doesn't define the name."""
    if not signature:
        return None
    known = vars(sys.modules[obj.__module__])

    def shown(constant: re.Match[str]) -> str:
        value = known[constant[0]]
        # A path is true only on the machine that built the book.
        return "..." if isinstance(value, Path) else repr(value)

    signature = signature.replace("<factory>", "...")
    return re.sub(r"(?<==)[A-Z_]{2,}\b(?![.(])", shown, signature), result


def _skip_bare_fields(
    app: Sphinx, what: str, name: str, obj: Any, skip: bool, options: Any
) -> bool | None:
    """A named tuple's fields are described in its own docstring, under Attributes."""
    return True if str(obj.__doc__).startswith("Alias for field number") else None
