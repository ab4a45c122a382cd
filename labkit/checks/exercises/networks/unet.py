"""TODO 5: the U-Net's ``forward``, with its check on t."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from labkit import nets
from labkit.checks import Case, Mistake, Subject, module_exercise
from labkit.checks.observing import time_guard
from labkit.checks.observing.wiring import given_layers, wire
from labkit.nets.inputs import check_time


class Formula(nets.UNetSkeleton):
    def forward(self, x: Tensor, t: Tensor, y: Tensor | None = None) -> Tensor:
        check_time(t, len(x))
        c = self.conditioning(t, y)
        h, skips = self.stem(x), []
        for encode, down in zip(self.encoder, self.down, strict=True):
            skip = encode(h, c)
            skips.append(skip)
            h = down(skip)
        h = self.bottleneck(h, c)
        for up, decode in zip(self.up, self.decoder, strict=True):
            skip = skips.pop()
            h = decode(torch.cat([up(h), skip], 1), c)
        return self.head(h)


JOIN, HEAD = "torch.cat([up(h), skip], 1)", "self.head(h)"
MISTAKES = [
    Mistake("t rescaled again",
            "You multiply t before conditioning on it. The factor 1000 lives inside the embedding "
            "and nowhere else.",
            edit=("(t, y", ["(1000 * t, y", "(999 * t, y"])),
    Mistake("time reversed",
            "You condition on 1 − t. Diffusion papers count backwards, but here 0 is noise and 1 "
            "is data, and the network never converts.",
            edit=("(t, y", "(1 - t, y")),
    Mistake("own time not used",
            "An image is not conditioned on its own time. Each entry of t belongs to one image.",
            edit=("(t, y", ["(0 * t, y", "(0 * t + t[0], y", "(0 * t + t.mean(), y"])),
    Mistake("labels dropped",
            "You never pass y to `self.conditioning`, so a conditional network would ignore its "
            "labels.",
            edit=(", y)", ")")),
    Mistake("c not passed on",
            "A block is not given c. Every block and the bottleneck take it, as their only way to "
            "know the time.",
            error=r"forward\(\) missing 1 required positional argument: 'c'",
            edit=("c = ", "c = 0 * ")),
    Mistake("c passed to a plain layer",
            "You give c to a layer that takes only the features. The blocks and the bottleneck "
            "take c; the stem, `down`, `up` and the head do not.",
            error=r"forward\(\) takes 2 positional arguments but 3"),
    Mistake("ModuleList called",
            "You call a whole list of layers as if it were one. Loop over it, a level at a time.",
            error=r"ModuleList\] is missing the required"),
    Mistake("skip saved before the block",
            "You save each skip before its encoder block. The decoder should get that block's "
            "output.",
            edit=("append(skip)", "append(h)")),
    Mistake("skip saved after downsampling",
            "You downsample before you save the skip. By then it has lost the detail that it is "
            "meant to carry, and no longer fits its level of the decoder.",
            edit=[("append(skip)", "append(down(skip))"),
                  {"encode(h": "encode(down(h)", "down(skip)": "skip"}]),
    Mistake("skips in the wrong order",
            "Your decoder takes the wrong skip at some level. It starts at the bottom, so the "
            "last skip saved is the first used, and each is used once.",
            edit=(".pop()", [".pop(0)", "[-1]", "[0]"])),
    Mistake("skip first in the concatenation",
            "You put the skip first in the concatenation. This course puts the upsampled features "
            "first, and labkit's trained U-Net relies on that.",
            edit=("up(h), skip", "skip, up(h)")),
    Mistake("skips added",
            "You add each skip to the features. A U-Net concatenates them, so that the decoder's "
            "block sees both and learns how to mix them.",
            edit=("up(h), skip", ["up(h) + skip", "up(h) + skip, up(h) + skip",
                                  "up(h) + skip, skip", "up(h), up(h) + skip",
                                  "up(h) + skip, 0 * skip"])),
    Mistake("skips unused",
            "The skips never reach your decoder. All the detail must then squeeze through the "
            "bottleneck.",
            edit=(", skip]", ["]", ", up(h)]", ", 0 * skip]"])),
    Mistake("only the skips used",
            "Your decoder gets the skip and not the upsampled features, so nothing from the "
            "bottleneck reaches the output.",
            edit=("up(h), ", ["", "skip, ", "0 * skip, "])),
    Mistake("skips rescaled",
            "You scale the skips by 1/√2, as some diffusion U-Nets do. Here they pass unchanged.",
            edit=("skip]", "skip / 2**0.5]")),
    Mistake("concatenated on the wrong axis",
            "You concatenate along the batch or a side of the image. Skips join on the channel "
            "axis.",
            edit=("], 1)", ["], 0)", "], 2)", "], 3)"])),
    Mistake("decoder steps out of order",
            "Your decoder's steps are out of order. A skip only fits once the features are "
            "upsampled, and the block is built for the two together.",
            edit=(f"decode({JOIN}, c)", ["decode(up(torch.cat([h, skip], 1)), c)",
                                         "up(decode(torch.cat([h, skip], 1), c))",
                                         "torch.cat([decode(up(h), c), skip], 1)",
                                         "torch.cat([up(decode(h, c)), skip], 1)"])),
    Mistake("decoder reversed",
            "You run `up` or `decoder` backwards. Both lists already start at the bottom.",
            edit=("self.up, self.decoder", ["self.up[::-1], self.decoder[::-1]",
                  "self.up[::-1], self.decoder", "self.up, self.decoder[::-1]"])),
    Mistake("bottleneck skipped",
            "Your features never pass through the bottleneck. It holds the attention, which "
            "passes information between distant pixels.",
            edit=("self.bottleneck(h, c)", "h")),
    Mistake("head skipped",
            "You return features that have not been through the head. It maps them back to the "
            "image's channels.",
            edit=(HEAD, "h")),
    Mistake("stem skipped",
            "Your image goes straight to the encoder. The stem must first widen it to the first "
            "block's channels.",
            edit=("self.stem(x)", "x")),
    Mistake("blocks skipped",
            "The blocks of your encoder or decoder are not run, or their output is not passed on. "
            "Each level's features must go through its block.",
            edit=[("encode(h, c)", "h"), ("down(skip)", "down(h)"), (f"decode({JOIN}, c)", JOIN)]),
    Mistake("resampling skipped",
            "You never apply `down`, or never apply `up`. They take the features from level to "
            "level.",
            edit=[("down(skip)", "skip"), ("up(h)", "h")]),
    Mistake("input added to the output",
            "You add x to the output. Shortcuts belong inside the blocks; a new network must be "
            "the zero function.",
            edit=(HEAD, f"x + {HEAD}")),
    Mistake("output squashed or negated",
            "You change the head's output before returning it. It is a velocity, not a picture, "
            "and must be free to take any value.",
            edit=(HEAD, [f"{HEAD}.{f}" for f in ("tanh()", "sigmoid()", "clamp(-1, 1)", "neg()")])),
    *time_guard.MISTAKES,
]  # fmt: skip
ENDS = Mistake(
    "t = 0 or 1 refused",
    "Your forward fails at t = 0 or t = 1. Both ends are allowed: sampling starts at pure noise.",
)
LEVELS = Mistake(
    "number of levels hard-coded",
    "Your forward is right for the default two levels only. The skeleton builds as many as "
    "`widths` asks for, so loop over its lists.",
)
MAIN = "two levels and three images with labels"


def prepare(answer: Any, case: Case) -> Subject:
    if case.about in (time_guard.VALID, time_guard.BAD):
        return time_guard.prepare(answer, nets.UNetSkeleton, case)
    net = wire(answer, case, given_layers(nets.UNetSkeleton, case, stand_ins=case.clue))
    return Subject(net.forward, list(net.parameters()) if case.about == MAIN else [])


def cases(_: Any) -> Iterator[Case]:
    def case(about: str, widths: tuple[int, ...], *args: Any, **how: Any) -> Case:
        return Case(about, args, 2e-3, init=(2, 3, widths, 8, 2, 2), **how)

    x, t, y = torch.randn(3, 2, 8, 16), time_guard.GOOD, torch.tensor([2, 0, 2])
    one, two, three, small = (4, 8), (4, 8, 12), (4, 8, 4, 8), x[..., :2, :2]
    yield case("one level, one image and no label", one, x[:1], t[:1], simple=True)
    yield case("one level and three images", one, x, t, simple=True)
    yield case("one level, with labels", one, x, t, y, simple=True)
    # Stand-ins round little, and damp what happens deep down, so their tolerance is tighter.
    yield replace(case("stand-ins", two, small, t, y, clue=True), tolerance=1e-4)
    yield case(time_guard.VALID, two, x)
    yield case(MAIN, two, x, t, y)
    grey = 1, None, (8, 8, 8), 8, 2, 2
    yield Case("one image without a label", (x[:1, :1, :, :12], t[:1]), 2e-3, init=grey)
    yield case("two images without labels", two, x[:2], t[1:])
    yield case("three levels", three, x, t, y, exposes=LEVELS)
    yield case("one level", one, x, t, y, exposes=LEVELS)
    yield case("t = [0, 0.5, 1]", two, x, torch.tensor([0, 0.5, 1]), y, exposes=ENDS)
    yield case(time_guard.BAD, two, x)


WHERE = "Sections 1 and 3 of the lecture"
EXERCISE = module_exercise(
    nets.UNet, "TODO 5", WHERE, cases, MISTAKES, name="unet", formula=Formula, prepare=prepare
)
