"""Send an instructor's functions and networks to students, as source, but never a secret one."""

import ast
import pkgutil
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

from torch import nn

from labkit.checks.exercise import Case, Exercise, Mistake
from labkit.checks.judging.sources import define, scope_of, source_of
from labkit.checks.records import encoding

_LIBRARIES = {"labkit", "torch", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}


def secrets_of(exercises: Iterable[Exercise]) -> list[Any]:
    """Return the code that students must not get: the right answers that are not shipped."""
    kept = [exercise for exercise in exercises if not exercise.ship]
    return [piece for one in kept for piece in (one.reference, one.formula) if piece]


@dataclass
class Packer:
    """Encodes values that may hold code. It raises ``ValueError`` on meeting a ``secret``."""

    secrets: Collection[Any] = ()
    _open: list[Any] = field(default_factory=list)

    def pack(self, value: Any) -> Any:
        """Return ``value`` in a form that JSON can hold."""
        return encoding.encode(value, self._code)

    def _code(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return {"type": "module", "name": value.__name__}
        if isinstance(value, Mistake):
            return {"type": "mistake", "title": value.title, "message": value.message}
        if isinstance(value, nn.Module):
            usual = vars(nn.Module()).keys() - {"_parameters", "_buffers", "_modules", "training"}
            state = {name: item for name, item in vars(value).items() if name not in usual}
            return {"type": "network", "class": self.pack(type(value)), "state": self.pack(state)}
        if not callable(value) or not hasattr(value, "__name__"):
            return encoding.encode(value)  # refuses it
        if name := _importable(value):
            return {"type": "import", "name": name}
        if any(value is secret for secret in self.secrets):
            raise ValueError(f"students would get the code of {value.__name__}, which is secret.")
        if value in self._open:
            raise ValueError(f"{value.__name__} is called by a function that it calls.")
        tree, scope = ast.parse(source_of(value)), scope_of(value)
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        own_names = {n.arg for n in ast.walk(tree) if isinstance(n, ast.arg)} | {value.__name__}
        own_names |= {n.id for n in ast.walk(tree) if _is_assigned(n)}  # type: ignore[attr-defined]
        self._open.append(value)
        used = self.pack({name: scope[name] for name in sorted(names - own_names) if name in scope})
        self._open.pop()
        return {"type": "code", "name": value.__name__, "source": ast.unparse(tree), "uses": used}


def unpack(data: Any) -> Any:
    """Return the value that a :class:`Packer` was given. This runs the instructor's code."""
    return encoding.decode(data, _code)


def pack_case(case: Case, packer: Packer) -> dict[str, Any]:
    """Return a case in a form that JSON can hold."""
    return {name: packer.pack(value) for name, value in vars(case).items()}


def unpack_case(data: dict[str, Any]) -> Case:
    """Return the case that :func:`pack_case` was given."""
    return Case(**{name: unpack(value) for name, value in data.items()})


def _code(data: dict[str, Any]) -> Any:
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


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
