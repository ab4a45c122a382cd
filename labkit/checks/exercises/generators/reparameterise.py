"""TODO P1: a draw from the encoder's Gaussian that gradients can pass through."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Mistake, function_exercise


def reparameterise(mean: Tensor, log_var: Tensor, noise: Tensor) -> Tensor:
    """Turn standard Gaussian ``noise`` into codes with this mean and log-variance."""
    sd = (log_var / 2).exp()
    return mean + sd * noise


MISTAKES = [
    Mistake("variance for the standard deviation",
            "You scale the noise by the variance, or by its square. Scaling by s multiplies a "
            "variance by s², so your codes have the wrong spread.",
            edit=("log_var / 2", ["log_var", "2 * log_var"])),
    Mistake("half outside the exponential",
            "You halve the variance. Halving takes a square root only when done to the logarithm.",
            edit=("(log_var / 2).exp()", "log_var.exp() / 2")),
    Mistake("logarithm used as the scale",
            "You scale the noise by `log_var` without undoing the logarithm. It can be negative.",
            edit=("(log_var / 2).exp()", ["log_var", "log_var / 2"])),
    Mistake("noise not scaled", "Your codes have variance 1 whatever `log_var` is.",
            edit=("sd * ", "")),
    Mistake("noise left out", "You return the mean, which makes a plain autoencoder.",
            edit=(" + sd * noise", "")),
    Mistake("mean left out", "Your codes are centred on 0, whatever `mean` is.",
            edit=("mean + ", "")),
    Mistake("mean multiplied too",
            "You multiply the mean as well, so your codes are not centred on it. Check your "
            "brackets.",
            edit=("mean + sd * noise", ["(mean + noise) * sd", "(mean + sd) * noise"])),
    Mistake("noise not multiplied",
            "You add the standard deviation, or divide by it. It has to stretch the noise.",
            edit=("sd * noise", ["sd + noise", "noise / sd"])),
    Mistake("noise drawn inside",
            "You draw random numbers of your own. The caller has drawn them already: use `noise`.",
            error="result changes between calls"),
]  # fmt: skip


def cases(_: Any) -> Iterator[Case]:
    zero, one = torch.zeros(1, 2), torch.ones(1, 2)
    yield Case("mean = 0, log_var = 0 and noise = 1", (zero, zero, one), simple=True)
    yield Case("mean = 1, log_var = 0 and noise = 1", (one, zero, one), simple=True)
    yield Case("mean = 0, log_var = 1 and noise = 1", (zero, one, one), simple=True)
    for shape in [(5, 3), (2, 16)]:
        args = tuple(torch.randn(shape) for _ in range(3))
        yield Case(f"codes of shape {shape}", args, gradients=[0, 1])


EXERCISE = function_exercise(reparameterise, "TODO P1", "Equation V1", cases, MISTAKES)
