"""A forced-choice study with the reader as the rater: which of two digits is the real one?"""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import betaincinv
from torch import Tensor

from labkit.figures.markup import data_url, publish, render
from labkit.figures.style import BLUE, GREY, new_figure, styled


def exact_interval(right: int, trials: int) -> tuple[float, float]:
    """The exact (Clopper–Pearson) 95% interval for a rate, from ``right`` hits in ``trials``.

    At its lower end, at least this many hits have a probability of 2.5%. At its upper end, at most
    this many do.

    Example:
        >>> [round(end, 3) for end in exact_interval(15, 20)]
        [0.509, 0.913]
    """
    if trials < 1 or not 0 <= right <= trials or right % 1 or trials % 1:
        raise ValueError(
            f"Pass two counts, with 0 ≤ right ≤ trials and trials ≥ 1; got {right} and {trials}."
        )
    low = betaincinv(right, trials - right + 1, 0.025) if right > 0 else 0
    high = betaincinv(right + 1, trials - right, 0.975) if right < trials else 1
    return float(low), float(high)


def verdict(right: int, trials: int) -> str:
    """The sentences that end a round in which the rater got ``right`` of ``trials`` pairs."""
    low, high = exact_interval(right, trials)
    if low > 0.5:
        reading = "That is above 50%: you can tell these samples from real digits."
    elif high < 0.5:
        reading = "That is below 50%: you can tell them apart, but you think the fakes are real."
    else:
        reading = "That includes 50%: this round can't tell you from someone who guesses."
    return (
        f"You picked the real digit in {right} of {trials} pairs. The exact 95% interval for "
        f"your rate runs from {low:.1%} to {high:.1%}. {reading}"
    )


def _pictures(name: str, images: Tensor) -> list[str]:
    """``images`` as data URLs. Real and generated ones are encoded alike, to leave no clue."""
    images = torch.as_tensor(images)
    if images.dtype != torch.uint8 or images.ndim != 4 or images.shape[1] != 1:
        raise ValueError(
            f"Pass {name} as uint8 images of shape (N, 1, H, W); got {images.dtype} of shape "
            f"{tuple(images.shape)}. From [-1, 1]: ((x.clamp(-1, 1) + 1) * 127.5).round().byte()."
        )
    return [data_url(Image.fromarray(image[0])) for image in images.numpy(force=True)]


def rate(*, real: Tensor, generated: Tensor, model: str, trials: int = 20) -> None:
    """Display the study. It needs no kernel, so it is the same in a notebook and in the book.

    The page shuffles the pairs, tosses a coin for the sides of each, gives no feedback until a
    round ends, and shows no pair twice. The verdict for every possible score is computed here.

    Args:
        real: uint8 images ``(N, 1, H, W)``.
        generated: The same number of images; ``generated[i]`` is shown beside ``real[i]``.
        model: The generator's name, for the prompt.
        trials: The pairs in one round, at most ``N``.
    """
    reals, fakes = _pictures("real", real), _pictures("generated", generated)
    if real.shape != generated.shape:
        raise ValueError(
            "Pass one real image for each generated one, and of the same size; got shapes "
            f"{tuple(real.shape)} and {tuple(generated.shape)}."
        )
    if not 1 <= trials <= len(real):
        raise ValueError(f"trials must lie between 1 and the {len(real)} pairs; got {trials}.")
    data = {
        "pairs": list(zip(reals, fakes, strict=True)),
        "outcomes": [(verdict(k, trials), *exact_interval(k, trials)) for k in range(trials + 1)],
    }
    markup = render("study.html", model=model, data=data, blank=data_url(Image.new("L", (1, 1))))
    publish(markup, f"A forced-choice study of {trials} pairs of digits.")


@styled
def intervals(trials: Sequence[int], share: float) -> Figure:
    """The interval of a rater who gets a ``share`` of the pairs right, in studies of each size."""
    ends = np.array([exact_interval(round(share * n), n) for n in trials])
    figure = new_figure(2.9, width=5.0)
    ax = figure.subplots()
    reach = 100 * np.abs(ends.T - share)
    ax.errorbar(trials, [100 * share] * len(trials), reach, fmt="o", color=BLUE, capsize=4)
    ax.axhline(50, color=GREY, linestyle="--", linewidth=1, label="guessing")
    ax.set(xscale="log", xlabel="pairs rated", ylabel="real digit picked (%)")
    ax.set_xticks(trials, [f"{n:,}" for n in trials])
    ax.minorticks_off()
    ax.legend(loc="lower right")
    return figure
