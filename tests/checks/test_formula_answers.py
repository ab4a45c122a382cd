"""Answers as they might be typed: each row is a verdict, then edits to a right answer."""

import pytest

STATS = """
def feature_stats(x):
    n = len(x)
    mu = x.mean(axis=0)
    z = x - mu
    sigma = z.T @ z / (n - 1)
    return mu, sigma
"""
COV = "z.T @ z / (n - 1)"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", COV, "np.cov(x, rowvar=False)"),
        ("right", COV, "sum(np.outer(r, r) for r in z) / (n - 1)"),
        ("right", COV, "(x.T @ x - n * np.outer(mu, mu)) / (n - 1)"),
        ("right", "n = len(x)", "n, x = len(x), torch.tensor(x).float()"),
        ("right", "mu, sigma\n", "[mu.tolist(), np.matrix(sigma)]\n"),
        ("divisor n", COV, "np.cov(x.T, bias=True)"),
        ("n − 1 without brackets", "(n - 1)", "n - 1"),
        ("wrong divisor", "len(x)", "x.shape[1]"),
        ("covariance of the samples", COV, "np.cov(x)"),
        ("covariance of the samples", "z.T @ z", "z @ z.T"),
        ("not centred", "z.T @ z", "x.T @ x"),
        ("divisor n; not centred", COV, "x.T @ x / n"),
        ("variances only", COV, "np.diag(x.var(0, ddof=1))"),
        ("divisor n; variances only", COV, "x.var(0)"),
        ("correlation", COV, "np.corrcoef(x, rowvar=False)"),
        ("mean keeps an axis", "axis=0", "axis=0, keepdims=True"),
        ("mean over the wrong axis", "axis=0", "axis=1", COV, "np.cov(x.T)"),
        ("mean over the wrong axis", "axis=0", "axis=1"),
        ("centred on the wrong mean; mean over the wrong axis", "axis=0", ""),
        ("ridge added", COV, COV + " + 1e-6 * np.eye(x.shape[1])"),
        ("torch's keyword on a NumPy array", "axis=0", "dim=0"),
        ("results swapped", "mu, sigma\n", "sigma, mu\n"),
        ("input changed in place", "z = x - mu", "x -= mu; z = x"),
        ("extra step", COV, f"np.abs({COV})"),
    ],
    ids=str,
)
def test_feature_stats(verdict, row):
    assert verdict("feature_stats", STATS, *row[1:]) == row[0]


FRECHET = """
def root(m):
    w, v = np.linalg.eigh(m)
    return v @ np.diag(np.sqrt(np.maximum(w, 0))) @ v.T

def frechet_distance(m1, a, m2, b):
    eye = np.eye(len(a))
    cross = np.trace(scipy.linalg.sqrtm(a @ b).real)
    return np.sum((m1 - m2) ** 2) + np.trace(a) + np.trace(b) - 2 * cross
"""
SQRTM = "scipy.linalg.sqrtm(a @ b).real"
CROSS = f"np.trace({SQRTM})"
OFFSET = "(a + {0} * eye) @ (b + {0} * eye)"
SINGULAR = "singular covariance mishandled"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", SQRTM, "root(root(a) @ b @ root(a))"),
        ("right", CROSS, "np.linalg.norm(root(a) @ root(b), 'nuc')"),
        ("right", CROSS, "np.sqrt(np.abs(np.linalg.eigvals(a @ b))).sum()"),
        ("right", CROSS, "torch.linalg.eigvals(torch.tensor(a @ b)).sqrt().real.sum()"),
        ("right", CROSS, "torch.linalg.eigvals(torch.tensor(a @ b).float()).sqrt().real.sum()"),
        ("right", "a @ b", OFFSET.format(1e-9)),
        ("right", "return np.sum", "return np.float32(np.sum", "* cross", "* cross)"),
        ("elementwise square root", SQRTM, "np.sqrt(a @ b)"),
        ("elementwise product", "a @ b", "a * b"),
        ("diagonals only", SQRTM, "np.sqrt(a * b)"),
        ("product of square roots", SQRTM, "(scipy.linalg.sqrtm(a) @ scipy.linalg.sqrtm(b)).real"),
        ("product treated as symmetric", SQRTM, "root(a @ b)"),
        ("singular values for eigenvalues", CROSS, "np.sqrt(scipy.linalg.svdvals(a @ b)).sum()"),
        ("root taken after the trace", CROSS, "np.sqrt(np.trace(a @ b))"),
        ("square root missing", SQRTM, "a @ b"),
        ("factor 2 missing", "2 * cross", "cross"),
        ("cross term added", "- 2", "+ 2"),
        ("mean distance not squared", "np.sum((m1 - m2) ** 2)", "np.linalg.norm(m1 - m2)"),
        ("mean term averaged; factor 2 missing", "np.sum", "np.mean", "2 * cross", "cross"),
        (
            "root or square of the total",
            "return np.sum",
            "return np.sqrt(np.sum",
            "* cross",
            "* cross)",
        ),
        ("not the trace", "np.trace", "np.sum"),
        ("ridge under the root", "a @ b", OFFSET.format(1e-4)),
        ("fixed constant added", "a @ b", OFFSET.format(1e-6)),
        ("fixed constant added", CROSS, "np.sqrt(np.linalg.eigvals(a @ b).real.clip(1e-6)).sum()"),
        ("right", CROSS, "np.sqrt(np.linalg.eigvals(a @ b).real.clip(1e-10)).sum()"),
        ("ridge added", "    cross =", "    a, b = a + 1e-3 * eye, b + 1e-3 * eye\n    cross ="),
        (SINGULAR, ".real", ""),
        (SINGULAR, CROSS, "np.sqrt(np.linalg.eigvals(a @ b).real).sum()"),
        (SINGULAR, SQRTM, "root((L := np.linalg.cholesky(a)).T @ b @ L)"),
        (SINGULAR, "np.maximum(w, 0)", "w", SQRTM, "root(root(a) @ b @ root(a))"),
        ("complex result", CROSS, "np.sqrt(scipy.linalg.eigvals(a @ b)).sum()"),
        ("wrong number", "2 * cross", "1.7 * cross"),
        # The lambda stands for a SciPy whose sqrtm has lost `disp`, whichever one is installed.
        ("sqrtm's old interface", SQRTM, "(lambda A: scipy.linalg.sqrtm(A))(a @ b, disp=False)[0]"),
    ],
    ids=str,
)
def test_frechet_distance(verdict, row):
    assert verdict("frechet_distance", FRECHET, *row[1:]) == row[0]


