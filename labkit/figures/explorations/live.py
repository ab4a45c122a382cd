"""An exploration in a notebook: ipywidgets, with each picture drawn when it is asked for."""

import ipywidgets
from PIL import Image

from labkit.figures.explorations.definition import Exploration, Painter
from labkit.figures.markup import data_url, render


def as_widget(exploration: Exploration) -> ipywidgets.Box:
    """The title, the picture, the sliders and the read-out, wired together."""
    painter, alt = Painter(exploration), exploration.alt
    picture, readout = ipywidgets.HTML(), ipywidgets.HTML()  # the Image widget has no alt text
    longest = max(len(slider.label) for slider in exploration.sliders)
    sliders = [
        ipywidgets.SelectionSlider(
            options=slider.texts,
            index=slider.position,
            description=slider.label,
            style={"description_width": f"{longest}ch"},
            layout={"width": "auto"},
        )
        for slider in exploration.sliders
    ]

    def redraw(_change: object = None) -> None:
        pixels, text = painter.paint([slider.index for slider in sliders])
        image = Image.fromarray(pixels).convert("RGB")
        url = data_url(image, compress_level=3)
        picture.value = render("parts.html", part="picture", url=url, size=image.size, text=alt)
        readout.value = render("parts.html", part="readout", text=text)

    for slider in sliders:
        slider.observe(redraw, "index")
    redraw()

    title = ipywidgets.HTML(render("parts.html", part="title", text=exploration.title))
    parts = [
        title.add_class("labkit-title"),
        picture.add_class("labkit-picture"),
        ipywidgets.VBox([*sliders, readout]).add_class("labkit-controls"),
    ]
    return ipywidgets.Box(parts).add_class("labkit-exploration")
