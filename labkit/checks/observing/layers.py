"""Build a student's module, find its layers whatever they are called, and set their parameters."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn

from labkit.checks.exercise import Case, Subject
from labkit.checks.faults import FROZEN, NOT_A_MODULE, UNREGISTERED
from labkit.checks.observing.calling import copied, crashes

SETTINGS = ("eps", "stride", "dilation", "groups", "max_norm", "padding_idx")


class Unfit(Exception):
    """A module cannot be judged further. Its text is the title of the mistake."""


def build(answer: Any, case: Case) -> Any:
    """Return ``answer(*case.init)``. If that is no trainable module, the check ends and says so.

    Example:
        >>> build(nn.Linear, Case("a batch", (torch.ones(2, 3),), init=(3, 5))).out_features
        5
    """
    module = answer(*copied(case.init))
    if not isinstance(module, nn.Module):
        raise Unfit(NOT_A_MODULE.title)
    if not all(parameter.requires_grad for parameter in module.parameters()):
        raise Unfit(FROZEN.title)
    return module


def set_parameters(case: Case, **roles: Sequence[Tensor]) -> None:
    """Give tensors random values, because a zeroed layer would hide how it is wired.

    The values depend only on the case and the role's name, so the answer and the reference get
    the same. Several tensors in one role get the rows of one tall matrix.

    Example:
        >>> case, yours, ours = Case("a batch", ()), nn.Linear(3, 4), nn.Linear(3, 4)
        >>> set_parameters(case, weight=[yours.weight])
        >>> set_parameters(case, weight=[ours.weight])
        >>> torch.equal(yours.weight, ours.weight)
        True
    """
    for role, tensors in roles.items():
        rng = np.random.default_rng([case.seed, crc32(role.encode())])
        for tensor in tensors:
            inputs = np.prod(tensor.shape[1:])
            tensor.data.copy_(torch.as_tensor(rng.normal(size=tensor.shape) / inputs**0.5))


def in_running_order(
    module: nn.Module, kind: Any, args: Sequence[Any], unused: bool = True
) -> list[Any]:
    """Return the layers of type ``kind`` in the order that ``module(*args)`` calls them.

    Those that it does not call come last, or are left out if ``unused`` is false.

    Example:
        >>> in_running_order(nn.Sequential(nn.Tanh(), nn.SiLU()), nn.SiLU, [torch.ones(1)])
        [SiLU()]
    """
    layers = [layer for layer in module.modules() if isinstance(layer, kind)]
    ran: list[nn.Module] = []
    hooks = [layer.register_forward_pre_hook(lambda m, _: ran.append(m)) for layer in layers]
    crashes(module, args)
    for hook in hooks:
        hook.remove()
    return list(dict.fromkeys(ran + layers if unused else ran))


def unregistered(module: nn.Module, args: Sequence[Any]) -> Subject:
    """Report a module that lacks its layers, unless it crashes, which is more telling."""
    module(*copied(args))
    return Subject(None, facts={UNREGISTERED.title: True})


def match_by_shape(answer: Any, case: Case) -> Subject:
    """Prepare a module by matching its parameters by shape, and then by order of use."""
    module = build(answer, case)
    layers = in_running_order(module, nn.Module, case.args)
    parameters = list(dict.fromkeys(p for layer in layers for p in layer.parameters(recurse=False)))
    parameters.sort(key=lambda parameter: parameter.shape)
    facts = {
        "parameters' shapes": [list(p.shape) for p in parameters],
        "zeroed parameters' shapes": [list(p.shape) for p in parameters if not p.any()],
    }
    counts: Counter[torch.Size] = Counter()
    for parameter in parameters:
        counts[parameter.shape] += 1
        set_parameters(case, **{f"{parameter.shape} {counts[parameter.shape]}": [parameter]})
    return Subject(module, parameters, facts)


def list_layers(module: nn.Module) -> list[list[Any]]:
    """Return the name, kind, description and ``SETTINGS`` of each of torch's own layers."""
    return [
        [name, type(layer).__name__, str(layer), [str(getattr(layer, s, None)) for s in SETTINGS]]
        for name, layer in module.named_modules()
        if type(layer).__module__.startswith("torch.") and not list(layer.children())
    ]
