"""Set k, and watch the balls behind precision and recall grow."""

import numpy as np
from matplotlib.patches import Circle
from scipy.spatial.distance import cdist

from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.style import BLUE, ORANGE, new_figure, styled

_NOISE = 0.45 * np.random.default_rng(0).standard_normal((2, 16, 2))
REAL = _NOISE[0] + np.repeat([(-2, 0), (2, 0)], 8, axis=0)  # two clusters
GENERATED = _NOISE[1] * (1.5, 1) + (-1.3, 0)  # wider, and near only one of them
PANELS = [("Precision", "generated", GENERATED, "^", ORANGE), ("Recall", "real", REAL, "o", BLUE)]


@styled
def build() -> Exploration:
    """Above, the generated points among the real points' balls. Below, the reverse."""
    figure = new_figure(4.4, WIDTH)
    panels, moving = [], []
    for ax, tested, other in zip(figure.subplots(2), PANELS, PANELS[::-1], strict=True):
        (score, name, points, marker, colour), (_, owner, centres, dot, tint) = tested, other
        balls = [ax.add_patch(Circle(at, fc=tint + "14", ec=tint + "66", lw=0.6)) for at in centres]
        moving += [*balls, *ax.plot(*centres.T, dot, color=tint, markersize=3)]
        marks = ax.scatter(*points.T, s=36, marker=marker, color=colour)
        moving.append(marks)
        ax.set(xlim=(-4.2, 3.6), ylim=(-1.6, 1.6), aspect="equal", xticks=[], yticks=[])
        ax.set(title=f"{score}: {name} points in {owner} balls", ylabel="feature 2")
        ax.set_xlabel("feature 1")
        panels.append((tested, centres, balls, marks))

    def update(k: int) -> str:
        lines = []
        for (score, name, points, _, colour), centres, balls, marks in panels:
            radii = np.sort(cdist(centres, centres))[:, k]  # column 0 is the point itself
            inside = (cdist(points, centres) <= radii).any(1)
            for ball, radius in zip(balls, radii, strict=True):
                ball.set_radius(radius)
            marks.set_facecolor([colour if hit else "white" for hit in inside])
            count = f"{inside.sum()} of {len(inside)} {name} points"
            lines.append(f"{score} {inside.mean():.2f}: a ball holds {count}.")
        return "\n".join([*lines, "Hollow marks lie in no ball."])

    return Exploration(
        title="The balls behind precision and recall",
        alt="Real points form two clusters, and generated points lie near the left one. Above, a "
        "ball surrounds each real point; below, each generated point. The balls grow with k.",
        sliders=[Slider("neighbour k", range(1, 8), start=3)],
        figure=figure,
        moving=moving,
        update=update,
    )
