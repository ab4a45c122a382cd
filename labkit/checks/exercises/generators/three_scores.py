"""TODO P5, first half: the FID, precision and recall of a set of images."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labkit.assets import load_mnist
from labkit.checks import Case, Mistake, function_exercise
from labkit.harness import features
from labkit.metrics import feature_stats, frechet_distance, precision_recall


@cache
def _real_features() -> Any:
    """The notebook's ``real_features``."""
    images = load_mnist("train")[0]
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    return features(images[order[:2000]], progress=False)


def three_scores(x: Tensor) -> tuple[float, float, float]:
    """The FID, precision and recall of images on [−1, 1], against 2,000 training digits."""
    real, generated = _real_features(), features(x, value_range=(-1, 1))
    fid = frechet_distance(*feature_stats(real), *feature_stats(generated))
    support = precision_recall(real=real, generated=generated)
    return fid, support.precision, support.recall


MISTAKES = [
    Mistake("range not stated",
            "These images are floats on [−1, 1]. Pass them as they are, with `value_range=SIGNED`.",
            error="value_range"),
    Mistake("images taken for features",
            "You pass images where features belong. Compare `real_features` with those of `x`.",
            error=r"must have shape \(n, d\).* 28, 28\)"),
    Mistake("precision and recall swapped",
            "Your precision and recall are in each other's places. Check which set you call "
            "`real`, and the order that you return.",
            edit=("real=real, generated=generated", "real=generated, generated=real")),
    Mistake("scores out of order", "Return the FID first, then precision, then recall.",
            edit=("fid, support.precision, support.recall",
                  "support.precision, support.recall, fid")),
    Mistake("density and coverage", "You return density and coverage, which are other scores.",
            edit=("support.precision, support.recall", "support.density, support.coverage")),
    Mistake("a set against itself",
            "You compare a set with itself, so it looks perfect. One side is `real_features`, and "
            "the other comes from `x`.",
            edit=[("stats(generated)", "stats(real)"), ("generated=generated", "generated=real"),
                  ("real=real", "real=generated")]),
]  # fmt: skip


def cases(rng: np.random.Generator) -> list[Case]:
    digits, labels = load_mnist("test")
    x = digits / 127.5 - 1
    return [
        Case("90 test digits", (x[rng.choice(len(x), 90, replace=False)],)),
        Case("90 fours", (x[labels == 4][:90],)),
    ]


EXERCISE = function_exercise(
    three_scores, "TODO P5", "the TODO", cases, MISTAKES, parts=("FID", "precision", "recall")
)
