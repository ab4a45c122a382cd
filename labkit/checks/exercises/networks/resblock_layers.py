"""The first half of TODO 4: which layers the residual block has, and how they start."""

from inspect import unwrap
from typing import Any

import torch
from torch import nn

from labkit.checks import Case, Mistake, Subject, build, in_running_order, set_parameters
from labkit.checks.exercises.networks.adagn import set_projection
from labkit.checks.observing.layers import unregistered

SILENT = "a zeroed last convolution"
MISTAKES = [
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


def prepare(answer: Any, case: Case) -> Subject:
    """Find the layers by their shapes. A convolution needs no bias, so biases are zeroed."""
    module, (narrow, wide, cond_dim, *_) = build(answer, case), case.init
    convs = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
    if not convs:
        return unregistered(module, case.args)
    facts: dict[str, Any] = {"wrong padding": "\n".join(map(_mend_padding, convs)).strip()}
    used = in_running_order(module, nn.Conv2d, case.args, unused=False)
    branch = [conv for conv in convs if conv.kernel_size == (3, 3)]
    if all(conv in used for conv in branch):
        branch.sort(key=used.index)
    else:  # the order is unknown, so go by how they start
        branch.sort(key=lambda conv: not conv.weight.any())
    branch.sort(key=lambda conv: conv.in_channels != narrow)
    # A block of equal widths may own a shortcut layer, so long as its forward doesn't use it.
    side = [c for c in convs if c.kernel_size == (1, 1) and (narrow != wide or c in used)]
    listed = "\n".join([f"for {narrow} channels in and {wide} out:", *map(repr, convs)])
    if len(branch) == 3 and not side:
        return Subject(None, facts={"wrong shortcut": listed})
    if [conv.weight.shape[:2] for conv in branch] != [(wide, narrow), (wide, wide)]:
        return Subject(None, facts={"wrong convolutions": listed})
    if narrow != wide and [conv.weight.shape[:2] for conv in side] != [(wide, narrow)]:
        return Subject(None, facts={"wrong shortcut": listed})
    holders = [  # after the block itself, the one module that holds a projection of c
        layer
        for layer in module.modules()
        if any(p.shape[1:] == (cond_dim,) for p in layer.parameters())
        and not isinstance(layer, nn.Linear | nn.Sequential)
    ][1:]
    adagn = set_projection(holders[0], case, wide, cond_dim) if holders else Subject(None)
    flawed = adagn.facts.get("affine left on") or adagn.facts.get("bias missing")
    if len(holders) != 1 or not adagn.call or flawed:
        return Subject(None, facts={"AdaGN missing or misbuilt": True})
    taken = {p for layer in [*convs, *holders] for p in layer.parameters()}
    affine = [p for p in module.parameters() if p not in taken][:2]
    if any(len(p) != narrow for p in affine):
        return Subject(None, facts={"norm has the wrong width": True})

    first, last = branch
    if not all(weight.any() for weight in [first.weight, *(c.weight for c in side), *affine[:1]]):
        facts["wrong layer zeroed"] = True
    elif last.weight.any():
        facts["last convolution not zeroed"] = True
    elif last.bias is not None:
        facts["bias not zeroed"] = bool(last.bias.any())
    normalises = any(isinstance(layer, nn.GroupNorm) for layer in module.children())
    normalises |= "group_norm" in unwrap(module.forward).__code__.co_names
    facts["first norm has no scale or shift"] = normalises and not affine
    facts["wrong shortcut"] = narrow == wide and side and f"for equal widths: {side[0]}"

    set_parameters(case, first=[first.weight], last=[last.weight], side=[c.weight for c in side])
    for tensor in [*(conv.bias for conv in convs if conv.bias is not None), *affine[1:]]:
        tensor.data.zero_()
    for scale in affine[:1]:
        scale.data.fill_(1)
    if facts["wrong shortcut"]:
        nn.init.dirac_(side[0].weight)  # the identity, so that the rest can be judged
    if case.about == SILENT:
        last.weight.data.zero_()
    weights = [conv.weight for conv in (*branch, *side)]
    return Subject(module, [*weights, *affine, *adagn.parameters], facts)


def _mend_padding(conv: nn.Conv2d) -> str:
    """Describe a wrong padding, and put it right so that the rest can be judged."""
    size = conv(torch.ones(conv.in_channels, 5, 5)).shape[1:]
    if conv.padding_mode == "zeros" and size == (5, 5):
        return ""
    described = repr(conv)
    conv.padding, conv.padding_mode = "same", "zeros"
    conv.stride = conv.dilation = (1, 1)
    return described
