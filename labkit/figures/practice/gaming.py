"""Sliders for the practice chapter's three ways to cheat a metric. The notebook scores them."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from torch import Tensor

from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.explorations.sheet import Sheet
from labkit.figures.style import BLUE, GREY, ORANGE, new_figure, styled

Scores = Mapping[str, float]  # by the metric's name; the first is the one being cheated
Samples = tuple[Artist, Callable[[float], object]]  # and how to set it for a slider's value


def _cheat(
    title: str,
    alt: str,
    slider: Slider,
    scores: Mapping[float, Scores],
    honest: tuple[str, Scores],
    draw_samples: Callable[[Axes], Samples],
    height: float = 3.5,
    decimals: int = 2,
) -> Exploration:
    """Two panels: the cheat's samples above, and its score at each slider value below.

    ``honest`` is the name and the scores of a fair entry, which is drawn as a dashed line.
    """
    rival, fair = honest
    metric = next(iter(scores[slider.start]))
    figure = new_figure(height, WIDTH)
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=[height - 1.9, 1.9]).flat
    samples, show_samples = draw_samples(top.subplots())

    ax = bottom.subplots()
    curve = [scores[value][metric] for value in slider.values]
    ax.plot(curve, ".-", color=BLUE, label="the cheat")
    ax.axhline(fair[metric], color=GREY, linestyle="--", linewidth=1, label=rival)
    (point,) = ax.plot([], [], "o", color=ORANGE, markersize=9, clip_on=False)
    ax.set_xticks(range(len(curve)), slider.texts)
    top_score = max(*curve, fair[metric])
    ax.set(xlabel=slider.label, ylabel=metric, ylim=(-0.08 * top_score, 1.15 * top_score))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.95), ncols=2)

    def update(value: float) -> str:
        show_samples(value)
        point.set_data([list(slider.values).index(value)], [scores[value][metric]])
        return "\n".join(
            f"{name}: {score:.{decimals}f} ({rival}: {fair[name]:.{decimals}f})"
            for name, score in scores[value].items()
        )

    return Exploration(title, alt, [slider], figure, [samples, point], update)


def _digits(images: Mapping[float, Tensor]) -> Callable[[Axes], Samples]:
    def draw(ax: Axes) -> Samples:
        sheet = Sheet(ax, "What it draws", rows=3, columns=10)
        return sheet.picture, lambda value: sheet.fill(images[value])

    return draw


def _slider(label: str, scores: Mapping[float, Scores], template: str = "{:g}") -> Slider:
    settings = list(scores)
    return Slider(label, settings, start=settings[len(settings) // 2], template=template)


@styled
def memorised(
    images: Mapping[float, Tensor], scores: Mapping[float, Scores], honest: Scores
) -> Exploration:
    """A generator that repeats what it memorised. ``images[k]``, on [−1, 1], come from k digits."""
    return _cheat(
        "A generator that memorises",
        "Thirty samples that repeat the same few digits. Below, the Inception Score climbs with "
        "the number memorised, reaches that of real digits at ten, and then stays level.",
        _slider("images memorised", scores),
        scores,
        ("real digits", honest),
        _digits(images),
    )


@styled
def moulded(
    real: np.ndarray,
    points: Mapping[float, np.ndarray],
    scores: Mapping[float, Scores],
    honest: Scores,
) -> Exploration:
    """Real features, moved towards a ring. ``real`` and each ``points[blend]`` are ``(n, 2)``."""

    def draw(ax: Axes) -> Samples:
        ax.plot(*real.T, "o", color="#8DB7D8", markersize=3, markeredgewidth=0, label="real")
        (crosses,) = ax.plot([], [], "x", color=ORANGE, markersize=2.5, label="the cheat")
        crosses.set_markeredgewidth(0.5)
        ax.update_datalim(np.concatenate(list(points.values())))
        ax.set(xlabel="first principal axis", ylabel="second principal axis")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=2, markerscale=2.5)
        return crosses, lambda value: crosses.set_data(*points[value].T)

    return _cheat(
        "The right moments in the wrong shape",
        "Real features form clusters. The cheat's points leave those clusters for a thin ring as "
        "the blend grows. Below, its FID stays at zero throughout.",
        Slider("blend to the ring", list(scores), start=max(scores), template="{:.0%}"),
        scores,
        ("real digits", honest),
        draw,
        height=4.7,
    )


@styled
def diluted(
    images: Mapping[float, Tensor], scores: Mapping[float, Scores], honest: Scores
) -> Exploration:
    """A model that sometimes draws noise. A share ε of ``images[ε]``, on [−1, 1], is noise."""
    return _cheat(
        "A model diluted with noise",
        "Thirty samples, in which static replaces more and more of the digits. Below, the bits "
        "per dimension stay level with those of the undiluted model.",
        _slider("share of noise, ε", scores, "{:.0%}"),
        scores,
        ("VAE alone", honest),
        _digits(images),
        decimals=3,
    )
