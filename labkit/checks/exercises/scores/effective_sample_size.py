"""TODO S2: the effective sample size of importance weights."""

from collections.abc import Iterator

import numpy as np

from labkit import metrics
from labkit.checks import Case, Mistake, function_exercise
from labkit.checks.exercises.scores.reverse_kl import OVERFLOW


def formula(log_w: np.ndarray) -> float:
    w = np.exp(log_w - log_w.max())
    size = w.sum() ** 2 / (w @ w)
    return size


UNSHIFTED = {" - log_w.max()": ""}
MISTAKES = [
    Mistake("logarithms used as weights",
            "You put `log_w` itself into the formula. It holds the logarithms of the weights.",
            edit=[{"np.exp": ""} | UNSHIFTED, {"np.exp": ""}]),
    Mistake("fraction, not a count",
            "Your result is divided by the number of samples. Equal weights must give n, not 1.",
            edit=("return size", ["return size / len(w)", "return size / len(w) ** 2"])),
    Mistake("multiplied by n",
            "Your result is n times too large, as when one of the two sums is a mean.",
            edit=("return size", "return size * len(w)")),
    Mistake("sum not squared",
            "You don't square the sum of the weights, so your result depends on their scale.",
            edit=[{" ** 2": ""}, {" ** 2": ""} | UNSHIFTED]),
    Mistake("squares not summed",
            "Your denominator is not the sum of the squared weights. Each is squared before the "
            "sum.",
            edit=[{"(w @ w)": "w.sum()"}, {"(w @ w)": "w.sum()"} | UNSHIFTED]),
    Mistake("weights not normalised",
            "You return 1/Σw², which is right only for weights that sum to 1. These don't.",
            edit=[{"w.sum() ** 2": "1"}, {"w.sum() ** 2": "1"} | UNSHIFTED]),
    Mistake("perplexity of the weights",
            "You exponentiate the weights' entropy. That is another measure; this one uses "
            "squares.",
            edit=("w.sum() ** 2 / (w @ w)", "np.exp(special.entr(w / w.sum()).sum())")),
]  # fmt: skip


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case("4 weights that are all 1", (np.zeros(4),), simple=True)
    yield Case("4 equal weights that are not 1", (np.full(4, 2.0),), simple=True)
    yield Case("the weights 1, 1 and 2", (np.log([1, 1, 2]),), simple=True)
    for n, level, spread in [(5, 1, 1), (40, -1, 2), (12, 2, 0.5), (300, 0, 1)]:
        yield Case(f"{n} unequal weights", (rng.normal(level, spread, n),))
    for level, spread in [(-3000, 2), (2000, 2), (0, 1000)]:
        about = f"log_w = {level} ± {spread}"
        yield Case(about, (rng.normal(level, spread, 50),), 2e-3, exposes=OVERFLOW)


EXERCISE = function_exercise(
    metrics.effective_sample_size, "TODO S2", "Equation S5, in Section 4", cases, MISTAKES, formula
)
