"""Outputs made of HTML: tables, and components that carry their own style, script and data."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any

from IPython.display import display
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

_TEMPLATES = Environment(
    loader=PackageLoader("labkit.figures"), autoescape=True, undefined=StrictUndefined
)


def render(template: str, **values: Any) -> str:
    """Fill in a file of ``labkit/figures/templates``. The ``values`` are escaped."""
    return _TEMPLATES.get_template(template).render(values)


def data_url(image: Image.Image, **options: Any) -> str:
    """``image`` as a PNG inside a URL. The ``options`` go to Pillow's encoder."""
    buffer = io.BytesIO()
    image.save(buffer, format="png", **options)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def publish(markup: str, text: str, metadata: dict[str, Any] | None = None) -> None:
    """Display ``markup``, or ``text`` where HTML can't be shown."""
    display({"text/html": markup, "text/plain": text}, metadata=metadata, raw=True)


def table(
    header: Sequence[Any], rows: Iterable[Sequence[Any]], caption: str = "", folded: bool = False
) -> None:
    """Display a small table. The first entry of each row is its label.

    Entries are shown as ``str`` gives them, so format numbers first. A ``folded`` table is hidden
    under its ``caption``, which suits the numbers behind a figure.
    """
    lines = [[str(entry) for entry in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)
    publish(render("table.html", lines=lines, caption=caption, folded=folded), text)
