"""The layers that TODO 5's ``forward`` is run with: labkit's own, or stand-ins for them."""

from copy import copy
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from labkit.checks import Case, build, set_parameters
from labkit.nets import UNetSkeleton


class Plain(nn.Module):
    """A stand-in for a layer, which takes any number of channels and keeps the image's size.

    Wrong wiring crashes the real layers. With these it returns numbers that identify the mistake.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights = [0.3 + torch.rand(channels, 1, 1) / 2 for channels in range(9)]

    def forward(self, h: Tensor) -> Tensor:
        return (h * self.weights[h.shape[1]]).sum(1, True).sin().mul(2)


class Steered(Plain):
    """A stand-in for a block, which also takes the conditioning vector ``c``."""

    def forward(self, h: Tensor, c: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(h + c)


class Unfussy(nn.Module):
    """A stand-in for the conditioning. It accepts any ``t``, so a refusal is the student's own."""

    reached = False

    def forward(self, t: Any, y: Tensor | None = None) -> Tensor:
        self.reached = True
        t = torch.as_tensor(t).flatten()
        return (t * torch.arange(1, len(t) + 1)).sum().sin() + (0 if y is None else y.sum().sin())


@lru_cache(maxsize=64)
def real_layers(case: Case) -> UNetSkeleton:
    """Return the skeleton for a case, with random parameters."""
    skeleton = UNetSkeleton(*case.init)
    set_parameters(case, skeleton=list(skeleton.parameters()))
    return skeleton


@lru_cache(maxsize=64)
def stand_ins(case: Case) -> UNetSkeleton:
    """Return a skeleton of two levels whose layers are stand-ins."""
    net: Any = UNetSkeleton(*case.init)
    net.conditioning, net.stem, net.bottleneck, net.head = Unfussy(), Plain(), Steered(), Plain()
    for name, kind in [("encoder", Steered), ("down", Plain), ("up", Plain), ("decoder", Steered)]:
        setattr(net, name, nn.ModuleList(kind() for _ in range(2)))
    return net


def unfussy_layers(case: Case, t: Tensor) -> UNetSkeleton:
    """Return real layers whose conditioning accepts any time, and uses ``t`` in its place."""
    net: Any = UNetSkeleton(*case.init)
    condition = net.conditioning.forward
    net.conditioning.forward = lambda *_, **__: condition(t)
    return net


def wire(answer: Any, case: Case, layers: UNetSkeleton) -> Any:
    """Return an instance of ``answer`` that has these ``layers`` in place of its own."""
    if answer.__init__ is UNetSkeleton.__init__:  # building new layers would only take time
        net = copy(layers)
        net.__class__ = answer
    else:
        net = build(answer, case)
    net._modules = net._modules | layers._modules
    return net
