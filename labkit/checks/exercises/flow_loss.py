"""TODO F1: the flow-matching loss."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from labkit.checks.compare import FormulaCheck
from labkit.checks.exercise import Case, Mistake
from labkit.checks.functions import function_exercise
from labkit.models.flow_matching import flow_loss


class Field(nn.Module):
    """A stand-in for a network. Its result depends on x, on x's shape, on t and on y."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(0.8))

    def forward(self, x: Tensor, t: Tensor, y: Tensor | None = None) -> Tensor:
        if not (isinstance(t, Tensor) and t.is_floating_point() and t.shape == x.shape[:1]):
            got = f"{t.dtype} {tuple(t.shape)}" if isinstance(t, Tensor) else type(t).__name__
            raise ValueError(f"t must be a floating tensor of shape ({len(x)},); got {got}.")
        phase = (2 * t if y is None else 2 * t + 0.5 + y).reshape(-1, *[1] * (x.ndim - 1))
        return self.weight * x.roll(1, -1) + 2 * torch.sin(x + phase)


def formula(
    net: Field,
    x0: Tensor,
    x1: Tensor,
    t: Tensor,
    y: Tensor | None = None,
    axes: int | None = None,
    path: str = "line",
    given: str = "all",
    target: str = "x1 - x0",
    cost: str = "squared",
    over: str = "mean",
) -> Tensor:
    s = t.reshape(-1, *[1] * (x0.ndim - 1 if axes is None else axes))
    weights: dict[str, Any] = {"line": (1 - s, s), "back": (s, 1 - s), "x0": (1, 0), "x1": (0, 1)}
    weights |= {"x0 kept": (1, s), "x1 whole": (1 - s, 1), "roots": ((1 - s).sqrt(), s.sqrt())}
    xt = weights[path][0] * x0 + weights[path][1] * x1
    inputs = {"no y": (xt, t), "1 - t": (xt, 1 - t, y), "flat": (xt.flatten(1), t, y)}
    v = net(*inputs.get(given, (xt, t, y))).reshape(xt.shape)
    targets = {"x1 - x0": x1 - x0, "x0 - x1": x0 - x1, "x0": x0, "x1": x1, "xt": xt}
    gap = v - (targets | {"x1 - xt": x1 - xt, "xt - x0": xt - x0, "bare": x1 + x0})[target]
    each = {"squared": gap**2, "absolute": gap.abs(), "signed": gap, "late": gap.mean() ** 2}[cost]
    rows = each.expand_as(gap).flatten(1)
    totals = {"mean": rows.mean(), "sum": rows.sum(), "rows": rows.sum(1).mean(), "none": each}
    totals |= {"each": rows.mean(1), "root": rows.mean().sqrt(), "norm": rows.sum().sqrt()}
    return (totals | {"norms": rows.sum(1).sqrt().mean()})[over]


BAD_TIME = Mistake(
    "t in the wrong form",
    "The network must be given t as a floating tensor of shape (B,): one time for each example. It "
    "is not a Python number, a step's index, or the copy of t that you reshaped to multiply x.",
    error=r"t must be a floating tensor",
)
ONE_RANK = Mistake(
    "right for one rank only",
    "You give t a fixed number of axes, so it lines up with points or with images, but not with "
    "both. It needs an axis of length 1 for each axis of x after the first; `x0.ndim` counts them.",
    axes=[1, 3],
)
MISTAKES = [
    BAD_TIME,
    ONE_RANK,
    Mistake(
        "t on the wrong axis",
        "You multiply by t without reshaping it. Broadcasting works from the right, so t lines up "
        "with the last axis of x, and not with the batch axis.",
        axes=0,
    ),
    Mistake(
        "path runs backwards",
        "Your path is at the data when t = 0, as in diffusion papers. Here 0 is noise, 1 is data.",
        path="back",
    ),
    Mistake(
        "network sees an end of the path",
        "You show the network x0 or x1. It must see the point between them at time t.",
        path=["x0", "x1"],
    ),
    Mistake(
        "not the straight path",
        "Your weights on x0 and x1 don't add up to 1, so your point is off the line between them.",
        path=["x0 kept", "x1 whole", "roots"],
    ),
    Mistake("label dropped", "You don't pass y on, so no label would be learnt.", given="no y"),
    Mistake("network told 1 − t", "You give the network 1 − t as its time.", given="1 - t"),
    Mistake("input flattened", "You flatten x, but a U-Net needs its shape.", given="flat"),
    Mistake(
        "velocity reversed",
        "Your target points from the data to the noise, so sampling would move away from the data.",
        target="x0 - x1",
    ),
    Mistake(
        "target is a position",
        "Your target is a point of the path: the noise, the data or x_t. We want its velocity.",
        target=["x0", "x1", "xt"],
    ),
    Mistake(
        "target is part of the path",
        "Your target is the distance gone, or still to go, which changes with t. The velocity is "
        "the same all along the path.",
        target=["x1 - xt", "xt - x0"],
    ),
    Mistake(
        "target's brackets missing",
        "You subtract both x1 and x0 from the output. Their difference needs brackets.",
        target="bare",
    ),
    Mistake(
        "errors not squared",
        "You don't square each error before you average. The loss is the mean squared error.",
        cost=["absolute", "signed", "late"],
    ),
    Mistake(
        "summed, not averaged",
        "You sum over some axes. Average over all of them, so that the loss does not grow with the "
        "size of x.",
        over=["sum", "rows"],
    ),
    Mistake(
        "not one number",
        "You return many errors, and `backward` needs one: their mean.",
        over=["none", "each"],
    ),
    Mistake(
        "root taken",
        "You take a root of the squared errors, as `norm` does. The loss has none.",
        over=["root", "norm", "norms"],
    ),
]


def _case(shape: tuple[int, ...], t: float | None = None, labelled: bool = True) -> Case:
    times = torch.rand(shape[0]) if t is None else torch.full(shape[:1], t)
    args = Field(), torch.randn(shape), 1 + 2 * torch.randn(shape), times
    about = f"x of shape {shape}" + " with labels" * labelled + f", t = {t}" * (t is not None)
    labels = (torch.arange(shape[0]),) * labelled
    return Case(about, args + labels, simple=t is not None)


def cases(_: Any) -> Iterator[Case]:
    yield from (_case((5, 2), t, labelled=False) for t in (0.0, 1.0, 0.5))
    yield from (_case((5, 2), labelled=False), _case((3, 2, 4, 5)))
    yield from (_case((4, 4)), _case((3, 3, 3, 3)))  # t on a wrong axis won't crash on these
    yield replace(_case((2, 3, 4)), exposes=ONE_RANK)


_VALUES = function_exercise(flow_loss, "TODO F1", "Equations F1 and F2", cases, MISTAKES, formula)


def judge(answer: Any) -> None:
    _VALUES.judge(answer)
    case = _case((5, 2))
    FormulaCheck(formula, []).gradients(answer, case, [case.args[0].weight])


EXERCISE = replace(_VALUES, judge=judge)
