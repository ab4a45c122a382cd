"""Pictures of a flow in motion: its paths from noise to data, and its training."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from IPython.display import DisplayHandle
from matplotlib.figure import Figure
from torch import Tensor, nn

from labkit.figures.digits import draw_rows
from labkit.figures.style import BLUE, ORANGE, new_figure, styled, to_png
from labkit.models import sample

BLANK = {"text/plain": ""}
WINDOW = 24  # steps in the running mean of the loss


@styled
def paths(times: Tensor, straight: Tensor, followed: Tensor) -> Figure:
    """One-dimensional paths, each ``(len(times), n)``: those taught, and those that result."""
    figure = new_figure(2.7)
    panels = figure.subplots(1, 2, sharey=True)
    titles = ["Training: straight paths, which cross", "Sampling: the average velocity"]
    for ax, title, lines in zip(panels, titles, [straight, followed], strict=True):
        for line in lines.T:
            colour, dashes = (BLUE, "-") if line[-1] > 0 else (ORANGE, "--")
            ax.plot(times, line, color=colour, linestyle=dashes, linewidth=0.9)
        ax.set(title=title, xlabel="time $t$", xlim=(0, 1))
    panels[0].set_ylabel("$x_t$")
    return figure


@styled
def noise_to_digits(states: Tensor, columns: int = 11) -> Figure:
    """A row for each path of a ``trajectory``, with time running to the right."""
    steps, n = len(states) - 1, states.shape[1]
    shown = np.linspace(0, steps, columns).round().astype(int)
    figure = new_figure(0.55 + 0.67 * n)
    ax = figure.subplots()
    draw_rows(ax, {str(i): states[shown, i] for i in range(n)})
    centres = states.shape[-1] * (np.arange(columns) + 0.5)
    labelled = [0, columns // 2, columns - 1]  # more would overprint on a phone
    ax.set_xticks(centres[labelled], [f"{k / steps:g}" for k in shown[labelled]])
    ax.set(yticks=[], xlabel="time $t$")
    return figure


def running_mean(losses: Sequence[float]) -> list[float]:
    """The mean of the last ``WINDOW`` losses, at each step."""
    return [float(np.mean(losses[max(0, k - WINDOW) : k])) for k in range(1, len(losses) + 1)]


@styled
def training(losses: Sequence[float], previews: Mapping[str, Tensor], steps: int) -> Figure:
    """The loss so far, of ``steps`` in all, beside the digits drawn along the way."""
    figure = new_figure(2.9)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.15])
    at = range(1, len(losses) + 1)
    left.semilogy(at, losses, color="0.75", linewidth=0.6, linestyle="-", label="each batch")
    left.plot(
        at, running_mean(losses), color=BLUE, linestyle="-", label=f"mean of the last {WINDOW}"
    )
    left.set(xlabel="training step", ylabel="flow-matching loss", xlim=(0, steps))
    left.set_yticks([0.2, 0.5, 1, 2], ["0.2", "0.5", "1", "2"])
    left.minorticks_off()
    left.legend()
    draw_rows(right, previews)
    return figure


class Monitor:
    """A ``watch`` for ``train_flow``: it draws the ten digits now and then, from the same noise.

    In a notebook its picture is redrawn as training runs, and removed at the last step to make
    way for :meth:`figure`. While the book is built, nothing is drawn live.
    """

    def __init__(self, net: nn.Module, steps: int) -> None:
        self.net, self.steps = net, steps
        self.moments = {max(1, round(steps * part)) for part in (0.02, 0.06, 0.2, 0.4, 0.7, 1)}
        self.losses: list[float] = []
        self.previews: dict[str, Tensor] = {}
        self._screen = None if os.environ.get("LABKIT_BOOK") else DisplayHandle()

    def __call__(self, losses: list[float]) -> None:
        if self._screen and not self.losses:
            self._screen.display(BLANK, raw=True)
        self.losses, step = losses, len(losses)
        if step in self.moments:
            self.previews[f"step {step}"] = sample(self.net, 10, steps=10, y=torch.arange(10))
        if self._screen is None or not self.previews:
            return
        if step == self.steps:
            self._screen.update(BLANK, raw=True)
        elif step in self.moments or step % 60 == 0:
            alt = f"The loss and samples after {step} of {self.steps} steps."
            picture = {"image/png": to_png(self.figure(), dpi=100), "text/plain": alt}
            self._screen.update(picture, metadata={"image/png": {"alt": alt}}, raw=True)

    def figure(self) -> Figure:
        """The picture as it stands."""
        return training(self.losses, self.previews, self.steps)
