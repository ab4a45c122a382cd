"""Figures for evaluating samplers: pressure, importance weights, and metrics against k."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from torch import Tensor

from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled
from labkit.metrics.estimate import FEW, Estimate


def repeats() -> list[dict[str, Any]]:
    """The ten-flow experiment from other seeds, as ``benchmarks/flow_repeats.py`` recorded it."""
    return json.loads(Path(__file__).with_name("repeats.json").read_bytes())["repeats"]


@styled
def pressure(
    q: ArrayLike, autograd: Mapping[str, ArrayLike], closed: Mapping[str, ArrayLike]
) -> Figure:
    """Each divergence's pressure against q/p: its closed form as a line, autograd as marks."""
    figure = new_figure(3.3, width=6.2)
    axes = figure.subplots()
    handles = []
    for (name, curve), marker in zip(closed.items(), "os^", strict=False):
        (line,) = axes.loglog(q, curve)
        (marks,) = axes.loglog(q, autograd[name], marker, color=line.get_color(), mfc="white", ms=5)
        handles.append((line, marks))
    title = "lines: closed form\nmarks: autograd"
    axes.legend(handles, list(closed), title=title, handlelength=3, labelspacing=0.2, borderpad=0)
    axes.invert_xaxis()
    axes.set(xlabel="q(x) / p(x): the mode fades to the right", ylabel="pressure")
    return figure


@styled
def importance(dims: Sequence[int], truth: ArrayLike, runs: Sequence[Sequence[Estimate]]) -> Figure:
    """Repeated importance-sampled estimates of the KL between shifted Gaussians, by dimension."""
    kl, n = np.asarray(truth), runs[0][0].n
    value, stderr, ess, _ = np.array(runs).transpose(2, 0, 1)  # each (dimension, run)
    figure = new_figure(2.9)
    left, middle, right = figure.subplots(1, 3, sharex=True)

    def spread(axes: Axes, values: np.ndarray) -> None:
        low, median, high = np.percentile(values, [5, 50, 95], axis=1)
        axes.errorbar(dims, median, [median - low, high - median], fmt="o", ms=4, label="measured")

    spread(left, ess)
    left.plot(dims, n * np.exp(-2 * kl), "--", color=ORANGE, label="$n\\,e^{-2D_F}$")
    left.set(yscale="log", ylim=(0.7, 2 * n), ylabel="effective sample size")
    left.legend(loc="lower left", handlelength=1.5)
    spread(middle, value)
    middle.plot(dims, kl, "--", color=ORANGE, label="truth")
    middle.axhline(np.log(n), color=GREY, linestyle=":", label="log n")
    middle.set(yscale="log", ylabel="forward KL (nats)")
    middle.legend(loc="lower right", handlelength=1.5)
    right.plot(dims, 100 * (abs(value - kl[:, None]) < 1.96 * stderr).mean(1), "o-", ms=4)
    right.axhline(95, color=ORANGE, linestyle="--", label="promised")
    right.set(ylabel="intervals that hold the truth (%)")
    right.legend(loc="lower left", handlelength=1.5)
    for axes in (left, middle, right):
        axes.set_xscale("log", base=2)
        axes.set_xticks(dims[::2], [str(d) for d in dims[::2]])
        axes.set_xlabel("dimension d")
    return figure


@styled
def renyi(
    alphas: ArrayLike, divergence: Mapping[str, ArrayLike], variance: Mapping[str, ArrayLike]
) -> Figure:
    """The Rényi family from reverse to forward KL, and the variance of what is averaged."""
    figure = new_figure(3.1)
    left, right = figure.subplots(1, 2, sharex=True)
    for name in divergence:
        left.semilogy(alphas, divergence[name], label=name)
        right.semilogy(alphas, variance[name])
    left.set(ylabel="$R_\\alpha$ (nats)", title="What the divergence sees")
    right.set(ylabel="variance of $w^\\alpha$", title="What its estimate costs", ylim=(1e-3, 30))
    right.axhline(1, color=GREY, linestyle="-", linewidth=0.6)
    left.legend(loc="upper left")
    for axes in (left, right):
        axes.axvline(0.5, color=GREY, linestyle="-", linewidth=0.6)
        axes.set_xticks([0, 0.5, 1], ["0\nreverse KL", "½\nBhattacharyya", "1\nforward KL"])
        axes.set_xlabel("order α")
    return figure


