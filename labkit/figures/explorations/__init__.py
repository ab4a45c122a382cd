"""Figures with sliders. Each is defined once, and shown live in a notebook or recorded in the book.

To add one, write a module here whose ``build()`` returns an ``Exploration``, and list it below.
"""

import os
from importlib import import_module

from IPython.display import display

from labkit.figures.explorations.definition import Exploration
from labkit.figures.explorations.live import as_widget
from labkit.figures.explorations.recorded import as_html
from labkit.figures.markup import publish
from labkit.figures.style import as_svg

NAMES = ("attention", "ladder", "ranking", "balls", "ring", "modes", "flow")
# The rest are in a module of their own name.
_MODULES = {"attention": "query", "ranking": "sample_counts", "ring": "arc", "flow": "denoising"}


def build(name: str) -> Exploration:
    """The definition of the exploration ``name``."""
    if name not in NAMES:
        raise ValueError(f"No exploration is called {name!r}. Choose from {', '.join(NAMES)}.")
    return import_module(f"{__name__}.{_MODULES.get(name, name)}").build()


def explore(name: str | Exploration) -> None:
    """Display a figure with sliders, and a read-out of its numbers.

    In a notebook the sliders are ipywidgets, and the kernel draws each picture. With
    ``LABKIT_BOOK=1`` in the environment every picture is drawn beforehand into one piece of HTML,
    which needs neither a kernel nor a network.

    Args:
        name: ``"attention"``, ``"ladder"``, ``"ranking"``, ``"balls"``, ``"ring"``, ``"modes"`` or
            ``"flow"``; or an exploration that a module of ``labkit.figures`` built for you.

    Example:
        >>> explore("attention")  # doctest: +ELLIPSIS
        Box(...)
    """
    exploration = name if isinstance(name, Exploration) else build(name)
    if os.environ.get("LABKIT_BOOK") == "1":
        markup = as_html(exploration)
        exploration.update(*(slider.start for slider in exploration.sliders))
        publish(markup, f"{exploration.title}. {exploration.alt}", as_svg(exploration.figure))
    else:
        display(as_widget(exploration))
