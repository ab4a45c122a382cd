"""TODO 7: the Fréchet distance between two Gaussians."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from labkit import metrics
from labkit.checks import Case, Mistake, function_exercise


def formula(mu1: np.ndarray, a: np.ndarray, mu2: np.ndarray, b: np.ndarray) -> float:
    gap = mu1 - mu2
    means = gap @ gap
    cross = trace_root(a @ b)
    spread = np.trace(a + b) - 2 * cross
    return means + spread


def trace_root(matrix: np.ndarray) -> float:
    return (np.linalg.eigvals(matrix).astype(complex) ** 0.5).real.sum()


def root(matrix: np.ndarray, eig: Any = np.linalg.eigh) -> np.ndarray:
    values, vectors = eig(matrix)
    return (vectors * values.astype(complex) ** 0.5 @ np.linalg.inv(vectors)).real


def ridged(matrix: np.ndarray, size: float) -> np.ndarray:
    return matrix + size * np.eye(len(matrix))


CROSS, SMALL = "trace_root(a @ b)", [0.1, 0.01, 0.001, 0.0001]
MISTAKES = [
    Mistake("mean distance not squared",
            "You use the distance between the means without squaring it. FID is a squared "
            "distance, in the same units as the covariances.",
            edit=("gap @ gap", ["np.linalg.norm(gap)", "abs(gap).sum()", "gap.sum()"])),
    Mistake("mean term averaged",
            "You average the squared differences of the means over the features. They are summed.",
            edit=("gap @ gap", "np.mean(gap**2)")),
    Mistake("mean term missing",
            "You leave out the means. Two sets of the same spread would score 0, however far "
            "apart.",
            edit=("gap @ gap", "0")),
    Mistake("mean term misformed",
            "Your term for the means is not the squared length of their difference. Check its "
            "sign, that you subtract, square and sum in that order, and that it is counted once.",
            edit=[("gap @ gap", ["gap.sum() ** 2", "gap**2", "mu1 @ mu1 - mu2 @ mu2",
                                 "-gap @ gap", "len(gap) * gap @ gap"]),
                  ("mu1 - mu2", "mu1 + mu2")]),
    Mistake("covariance term missing",
            "You compare only the means. A generator that always gave the mean would score 0.",
            edit=(" + spread", "")),
    Mistake("own traces wrong",
            "You don't add the traces of both covariances, once each. They are what cancels the "
            "cross term when the two are equal.",
            edit=[("a + b", ["a - b", "a", "b", "0 * a", "2 * a", "2 * b"]),
                  ("np.trace", "np.sum")]),
    Mistake("not the trace",
            "You sum every entry of the matrix, or average its diagonal. The trace sums the "
            "diagonal.",
            edit=[{"np.trace": "np.sum", CROSS: "root(a @ b, np.linalg.eig).sum()"},
                  ("+ spread", "+ spread / len(a)")]),
    Mistake("covariance term subtracted",
            "You subtract the covariances' term. Like the means' term, it adds to the distance.",
            edit=("+ spread", "- spread")),
    Mistake("covariances subtracted",
            "You measure the difference of the covariances entry by entry. The Fréchet distance "
            "compares them through the square root of their product.",
            edit=("+ spread", ["+ np.sum((a - b) ** 2)", "+ np.linalg.norm(a - b)"])),
    Mistake("factor 2 missing",
            "Your cross term lacks its factor 2, or has another. As in (a − b)², it must cancel "
            "both traces when the covariances are equal.",
            edit=("2 * cross", ["cross", "cross / 2", "4 * cross", "2**0.5 * cross"])),
    Mistake("cross term added",
            "You add the cross term. As in (a − b)², it is subtracted, so that equal Gaussians "
            "score 0.",
            edit=("- 2", "+ 2")),
    Mistake("cross term missing",
            "You leave out the term with the square root, so equal Gaussians don't score 0.",
            edit=(" - 2 * cross", "")),
    Mistake("elementwise square root",
            "You take the square root of each entry, as `np.sqrt` and `** 0.5` do. The formula "
            "needs the matrix square root: the matrix whose square is the product.",
            edit=(CROSS, [f"np.trace(np.sqrt({product}))"
                          for product in ("a @ b", "abs(a @ b)", "(a @ b).clip(0)")])),
    Mistake("elementwise product",
            "You multiply the covariances entry by entry, as `*` does. The formula needs their "
            "matrix product.",
            edit=("a @ b", "a * b")),
    Mistake("diagonals only",
            "Your cross term uses only the variances, as it does when the product and the root "
            "are both taken entry by entry. Both are matrix operations, and correlations count.",
            edit=(CROSS, "np.sqrt(np.diag(a * b)).sum()")),
    Mistake("product of square roots",
            "You take each covariance's root, or its eigenvalues, and then multiply. That equals "
            "the root of the product only if the two commute, and real covariances don't.",
            edit=(CROSS, ["np.trace(root(a) @ root(b))",
                          "np.trace(np.linalg.cholesky(a) @ np.linalg.cholesky(b).T)",
                          "np.sqrt(abs(np.linalg.eigvalsh(a) * np.linalg.eigvalsh(b))).sum()"])),
    Mistake("product treated as symmetric",
            "You treat the product of the covariances as symmetric, and it is not. `eigh` reads "
            "only one triangle of it, and averaging it with its transpose changes its "
            "eigenvalues.",
            edit=(CROSS, [f"np.trace(root({m}))"
                          for m in ("a @ b", "b @ a", "(a @ b + b @ a) / 2")])),
    Mistake("singular values for eigenvalues",
            "You use the singular values of the product. They are not its eigenvalues, because "
            "the product is not symmetric.",
            edit=(CROSS, "np.sqrt(np.linalg.svd(a @ b)[1]).sum()")),
    Mistake("square root missing",
            "You use the product of the covariances without its square root. That term is then in "
            "different units from the others.",
            edit=("trace_root", "np.trace")),
    Mistake("root taken after the trace",
            "You take the trace first and the root after. A sum of roots is not the root of a "
            "sum.",
            edit=(CROSS, ["np.trace(a @ b) ** 0.5", "(np.trace(a) * np.trace(b)) ** 0.5"])),
    Mistake("root of the wrong matrix",
            "The matrix under your root does not have the eigenvalues of the covariances' "
            "product. In the symmetric form, one covariance stands between two square roots of "
            "the other.",
            edit=("a @ b", ["b + a", "a @ b @ a", "root(a) @ b"])),
    Mistake("ridge added",
            "You add a constant to the covariances' diagonals. The square root magnifies it, so "
            "the result is inaccurate just where a covariance is singular.",
            edit=("gap = ", [f"a, b = ridged(a, {x}), ridged(b, {x})\n    gap = " for x in SMALL])),
    Mistake("ridge under the root",
            "You always add a constant to the diagonals before taking the root. That lowers every "
            "score, and makes a set's distance to itself negative.",
            edit=("a @ b", [f"ridged(a, {x}) @ ridged(b, {x})" for x in SMALL])),
    Mistake("root or square of the total",
            "You take the root, or the square, of the total. FID is the squared 2-Wasserstein "
            "distance just as the formula gives it.",
            edit=("means + spread", ["abs(means + spread) ** 0.5", "(means + spread) ** 2"])),
    Mistake("sqrtm's old interface",
            "You call `sqrtm` as older code does, with `disp` and a pair of results. Recent "
            "versions of SciPy return the matrix alone.",
            error=r"argument 'disp'"),
]  # fmt: skip
SINGULAR = Mistake(
    "singular covariance mishandled",
    "Your code is right until a covariance is singular, as it is with fewer samples than features. "
    "There is then no inverse or Cholesky factor, and rounding leaves eigenvalues just below zero, "
    "whose roots are NaN or complex; the distance must still be real, finite and accurate.",
)
FIXED_CONSTANT = Mistake(
    "fixed constant added",
    "Your code is right until the features are small. A constant that you add to the covariances "
    "or to the eigenvalues, or use as their floor, is then no longer negligible; zero is the only "
    "floor that suits every scale.",
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def gaussian(d: int, rank: int, size: float = 1) -> tuple[np.ndarray, np.ndarray]:
        factor = size * rng.normal(size=(d, rank)) / rank**0.5
        return size * rng.normal(size=d) / 2, factor @ factor.T

    def case(about: str, *args: np.ndarray, **options: Any) -> Case:
        return Case(about, args, scale=np.trace(args[1] + args[3]), **options)

    zero, eye, tilted = np.zeros(2), np.eye(2), np.array([[2.0, 1], [1, 2]])
    simple = {
        "two standard Gaussians in 2 dimensions": (zero, eye, zero, eye),
        "standard Gaussians whose means differ by (3, -4)": (zero, eye, np.array([3.0, -4]), eye),
        "equal means, and the covariances I and 9 I": (zero, eye, zero, 9 * eye),
        "diagonal covariances": (zero, np.diag([1.0, 4]), zero, np.diag([9.0, 1])),
        "one covariance with correlations, against I": (zero, tilted, zero, eye),
        "covariances that don't commute": (zero, tilted, zero, np.diag([9.0, 1])),
    }
    yield from (case(about, *args, simple=True) for about, args in simple.items())
    same, flat = gaussian(4, 9), gaussian(12, 4, 3)
    yield case("two Gaussians in 3 dimensions", *gaussian(3, 8), *gaussian(3, 6, 2))
    yield case("a Gaussian against itself", *same, *same)
    yield case("two Gaussians in 8 dimensions", *gaussian(8, 16, 3), *gaussian(8, 20, 2))
    yield case("two Gaussians in 16 dimensions", *gaussian(16, 24), *gaussian(16, 24))
    yield case("two narrow Gaussians", *gaussian(5, 12, 0.25), *gaussian(5, 9, 0.2))
    singular = {
        "a singular second covariance": (*gaussian(12, 30, 3), *flat),
        "a singular first covariance": (*flat, *gaussian(12, 30, 3)),
        "two singular covariances": (*gaussian(12, 6, 3), *flat),
        "a singular Gaussian against itself": (*flat, *flat),
    }
    yield from (case(k, *args, tolerance=1e-3, exposes=SINGULAR) for k, args in singular.items())
    tiny = *gaussian(4, 30, 0.03), *gaussian(4, 30, 0.03)
    yield case("two very narrow Gaussians", *tiny, exposes=FIXED_CONSTANT)


WHERE = "Equation 12 of the lecture"
EXERCISE = function_exercise(
    metrics.frechet_distance, "TODO 7", WHERE, cases, MISTAKES, formula, ("distance",)
)
