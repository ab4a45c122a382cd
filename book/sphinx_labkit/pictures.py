"""A figure on a page: its file, its version for phones, and its colours in the dark."""

import base64
import hashlib
import io
import re
from pathlib import Path
from typing import Any

from jinja2 import Template
from nbformat import NotebookNode
from PIL import Image, ImageChops
from sphinx.application import Sphinx
from sphinx.errors import SphinxError

from labkit.files import write_atomically
from sphinx_labkit import execution

LEGIBLE = 74  # the fewest pixels on screen for an inch of a figure with labels
# From light to dark with the same hues. It is the matrix of the filter in static/figures.css.
DARKEN = [
    0.88 * value
    for row in ((0.574, -1.43, -0.144), (-0.426, -0.43, -0.144), (-0.426, -1.43, 0.856))
    for value in (*row, 255)
]

_TEMPLATE = Path(__file__).parents[1] / "templates" / "figure.html"
_FIGURE = Template(_TEMPLATE.read_text(encoding="utf-8"), autoescape=True)
_BORROWED = re.compile(r"^<!-- figure: ([\w-]+) -->$", re.MULTILINE)


def setup(app: Sphinx) -> None:
    """Connect this module's handler."""
    app.connect("source-read", _borrow_figures)


def darkened(picture: Image.Image, photographs: list[list[float]]) -> Image.Image:
    """``picture`` as light on black, except inside the boxes ``photographs``.

    A box is left, bottom, right and top, in fractions of the picture from its bottom left corner.
    """
    light = picture.convert("RGB")
    dark, (width, height) = light.convert("RGB", tuple(DARKEN)), light.size
    for x0, y0, x1, y1 in photographs:
        left, right = sorted(round(x * width) for x in (x0, x1))
        top, bottom = sorted(round((1 - y) * height) for y in (y0, y1))
        # Matplotlib rounds an image's edges its own way, so look a pixel further, and trim paper.
        left, top = max(left - 1, 0), max(top - 1, 0)
        part = light.crop((left, top, min(right + 1, width), min(bottom + 1, height)))
        x, y, to_x, to_y = ImageChops.invert(part).getbbox() or (0, 0, *part.size)
        inked = min(x, 2), min(y, 2), max(to_x, part.width - 2), max(to_y, part.height - 2)
        dark.paste(part.crop(inked), (left + inked[0], top + inked[1]))
    return dark


def as_html(output: NotebookNode, outdir: Path, docname: str) -> str:
    """Publish the pictures of an output of ``show``, and return the HTML that displays them.

    The page's style darkens a figure itself. Only one with photographs in it gets a dark file.
    """
    page, shown = output.metadata.page, output.metadata["image/png"]

    def published(encoded: str, photographs: list[list[float]], dark: bool) -> dict[str, Any]:
        png = base64.b64decode(encoded)
        picture = Image.open(io.BytesIO(png))
        if dark:
            buffer = io.BytesIO()
            darkened(picture, photographs).save(buffer, "png", dpi=picture.info["dpi"])
            png = buffer.getvalue()
        name = f"_images/{hashlib.sha256(png).hexdigest()}.png"
        write_atomically(outdir / name, png)
        return {"url": "../" * docname.count("/") + name, "size": picture.size}

    narrow, figures = page.get("stacked"), []
    for theme in ["only-light", "only-dark"] if page.photographs else ["labkit-adapts"]:
        dark = theme == "only-dark"
        figures.append(
            _FIGURE.render(
                shown,
                theme=theme,
                wide=published(output.data["image/png"], page.photographs, dark),
                narrow=published(narrow.png, narrow.photographs, dark) if narrow else None,
                legible=round(LEGIBLE * page.inches) if page.labelled and not narrow else 0,
            )
        )
    return "".join(figures)


def _borrow_figures(app: Sphinx, docname: str, source: list[str]) -> None:
    """Replace a line ``<!-- figure: NAME -->`` with the figure that a notebook gives that name."""

    def figure(line: re.Match[str]) -> str:
        for output in execution.all_outputs():
            if output.get("metadata", {}).get("labkit", {}).get("name") == line[1]:
                return as_html(output, app.outdir, docname)
        raise SphinxError(f"{docname}: no notebook shows a figure with name={line[1]!r}.")

    source[0] = _BORROWED.sub(figure, source[0])
