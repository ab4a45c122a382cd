"""TODO F1: the flow-matching loss."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Field, Mistake, function_exercise
from labkit.checks.observing.stand_ins import BAD_TIME
from labkit.models.flow_matching import flow_loss


def formula(net: Any, x0: Tensor, x1: Tensor, t: Tensor, y: Tensor | None = None) -> Tensor:
    s = t.reshape(-1, *[1] * (x0.ndim - 1))
    xt = (1 - s) * x0 + s * x1
    error = net(xt, t, y) - (x1 - x0)
    return error.square().mean()


PATH = "(1 - s) * x0 + s * x1"
ONE_RANK = Mistake(
    "right for one rank only",
    "You give t a fixed number of axes, so it lines up with points or with images, but not with "
    "both. It needs an axis of length 1 for each axis of x after the first; `x0.ndim` counts them.",
    edit=("(x0.ndim - 1)", ["1", "3"]),
)
MISTAKES = [
    BAD_TIME,
    ONE_RANK,
    Mistake("t on the wrong axis",
            "You multiply by t without reshaping it. Broadcasting works from the right, so t "
            "lines up with the last axis of x, and not with the batch axis.",
            edit=("(x0.ndim - 1)", "0")),
    Mistake("path runs backwards",
            "Your path is at the data when t = 0, as in diffusion papers. Here 0 is noise, 1 is "
            "data.",
            edit=(PATH, "s * x0 + (1 - s) * x1")),
    Mistake("network sees an end of the path",
            "You show the network x0 or x1. It must see the point between them at time t.",
            edit=(PATH, ["x0", "x1"])),
    Mistake("not the straight path",
            "Your weights on x0 and x1 don't add up to 1, so your point is off the line between "
            "them.",
            edit=(PATH, ["x0 + s * x1", "(1 - s) * x0 + x1", "(1 - s)**0.5 * x0 + s**0.5 * x1"])),
    Mistake("label dropped", "You don't pass y on, so no label would be learnt.",
            edit=(", y)", ")")),
    Mistake("network told 1 − t", "You give the network 1 − t as its time.",
            edit=("xt, t", "xt, 1 - t")),
    Mistake("input flattened", "You flatten x, but a U-Net needs its shape.",
            edit=("net(xt, t, y)", "net(xt.flatten(1), t, y).view_as(xt)")),
    Mistake("velocity reversed",
            "Your target points from the data to the noise, so sampling would move away from the "
            "data.",
            edit=("(x1 - x0)", "(x0 - x1)")),
    Mistake("target is a position",
            "Your target is a point of the path: the noise, the data or x_t. We want its "
            "velocity.",
            edit=("(x1 - x0)", ["x0", "x1", "xt"])),
    Mistake("target is part of the path",
            "Your target is the distance gone, or still to go, which changes with t. The velocity "
            "is the same all along the path.",
            edit=("(x1 - x0)", ["(x1 - xt)", "(xt - x0)"])),
    Mistake("target's brackets missing",
            "You subtract both x1 and x0 from the output. Their difference needs brackets.",
            edit=("(x1 - x0)", "x1 - x0")),
    Mistake("errors not squared",
            "You don't square each error before you average. The loss is the mean squared error.",
            edit=(".square()", [".abs()", "", ".mean().square()"])),
    Mistake("summed, not averaged",
            "You sum over some axes. Average over all of them, so that the loss does not grow "
            "with the size of x.",
            edit=(".mean()", [".sum()", ".sum() / len(t)"])),
    Mistake("not one number", "You return many errors, and `backward` needs one: their mean.",
            edit=(".mean()", ["", ".flatten(1).mean(1)"])),
    Mistake("root taken",
            "You take a root of the squared errors, as `norm` does. The loss has none.",
            edit=(".mean()", [".mean().sqrt()", ".sum().sqrt()",
                              ".flatten(1).sum(1).sqrt().mean()"])),
]  # fmt: skip


def _case(shape: tuple[int, ...], labelled: bool, t: float | None = None, **how: Any) -> Case:
    times = torch.rand(shape[0]) if t is None else torch.full(shape[:1], t)
    args = [Field(), torch.randn(shape), 1 + 2 * torch.randn(shape), times]
    about = f"x of shape {shape}" if t is None else f"x of shape {shape}, t = {t}"
    if labelled:
        return Case(f"{about} with labels", (*args, torch.randint(10, shape[:1])), **how)
    return Case(about, tuple(args), **how)


def cases(_: Any) -> Iterator[Case]:
    yield from (_case((5, 2), False, t, simple=True) for t in (0.0, 1.0, 0.5))
    yield from (_case((5, 2), False, gradients=[0]), _case((3, 2, 4, 5), True))
    yield from (_case((4, 4), True), _case((3, 3, 3, 3), True))  # t fits any axis of these
    yield _case((2, 3, 4), True, exposes=ONE_RANK)


EXERCISE = function_exercise(flow_loss, "TODO F1", "Equations F1 and F2", cases, MISTAKES, formula)
