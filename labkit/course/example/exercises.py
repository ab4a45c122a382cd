"""The course's exercises. Keep this file and solved/ to yourself: students get student/."""

from labkit.checks import Case, Mistake, function_exercise


def variance(x):
    return x.var(ddof=1)


VARIANCE = function_exercise(
    variance,
    label="TODO 1",
    where="Equation 1",
    cases=lambda rng: [Case(f"{n} numbers", (rng.normal(size=n),)) for n in (3, 8)],
    mistakes=[
        Mistake(
            "divisor n",
            "You divide by n, which is too small on average.",
            edit=("ddof=1", "ddof=0"),
        ),
        Mistake("not centred", "You leave the mean in.", like=lambda x: x @ x / (len(x) - 1)),
    ],
)
