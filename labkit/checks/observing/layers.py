"""Build a student's module, find its layers whatever they are called, and set their parameters."""

from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn

from labkit.checks.exercise import Case, Subject
from labkit.checks.faults import FROZEN, NOT_A_MODULE, UNREGISTERED
from labkit.checks.observing.facts import require
from labkit.checks.observing.student_code import copied, crashes, seed_all

SETTINGS = ("eps", "stride", "dilation", "groups", "max_norm", "padding_idx")


def build(answer: Any, case: Case) -> Any:
    """Return ``answer(*case.init)``. If that is no trainable module, the check ends and says so.

    Example:
        >>> build(nn.Linear, Case("a batch", (torch.ones(2, 3),), init=(3, 5))).out_features
        5
    """
    module = answer(*copied(case.init))
    require(isinstance(module, nn.Module), NOT_A_MODULE.title)
    require(all(parameter.requires_grad for parameter in module.parameters()), FROZEN.title)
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


def fill(tensors: Iterable[Tensor | None], value: float) -> None:
    """Set every entry of the tensors to ``value``. A bias that is ``None`` is passed over."""
    for tensor in tensors:
        if tensor is not None:
            tensor.data.fill_(value)


def layers_of(module: nn.Module, kind: Any) -> list[Any]:
    """Return the layers of type ``kind``, in the order that they were made."""
    return [layer for layer in module.modules() if isinstance(layer, kind)]


def widths(layers: Iterable[Any]) -> list[tuple[int, int]]:
    """Return how many features go into, and come out of, each linear layer or convolution."""
    return [(layer.weight.shape[1], layer.weight.shape[0]) for layer in layers]


def in_running_order(
    module: nn.Module, kind: Any, args: Sequence[Any], unused: bool = True
) -> list[Any]:
    """Return the layers of type ``kind`` in the order that ``module(*args)`` calls them.

    Those that it does not call come last, or are left out if ``unused`` is false.

    Example:
        >>> in_running_order(nn.Sequential(nn.Tanh(), nn.SiLU()), nn.SiLU, [torch.ones(1)])
        [SiLU()]
    """
    layers = layers_of(module, kind)
    ran: list[nn.Module] = []
    hooks = [layer.register_forward_pre_hook(lambda m, _: ran.append(m)) for layer in layers]
    crashes(module, args)
    for hook in hooks:
        hook.remove()
    return list(dict.fromkeys(ran + layers if unused else ran))


def require_layers(found: Sequence[Any], module: nn.Module, args: Sequence[Any]) -> None:
    """Report a module in which none were ``found``, unless it crashes, which is more telling."""
    if not found:
        module(*copied(args))
    require(found, UNREGISTERED.title)


def match_by_shape(answer: Any, case: Case) -> Subject:
    """Prepare a module by matching its parameters by shape, and then by what each one does."""
    module = build(answer, case)
    layers = in_running_order(module, nn.Module, case.args)
    parameters = list(dict.fromkeys(p for layer in layers for p in layer.parameters(recurse=False)))
    zeroed = {parameter for parameter in parameters if not parameter.any()}
    effects = _effects(module, parameters, case)
    parameters.sort(key=lambda parameter: (parameter.shape, effects.get(parameter, 0)))
    set_parameters(case, all=parameters)
    shapes = [list(parameter.shape) for parameter in parameters]
    starts = ["zero" if parameter in zeroed else "not zero" for parameter in parameters]
    return Subject(module, parameters, {"parameters' shapes": shapes, "starting values": starts})


@torch.no_grad()
def _effects(module: nn.Module, parameters: list[Any], case: Case) -> dict[Tensor, float]:
    """Give parameters of one shape equal values, and see what changing each does to the output.

    That depends on a parameter's role alone, not on its name or on when it is made or used.
    """

    def output() -> float:
        seed_all(case.seed)
        result = module(*copied(case.args))
        things = result if isinstance(result, tuple | list) else [result]
        flat = torch.cat([thing.flatten() for thing in things])
        return float(flat.double().numpy() @ np.random.default_rng(0).normal(size=len(flat)))

    effects: dict[Tensor, float] = {}
    for parameter in parameters:
        set_parameters(case, alike=[parameter])
    try:
        before = output()
        for parameter in parameters:
            set_parameters(case, changed=[parameter])
            effects[parameter] = output() - before
            set_parameters(case, alike=[parameter])
    except Exception:  # the check itself will meet the same error, and report it
        return {}
    size = max(map(abs, effects.values()), default=0) or 1
    return {parameter: round(effect / size, 3) for parameter, effect in effects.items()}


def list_layers(module: nn.Module) -> list[list[Any]]:
    """Return the name, kind, description and ``SETTINGS`` of each of torch's own layers."""
    return [
        [name, type(layer).__name__, str(layer), [str(getattr(layer, s, None)) for s in SETTINGS]]
        for name, layer in module.named_modules()
        if type(layer).__module__.startswith("torch.") and not list(layer.children())
    ]
