"""The sinusoidal ladder: a few of its rungs, and the distance that it puts between two times."""

import torch
from matplotlib.figure import Figure
from torch import Tensor

from labkit.figures.style import BLUE, GREY, new_figure, styled
from labkit.nets import sinusoidal_embedding


@styled
def rungs_and_distance(dim: int, gaps: Tensor, distance: Tensor) -> Figure:
    """Five sines of the ladder of width ``dim``, beside ``distance`` against the time ``gaps``."""
    figure = new_figure(3.7)
    grid = figure.add_gridspec(1, 2)
    half = dim // 2
    t = torch.linspace(0, 1, 8001, dtype=torch.float64)
    ladder = sinusoidal_embedding(t, dim)

    rows = grid[0].subgridspec(5, 1).subplots(sharex=True, squeeze=False)[:, 0]
    for ax, k in zip(rows, [0, half // 4, half // 2, 3 * half // 4, half - 1], strict=True):
        ax.plot(t, ladder[:, k], color=BLUE, linewidth=0.3 if k == 0 else 1.2)
        ax.set(ylim=(-1.3, 1.3), yticks=[-1, 1], xlim=(0, 1))
        ax.set_ylabel(f"$k={k}$", rotation=0, ha="right", va="center")
        ax.tick_params(axis="y", labelsize=8)
    rows[0].set_title(r"Rung $k$ is $\sin(1000\,t\,\omega_k)$")
    rows[-1].set_xlabel("time $t$")

    ax = figure.add_subplot(grid[1])
    ax.semilogx(gaps, distance, linewidth=0.8)
    for level, name, dashes in [(dim**0.5, r"$\sqrt{d}$", "--"), (half**0.5, r"$\sqrt{d/2}$", ":")]:
        ax.axhline(level, color=GREY, linestyle=dashes, linewidth=1)
        ax.annotate(name, (float(gaps[0]), level), (0, 4), textcoords="offset points")
    ax.set(xlabel="gap $|t-t'|$", ylabel=r"$\|\mathrm{emb}(t)-\mathrm{emb}(t')\|$")
    ax.set(ylim=(0, 1.12 * dim**0.5), title=f"Distance between two times, $d={dim}$")
    return figure
