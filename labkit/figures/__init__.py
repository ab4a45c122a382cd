"""The book's figures, one module each. Notebooks compute the numbers; these modules draw them."""

from importlib import import_module
from types import ModuleType

from labkit.figures.explorations import explore
from labkit.figures.markup import table
from labkit.figures.style import show

__all__ = ["explore", "show", "table"]

# Notebooks import these without naming the folder: `from labkit.figures import anatomy`.
_MODULES = {
    **{name: f"lecture.{name}" for name in ("anatomy", "inside", "rungs", "triangle")},
    **{name: f"practice.{name}" for name in ("flashcards", "gaming", "study", "worked")},
    "bias": "lecture.fid_bias",
    "ring": "lecture.ring_panels",
}


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{_MODULES[name]}")
