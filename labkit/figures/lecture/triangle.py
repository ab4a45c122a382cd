"""The attention triangle: weights on the left, outputs among the values on the right."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled


def draw_values(ax: Axes, values: ArrayLike) -> None:
    """Draw three values in the plane, and the triangle of their convex combinations."""
    corners = np.asarray(values)
    ax.fill(*corners.T, facecolor=BLUE + "1A", edgecolor=GREY, linestyle="-")
    ax.plot(*corners.T, "s", color=BLUE, label="values")
    for j, corner in enumerate(corners, 1):
        outward = corner - corners.mean(0)
        offset = 14 * outward / np.linalg.norm(outward)
        ax.annotate(
            f"$v_{j}$", corner, offset, textcoords="offset points", ha="center", va="center"
        )
    ax.set(xlabel="first coordinate", ylabel="second coordinate", aspect="equal")
    ax.margins(0.14)


@styled
def weights_and_outputs(weights: ArrayLike, values: ArrayLike, outputs: ArrayLike) -> Figure:
    """The 3×3 weight matrix beside the outputs that it makes from three values in the plane."""
    figure = new_figure(3.3)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.35])

    left.imshow(np.asarray(weights), cmap="Blues", vmin=0, vmax=1)
    for (i, j), weight in np.ndenumerate(np.asarray(weights)):
        left.text(j, i, f"{weight:.3f}", ha="center", va="center")
    left.set_xticks(range(3), [f"$k_{j}$" for j in (1, 2, 3)])
    left.set_yticks(range(3), [f"$q_{i}$" for i in (1, 2, 3)])
    left.set(xlabel="key", ylabel="query", title="Each row of weights sums to 1")
    left.spines[:].set_visible(False)

    draw_values(right, values)
    right.plot(*np.asarray(outputs).T, "o", color=ORANGE, label="outputs")
    for i, point in enumerate(np.asarray(outputs), 1):
        right.annotate(f"$o_{i}$", point, (0, -14), textcoords="offset points", ha="center")
    right.set_title("So each output lies inside the triangle")
    right.legend(loc="upper right", handletextpad=0)
    return figure
