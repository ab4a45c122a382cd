"""The figures of "Meeting diffusion code", and the stored run of its last section."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from labkit.figures.style import BLUE, new_figure, styled

STORED = Path(__file__).with_name("ddpm.npz")


def stored_pictures() -> dict[str, Tensor]:
    """The rows of pictures on [−1, 1] that ``benchmarks/ddpm.py`` drew, by name."""
    with np.load(STORED) as run:
        rows = torch.from_numpy(run["pictures"]) / 127.5 - 1
        return dict(zip(run["names"].tolist(), rows, strict=True))


def stored_moves() -> list[float]:
    """How far DINOv2's features of those pictures moved under each of the chapter's changes."""
    with np.load(STORED) as run:
        return run["moves"].tolist()


@styled
def clocks(times: Tensor) -> Figure:
    """Our time at each of a diffusion model's steps, beside a straight line."""
    figure = new_figure(2.8, 4.6)
    ax = figure.subplots()
    ax.plot(times, label="$t_n$, by Equation D2")
    ax.plot([0, len(times) - 1], [1, 0], label=f"$1 - n/{len(times) - 1}$")
    ax.set(xlabel="their step $n$", ylabel="our time $t$")
    ax.legend()
    return figure


@styled
def clouds(named: Mapping[str, Tensor], centres: Tensor) -> Figure:
    """A panel for each set of points ``(n, 2)``, with crosses on ``centres``."""
    figure = new_figure(2.3)
    for ax, (name, points) in zip(figure.subplots(1, len(named)), named.items(), strict=True):
        reach = max(3.2, points.nan_to_num(0, 0, 0).abs().quantile(0.99).item())
        ax.scatter(*points.T, s=3, color=BLUE, alpha=0.5, linewidths=0)
        ax.scatter(*centres.T, s=20, color="black", marker="+", linewidths=0.8)
        ax.set(title=name, xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
        ax.set(xlabel="first coordinate")
    figure.axes[0].set(ylabel="second coordinate")
    return figure


@styled
def errors(calls: Sequence[int], named: Mapping[str, Sequence[float]]) -> Figure:
    """Each solver's error against its number of calls to the model, on logarithmic axes."""
    figure = new_figure(3.0, 4.6)
    ax = figure.subplots()
    for (name, error), marker in zip(named.items(), "os^", strict=False):
        ax.loglog(calls, error, marker=marker, label=name)
    ax.set_xticks(calls, list(map(str, calls)))
    ax.tick_params("x", which="minor", bottom=False, labelbottom=False)
    ax.set(xlabel="calls to the model", ylabel="median error")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def pictures(named: Mapping[str, Tensor]) -> Figure:
    """A titled row for each batch of colour images ``(n, 3, H, W)`` on [−1, 1]."""
    figure = new_figure(0.95 * len(named), 4.4)
    for ax, (name, batch) in zip(figure.subplots(len(named)), named.items(), strict=True):
        row = torch.cat(list(batch), dim=2).permute(1, 2, 0)
        ax.imshow((row.clamp(-1, 1) + 1) / 2, interpolation="nearest")
        ax.set_title(name, loc="left", pad=3)
        ax.axis("off")
    return figure
