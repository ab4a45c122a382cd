"""TODO 4: the residual block. The edits are to the source of ``labkit.nets.ResBlock``."""

from collections.abc import Iterator
from dataclasses import replace
from inspect import unwrap
from typing import Any

import torch
from torch import nn

from labkit import nets
from labkit.checks import Case, Mistake, Subject, build, module_exercise, set_parameters
from labkit.checks.exercises.networks import adagn
from labkit.checks.exercises.networks.blocks import block_case, wrong_activation, wrong_norms
from labkit.checks.observing.facts import require
from labkit.checks.observing.layers import fill, in_running_order, layers_of, require_layers, widths

FIRST, SECOND = "self.conv1(silu(self.norm1(h)))", "self.conv2(silu(self.norm2(u, c)))"
SUM = f"self.shortcut(h) + {SECOND}"
EARLY_1 = ["silu(self.norm1(self.conv1(h)))", "silu(self.conv1(self.norm1(h)))"]
EARLY_2 = ["silu(self.norm2(self.conv2(u), c))", "silu(self.conv2(self.norm2(u, c)))"]
EARLY_2 += ["self.norm2(self.conv2(u), c)", "self.norm2(self.conv2(silu(u)), c)"]
NO_SILU = {"silu(self.norm1": "(self.norm1", "silu(self.norm2": "(self.norm2"}
SILU_FIRST = {"silu(self.norm1(h))": "self.norm1(silu(h))"}
SILU_FIRST |= {"silu(self.norm2(u, c))": "self.norm2(silu(u), c)"}
SILU_LAST = {FIRST: f"silu({FIRST})", SECOND: f"silu({SECOND})"}
MISTAKES = [
    *wrong_norms("self.norm1", "in_channels"),
    Mistake("groups not passed to AdaGN",
            "Your AdaGN keeps its default number of groups. Both norms take the block's `groups`.",
            edit=("cond_dim, groups)", "cond_dim)")),
    Mistake("activation missing",
            "A SiLU is missing. Each of the two norms is followed by one, before its convolution.",
            edit=[NO_SILU, *NO_SILU.items()]),
    wrong_activation(*NO_SILU),
    Mistake("one activation is ReLU", "One of your two activations is ReLU. Both are SiLU.",
            edit=[(place, place.replace("silu", "F.relu")) for place in NO_SILU]),
    Mistake("first norm skipped",
            "Your forward never applies its first norm, so the branch starts from unscaled "
            "features.",
            edit=("self.norm1(h)", "h")),
    Mistake("activation before the norm",
            "You apply SiLU before a norm. The order in each half is norm, activation, "
            "convolution.",
            edit=[SILU_FIRST, *SILU_FIRST.items()]),
    Mistake("convolution too early",
            "A convolution comes before its norm or its activation, as in the first ResNets. Here "
            "it comes last in each half, so that the branch ends with the zeroed convolution.",
            edit=[*({FIRST: one, SECOND: two} for one in EARLY_1 for two in EARLY_2),
                  {FIRST: EARLY_1[1], SECOND: "self.conv2(self.norm2(u, c))"},
                  (FIRST, EARLY_1), (SECOND, EARLY_2)]),
    Mistake("extra activation",
            "Your branch has a SiLU straight after a convolution. Each half ends with its "
            "convolution, whose output must be free to be negative.",
            edit=[SILU_LAST, *SILU_LAST.items()]),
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
    Mistake("norm has the wrong width",
            "Your first norm is not built for `in_channels`. It comes before the first "
            "convolution, so it sees the block's input."),
    Mistake("wrong convolutions",
            "Your branch needs two 3×3 convolutions. The first goes from `in_channels` to "
            "`out_channels`, and the second keeps that width."),
    Mistake("wrong padding",
            "A convolution of yours changes the image's size, or pads with something other than "
            "zeros. The branch is added to the shortcut pixel by pixel, so both must keep H and "
            "W."),
    Mistake("wrong shortcut",
            "Your shortcut is of the wrong kind. It is the identity when the widths are equal, so "
            "that a new block changes nothing, and a 1×1 convolution only when they differ."),
    Mistake("AdaGN missing or misbuilt",
            "Your block does not hold exactly one AdaGN of `out_channels` channels and width "
            "`cond_dim`. It is the second norm, and the only way by which the time reaches the "
            "features."),
    Mistake("last convolution not zeroed",
            "Your last convolution's weight does not start at zero. A new block should be just "
            "its shortcut, so that a deep network starts as a shallow one."),
    Mistake("bias not zeroed",
            "Your last convolution's weight starts at zero but its bias does not. A new block "
            "then adds a constant to each channel, when it should add nothing."),
    Mistake("wrong layer zeroed",
            "A layer other than the last convolution starts at zero. Only the last should. That "
            "is enough to make the branch output zero, and it cannot learn if its input is zero "
            "too."),
    Mistake("first norm has no scale or shift",
            "Your first norm has no learned scale and shift. Leave its affine terms on. Only the "
            "norm inside AdaGN has them off, because its scale and shift come from c."),
]  # fmt: skip
SILENT = "a zeroed last convolution"


