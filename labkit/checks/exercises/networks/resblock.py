"""TODO 4: the residual block. The edits are to the source of ``labkit.nets.ResBlock``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from labkit import nets
from labkit.checks import Case, Mistake, module_exercise
from labkit.checks.exercises.networks import adagn, resblock_layers
from labkit.checks.exercises.networks.wrong_layers import NOT_SILU, OTHER_ACTIVATION, wrong_norms

FIRST, SECOND = "self.conv1(silu(self.norm1(h)))", "self.conv2(silu(self.norm2(u, c)))"
SUM = f"self.shortcut(h) + {SECOND}"
EARLY_1 = ["silu(self.norm1(self.conv1(h)))", "silu(self.conv1(self.norm1(h)))"]
EARLY_2 = ["silu(self.norm2(self.conv2(u), c))", "silu(self.conv2(self.norm2(u, c)))"]
EARLY_2 += ["self.norm2(self.conv2(u), c)", "self.norm2(self.conv2(silu(u)), c)"]


def either_or_both(first: dict[str, str], second: dict[str, str]) -> list[dict[str, str]]:
    """Return the ways to make a mistake in one half of the branch, or in both."""
    return [first | second, first, second]


def activations(first: str, second: str) -> dict[str, str]:
    """Return the edit that puts these functions in the places of the two SiLUs."""
    return {"silu(self.norm1": f"{first}(self.norm1", "silu(self.norm2": f"{second}(self.norm2"}


MISTAKES = [
    *wrong_norms("self.norm1", "in_channels"),
    Mistake("groups not passed to AdaGN",
            "Your AdaGN keeps its default number of groups. Both norms take the block's `groups`.",
            edit=("cond_dim, groups)", "cond_dim)")),
    Mistake("activation missing",
            "A SiLU is missing. Each of the two norms is followed by one, before its convolution.",
            edit=[activations("", ""), activations("", "silu"), activations("silu", "")]),
    Mistake("activation is not SiLU", OTHER_ACTIVATION, edit=[activations(f, f) for f in NOT_SILU]),
    Mistake("one activation is ReLU", "One of your two activations is ReLU. Both are SiLU.",
            edit=[activations("F.relu", "silu"), activations("silu", "F.relu")]),
    Mistake("first norm skipped",
            "Your forward never applies its first norm, so the branch starts from unscaled "
            "features.",
            edit=("self.norm1(h)", "h")),
    Mistake("activation before the norm",
            "You apply SiLU before a norm. The order in each half is norm, activation, "
            "convolution.",
            edit=either_or_both({"silu(self.norm1(h))": "self.norm1(silu(h))"},
                                {"silu(self.norm2(u, c))": "self.norm2(silu(u), c)"})),
    Mistake("convolution too early",
            "A convolution comes before its norm or its activation, as in the first ResNets. Here "
            "it comes last in each half, so that the branch ends with the zeroed convolution.",
            edit=[*({FIRST: one, SECOND: two} for one in EARLY_1 for two in EARLY_2),
                  {FIRST: EARLY_1[1], SECOND: "self.conv2(self.norm2(u, c))"},
                  (FIRST, EARLY_1), (SECOND, EARLY_2)]),
    Mistake("extra activation",
            "Your branch has a SiLU straight after a convolution. Each half ends with its "
            "convolution, whose output must be free to be negative.",
            edit=either_or_both({FIRST: f"silu({FIRST})"}, {SECOND: f"silu({SECOND})"})),
    Mistake("AdaGN skipped",
            "Your forward never applies its AdaGN, so the block cannot know the time.",
            edit=("self.norm2(u, c)", "u")),
    Mistake("convolution skipped",
            "Your forward never applies one of its two convolutions. Each half ends with its own.",
            edit=[("self.conv2(", "("), ("self.conv1(", "(")]),
    Mistake("c ignored",
            "Your output does not depend on c, so the block cannot know the time. Pass c to the "
            "AdaGN.",
            error=r"forward\(\) missing 1 required positional argument",
            edit=("(u, c)", "(u, 0 * c)")),
    Mistake("activation on c",
            "You pass c through SiLU, as guided-diffusion does. In this course AdaGN takes c as "
            "it is.",
            edit=("(u, c)", "(u, silu(c))")),
    Mistake("shortcut from the wrong place",
            "Your shortcut starts from features that have already been changed: was h "
            "overwritten? It must carry the block's own input, or a new block is not the "
            "identity.",
            edit=("shortcut(h)", [f"shortcut({features})" for features
                                  in ("self.norm1(h)", "silu(self.norm1(h))", "u", SECOND)])),
    Mistake("shortcut not added",
            "You return the branch without the shortcut. A new block then outputs zero, and the "
            "signal and its gradient have no direct path.",
            edit=("self.shortcut(h) + ", "")),
    Mistake("shortcut layer unused",
            "Your block works only when the widths are equal. When they differ, h must pass "
            "through the shortcut before it can be added to the branch.",
            edit=("self.shortcut(h)", "h")),
    Mistake("branch not added",
            "You return the shortcut alone, so the block computes nothing. The branch is added to "
            "it.",
            edit=(f" + {SECOND}", "")),
    Mistake("sum rescaled",
            "You rescale the sum, as some score networks do with 1/√2. A new block would then "
            "shrink its input, when it should pass it on unchanged.",
            edit=(SUM, [f"({SUM}) / 2**0.5", f"({SUM}) / 2"])),
    Mistake("activation after the sum",
            "You apply the activation after the sum, as the first ResNets did. Nothing may follow "
            "it here, or a new block is not the identity.",
            edit=(SUM, f"silu({SUM})")),
    Mistake("branch not summed",
            "You subtract or multiply where the branch and the shortcut should be added.",
            edit=(" + ", [" - ", " * "])),
    *resblock_layers.MISTAKES,
]  # fmt: skip


def _case(shape: tuple[int, ...], init: tuple[int, ...]) -> Case:
    args = adagn.feature_maps(*shape), torch.randn(shape[0], init[2])
    return Case(f"ResBlock{init} and h of shape {shape}", args, 5e-4, init=init, gradients=[0, 1])


def cases(_: Any) -> Iterator[Case]:
    same = _case((3, 16, 3, 5), (16, 16, 10, 2))
    yield replace(same, about=resblock_layers.SILENT, simple=True)
    yield from (same, _case((2, 16, 4, 3), (16, 32, 6, 4)), _case((1, 48, 3, 3), (48, 24, 7)))


EXERCISE = module_exercise(
    nets.ResBlock,
    "TODO 4",
    "Equation 2 of the lecture",
    cases,
    MISTAKES,
    name="resblock",
    prepare=resblock_layers.prepare,
    earlier=adagn.EXERCISE,
)
