"""Set the arc and the spread on the ring, and read precision and recall."""

import numpy as np

from labkit.data.ring import sample
from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.lecture.ring_panels import draw_sets
from labkit.figures.style import new_figure, styled
from labkit.metrics import precision_recall

ARCS = [tenths / 10 for tenths in range(1, 11)]
SPREADS = [0.02, 0.05, 0.1, 0.15, 0.25, 0.35]


@styled
def build() -> Exploration:
    """The whole ring as the real set, and a generated set that the reader shapes."""
    real = sample(np.random.default_rng(0))
    figure = new_figure(4.0, WIDTH)
    ax = figure.subplots()
    draw_sets(ax, real, generated=np.empty((0, 2)))
    ax.set_ylabel("feature 2")
    figure.legend(loc="outside upper center", ncols=2, markerscale=2.5, handletextpad=0)
    crosses = ax.lines[-1]

    def update(arc: float, spread: float) -> str:
        # The same draws at every setting, so that the points glide and don't jump.
        generated = sample(np.random.default_rng(1), arc=arc, spread=spread)
        crosses.set_data(*generated.T)
        score = precision_recall(real=real, generated=generated)
        return (
            f"Precision {score.precision:.2f}: the share of generated points among real ones.\n"
            f"Recall {score.recall:.2f}: the share of real points among generated ones."
        )

    return Exploration(
        title="A generator on the ring",
        alt="Real points lie on a thin ring. Generated points cover an arc of it, and spread "
        "inwards and outwards.",
        sliders=[Slider("arc covered", ARCS, 0.5, "{:.0%}"), Slider("spread", SPREADS, 0.05)],
        figure=figure,
        moving=[crosses],
        update=update,
    )
