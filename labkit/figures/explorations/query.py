"""Move a query, or change the scale, and watch the output move inside the values' triangle."""

import math

import torch

from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.lecture.triangle import draw_values
from labkit.figures.style import GREY, ORANGE, new_figure, styled
from labkit.nets import attention

KEYS = torch.tensor([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
VALUES = torch.tensor([[0.0, 0.0], [4.0, 0.0], [2.0, 3.0]])
USUAL_SCALE = 1 / math.sqrt(KEYS.shape[1])


@styled
def build() -> Exploration:
    """The keys and values of the lecture's worked example, and one query."""
    figure = new_figure(3.4, WIDTH)
    ax = figure.subplots()
    draw_values(ax, VALUES)
    spokes = [ax.plot([], [], "-", color=GREY, solid_capstyle="butt")[0] for _ in VALUES]
    (point,) = ax.plot([], [], "o", color=ORANGE, markersize=11, label="output")
    ax.legend(loc="upper right", handletextpad=0)

    def update(first: float, second: float, scale: float) -> str:
        query = torch.tensor([[first, second]]) * (scale / USUAL_SCALE)
        output, weights = attention(query, KEYS, VALUES)
        (x, y), shares = output[0].tolist(), weights[0].tolist()
        point.set_data([x], [y])
        for spoke, (to_x, to_y), share in zip(spokes, VALUES.tolist(), shares, strict=True):
            spoke.set(data=([x, to_x], [y, to_y]), linewidth=6 * share)
        return (
            f"Weights: {', '.join(f'{share:.3f}' for share in shares)}\n"
            f"Output: ({x:.2f}, {y:.2f})\n"
            "The keys are (1, 0), (0, 1) and (1, 1). Equation 1 scales the scores by "
            f"1/√2 = {USUAL_SCALE:.2f}."
        )

    return Exploration(
        title="One query among three values",
        alt="Three values form a triangle. The output is a dot inside it, tied to each value by a "
        "line as thick as that value's weight.",
        sliders=[
            Slider("query, first entry", range(-3, 4), start=2),
            Slider("query, second entry", range(-3, 4), start=0),
            Slider("scale of the scores", [0.1, 0.3, USUAL_SCALE, 1.5, 4], USUAL_SCALE, "{:.2f}"),
        ],
        figure=figure,
        moving=[*spokes, point],
        update=update,
    )