BPD = """
def bpd(log_prob, dim, bin_width=1.0):
    nats = -np.mean(log_prob) / dim
    return nats / math.log(2) - math.log2(bin_width)
"""


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", "np.mean(log_prob)", "torch.tensor(log_prob).float().mean()"),
        ("right", "return ", "return np.array(", "(bin_width)", "(bin_width))"),
        ("minus sign missing", "-np", "np"),
        ("bin width ignored", " - math.log2(bin_width)", ""),
        ("bin width's sign", "- math.log2", "+ math.log2"),
        ("bin width hard-coded", "- math.log2(bin_width)", "+ 8"),
        ("bin width in the wrong unit", "log2", "log"),
        ("bin width not once per dimension", "(bin_width)", "(bin_width) / dim"),
        ("nats, not bits", " / math.log(2)", "", "log2", "log"),
        ("nats, not bits; bin width in the wrong unit", " / math.log(2)", ""),
        ("not divided by dim", " / dim", ""),
        ("dim hard-coded", "/ dim", "/ 784"),
        ("summed over examples", "mean", "sum"),
        ("not averaged", "np.mean(log_prob)", "log_prob"),
        ("nats, not bits; bin width ignored", " / math.log(2) - math.log2(bin_width)", ""),
        ("forced positive", "return ", "return abs(", "(bin_width)", "(bin_width))"),
        ("forced positive", "-np.mean(log_prob)", "abs(np.mean(log_prob))"),
    ],
    ids=str,
)
def test_bpd(verdict, row):
    assert verdict("bpd", BPD, *row[1:]) == row[0]


@pytest.mark.parametrize(
    ("expected", "body"),
    [
        ("right", "(m - u) ** 2 + s * s + v * v - 2 * math.sqrt(s * s * v * v)"),
        ("right", "torch.tensor([m - u, s - v]).square().sum()"),
        ("variances compared", "(m - u) ** 2 + (s**2 - v**2) ** 2"),
        ("deviations taken for variances", "(m - u) ** 2 + s + v - 2 * math.sqrt(s * v)"),
        ("root of the total", "math.hypot(m - u, s - v)"),
        ("mean gap not squared; spread gap not squared", "abs(m - u) + abs(s - v)"),
        ("cross term wrong", "(m - u) ** 2 + s**2 + v**2 - s * v"),
        ("arguments ignored", "0.0"),
        ("argument returned unchanged", "s"),
        ("^ for a power", "(m - u) ^ 2 + (s - v) ^ 2"),
    ],
)
def test_fid_1d(verdict, expected, body):
    assert verdict("fid_1d", f"def fid_1d(m, s, u, v): return {body}") == expected


SCORE = """
def inception_score(p):
    m = p.mean(axis=0)
    kl = (p * (np.log(p + 1e-12) - np.log(m + 1e-12))).sum(axis=1)
    return np.exp(kl.mean())
"""
TERMS = "(p * (np.log(p + 1e-12) - np.log(m + 1e-12)))"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", "1e-12", "1e-6"),
        ("right", TERMS, "scipy.special.rel_entr(p, m)"),
        ("KL reversed", TERMS, "scipy.special.rel_entr(m, p)"),
        ("exp missing", "np.exp", ""),
        ("exp before the mean", "np.exp(kl.mean())", "np.exp(kl).mean()"),
        ("logarithm in another base", "np.log", "np.log2"),
        ("averaged over classes", "sum(axis=1)", "mean(axis=1)"),
        ("not averaged over images", "kl.mean()", "kl.sum()"),
        ("marginal over the wrong axis", "axis=0", "axis=1"),
        ("marginal over the wrong axis", "axis=0", "axis=1, keepdims=True"),
        ("marginal is not the mean", "p.mean", "p.sum"),
        ("large sets split or cut", "    m = ", "    p = p[:1000]; m = "),
        ("zero probabilities mishandled", " + 1e-12", ""),
    ],
    ids=str,
)
def test_inception_score(verdict, row):
    assert verdict("inception_score", SCORE, *row[1:]) == row[0]
