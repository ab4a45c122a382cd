"""Precision and recall on a ring, where it is easy to see what lowers each."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labkit.data.ring import sample as sample
from labkit.figures.style import ORANGE, new_figure, styled
from labkit.metrics import precision_recall


def draw_sets(ax: Axes, real: np.ndarray, generated: np.ndarray) -> None:
    """Real points as discs, generated points as crosses."""
    ax.plot(*real.T, "o", color="#8DB7D8", markersize=3.5, markeredgewidth=0, label="real")
    ax.plot(*generated.T, "x", color=ORANGE, markersize=2.2, markeredgewidth=0.5, label="generated")
    ax.set(xlim=(-2.1, 2.1), ylim=(-2.1, 2.1), aspect="equal", xlabel="feature 1")
    ax.set(xticks=[-2, 0, 2], yticks=[-2, 0, 2])


@styled
def panels(real: np.ndarray, models: Mapping[str, np.ndarray]) -> Figure:
    """One panel for each named set of generated points, headed by its precision and recall."""
    figure = new_figure(3.4)
    axes = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for ax, (name, generated) in zip(axes, models.items(), strict=True):
        score = precision_recall(real=real, generated=generated)
        draw_sets(ax, real, generated)
        ax.set_title(f"{name}\nprecision {score.precision:.2f}, recall {score.recall:.2f}")
    axes[0].set_ylabel("feature 2")
    figure.legend(handles=axes[0].lines, loc="outside lower center", ncols=2, markerscale=2.5)
    return figure
