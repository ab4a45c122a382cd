"""Looking inside a network: its layers' values and gradients, and the tensors that it can train."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labkit.models.calling import velocity
from labkit.models.training import seeded


class Call(NamedTuple):
    """One call of a layer. ``gradient`` gets that of its output, if a backward pass reaches it."""

    name: str
    layer: nn.Module
    input_size: float
    output: Tensor
    gradient: list[Tensor]


def size(value: Tensor) -> float:
    """The root mean square."""
    return value.detach().double().square().mean().sqrt().item()


@contextmanager
def repeatable() -> Iterator[None]:
    """Seed the generators of torch, NumPy and Python for a block, then restore them."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        with seeded(0):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def copy_of(net: nn.Module) -> nn.Module:
    """A deep copy on the CPU, in training mode."""
    kept = [value for layer in net.modules() for value in vars(layer).values()]
    computed = [value for value in kept if isinstance(value, Tensor) and not value.is_leaf]
    stand_ins = {id(value): value.detach().cpu().clone().requires_grad_() for value in computed}
    return deepcopy(net, stand_ins).cpu().train()  # deepcopy refuses computed tensors


@contextmanager
def answering(layers: list[nn.Module], answer: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """A block in which each of ``layers`` returns ``answer(output)`` in place of a tensor."""

    def hook(layer: nn.Module, inputs: Any, output: Any) -> Any:
        return answer(output) if torch.is_tensor(output) else output

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_hook(hook))
        yield


def trace(net: nn.Module, x: Tensor, t: Tensor, y: Tensor | None) -> list[Call]:
    """Every call in a pass through a copy of ``net``, as they finish. The last is the network's."""
    net, calls = copy_of(net), list[Call]()

    def record(name: str, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, Tensor) and output.is_floating_point():
            first = size(inputs[0]) if inputs and torch.is_tensor(inputs[0]) else 0
            calls.append(Call(name, layer, first, output.clone(), []))
            if output.requires_grad:
                output.register_hook(calls[-1].gradient.append)

    for name, layer in net.named_modules():
        layer.register_forward_hook(partial(record, name or "forward"))
    with repeatable():
        velocity(net, x.clone(), t.clone(), y)
    return calls


def trainable(output: Tensor) -> set[Tensor]:
    """The tensors that ``output.backward()`` would give a gradient to."""
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}


def held(value: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor in a module with its name, including those in plain lists and dicts."""
    if isinstance(value, Tensor):
        yield name, value
    elif isinstance(value, nn.Module):
        public = {key: part for key, part in vars(value).items() if not key.startswith("_")}
        parts = public | dict(value.named_children()) | dict(value.named_parameters(recurse=False))
        for key, part in parts.items():
            yield from held(part, f"{name}.{key}" if name else key)
    elif isinstance(value, list | tuple | dict):
        for index, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from held(part, f"{name}[{index!r}]")
