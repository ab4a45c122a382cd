"""Practice TODO 2: the Inception Score."""

from collections.abc import Iterator

import numpy as np

from labkit.checks import Case, Mistake, function_exercise


def inception_score(probs: np.ndarray) -> float:
    """The Inception Score of class probabilities ``(N, K)``, as one number."""
    p, eps = probs, 1e-300
    m = p.mean(0)
    log_p, log_m = np.log(p + eps), np.log(m + eps)
    terms = p * (log_p - log_m)
    kl = terms.sum(1)
    return np.exp(kl.mean())


TERMS, HARD = "p * (log_p - log_m)", "np.eye(len(probs.T))[probs.argmax(1)]"
MISTAKES = [
    Mistake("exp missing",
            "You return the mean divergence itself. The score is its exponential, which counts "
            "classes: it runs from 1 up to their number.",
            edit=("np.exp", "")),
    Mistake("exp before the mean",
            "You exponentiate each image's divergence and then average. The mean comes first.",
            edit=("(kl.mean())", "(kl).mean()")),
    Mistake("logarithm in another base",
            "Your logarithm is in base 2 or 10, which `exp` does not undo. Use natural "
            "logarithms.",
            edit=("kl = ", ["kl = 1 / np.log(2) * ", "kl = 1 / np.log(10) * "])),
    Mistake("power of another base",
            "You raise 2 or 10 to a divergence that is in nats. The power must undo the "
            "logarithm.",
            edit=("np.exp", ["2 ** ", "10 ** "])),
    Mistake("KL reversed",
            "You compute KL(p(y) ‖ p(y|x)). The score needs the other direction, in which each "
            "image's own probabilities weight the terms.",
            edit=(TERMS, "special.rel_entr(m, p)")),
    Mistake("log-ratio upside down",
            "Your divergence has the wrong sign, so the score falls below 1. The image's own "
            "probability goes on top of the ratio.",
            edit=("log_p - log_m", "log_m - log_p")),
    Mistake("terms weighted wrongly",
            "Your log-ratios are not weighted by the image's own probabilities. A KL divergence "
            "is an expectation under its first argument: check your brackets too.",
            edit=(TERMS, ["log_p - log_m", "m * (log_p - log_m)", "p * log_p - log_m"])),
    Mistake("half of the divergence missing",
            "You use an entropy alone. The score compares each image's labels with those of the "
            "whole set, so that it rewards both confidence and variety.",
            edit=("log_p - log_m", ["log_p", "-log_p", "-log_m"])),
    Mistake("not a log-ratio",
            "Your terms don't hold the logarithm of the ratio of the two probabilities. That is a "
            "difference of logarithms: neither the bare ratio, nor a ratio of logarithms.",
            edit=("log_p - log_m", ["p / m", "log_p / log_m"])),
    Mistake("marginal over the wrong axis",
            "Your p(y) is uniform, as it is if assumed so or averaged along each row. It is the "
            "average over the images, and is how the score notices a lack of variety.",
            error=r"could not be broadcast together with shapes \((\d+),\d+\) \(\1,\)",
            edit=("p.mean(0)", ["p.mean()", "p.mean(1)"])),
    Mistake("marginal is not the mean",
            "Your p(y) is a sum of the rows, or a single row. It is their average, which sums to "
            "1.",
            edit=("p.mean(0)", ["p.sum(0)", "p[0]"])),
    Mistake("averaged over classes",
            "You average over the classes. A divergence sums over them; the average is over the "
            "images.",
            edit=("terms.sum(1)", ["terms.mean(1)", "terms.sum(0)"])),
    Mistake("not averaged over images",
            "You don't take the mean of the images' divergences. The score is one number, which "
            "must not grow with the size of the set.",
            edit=("kl.mean()", ["kl.sum()", "np.median(kl)", "kl"])),
    Mistake("marginal from hard labels",
            "Your marginal counts each image's likeliest class. It is the mean of the rows "
            "themselves, in which an unsure image is shared between classes.",
            edit=[{"p.mean": f"{HARD}.mean", "1e-300": f"1e-{k}"} for k in (300, 12, 10, 8)]),
    Mistake("probabilities altered",
            "You put the rows through a softmax or an argmax. They are already probabilities, and "
            "how confident they are is half of the score.",
            edit=("= probs", ["= special.softmax(probs, axis=1)", f"= {HARD}"])),
    Mistake("epsilon too large",
            "The constant that you add inside the logarithms is large enough to change the score.",
            edit=("1e-300", ["0.1", "0.01", "0.001"])),
]  # fmt: skip
ZEROS = Mistake(
    "zero probabilities mishandled",
    "Your code is right until a probability is exactly 0, as a confident classifier's can be. Such "
    "a term counts as 0, the limit of p log p, but NumPy makes it NaN. If you add an epsilon "
    "inside the logarithm, it must be tiny.",
)
SPLIT = Mistake(
    "large sets split or cut",
    "Your code is right for a few images and not for many. Papers average the score over ten "
    "splits, but here the marginal and the mean are taken once, over all the rows.",
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    simple = {"one image": [[0.8, 0.2]], "two identical images": [[0.8, 0.2]] * 2}
    simple["two equally sure images of different classes"] = [[0.8, 0.2], [0.2, 0.8]]
    simple["a sure image and an unsure one"] = [[0.9, 0.1], [0.4, 0.6]]
    yield from (Case(about, (np.array(p),), simple=True) for about, p in simple.items())
    for n, k in [(7, 3), (5, 5), (40, 10), (3, 6)]:
        yield Case(f"{n} images and {k} classes", (rng.dirichlet(np.linspace(0.4, 1.2, k), n),))
    yield Case("one-hot rows and an unused class", (np.eye(4)[[0, 1, 2, 0, 1]],), exposes=ZEROS)
    many = rng.dirichlet(np.full(4, 0.3), size=1200)
    yield Case("1,200 images, sorted by class", (many[many.argmax(1).argsort()],), exposes=SPLIT)


EXERCISE = function_exercise(
    inception_score, "TODO 2", "Equation P2", cases, MISTAKES, parts=("score",)
)
