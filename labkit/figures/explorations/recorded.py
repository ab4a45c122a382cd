"""An exploration in the book: every frame is drawn beforehand, and a script swaps them."""

from itertools import product

import numpy as np
from PIL import Image

from labkit.figures.explorations.definition import Exploration, Painter
from labkit.figures.markup import data_url, render

COLOURS = 63  # in one overlay; one more index stands for "transparent"


def _overlay(pixels: np.ndarray, backdrop: np.ndarray) -> str:
    """A palette PNG that is transparent wherever ``pixels`` equal the ``backdrop``.

    That is nearly everywhere, so a frame takes a tenth of the bytes of the whole picture.
    """
    packed = pixels.view(np.uint32).ravel()  # one number per pixel
    changed = np.flatnonzero(packed != backdrop.view(np.uint32).ravel())
    strip = Image.fromarray(pixels.reshape(1, -1, 4)[:, changed, :3])
    reduced = strip.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    indices = np.zeros(pixels.shape[:2], np.uint8)
    indices.flat[changed] = np.asarray(reduced)[0] + 1
    overlay = Image.fromarray(indices)
    overlay.putpalette([0, 0, 0, *(reduced.getpalette() or [])[: 3 * COLOURS]])
    return data_url(overlay, transparency=0)


def as_html(exploration: Exploration) -> str:
    """The title, the picture, the sliders and the read-out, with every frame inside."""
    painter, sliders = Painter(exploration), exploration.sliders
    frames = {}
    for positions in product(*(range(len(slider.values)) for slider in sliders)):
        pixels, text = painter.paint(positions)
        frames[",".join(map(str, positions))] = _overlay(pixels, painter.backdrop), text

    backdrop = Image.fromarray(painter.backdrop).convert("RGB")
    return render(
        "exploration.html",
        shown=exploration,
        first=frames[",".join(str(slider.position) for slider in sliders)],
        backdrop=data_url(backdrop),
        size=backdrop.size,
        data={"texts": [slider.texts for slider in sliders], "frames": frames},
    )
