"""The course's exercises. Keep this file and solved/ to yourself: students get student/."""

import numpy as np

from labkit.checks import Case, Mistake, function_exercise


def variance(x):
    return np.sum((x - np.mean(x)) ** 2) / (len(x) - 1)


def variance_cases(rng):
    return [Case(f"{n} numbers", (rng.normal(size=n),)) for n in (3, 8)]


MISTAKES = [
    Mistake("divisor n", "You divide by n, which is too small.", edit=("len(x) - 1", "len(x)")),
    Mistake("not centred", "You leave the mean in.", edit=("x - np.mean(x)", "x")),
]
VARIANCE = function_exercise(variance, "TODO 1", "Equation 1", variance_cases, MISTAKES)
