"""TODO P2: the evidence lower bound of each image."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Mistake, function_exercise


def elbo(log_pixels: Tensor, mean: Tensor, log_var: Tensor) -> Tensor:
    """The ELBO in nats ``(B,)``, from the pixels' log-probabilities and the encoder's Gaussian."""
    fit = log_pixels.sum(1)
    terms = mean**2 + log_var.exp() - 1 - log_var
    kl = terms.sum(1) / 2
    return fit - kl


MISTAKES = [
    Mistake("loss, not bound",
            "You return minus the ELBO, which is the loss. Negate it later, in your training "
            "loop.",
            edit=("fit - kl", "-(fit - kl)")),
    Mistake("KL added", "You add the KL term. It is subtracted from the bound.",
            edit=("- kl", "+ kl")),
    Mistake("KL missing", "You leave out the KL term, so this is no bound at all.",
            edit=(" - kl", "")),
    Mistake("log-probabilities negated",
            "You negate `log_pixels`. It holds log-probabilities, not a loss, so higher is "
            "better.",
            edit=("fit = ", "fit = -")),
    Mistake("pixels averaged",
            "You average over the pixels. An image's probability is the product of its pixels', "
            "and an average lets the KL term swamp it, so the decoder would learn to ignore the "
            "code.",
            edit=("log_pixels.sum", "log_pixels.mean")),
    Mistake("KL averaged", "You average the KL over the code's dimensions. Sum over them instead.",
            edit=("terms.sum", "terms.mean")),
    Mistake("KL of the whole batch",
            "You sum the KL over the whole batch. Sum over each image's own code only.",
            edit=("terms.sum(1)", "terms.sum()")),
    Mistake("batch reduced",
            "You return one number for the batch. Return one for each image, of shape `(B,)`.",
            edit=("fit - kl", ["(fit - kl).mean()", "(fit - kl).sum()"])),
    Mistake("KL not summed",
            "Your two terms have different shapes. Sum each along its own last axis before you "
            "combine them, so that one number is left for each image.",
            error=r"size of tensor a .* must match"),
    Mistake("half missing", "Your KL term is twice as large as it should be.", edit=(" / 2", "")),
    Mistake("constant of the KL",
            "Your KL is not 0 when the encoder gives the prior itself. Look at its constant term.",
            edit=(" - 1", ["", " + 1"])),
    Mistake("mean not squared",
            "The mean enters your KL without its square, so a negative mean would lower the KL.",
            edit=("mean**2", "mean")),
    Mistake("wrong power of the variance",
            "Your KL holds the standard deviation, or the variance squared, where the variance "
            "belongs. `log_var` is the logarithm of the variance itself.",
            edit=("log_var.exp()", ["(log_var / 2).exp()", "(2 * log_var).exp()"])),
    Mistake("logarithm taken for the variance",
            "Your KL holds `log_var`, or its square, where the variance belongs. Undo the "
            "logarithm.",
            edit=("log_var.exp()", ["log_var", "log_var**2"])),
    Mistake("logarithm in the KL",
            "The term in `log_var` itself is missing from your KL, or has the wrong sign or size. "
            "It is what stops the variance from shrinking to 0.",
            edit=(" - log_var", ["", " + log_var", " - log_var / 2", " - 2 * log_var"])),
]  # fmt: skip


def cases(_: Any) -> Iterator[Case]:
    sure, zero = torch.zeros(2, 4), torch.zeros(2, 3)
    yield Case("log_pixels = 0, mean = 0 and log_var = 0", (sure, zero, zero), scale=1, simple=True)
    yield Case("log_pixels = -1 in 4 pixels", (sure - 1, zero, zero), simple=True)
    yield Case("mean = 2 in 3 dimensions", (sure, zero + 2, zero), simple=True)
    yield Case("log_var = 1 in 3 dimensions", (sure, zero, zero + 1), simple=True)
    for b, pixels, k in [(5, 7, 3), (4, 784, 16)]:
        args = -torch.empty(b, pixels).exponential_(), torch.randn(b, k), torch.randn(b, k)
        about = f"{b} images of {pixels} pixels, with codes of {k} numbers"
        yield Case(about, args, gradients=[0, 1, 2])


EXERCISE = function_exercise(elbo, "TODO P2", "Equations V2 and V3", cases, MISTAKES)
