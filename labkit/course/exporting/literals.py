"""Writing out a live value: as an import if a library holds it, or as a literal if it is data."""

import ast
import math
import pprint
import sys
from collections.abc import Callable
from itertools import accumulate
from types import ModuleType
from typing import Any

import numpy as np
import torch

from labkit.course.exporting.sources import LiveNotebook, Scope, Unwritable

MAX_VALUE_CHARACTERS = 200_000


def imports(wanted: str, value: Any, notebook: LiveNotebook, scope: Scope) -> list[str]:
    """If ``value`` is from a library, return its import, then those of the submodules in use."""
    typed = [found.node for found in notebook.statements(scope)]
    if isinstance(value, ModuleType):
        if notebook.owns(vars(value)):
            raise Unwritable(f"it uses your file {wanted}.py other than as `{wanted}.name`")
        package, _, last = value.__name__.rpartition(".")
        # `import scipy.linalg` binds only `scipy`, but the module must still ask for the rest.
        paths = [a.name for n in typed if type(n) is ast.Import for a in n.names if not a.asname]
        parts = [p for p in paths if p.startswith(f"{value.__name__}.") and p in sys.modules]
        first = f"from {package} import {last}" if package else f"import {last}"
        return [first, *(f"import {part}" for part in parts)]

    places = [
        (node.module or "", wanted if alias.name == "*" else alias.name)
        for node in typed
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.name == "*" or wanted == (alias.asname or alias.name)
    ]
    if callable(value) and (own_name := getattr(value, "__name__", None)):
        home = (getattr(value, "__module__", None) or "numpy").split(".")
        places += [(path, own_name) for path in accumulate(home, "{}.{}".format)]
    for path, attribute in places:
        module = sys.modules.get(path)
        if module and not notebook.owns(vars(module)) and getattr(module, attribute, ...) is value:
            return [f"from {path} import {attribute}"]
    return []


class _Code(str):
    __repr__ = str.__str__  # so that pprint shows it without quotes


def literal(value: Any, refer: Callable[[str, Any], str]) -> str:
    """Return exact code for data. ``refer`` gives the module's name for a library or a function."""

    def show(value: Any) -> str:
        return pprint.pformat(plain(value), width=88, compact=True, sort_dicts=False)

    def plain(value: Any) -> Any:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return _Code(f'float("{value}")')
        if value is None or kind in (bool, int, float, complex, str, bytes, range):
            return value
        if kind in (list, tuple, set, frozenset):
            return kind(map(plain, value))
        if kind is dict:
            return {plain(key): plain(item) for key, item in value.items()}
        if kind in (np.ndarray, torch.Tensor) and math.prod(value.shape) > MAX_VALUE_CHARACTERS:
            raise Unwritable("it is too large to write out")
        if kind is np.ndarray:
            return _Code(f'{refer("np", np)}.array({show(value.tolist())}, dtype="{value.dtype}")')
        if isinstance(value, np.generic):
            return _Code(f"{refer('np', np)}.{kind.__name__}({show(value.item())})")
        if kind is torch.Tensor:
            dtype = show(value.dtype)
            return _Code(f"{refer('torch', torch)}.tensor({show(value.tolist())}, dtype={dtype})")
        if kind is torch.dtype:
            return _Code(refer("torch", torch) + str(value).removeprefix("torch"))
        if kind is torch.device:
            return _Code(f'{refer("torch", torch)}.device("{value}")')
        if kind in (staticmethod, classmethod):
            return _Code(f"{kind.__name__}({show(value.__func__)})")
        if callable(value) and hasattr(value, "__name__"):
            return _Code(refer(value.__name__.strip("<>").replace("lambda", "helper"), value))
        raise Unwritable(f"a {kind.__name__} cannot be written out")

    text = show(value)
    if len(text) > MAX_VALUE_CHARACTERS:
        raise Unwritable("it is too large to write out")
    return text.replace("\n", "\n    ")
