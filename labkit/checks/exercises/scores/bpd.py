"""TODO 8: bits per dimension."""

import math
from collections.abc import Iterator

import numpy as np

from labkit import metrics
from labkit.checks import Case, Mistake, function_exercise

LN2 = math.log(2)


def formula(log_prob: np.ndarray, dim: int, bin_width: float = 1.0) -> float:
    density = log_prob.mean()
    volume = dim * math.log(bin_width)
    nats = -(density + volume) / dim
    return nats / LN2


MEAN, LOG_WIDTH = "log_prob.mean()", "math.log(bin_width)"
MISTAKES = [
    Mistake("minus sign missing",
            "The log-likelihood enters your result with the wrong sign. Bits measure the cost of "
            "coding the data, so a likelier image must cost fewer.",
            edit=[("-(", "("), ("density = ", "density = -")]),
    Mistake("forced positive",
            "You force the result to be positive. A density can exceed 1, so without a bin width "
            "the result can be negative. Keep that sign: it warns you that the bin width is "
            "missing.",
            edit=[("return nats", ["return abs(nats)", "return max(nats, 0)"]),
                  (MEAN, "-abs(log_prob).mean()")]),
    Mistake("nats, not bits", "Your result is in nats. A bit is ln 2 nats.", edit=(" / LN2", "")),
    Mistake("multiplied by ln 2",
            "You multiply by ln 2 where you should divide, perhaps because the denominator has no "
            "brackets. A bit is less than a nat, so there are more of them.",
            edit=("/ LN2", "* LN2")),
    Mistake("wrong logarithm base",
            "You convert with the wrong constant. `log_prob` is in nats, and a bit is the natural "
            "logarithm of 2 of those.",
            edit=("LN2", ["math.log(10)", "math.log10(2)", "2", "math.log(256)"])),
    Mistake("not divided by dim",
            "Your result is not per dimension. Divide by the number of values in one image, so "
            "that images of different sizes can be compared.",
            edit=(") / dim", [")", " / dim)", ") * dim", ") / len(log_prob)", ") / dim**0.5"])),
    Mistake("dim hard-coded",
            "You use one data set's image size whatever `dim` is. The same function must serve "
            "images of any size.",
            edit=[{"= dim": f"= {size}", "/ dim": f"/ {size}"} for size in (784, 3072)]),
    Mistake("summed over examples",
            "You sum over the examples, so your result grows with their number. It is an average.",
            edit=[("nats = ", "nats = len(log_prob) * "), (".mean()", ".sum()")]),
    Mistake("averaged twice",
            "You divide by the number of examples twice. A mean has already done so.",
            edit=("nats = ", "nats = 1 / len(log_prob) * ")),
    Mistake("not averaged",
            "You return a number for each example. Bits per dimension is one number, their mean.",
            error=r"only (length-1|0-dimensional) arrays can be converted",
            edit=(".mean()", "")),
    Mistake("not the mean",
            "You use the median, or a single example. The mean is what makes a few very unlikely "
            "images costly.",
            edit=(MEAN, ["np.median(log_prob)", "log_prob[0]"])),
    Mistake("probabilities averaged",
            "You average the probabilities and then take the logarithm, so the likeliest image "
            "decides the result. It is the logarithms that are averaged.",
            edit=(MEAN, "special.logsumexp(log_prob) - math.log(len(log_prob))")),
    Mistake("bin width ignored",
            "You ignore `bin_width`. A density is not a probability until it is multiplied by the "
            "volume of a bin, so your result depends on how the pixels were scaled.",
            edit=(LOG_WIDTH, "0")),
    Mistake("bin width's sign",
            "Your bin-width term has the wrong sign. Narrower bins hold less probability, so they "
            "must cost more bits.",
            edit=("+ volume", "- volume")),
    Mistake("bin width not once per dimension",
            "You don't count the bin width once for each dimension. A bin is a cube with `dim` "
            "sides, and its term is divided by `dim` with the rest.",
            edit=("dim * ", ["", "-", "dim * dim * "])),
    Mistake("bin width in the wrong unit",
            "Your bin-width term and your log-likelihood are in different units when you add "
            "them. Both must be in nats, or both in bits.",
            edit=(LOG_WIDTH, ["math.log2(bin_width)", f"{LOG_WIDTH} * math.log(2)",
                              "math.log10(bin_width)"])),
    Mistake("bin width hard-coded",
            "You add a fixed number of bits, whatever `bin_width` is. Eight is right only for 256 "
            "levels on [0, 1].",
            edit=("(bin_width)", ["(1 / 256)", "(1 / 128)", "(1 if bin_width == 1 else 1 / 256)"])),
    Mistake("bin width without its logarithm",
            "You add the bin width itself to a log-density. It multiplies the density, so it "
            "needs a logarithm too.",
            edit=(LOG_WIDTH, "bin_width")),
]  # fmt: skip


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(n: int, dim: int, nats: float, *bin_width: float) -> Case:
        log_prob = dim * (nats - rng.exponential(0.4, size=n))
        width = f"bin_width = {bin_width[0]:g}" if bin_width else "the default bin_width"
        return Case(f"{n} examples, dim = {dim} and {width}", (log_prob, dim, *bin_width), 2e-5, 1)

    zero, three = np.zeros(1), -np.array([1.0, 2, 6])
    yield Case("log_prob = [0], dim = 1 and bin_width = 1", (zero, 1, 1.0), scale=1, simple=True)
    yield Case("log_prob = [-1]", (zero - 1, 1, 1.0), simple=True)
    yield Case("log_prob = [-1] and dim = 4", (zero - 1, 4, 1.0), simple=True)
    yield Case("log_prob = [-1, -2, -6] and dim = 4", (three, 4, 1.0), simple=True)
    yield Case("log_prob = [0] and bin_width = 1/256", (zero, 4, 1 / 256), simple=True)
    yield from (case(5, 12, -1), case(7, 784, 3, 1 / 256), case(4, 3072, 2, 2 / 255))
    yield from (case(6, 10, 2, 1.0), case(1, 3, -2, 0.25))


EXERCISE = function_exercise(
    metrics.bpd, "TODO 8", "Equation 9 of the lecture", cases, MISTAKES, formula, at_once=3
)
