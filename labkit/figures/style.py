"""The one style that every figure shares, and how a figure reaches the page."""

import base64
import io
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import numpy as np
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

from labkit.figures.markup import publish, render
from labkit.figures.stacking import stacked
from labkit.files import write_atomically

# Okabe and Ito's palette. Lines also differ in dashes, so a figure reads without colour.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#666666"
WIDTH = 7.6  # inches: the book's text column
DPI = 150
DIAGRAM_WIDTH = 4.4  # inches: legible on a phone as it is. A wider page enlarges it by ZOOM.
ZOOM = 1.3
STYLE = {
    "axes.prop_cycle": cycler(
        color=[BLUE, ORANGE, GREEN, PURPLE, GREY], linestyle=["-", "--", "-.", ":", (0, (5, 1))]
    ),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "axes.facecolor": "white",
    "figure.facecolor": "white",  # opaque, so that black labels show in a dark editor
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
}
P = ParamSpec("P")
R = TypeVar("R")


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Run ``draw`` in the book's style, leaving the reader's Matplotlib settings alone."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(STYLE):  # type: ignore[arg-type]
            return draw(*args, **kwargs)

    return wrapper


def new_figure(height: float = 3.2, width: float = WIDTH) -> Figure:
    """An empty figure that pyplot doesn't track, so it appears only where it is shown."""
    return Figure(figsize=(width, height), layout="constrained")


@styled
def to_png(figure: Figure, dpi: int = DPI) -> bytes:
    """Render ``figure`` with no version stamp, so that equal figures are equal files."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


@styled
def as_svg(figure: Figure, name: str | None = None) -> dict[str, Any]:
    """Output metadata with ``figure`` as SVG, for the teaching pack. It fixes the layout."""
    figure.set_layout_engine("none")  # the last drawing's layout will do, and a new one is slow
    buffer = io.StringIO()
    with mpl.rc_context({"svg.hashsalt": "labkit"}):  # or its element ids would be random
        figure.savefig(buffer, format="svg", dpi=2 * DPI, metadata={"Date": None})
    return {"labkit": {"name": name, "svg": buffer.getvalue()}}


def _photographs(figure: Figure) -> list[list[float]]:
    """The box around each image whose colours a dark page must keep, in fractions of the figure."""
    images = [image for ax in figure.axes for image in ax.images]
    kept = [image for image in images if len(image.get_shape()) == 3 or image.cmap.name == "gray"]
    to_fractions = figure.transFigure.inverted()
    return [list(image.get_window_extent().transformed(to_fractions).extents) for image in kept]


@styled
def _for_pages(figure: Figure) -> dict[str, Any]:
    """What the book needs to show ``figure`` in the dark, and on a phone.

    A phone gets the ``stacked`` picture. Without one, a figure that is ``labelled`` may not shrink.
    """
    page: dict[str, Any] = {"photographs": _photographs(figure), "inches": figure.get_figwidth()}
    page["labelled"] = any(ax.axison or ax.texts or ax.get_title() for ax in figure.axes)
    if figure.get_figwidth() != DIAGRAM_WIDTH and (narrow := stacked(figure)):
        png = base64.b64encode(to_png(narrow, dpi=200)).decode()
        page["stacked"] = {"png": png, "photographs": _photographs(narrow)}
    return {"page": page}


def same_picture(a: bytes, b: bytes) -> bool:
    """Whether two PNG files match within two colour levels, as processors round differently."""
    x, y = (np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"), np.int16) for png in (a, b))
    return x.shape == y.shape and bool(np.abs(x - y).max() <= 2)


def show(figure: Figure, *, alt: str = "", caption: str = "", name: str | None = None) -> None:
    """Display ``figure`` with any alt text and caption, in a notebook or in the book.

    When ``LABKIT_FIGURES`` names a folder, as it does under nbval, a figure with a ``name`` is
    also written there as ``NAME.png``, unless that file already shows it.
    """
    png = to_png(figure, round(DPI * ZOOM) if figure.get_figwidth() == DIAGRAM_WIDTH else DPI)
    if name and (folder := os.environ.get("LABKIT_FIGURES")):
        path = Path(folder) / f"{name}.png"
        if not (path.exists() and same_picture(path.read_bytes(), png)):
            write_atomically(path, png)
    width = round(Image.open(io.BytesIO(png)).width * 100 / DPI)
    metadata = {"image/png": {"alt": alt, "width": width}}
    if os.environ.get("LABKIT_BOOK") == "1":
        metadata |= _for_pages(figure) | as_svg(figure, name)
    display({"image/png": png, "text/plain": alt}, metadata=metadata, raw=True)
    if caption:
        publish(render("parts.html", part="caption", text=caption), caption)
