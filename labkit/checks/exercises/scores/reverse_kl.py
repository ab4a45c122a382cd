"""TODO S1: the reverse KL divergence, from samples of q."""

from collections.abc import Iterator

import numpy as np

from labkit.checks import Case, Mistake, function_exercise


def reverse_kl(log_f: np.ndarray, log_q: np.ndarray) -> float:
    """KL(q ‖ p) in nats, from both log-densities ``(n,)`` at samples of q, with Z = 1."""
    terms = log_q - log_f
    return terms.mean()


GAP, MEAN = "log_q - log_f", "terms.mean()"
MISTAKES = [
    Mistake("log-ratio upside down",
            "Your result has the wrong sign. In the ratio, the sampler's density goes on top.",
            edit=(GAP, "log_f - log_q")),
    Mistake("half of the divergence missing",
            "You use only one of the two log-densities. A divergence compares them.",
            edit=(GAP, ["-log_f", "log_q"])),
    Mistake("ratio of logarithms",
            "You divide one logarithm by the other. The logarithm of a ratio is a difference.",
            edit=(GAP, "log_q / log_f")),
    Mistake("logarithms taken again",
            "You take logarithms of `log_f` and `log_q`. They are logarithms already.",
            edit=(GAP, "np.log(log_q / log_f)")),
    Mistake("not averaged", "You sum the terms, or return them all. An expectation is their mean.",
            edit=(".mean()", [".sum()", ""])),
    Mistake("weighted by q again",
            "You weight each term by q. The samples were drawn from q, which has already done "
            "that.",
            edit=(MEAN, ["np.exp(log_q) @ terms", "np.mean(np.exp(log_q) * terms)",
                         "special.softmax(log_q) @ terms"])),
    Mistake("weighted by f/q",
            "You weight each term by f/q, which turns a mean under q into one under p. That is "
            "for the forward KL; this expectation is under q.",
            edit=(MEAN, ["np.mean(np.exp(log_f - log_q) * terms)",
                         "special.softmax(log_f - log_q) @ terms"])),
    Mistake("logarithm after the mean",
            "You average the ratios and then take the logarithm. The logarithms are what is "
            "averaged.",
            edit=(MEAN, ["special.logsumexp(terms) - np.log(len(terms))",
                         "np.log(len(terms)) - special.logsumexp(-terms)"])),
]  # fmt: skip
OVERFLOW = Mistake(
    "not in log space",
    "Your code is right until the logarithms are in the thousands, as they are for images. `exp` "
    "then gives 0 or infinity, and a clip or a small constant changes the answer. Stay with the "
    "logarithms; if you must leave them, subtract the largest first.",
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    """Pairs ``(log_f, log_q)``. The Bhattacharyya distance is tried on them too."""
    log_q = np.array([-1.0, -2.0, -4.0])
    yield Case("f = q", (log_q, log_q), scale=1, simple=True)
    yield Case("f/q the same at every sample", (log_q - 2, log_q), simple=True)
    for n, gap in [(5, -1), (40, -3), (12, 2), (300, -0.5)]:  # few samples can give a KL below 0
        log_q = rng.normal(-3, 1, n)
        yield Case(f"{n} samples", (log_q + rng.normal(gap, 1.5, n), log_q), scale=1)
    for level, gap in [(-3000, -5), (2000, -5), (0, -4000), (-4000, 3000)]:
        log_q = rng.normal(level, 30, 50)
        about = f"log_q near {level} and log_f near {level + gap}"
        yield Case(about, (log_q + rng.normal(gap, 3, 50), log_q), scale=10, exposes=OVERFLOW)


EXERCISE = function_exercise(reverse_kl, "TODO S1", "Equation S2, in Section 2", cases, MISTAKES)
