"""Run a ``forward`` that wires up a ``skeleton`` of given layers: real ones, or stand-ins."""

from copy import copy
from functools import lru_cache
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from labkit.checks.exercise import Case
from labkit.checks.observing.layers import build, set_parameters
from labkit.nets import Conditioning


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


def _stand_in(layer: nn.Module) -> nn.Module:
    if isinstance(layer, nn.ModuleList):
        return nn.ModuleList(map(_stand_in, layer))
    if isinstance(layer, Conditioning):
        return Unfussy()
    return Steered() if "c" in signature(layer.forward).parameters else Plain()


@lru_cache(maxsize=128)
def given_layers(skeleton: type, case: Case, stand_ins: bool) -> nn.Module:
    """Return the skeleton for a case, with random parameters or with a stand-in for each layer."""
    net = skeleton(*case.init)
    if stand_ins:
        net._modules = {name: _stand_in(layer) for name, layer in net.named_children()}
    else:
        set_parameters(case, skeleton=list(net.parameters()))
    return net


def wire(answer: Any, case: Case, layers: nn.Module) -> Any:
    """Return an instance of ``answer`` that has these ``layers`` in place of its own."""
    if answer.__init__ is type(layers).__init__:  # building new layers would only take time
        net = copy(layers)
        net.__class__ = answer
    else:
        net = build(answer, case)
    net._modules = net._modules | layers._modules
    return net
