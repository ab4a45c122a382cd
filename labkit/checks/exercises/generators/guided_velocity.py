"""TODO F3: classifier-free guidance."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Field, Mistake, function_exercise
from labkit.checks.observing.stand_ins import BAD_TIME


def guided_velocity(net: Any, x: Tensor, t: Tensor, y: Tensor, w: float) -> Tensor:
    """The unlabelled velocity, plus ``w`` times the change that the label makes (Equation F5)."""
    given, plain = net(x, t, y), net(x, t)
    return plain + w * (given - plain)


MISTAKES = [
    BAD_TIME,
    Mistake("weight off by one",
            "Your w is off by 1, as in Ho and Salimans's paper. Here w = 1 gives the labelled "
            "velocity, and w = 0 the unlabelled one.",
            edit=("w *", ["(w + 1) *", "(w - 1) *"])),
    Mistake("guided away from the label",
            "You have the two velocities in each other's places, so a larger w pushes away from "
            "y.",
            edit=[("given, plain", "plain, given"), ("given - plain", "plain - given")]),
    Mistake("only the difference",
            "You return what the label adds, and leave out the velocity that it is added to.",
            edit=("plain + ", "")),
    Mistake("whole velocity scaled",
            "Your w multiplies the whole labelled velocity, which would overshoot. It should "
            "multiply only what the label adds: check your brackets.",
            edit=[("(given - plain)", "given - plain"), ("(given - plain)", "given")]),
    Mistake("w has no effect",
            "Your result is one pass of the network, whatever w is. Only one call takes y.",
            edit=("w *", ["1 *", "0 *"])),
    Mistake("a class in place of no label",
            "You ask for the unlabelled velocity with a label, such as 0, which is a digit. This "
            "network has no class for that purpose: leave y out.",
            edit=("net(x, t)", [f"net(x, t, 0 * y + {label})" for label in (0, -1, 10)])),
    Mistake("guidance stops early",
            "You stop guiding at t = 1/2. Guide at every t: the caller chooses w for each step.",
            edit=("w *", "(w if t[0] < 0.5 else 1) *")),
    Mistake("weight limited", "You clip w, or drop its sign. Use it as the caller gives it.",
            edit=("w *", ["max(w, 0) *", "abs(w) *", "max(w, 1) *", "min(w, 1) *"])),
]  # fmt: skip


def cases(_: Any) -> Iterator[Case]:
    rows = [((5, 2), 0.1, 0), ((5, 2), 0.1, 1), ((5, 2), 0.2, 12), ((3, 1, 4, 6), 0.7, 1.5)]
    for shape, start, w in [*rows, ((2, 3, 4), 0.3, 0.25), ((4, 3), 0.2, -0.5)]:
        t, y = start + torch.rand(shape[0]) / 10, torch.randint(10, shape[:1])
        args = Field(), torch.randn(shape), t, y, w
        yield Case(f"x of shape {shape}, t near {start} and w = {w}", args)


EXERCISE = function_exercise(guided_velocity, "TODO F3", "Equation F5", cases, MISTAKES)
