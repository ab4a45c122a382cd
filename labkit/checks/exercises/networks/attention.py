"""The warm-up: scaled dot-product attention."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from labkit import nets
from labkit.checks import Case, Mistake, function_exercise


def formula(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    d_k = q.shape[-1]
    scores = q @ k.mT / d_k**0.5
    weights = scores.softmax(-1)
    output = weights @ v
    weights = weights.detach()  # only drawn, so their gradient is not compared
    return output, weights


SOFTMAX = "scores.softmax(-1)"
MISTAKES = [
    Mistake("reshaped, not transposed",
            "You reshape the keys where they need transposing. The shape comes out right, but "
            "`view` and `reshape` keep the entries in order, so a column no longer holds one key.",
            edit=("k.mT", "k.reshape(k.mT.shape)")),
    Mistake("scores not scaled",
            "You don't scale the scores. Their variance then grows with d_k, and the softmax "
            "saturates.",
            edit=(" / d_k**0.5", "")),
    Mistake("wrong power of d_k",
            "You divide the scores by the wrong power of d_k. Their variance is d_k, and the aim "
            "is to bring their standard deviation to 1.",
            edit=("d_k**0.5", ["d_k", "d_k**2", "d_k**0.25", "(d_k / 2)"])),
    Mistake("multiplied by √d_k",
            "You multiply the scores by √d_k. That increases their variance, which is already too "
            "large.",
            edit=("/ d_k", "* d_k")),
    Mistake("scaled by the wrong size",
            "You scale by the root of another size: the number of tokens, the batch, or the "
            "values' width. d_k is the width that a query and a key share.",
            edit=("q.shape[-1]", ["v.shape[-1]", "q.shape[-2]", "k.shape[-2]", "len(k)", "len(q)",
                                  "k.shape[1]", "q.shape[1]"])),
    Mistake("d_k hard-coded",
            "You scale by one fixed number, whatever the width of the keys. Read d_k from the "
            "input.",
            edit=("q.shape[-1]", ["2", "64"])),
    Mistake("scaled after the softmax",
            "You scale after the softmax. By then it has saturated, and the rows stop summing to "
            "1.",
            edit={" / d_k**0.5": "", SOFTMAX: f"{SOFTMAX} / d_k**0.5"}),
    Mistake("queries and keys swapped",
            "Your scores have a row for each key. Each query needs a row, with a column for each "
            "key.",
            edit=("q @ k", "k @ q")),
    Mistake("scores from the wrong pair",
            "Your scores are not those of the queries against the keys. One of the two is left "
            "out.",
            edit=("q @ k", ["q @ q", "k @ k", "q @ v"])),
    Mistake("softmax over the wrong axis",
            "Your softmax runs over the wrong axis. Each query spreads a total weight of 1 over "
            "the keys, which are the last axis however many batch axes come first.",
            edit=[("(-1)", ["(-2)", "(0)", "(1)", "(2)"]), (SOFTMAX, "F.softmax(scores)")]),
    Mistake("softmax over the whole matrix",
            "Your weights sum to 1 over the whole matrix. Each query's row must sum to 1 on its "
            "own.",
            edit=(SOFTMAX, ["scores.exp() / scores.exp().sum()",
                            "scores.flatten(-2).softmax(-1).view_as(scores)"])),
    Mistake("row sums misaligned",
            "You divide each column by a row's sum, so your rows don't sum to 1. A sum drops its "
            "axis unless you ask it to keep it.",
            edit=(SOFTMAX, "scores.exp() / scores.exp().sum(-1)")),
    Mistake("softmax missing",
            "Your weights are not a softmax of the scores. They must be positive and sum to 1, so "
            "that each output is an average of the values.",
            edit=(".softmax(-1)", ["", ".exp()", " / scores.sum(-1, keepdim=True)", ".sigmoid()",
                                   ".log_softmax(-1)"])),
    Mistake("softmax twice", "You apply the softmax twice, which flattens it.",
            edit=(SOFTMAX, f"{SOFTMAX}.softmax(-1)")),
    Mistake("scores negated",
            "Your scores have the wrong sign, so a query attends most to the keys least like it.",
            edit=("scores = ", "scores = -")),
    Mistake("causal mask",
            "You hide later keys from each query, as a language model does. Pixels have no order.",
            edit=("= scores", "= (scores + torch.full_like(scores, -torch.inf).triu(1))")),
    Mistake("keys averaged",
            "Your output averages the keys. The keys only set the weights; the values are "
            "averaged.",
            edit=("@ v", "@ k")),
    Mistake("values mixed wrongly",
            "Your weights are right, but the output uses the raw scores or the weights' "
            "transpose. Each output averages the values with its own row of weights.",
            edit=("weights @", ["scores @", "weights.mT @"])),
    Mistake("residual added",
            "You add the queries to the output. A residual belongs to the block around attention.",
            edit=("output = ", "output = q + ")),
    Mistake("results swapped", "You return the weights first. The output comes first.",
            edit=("output, weights", "weights, output")),
    Mistake("weights not returned",
            "You return the output alone. Return the pair (output, weights), so both can be "
            "drawn.",
            edit=(", weights", "")),
    Mistake("scores returned as weights",
            "Your second result is the scores. The weights are what comes out of the softmax.",
            edit=(", weights", [", scores", ", scores * d_k**0.5"])),
    Mistake("weights transposed",
            "The weights that you return are transposed. They need a row for each query.",
            edit=(", weights", ", weights.mT")),
    Mistake("batch axes not handled",
            "Your code assumes a fixed number of axes, but there may be any number of batch axes "
            "in front, or none. `.T`, `mm`, `bmm` and axes counted from the front all assume one; "
            "count from the end.",
            edit=[("k.mT", ["k.T", "k.transpose(1, 2)", "k.transpose(2, 3)", "k.transpose(0, 1)"]),
                  ("weights @ v", "torch.bmm(weights, v)")]),
]  # fmt: skip
SQUEEZED = Mistake(
    "axes of length 1 mishandled",
    "Your code is right until an axis has length 1. A bare `squeeze()` removes every such axis, "
    "even a batch of one or a single query.",
)
OVERFLOW = Mistake(
    "unstable softmax",
    "Your weights go wrong when the scores are large, as happens when `exp` overflows in a "
    "hand-written softmax. Shifting a row's scores by a constant leaves its softmax unchanged.",
)


def _case(batch: tuple[int, ...], n: int, m: int, d: int, d_v: int) -> Case:
    args = torch.randn(*batch, n, d), torch.randn(*batch, m, d), torch.randn(*batch, m, d_v)
    return Case("q, k and v of shapes " + ", ".join(str(tuple(a.shape)) for a in args), args)


def cases(_: Any) -> Iterator[Case]:
    q, k, v = _case((), 4, 6, 10, 3).args
    yield Case("one key, which gets all the weight", (q, k[:1], v[:1]), simple=True)
    yield Case("queries of zero, which weight all keys equally", (0 * q, k, v), simple=True)
    yield Case("keys of width 1, which need no scaling", (q[:, :1], k[:, :1], v), simple=True)
    # With equal sizes, a transposed matrix gives a wrong number that can be recognised, not a
    # crash. With unequal sizes, we can tell which size the scores were divided by.
    for batch in [(), (3,), (2, 3)]:
        yield _case(batch, 5, 5, 7, 7)
        yield replace(_case(batch, 4, 6, 10, 3), gradients=[0, 1, 2])
    yield Case("large scores", (20 * q, 20 * k, v), 1e-3, exposes=OVERFLOW)
    yield replace(_case((1,), 1, 4, 3, 2), exposes=SQUEEZED)


EXERCISE = function_exercise(
    nets.attention, "Warm-up TODO", "Equation 1", cases, MISTAKES, formula, ("output", "weights")
)
