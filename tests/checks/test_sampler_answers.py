"""Answers as they might be typed: each row is a verdict, then the body of the function."""

import numpy as np
import pytest

from labkit.checks import Case, Mistake, function_exercise, verdict

LSE = "scipy.special.logsumexp"
UNSTABLE = "not in log space"


@pytest.mark.parametrize(
    ("expected", "body"),
    [
        ("right", "np.mean(q - f)"),
        ("right", "torch.tensor(q).float().mean() - torch.tensor(f).float().mean()"),
        ("log-ratio upside down", "np.mean(f - q)"),
        ("log-ratio upside down; not averaged", "np.sum(f - q)"),
        ("weighted by q again", "np.mean(np.exp(q) * (q - f))"),
        ("sign dropped", "abs(np.mean(q - f))"),
        ("bits, not nats", "np.mean(q - f) / math.log(2)"),
        (UNSTABLE, "np.log(np.exp(q) / np.exp(f)).mean()"),
    ],
)
def test_reverse_kl(verdict, expected, body):
    assert verdict("reverse_kl", f"def reverse_kl(f, q): return {body}") == expected


@pytest.mark.parametrize(
    ("expected", "body"),
    [
        ("right", f"np.exp(2 * {LSE}(x) - {LSE}(2 * x))"),
        ("right", "1 / torch.tensor(x).float().softmax(0).square().sum()"),
        ("result left as a logarithm", f"2 * {LSE}(x) - {LSE}(2 * x)"),
        ("result upside down", "np.sum(scipy.special.softmax(x) ** 2)"),
        ("logarithms used as weights", "x.sum() ** 2 / (x @ x)"),
        (UNSTABLE, "np.exp(x).sum() ** 2 / np.exp(2 * x).sum()"),
        (f"fraction, not a count; {UNSTABLE}", "np.exp(x).mean() ** 2 / np.exp(2 * x).mean()"),
    ],
)
def test_effective_sample_size(verdict, expected, body):
    source = f"def effective_sample_size(x): return {body}"
    assert verdict("effective_sample_size", source) == expected


@pytest.mark.parametrize(
    ("expected", "body"),
    [
        ("right", f"math.log(len(f)) - {LSE}((f - q) / 2)"),
        ("right", "-np.logaddexp.reduce((f - q) / 2 - np.log(f.size))"),
        ("wrong sign", f"{LSE}((f - q) / 2) - math.log(len(f))"),
        ("not averaged", f"-{LSE}((f - q) / 2)"),
        ("square root missing; not averaged", f"-{LSE}(f - q)"),
        ("logarithms averaged", "np.mean(q - f) / 2"),
        (UNSTABLE, "-np.log(np.exp((f - q) / 2).mean())"),
        (UNSTABLE, "-np.log(np.exp(np.clip((f - q) / 2, -700, 700)).mean())"),
    ],
)
def test_bhattacharyya_distance(verdict, expected, body):
    source = f"def bhattacharyya_distance(f, q): return {body}"
    assert verdict("bhattacharyya_distance", source) == expected


def test_a_new_exercise_needs_no_formula():
    def variance(x):
        return x.var(ddof=1)

    def cases(rng):
        return [Case(f"{n} numbers", (rng.normal(size=n),)) for n in (3, 8)]

    mistakes = [
        Mistake("divisor n", "You divide by n.", like=np.var),
        Mistake("not centred", "You keep the mean in.", like=lambda x: x @ x / (len(x) - 1)),
    ]
    exercise = function_exercise(variance, "TODO 1", "Equation 1", cases, mistakes)
    assert verdict(exercise, lambda x: np.cov(x)).state == "passed"
    assert verdict(exercise, lambda x: np.mean((x - x.mean()) ** 2)).mistake == "divisor n"
    assert verdict(exercise, lambda x: x.std(ddof=1)).mistake == "root of the result"
