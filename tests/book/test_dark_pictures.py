"""A figure's dark version: light and dark change places, and a photograph stays as it is."""

import io

import numpy as np
import pytest
from PIL import Image
from sphinx_labkit.pictures import darkened

from labkit.figures.style import BLUE, _photographs, new_figure, to_png


@pytest.mark.parametrize("dpi", [100, 150, 200])
def test_a_photograph_keeps_every_pixel_and_all_the_paper_turns_black(dpi):
    figure = new_figure(1.3, 2.9)
    photograph, chart = figure.subplots(1, 2)
    photograph.imshow(np.full((5, 7, 3), (200, 30, 30), np.uint8))
    chart.fill([0, 1, 1], [0, 0, 1], color=BLUE)
    for ax in figure.axes:
        ax.set_axis_off()
    picture = Image.open(io.BytesIO(to_png(figure, dpi))).convert("RGB")
    light, dark = np.asarray(picture), np.asarray(darkened(picture, _photographs(figure)))

    def became(colour):
        (only,) = np.unique(dark[(light == colour).all(-1)], axis=0)
        return only.tolist()

    assert became((200, 30, 30)) == [200, 30, 30] and became((255, 255, 255)) == [0, 0, 0]
    red, green, blue = became((0, 0x72, 0xB2))
    assert red < green < blue and blue > 0xB2  # a lighter blue
