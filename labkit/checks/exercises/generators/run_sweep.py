"""TODO P5, second half: a sweep of a flow's steps and guidance."""

from collections.abc import Sequence
from inspect import unwrap
from typing import Any

import numpy as np
from torch import Tensor, nn

from labkit.checks import Case, Mistake, Subject, function_exercise
from labkit.checks.exercises.generators.three_scores import three_scores
from labkit.checks.observing.facts import require
from labkit.checks.observing.stand_ins import Field
from labkit.checks.observing.student_code import bound
from labkit.models import sample


def run_sweep(net: nn.Module, n: int, all_steps: Sequence[int], weights: Sequence[float]) -> Any:
    """The three scores of ``n`` samples, for each number of steps and each guidance."""
    return {
        (k, w): three_scores(sample(net, n, steps=k, guidance=w))
        for k in all_steps
        for w in weights
    }


COUNT = "all_steps.index(k) * len(weights) + weights.index(w)"
MISTAKES = [
    Mistake("wrong keys",
            "Return a dict with one key `(K, w)`, in that order, for every pair of a K and a w.",
            edit=("(k, w):", "(w, k):")),
    Mistake("samples not scored",
            "Each value must be what `three_scores` returns for that setting's samples.",
            edit=("three_scores(", "(")),
    Mistake("guidance not passed",
            "Your w never reaches `sample` as `guidance`, so it changes nothing.",
            edit=(", guidance=w", "")),
    Mistake("steps not passed", "Your K never reaches `sample` as `steps`.",
            edit=("steps=k, ", "")),
    Mistake("w taken for the label",
            "Your w is the fourth argument of `sample`, which is `y`. Pass it as `guidance=`.",
            edit=("guidance=w", "y=w")),
    Mistake("wrong number of samples", "Draw `n` samples for each setting.",
            edit=("net, n, steps", "net, 300, steps")),
    Mistake("seed changed",
            "Your samples start from other noise than the default seed's. Leave the seed alone.",
            edit=("=w)", [f"=w, seed={seed})" for seed in ("k", "w", COUNT, f"1 + {COUNT}")])),
]  # fmt: skip


def cases(rng: np.random.Generator) -> list[Case]:
    return [Case("K in [2, 3] and w in [1, 4, 5]", (int(rng.integers(4, 40)), [2, 3], [1, 4, 5]))]


def _summary(x: Tensor) -> tuple[float, float, float]:
    return len(x), x.mean().item(), x[0].square().mean().item()


def prepare(answer: Any, case: Case) -> Subject:
    """Sweep a stand-in network, with a ``three_scores`` that is quick."""
    net: Any = Field()
    net.num_classes, net.guidance, net.image_shape = 10, 2, (1, 4, 4)
    n, all_steps, weights = case.args
    with bound(unwrap(answer).__globals__, "three_scores", _summary):
        table = answer(net, n, all_steps, weights)
    keys = [(k, w) for k in all_steps for w in weights]
    require(isinstance(table, dict) and set(table) == set(keys), "wrong keys")
    for row in table.values():
        require(isinstance(row, tuple | list | np.ndarray) and len(row) == 3, "samples not scored")
    require(table[keys[0]][0] == n, "wrong number of samples")
    return Subject(lambda *_: np.array([table[key][1:] for key in keys]))


EXERCISE = function_exercise(
    run_sweep, "TODO P5", "the TODO", cases, MISTAKES, parts=("scores",), prepare=prepare
)