def prepare(answer: Any, case: Case) -> Subject:
    """Find the layers by their shapes. Mend a wrong padding or shortcut, to judge the rest."""
    module, (narrow, wide, cond_dim, *_) = build(answer, case), case.init
    convs = layers_of(module, nn.Conv2d)
    require_layers(convs, module, case.args)
    sizes = {conv: conv(torch.ones(conv.in_channels, 5, 5)).shape[1:] for conv in convs}
    misfits = [conv for conv in convs if sizes[conv] != (5, 5) or conv.padding_mode != "zeros"]
    facts: dict[str, Any] = {"wrong padding": "\n".join(map(repr, misfits))}
    for conv in misfits:
        conv.padding, conv.padding_mode = "same", "zeros"
        conv.stride = conv.dilation = (1, 1)

    used = in_running_order(module, nn.Conv2d, case.args, unused=False)
    branch = [conv for conv in convs if conv.kernel_size == (3, 3)]
    # If one never runs, their order is unknown, so go by how they start.
    branch.sort(key=used.index if set(branch) <= set(used) else lambda c: not c.weight.any())
    branch.sort(key=lambda conv: conv.in_channels != narrow)
    # A block of equal widths may own a shortcut layer, so long as its forward doesn't use it.
    side = [c for c in convs if c.kernel_size == (1, 1) and (narrow != wide or c in used)]
    listed = "\n".join([f"for {narrow} channels in and {wide} out:", *map(repr, convs)])
    require(len(branch) != 3 or side, "wrong shortcut", listed)
    require(widths(branch) == [(narrow, wide), (wide, wide)], "wrong convolutions", listed)
    require(narrow == wide or widths(side) == [(narrow, wide)], "wrong shortcut", listed)

    inner = [m for m in module.modules() if not isinstance(m, nn.Linear | nn.Sequential)][1:]
    adagns = [m for m in inner if any(p.shape[1:] == (cond_dim,) for p in m.parameters())]
    second = adagn.set_projection(adagns[0], case, wide, cond_dim) if adagns else Subject(None)
    flawed = second.facts.get("affine left on") or second.facts.get("bias missing")
    require(len(adagns) == 1 and second.call and not flawed, "AdaGN missing or misbuilt")
    taken = {p for layer in [*convs, *adagns] for p in layer.parameters()}
    affine = [p for p in module.parameters() if p not in taken][:2]
    require(all(len(p) == narrow for p in affine), "norm has the wrong width")

    first, last, *shortcut = weights = [conv.weight for conv in (*branch, *side)]
    if not all(weight.any() for weight in [first, *shortcut, *affine[:1]]):
        facts["wrong layer zeroed"] = True
    elif any(parameter.any() for parameter in branch[1].parameters()):
        facts["last convolution not zeroed" if last.any() else "bias not zeroed"] = True
    normalises = any(isinstance(layer, nn.GroupNorm) for layer in module.children())
    normalises |= "group_norm" in unwrap(module.forward).__code__.co_names
    facts["first norm has no scale or shift"] = normalises and not affine

    set_parameters(case, first=[first], last=[last], side=shortcut)
    fill([conv.bias for conv in convs] + affine[1:], 0)  # because a convolution needs no bias
    fill(affine[:1], 1)
    if narrow == wide and side:
        facts["wrong shortcut"] = f"for equal widths: {side[0]}"
        nn.init.dirac_(shortcut[0])  # the identity
    if case.about == SILENT:
        fill([last], 0)
    return Subject(module, [*weights, *affine, *second.parameters], facts)


def cases(_: Any) -> Iterator[Case]:
    same = block_case("ResBlock", (16, 16, 10, 2), (3, 16, 3, 5), cond_dim=10)
    yield from (replace(same, about=SILENT, simple=True), same)
    yield block_case("ResBlock", (16, 32, 6, 4), (2, 16, 4, 3), cond_dim=6)
    yield block_case("ResBlock", (48, 24, 7), (1, 48, 3, 3), cond_dim=7)


WHERE, ADAGN = "Equation 2 of the lecture", adagn.EXERCISE
EXERCISE = module_exercise(
    nets.ResBlock, "TODO 4", WHERE, cases, MISTAKES, name="resblock", prepare=prepare, earlier=ADAGN
)