@styled
def against_k(
    estimates: Sequence[Mapping[str, Estimate]],
    exact: Mapping[str, ArrayLike] | None = None,
    others: Sequence[Mapping[str, ArrayLike]] = (),
) -> Figure:
    """A panel for each of three or six metrics, against the number k of modes kept.

    ``estimates[k - 1]`` maps each metric's name to its estimate. ``exact`` values are drawn as a
    dashed line, and ``others``, the curves of less trained flows, as thin lines.
    """
    rows = len(estimates[0]) // 3
    figure = new_figure(0.6 + 2.3 * rows)
    panels = figure.subplots(rows, 3, sharex=True, squeeze=False)
    k, any_few = np.arange(1, len(estimates) + 1), False
    for axes, name in zip(panels.flat, estimates[0], strict=True):
        value, stderr, ess, _ = np.array([row[name] for row in estimates]).T
        for chosen, face in ((ess >= FEW, BLUE), (ess < FEW, "white")):
            bars = 2 * stderr[chosen]
            axes.errorbar(k[chosen], value[chosen], bars, fmt="o", color=BLUE, mfc=face, ms=4.5)
        if np.allclose(value, 0):  # don't magnify rounding error
            axes.set_ylim(-0.2, 0.2)
        any_few |= bool((ess < FEW).any())
        if exact and name in exact:
            axes.plot(k, exact[name], "--", color=ORANGE, zorder=1)
        for run in others:
            axes.plot(k, run[name], "-", color=ORANGE, linewidth=1, zorder=1)
        axes.axhline(0, color=GREY, linestyle="-", linewidth=0.6, zorder=0)
        unit = "squared discrepancy" if "Stein" in name else "nats"
        axes.set(title=name.replace(", ", "\n"), ylabel=unit, xticks=k)
    for axes in panels[-1]:
        axes.set_xlabel("modes kept, k")
    key = {"estimate ± 2 standard errors": Line2D([], [], color=BLUE, marker="o", ls="")}
    if any_few:
        hollow = Line2D([], [], color=BLUE, marker="o", ls="", mfc="white")
        key[f"effective sample size under {FEW}"] = hollow
    if exact:
        key["exact"] = Line2D([], [], color=ORANGE, ls="--")
    if others:
        key["trained a fifth as long"] = Line2D([], [], color=ORANGE, ls="-", linewidth=1)
    figure.legend(list(key.values()), list(key), loc="outside lower center", ncols=3)
    return figure


@styled
def digits_drawn(names: Sequence[str], images: Sequence[Tensor], shares: ArrayLike) -> Figure:
    """A row for each flow: its samples on [−1, 1], and the share that is read as each digit."""
    percent = 100 * np.asarray(shares)
    figure = new_figure(4.3)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[len(images[0]), 10])
    sheet = np.block([[image[0].numpy() for image in row] for row in images])
    cells = (0, len(images[0]), len(names) - 0.5, -0.5)  # one unit to an image, as in the table
    left.imshow(sheet, cmap="gray_r", vmin=-1, vmax=1, interpolation="antialiased", extent=cells)
    left.set_yticks(range(len(names)), names)
    left.set(xticks=[], xlabel="first samples, unselected", ylabel="flow")
    right.imshow(np.sqrt(percent), cmap="Blues", vmin=0, vmax=10)
    for (row, digit), share in np.ndenumerate(percent):
        if round(share):
            colour = "white" if share > 40 else "black"
            right.text(digit, row, f"{share:.0f}", ha="center", va="center", size=8, color=colour)
    right.set(xticks=range(10), xlabel="digit read (% of samples)")
    for axes in (left, right):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure


@styled
def fine_and_misfit(fine: ArrayLike, misfit: ArrayLike, by_digit: ArrayLike) -> Figure:
    """Each flow's reverse KL as a bar in two parts, beside a table of its misfit on each digit.

    ``fine`` is the part due to lost digits, and ``misfit`` the part due to drawing the rest badly.
    """
    table = np.asarray(by_digit, float)
    k = np.arange(1, len(table) + 1)
    figure = new_figure(3.6)
    left, right = figure.subplots(1, 2)
    left.bar(k, fine, color=ORANGE, hatch="////", edgecolor="white", label="fine for lost digits")
    left.bar(k, misfit, bottom=fine, color=BLUE, edgecolor="white", label="misfit")
    left.set(xticks=k, xlabel="digits kept, k", ylabel="reverse KL (nats)")
    left.legend(loc="upper right")
    most = np.nanmax(table)
    right.imshow(table, cmap="Blues", vmin=0, vmax=most)
    for (row, digit), nats in np.ndenumerate(table):
        if np.isfinite(nats):
            colour = "white" if nats > 0.6 * most else "black"
            right.text(digit, row, f"{nats:.0f}", ha="center", va="center", size=8, color=colour)
    right.set(xticks=range(10), xlabel="digit read", ylabel="digits kept, k")
    right.set_title("misfit on each digit (nats)")
    right.set_yticks(k - 1, [str(kept) for kept in k])
    right.spines[:].set_visible(False)
    right.tick_params(length=0)
    return figure
