"""TODO S3: the Bhattacharyya distance, from samples of q."""

import numpy as np
from scipy.special import logsumexp

from labkit.checks import Mistake, function_exercise
from labkit.checks.exercises.scores.reverse_kl import cases


def bhattacharyya_distance(log_f: np.ndarray, log_q: np.ndarray) -> float:
    """The distance in nats, from both log-densities ``(n,)`` at samples of q, with Z = 1."""
    log_w, log_n = log_f - log_q, np.log(len(log_f))
    roots = log_w / 2
    log_bc = logsumexp(roots) - log_n
    return -log_bc


MISTAKES = [
    Mistake("ratio upside down",
            "You average √(q/f). The samples come from q, so q is what you divide by.",
            edit=("log_f - log_q", "log_q - log_f")),
    Mistake("not divided by q",
            "You average √(fq), the integrand itself. A mean over samples of q weights it by q, "
            "so it must be divided by q first.",
            edit=("log_f - log_q", "log_f + log_q")),
    Mistake("weights normalised",
            "You divide the weights by their own mean. Z is 1 here, and that division hides the "
            "mass of p that q never visits.",
            edit=("= log_w", "= (log_w - logsumexp(log_w) + log_n)")),
    Mistake("square root missing",
            "You average f/q itself, which estimates Z whatever q is. Each ratio needs its root.",
            edit=(" / 2", "")),
    Mistake("root after the mean",
            "You take the root of the mean ratio. The root of each ratio comes first.",
            edit={" / 2": "", "-log_bc": "-log_bc / 2"}),
    Mistake("not averaged",
            "You sum over the samples, or multiply by their number. A mean divides by n, which in "
            "log space subtracts log n.",
            edit=(" - log_n", ["", " + log_n"])),
    Mistake("logarithms averaged",
            "You average the logarithms, which gives half the reverse KL. The mean comes first.",
            edit=("logsumexp(roots) - log_n", "roots.mean()")),
    Mistake("shift not added back",
            "You subtract the largest logarithm before `exp`, and never add it back afterwards.",
            edit=("(roots)", "(roots - roots.max())")),
    Mistake("coefficient, not distance",
            "You return the coefficient BC, or the Hellinger distance made from it. The "
            "Bhattacharyya distance is −log BC.",
            edit=("-log_bc", ["np.exp(log_bc)", "1 - np.exp(log_bc)",
                              "np.sqrt(1 - np.exp(log_bc))"])),
]  # fmt: skip
EXERCISE = function_exercise(
    bhattacharyya_distance, "TODO S3", "Equation S2, in Section 2", cases, MISTAKES
)
