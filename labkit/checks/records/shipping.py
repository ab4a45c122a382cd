"""Send an instructor's functions and networks to students, as source, but never a secret one."""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from importlib import import_module
from symtable import symtable
from types import ModuleType
from typing import Any

from torch import nn

from labkit.checks.exercise import Case, Exercise, Mistake
from labkit.checks.judging.editing import define, scope_of, source_of
from labkit.checks.records import encoding

_LIBRARIES = {"labkit", "torch", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}


def secrets_of(exercises: Collection[Exercise]) -> list[Any]:
    """Return the code that students must not get: right answers, and what those call or extend."""
    shipped = _with_helpers([one.reference for one in exercises if one.ship])
    kept = [piece for one in exercises if not one.ship for piece in (one.reference, one.formula)]
    return [piece for piece in _with_helpers(kept) if piece in kept or piece not in shipped]


def _with_helpers(pieces: list[Any]) -> list[Any]:
    found: list[Any] = []
    waiting = list(pieces)
    for piece in waiting:
        own = inspect.isfunction(piece) or inspect.isclass(piece)
        if own and piece not in found and not _importable(piece):
            found.append(piece)
            waiting += [inspect.unwrap(piece), *getattr(piece, "__bases__", ())]
            with suppress(ValueError):  # it has no source, so it cannot be shipped either
                waiting += _variables_of(piece).values()
    return found


def _variables_of(piece: Any) -> dict[str, Any]:
    """Return the variables from outside that a function or class uses."""
    tables, scope = [symtable(source_of(piece), "", "exec")], scope_of(piece)
    for table in tables:
        tables += table.get_children()
    names = {s.get_name() for table in tables for s in table.get_symbols() if s.is_global()}
    return {name: scope[name] for name in sorted(names - {piece.__name__}) if name in scope}


def pack(value: Any, secrets: Collection[Any] = (), callers: tuple[Any, ...] = ()) -> Any:
    """Encode a value that may hold code. Raise ``ValueError`` on meeting one of the ``secrets``."""
    return encoding.encode(value, partial(_pack_code, secrets=secrets, callers=callers))


def _pack_code(value: Any, secrets: Collection[Any], callers: tuple[Any, ...]) -> Any:
    if isinstance(value, ModuleType):
        return {"type": "module", "name": value.__name__}
    if isinstance(value, Mistake):
        return {"type": "mistake", "title": value.title, "message": value.message}
    if isinstance(value, nn.Module):
        usual = vars(nn.Module()).keys() - {"_parameters", "_buffers", "_modules", "training"}
        own = {name: item for name, item in vars(value).items() if name not in usual}
        kind, state = pack([type(value), own], secrets, callers)
        return {"type": "network", "class": kind, "state": state}
    if not callable(value) or not hasattr(value, "__name__"):
        return encoding.encode(value)  # refuses it
    if name := _importable(value):
        return {"type": "import", "name": name}
    if any(value is secret for secret in secrets):
        raise ValueError(
            f"students would get the code of {value.__name__}, which is secret, as it is a "
            "right answer or a part of one. Give the cases a function of their own."
        )
    if value in callers:
        raise ValueError(f"{value.__name__} is called by a function that it calls.")
    used = pack(_variables_of(value), secrets, (*callers, value))
    source = ast.unparse(ast.parse(source_of(value)))
    return {"type": "code", "name": value.__name__, "source": source, "uses": used}


def unpack(data: Any) -> Any:
    """Return the value that :func:`pack` was given. This runs the instructor's code."""
    return encoding.decode(data, _unpack_code)


def pack_case(case: Case, secrets: Collection[Any]) -> dict[str, Any]:
    """Return a case in a form that JSON can hold."""
    return {name: pack(value, secrets) for name, value in vars(case).items()}


def unpack_case(data: dict[str, Any]) -> Case:
    """Return the case that :func:`pack_case` was given."""
    return Case(**{name: unpack(value) for name, value in data.items()})


def _unpack_code(data: dict[str, Any]) -> Any:
    if data["type"] == "module":
        return import_module(data["name"])
    if data["type"] == "import":
        return pkgutil.resolve_name(data["name"])
    if data["type"] == "mistake":
        return Mistake(data["title"], data["message"])
    if data["type"] == "code":
        return define(data["source"], data["name"], unpack(data["uses"]))
    network = object.__new__(unpack(data["class"]))
    nn.Module.__init__(network)
    vars(network).update(unpack(data["state"]))
    return network


def _importable(value: Any) -> str | None:
    """Return the name by which a student can import ``value`` from a library, if there is one."""
    name = value.__name__
    for module in (getattr(value, "__module__", None) or "numpy", "torch", "torch.nn.functional"):
        public = module.split(".")[0] in _LIBRARIES
        if public and getattr(sys.modules.get(module), name, None) is value:
            return f"{module}:{name}"
    return None
