"""The figures of the chapter "A first flow", with those of any flow from ``flow``."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from labkit.figures.digits import draw_rows
from labkit.figures.flow import WINDOW, Monitor, noise_to_digits, paths, running_mean
from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled
from labkit.harness.protocol import Score

__all__ = ["Monitor", "field", "noise_to_digits", "paths", "runs", "to_infinity"]


@styled
@torch.no_grad()
def field(velocity: Callable[[Tensor, Tensor], Tensor], crowds: Mapping[float, Tensor]) -> Figure:
    """A panel for each time: the points ``(n, 2)`` as they stand, among the velocity's arrows."""
    figure = new_figure(2.8)
    grid = torch.cartesian_prod(*[torch.linspace(-2.75, 2.75, 12)] * 2)
    for ax, (t, points) in zip(figure.subplots(1, len(crowds)), crowds.items(), strict=True):
        ax.scatter(*points.T, s=4, color=BLUE, alpha=0.35, linewidths=0)
        if t < 1:
            v = velocity(grid, torch.full((len(grid),), float(t)))
            ax.quiver(*grid.T, *v.T, angles="xy", scale_units="xy", scale=8, width=0.005)
        ax.set(title=f"$t$ = {t:g}", xlim=(-3, 3), ylim=(-3, 3), aspect="equal")
        ax.set(xlabel="first coordinate", ylabel="second coordinate")
    return figure


@styled
def runs(losses: Mapping[str, Sequence[float]], drawn: Mapping[str, Tensor]) -> Figure:
    """The loss curves of several runs, beside a row of samples from each."""
    figure = new_figure(2.9)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.3])
    for name, curve in losses.items():
        left.plot(range(1, len(curve) + 1), running_mean(curve), label=name)
    left.set(xlabel="training step", ylabel=f"loss, mean of the last {WINDOW}", ylim=(0, None))
    left.legend()
    draw_rows(right, drawn)
    return figure


@styled
def to_infinity(sizes: Sequence[int], sets: Mapping[str, tuple[Sequence[float], Score]]) -> Figure:
    """For each set: its FID at several ``sizes``, the line through them, and FID∞'s interval."""
    figure, inverse = new_figure(2.9), 1 / np.array([*sizes, np.inf])
    for ax, name in zip(figure.subplots(1, len(sets)), sets, strict=True):
        values, score = sets[name]
        line = np.polyval(np.polyfit(inverse[:-1], values, 1), inverse)
        ax.plot(inverse, line, color=GREY, linestyle="--", linewidth=1)
        ax.plot(inverse[:-1], values, "o", color=BLUE, label="FID of $n$ images")
        if score.interval and score.infinity is not None:
            bars = np.abs(np.array(score.interval)[:, None] - score.infinity)
            label = "harness: FID∞, 95% interval"
            ax.errorbar(0, score.infinity, bars, fmt="s", color=ORANGE, capsize=4, label=label)
        ax.set_xticks(inverse, [*map(str, sizes), "∞"])
        ax.set(title=name, xlabel="$n$, placed at $1/n$", ylabel="FID")
    ax.legend(loc="upper left")
    return figure
