"""Practice TODO 1: FID in one dimension."""

from collections.abc import Iterator

import numpy as np

from labkit.checks import Case, Mistake, function_exercise


def fid_1d(mu_r: float, sd_r: float, mu_g: float, sd_g: float) -> float:
    """FID between two Gaussians on the line, given their means and standard deviations."""
    shift = (mu_r - mu_g) ** 2
    spread = (sd_r - sd_g) ** 2
    return shift + spread


SHIFT, SPREAD, SQUARES = "(mu_r - mu_g) ** 2", "(sd_r - sd_g) ** 2", "sd_r**2 + sd_g**2"
MISTAKES = [
    Mistake("mean term missing",
            "You leave out the means. Two Gaussians of one width would score 0, however far "
            "apart.",
            edit=(SHIFT, "0")),
    Mistake("mean gap not squared",
            "You don't square the gap between the means. FID is a squared distance.",
            edit=(SHIFT, ["abs(mu_r - mu_g)", "mu_r - mu_g"])),
    Mistake("mean term misformed",
            "Your term for the means is not the square of their difference. Subtract, then "
            "square.",
            edit=(SHIFT, ["mu_r**2 - mu_g**2", "(mu_r + mu_g) ** 2"])),
    Mistake("spread term missing",
            "You compare only the means. A generator that always gave the mean would score 0.",
            edit=(SPREAD, "0")),
    Mistake("spread gap not squared",
            "You don't square the gap between the standard deviations. FID is a squared distance.",
            edit=(SPREAD, ["abs(sd_r - sd_g)", "sd_r - sd_g"])),
    Mistake("variances compared",
            "You take the difference of the variances. The trace term reduces to a comparison of "
            "the standard deviations, in the same units as the means.",
            edit=(SPREAD, ["(sd_r**2 - sd_g**2)**2", "abs(sd_r**2 - sd_g**2)",
                           "sd_r**2 - sd_g**2"])),
    Mistake("deviations taken for variances",
            "You treat `sd_r` and `sd_g` as variances. They are standard deviations, and Σ in the "
            "general formula is the square of one.",
            edit=(SPREAD, [f"{own} - 2 * np.sqrt(sd_r * sd_g)"
                           for own in ("sd_r + sd_g", SQUARES)])),
    Mistake("cross term wrong",
            "Your term for the spreads is not 0 when they are equal. Check the sign, the factor "
            "and the root of the term that holds both.",
            edit=(SPREAD, [f"{SQUARES} - 2 * (sd_r * sd_g) ** 2", f"{SQUARES} - sd_r * sd_g",
                           SQUARES, "(sd_r + sd_g) ** 2"])),
    Mistake("root of the total",
            "You take the square root. That is the 2-Wasserstein distance, and FID is its square.",
            edit=("shift + spread", "np.sqrt(shift + spread)")),
    Mistake("terms combined wrongly",
            "Your two terms are not simply added. Each gap is squared on its own, so that neither "
            "can cancel the other.",
            edit=("shift + spread", ["shift - spread", "(shift + spread) / 2", "shift * spread",
                                     "(mu_r - mu_g + sd_r - sd_g) ** 2"])),
    Mistake("arguments mixed up",
            "You read the arguments in another order. They are the real mean and deviation, then "
            "the generated mean and deviation.",
            edit=("sd_r: float, mu_g: float", "mu_g: float, sd_r: float")),
]  # fmt: skip


def cases(rng: np.random.Generator) -> Iterator[Case]:
    simple = {"equal Gaussians": (0, 1, 0, 1), "a shift alone": (0, 1, 3, 1)}
    simple |= {"a wider generator alone": (0, 1, 0, 4), "a narrower one": (0, 4, 0, 1)}
    for about, whole in simple.items():
        yield Case(f"{about}, {whole}", tuple(map(float, whole)), 1e-5, 5, simple=True)
    rows = [(0.0, 1.0, 2.0, 1.0), (0.0, 1.0, 0.0, 2.0), (1.5, 0.7, 1.5, 0.7), (0.4, 2.5, 1.3, 0.6)]
    rows += [(3.1, 0.3, 0.8, 1.9), (-1.2, 1.7, -4.0, 3.0), (0.5, 1.5, -0.25, 0.0)]
    for row in [*rows, *map(tuple, rng.uniform(0.1, 4, (2, 4)).round(2).tolist())]:
        yield Case(f"(mu_r, sd_r, mu_g, sd_g) = {row}", row, 1e-5, 5)


EXERCISE = function_exercise(fid_1d, "TODO 1", "Equation P1", cases, MISTAKES)
