"""FID's bias: how it falls with the sample count, and how it can invert a ranking."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled

Trials = tuple[ArrayLike, ArrayLike]  # the FIDs of model A and of model B, one per trial


def _draw_curve(ax: Axes, sizes: Sequence[int], measured: ArrayLike, predicted: ArrayLike) -> None:
    """FIDs measured where the true value is 0, and the predicted bias, on log-log axes."""
    ax.loglog(sizes, np.asarray(predicted), color=GREY, linestyle="--", label="Equation 13")
    ax.loglog(sizes, np.asarray(measured), "o", color=BLUE, label="measured")
    ax.set(xlabel="samples in each set, $n$", ylabel="FID")
    ax.legend()


def _draw_ranking(ax: Axes, cases: Mapping[str, Trials], truth: tuple[float, float]) -> None:
    """Each trial's FID for models A and B, in one column per case, with the true values."""
    for side, (name, marker, colour) in enumerate([("A", "o", BLUE), ("B", "^", ORANGE)]):
        for column, trials in enumerate(cases.values()):
            scores = np.asarray(trials[side])
            x = column + 0.36 * (side - 0.5) + np.linspace(-0.12, 0.12, len(scores))
            label = None if column else f"model {name}"
            ax.plot(x, scores, marker, color=colour, markersize=3, label=label)
        ax.axhline(truth[side], color=colour, linestyle=":", linewidth=1)
        where = ("axes fraction", "data")
        ax.annotate(f" true {name}", (1, truth[side]), xycoords=where, va="center", fontsize=9)
    ax.set_xticks(range(len(cases)), list(cases))
    ax.set(xlabel="sample count", ylabel="FID", ylim=(0, None))
    ax.legend(loc="upper center", ncols=2, markerscale=1.6, handletextpad=0, columnspacing=0.8)
    ax.set_ylim(0, 1.15 * ax.get_ylim()[1])


@styled
def curve_and_ranking(
    sizes: Sequence[int],
    measured: ArrayLike,
    predicted: ArrayLike,
    cases: Mapping[str, Trials],
    truth: tuple[float, float],
) -> Figure:
    """The bias against the sample count, beside its effect on the ranking of two models."""
    figure = new_figure(3.5)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.25])
    _draw_curve(left, sizes, measured, predicted)
    left.set_title("One Gaussian against itself")
    _draw_ranking(right, cases, truth)
    right.set_title("A is the better model")
    return figure


@styled
def curve(sizes: Sequence[int], measured: ArrayLike, predicted: ArrayLike) -> Figure:
    """The bias against the sample count, alone."""
    figure = new_figure(3.0, width=5.0)
    _draw_curve(figure.subplots(), sizes, measured, predicted)
    return figure
