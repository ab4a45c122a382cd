"""Pictures of the two hand calculations: FID in one dimension, and the Inception Score."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.stats import entropy, norm

from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled

Gaussian = tuple[float, float]  # a mean and a standard deviation


@styled
def fid_plane(real: Gaussian, models: Mapping[str, Gaussian]) -> Figure:
    """Each model as a density, and as a point among the contours of its FID from ``real``."""
    figure = new_figure(3.2)
    left, right = figure.subplots(1, 2)
    means, deviations = np.array([real, *models.values()]).T

    x = np.linspace(min(means - 3 * deviations), max(means + 3 * deviations), 400)
    left.fill_between(x, norm.pdf(x, *real), color=GREY, alpha=0.25, linewidth=0, label="real")
    for name, model in models.items():
        (line,) = left.plot(x, norm.pdf(x, *model), label=name)
        right.plot(*model, "o", color=line.get_color(), zorder=3)
        right.annotate(name, model, (6, 5), textcoords="offset points", fontweight="bold")
    left.set(xlabel="feature", ylabel="density", ylim=(0, None), title="As densities")
    left.legend()

    mean, deviation = np.meshgrid(
        np.linspace(means.min() - 1.3, means.max() + 1, 200),
        np.linspace(0, deviations.max() + 1.3, 200),
    )
    fid = np.hypot(mean - real[0], deviation - real[1]) ** 2
    rings = right.contour(mean, deviation, fid, [1, 2, 3, 4, 5], colors=GREY, linewidths=0.7)
    ray = np.sqrt(rings.levels)[:, None] * [np.cos(1.2), np.sin(1.2)]
    right.clabel(rings, manual=(real + ray).tolist(), fontsize=9)
    right.set(xlabel=r"mean $\mu_g$", ylabel=r"standard deviation $\sigma_g$", aspect="equal")
    right.set_title("As points, with contours of FID")
    return figure


@styled
def label_rows(probs: ArrayLike) -> Figure:
    """Each image's class probabilities ``(n, classes)`` as bars, against their marginal."""
    rows = np.asarray(probs)
    marginal, classes = rows.mean(0), np.arange(1, rows.shape[1] + 1)
    figure = new_figure(2.7)
    axes = figure.subplots(1, len(rows), sharey=True, squeeze=False)[0]
    for i, (ax, row) in enumerate(zip(axes, rows, strict=True), 1):
        bars = ax.bar(classes, row, 0.6, color=BLUE, alpha=0.55, label=r"$p(y \mid x_i)$")
        edges = np.arange(len(row) + 1) + 0.5
        steps = ax.stairs(marginal, edges, baseline=None, color=ORANGE, linewidth=2)
        ax.set(xticks=classes, xlabel="class $y$", ylim=(0, 1))
        ax.set_title(f"image {i}: KL {entropy(row, marginal):.3f}")
    axes[0].set_ylabel("probability")
    steps.set_label(r"the marginal $\bar p(y)$")
    figure.legend(handles=[bars, steps], loc="outside lower center", ncols=2)
    return figure
