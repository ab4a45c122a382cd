"""TODO 6: the features' mean and covariance."""

from collections.abc import Iterator

import numpy as np

from labkit import metrics
from labkit.checks import Case, Mistake, function_exercise


def formula(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(x)
    mu = x.mean(axis=0)
    z = x - x.mean(0)
    sigma = z.T @ z / (n - 1)
    return mu, sigma


MEAN, COVARIANCE = "x.mean(axis=0)", "z.T @ z / (n - 1)"
MISTAKES = [
    Mistake("divisor n",
            "You divide the covariance by n. The mean came from the same samples, so that is too "
            "small on average; FID's implementations divide by n − 1.",
            edit=("(n - 1)", "n")),
    Mistake("wrong divisor",
            "You divide the covariance by the wrong count. It is one less than the number of "
            "samples, which is the number of rows.",
            edit=("n - 1", ["n + 1", "n - 2", "len(x.T)", "len(x.T) - 1"])),
    Mistake("divisor missing",
            "You sum the products and never divide, so your covariance grows with the sample "
            "count.",
            edit=(" / (n - 1)", "")),
    Mistake("n − 1 without brackets",
            "You divide by n and then subtract 1 from every entry. The divisor needs brackets.",
            edit=("(n - 1)", "n - 1")),
    Mistake("covariance of the samples",
            "Your covariance is n × n: it compares samples with samples, as `np.cov` does by "
            "default when each row is a sample. FID needs the d × d covariance of the features.",
            edit=[(COVARIANCE, ["np.cov(x)", "np.cov(x, bias=True)"]), ("z.T @ z", "z @ z.T")]),
    Mistake("variances only",
            "You keep each feature's variance and drop how the features vary together. FID needs "
            "the whole d × d matrix.",
            edit=(", sigma", [", np.diag(sigma)", ", np.diag(np.diag(sigma))"])),
    Mistake("standard deviations",
            "You return each feature's standard deviation. Σ is a d × d matrix of covariances.",
            edit=(", sigma", [", np.diag(sigma) ** 0.5", ", np.diag(np.diag(sigma) ** 0.5)"])),
    Mistake("correlation",
            "You return the correlation matrix. It divides out each feature's spread, which is "
            "part of what FID compares.",
            edit=(COVARIANCE, "np.corrcoef(x.T)")),
    Mistake("not centred",
            "You multiply the features without first subtracting their mean. That is the second "
            "moment, which counts the mean again inside Σ.",
            edit=(" - x.mean(0)", "")),
    Mistake("centred on the wrong mean",
            "You subtract one overall mean, or each sample's own. Each feature is centred on its "
            "own mean over the samples.",
            edit=("x.mean(0)", ["x.mean()", "x.mean(1)[:, None]"])),
    Mistake("mean's term not rescaled",
            "You subtract μμᵀ from a second moment that was divided by n − 1. The two terms then "
            "have different divisors; centring first avoids that.",
            edit=(COVARIANCE, "x.T @ x / (n - 1) - np.outer(mu, mu)")),
    Mistake("mean over the wrong axis",
            "Your mean runs over the features, or over everything. Rows are samples, and μ has "
            "one entry for each column.",
            error=r"could not be broadcast together with shapes \((\d+),\d+\) \(\1,\)",
            edit=("axis=0", ["axis=1", ""])),
    Mistake("mean keeps an axis",
            "Your μ has the right numbers and a spare axis. It must be (d,), or it will broadcast "
            "in the next formula.",
            edit=("axis=0)", ["axis=0)[None]", "axis=0)[:, None]"])),
    Mistake("μ is not the mean",
            "Your μ is a sum, a median, or a sum divided by n − 1. It is the plain average; only "
            "the covariance takes n − 1.",
            edit=(MEAN, ["x.sum(axis=0)", "np.median(x, axis=0)", "x.sum(axis=0) / (len(x) - 1)"])),
    Mistake("mean taken after centring",
            "Your μ is zero, as it is for features that have been centred. Take it before "
            "centring.",
            edit=("return mu", ["return z.mean(0)", "return 0 * mu"])),
    Mistake("ridge added",
            "You add a small constant to the diagonal. That biases every FID, most of all for "
            "features of small spread; a singular covariance is for the distance to cope with.",
            edit=(", sigma", [f", sigma + 1e-{k} * np.eye(len(sigma))" for k in range(1, 9)])),
    Mistake("results swapped", "You return Σ first. The order is (mu, sigma).",
            edit=("mu, sigma", "sigma, mu")),
    Mistake("one result missing",
            "You return only one of the two statistics. Return the pair (mu, sigma).",
            edit=("mu, sigma", ["sigma", "mu"])),
]  # fmt: skip


def cases(rng: np.random.Generator) -> Iterator[Case]:
    simple = {
        "one feature of mean 0, with the samples -1, 0 and 1": [[-1], [0], [1]],
        "one feature, with the samples 1, 2 and 6": [[1], [2], [6]],
        "two uncorrelated features": [[1, 5], [1, 9], [3, 5], [3, 9]],
        "two features that move in opposite ways": [[1, 9], [2, 7], [3, 5]],
    }
    for about, rows in simple.items():
        yield Case(about, (np.array(rows, float),), scale=1, simple=True)
    for n, d, size in [(12, 4, 1), (6, 6, 1), (3, 7, 1), (200, 5, 1), (9, 3, 0.003)]:
        x = size * (rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) + 2 * rng.normal(size=d))
        yield Case(f"{n} samples of {d} features, of size about {size}", (x,))


WHERE = "Equation 11 of the lecture"
EXERCISE = function_exercise(
    metrics.feature_stats, "TODO 6", WHERE, cases, MISTAKES, formula, ("mu", "sigma")
)
