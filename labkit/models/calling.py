"""Using a student's network: its ``forward``, with labels or without, and its settings."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from labkit.models.training import seeded
from labkit.nets.module_tools import in_mode

GUIDANCE = 2.0  # of a network that was trained with labels
SETTINGS = ("guidance", "image_shape", "num_classes", "class_counts")  # read by `sample`


def settings_of(net: nn.Module) -> dict[str, Any]:
    """The ``SETTINGS`` of ``net``, with None for each one that it lacks."""
    return {name: getattr(net, name, None) for name in SETTINGS}


def apply_settings(net: nn.Module, **settings: Any) -> None:
    """Give ``net`` each of the ``settings`` that differs from its own."""
    for name, value in settings.items():
        if value != getattr(net, name, None):
            setattr(net, name, tuple(value) if value and name == "image_shape" else value)


def check_network(net: nn.Module) -> None:
    """Refuse a ``net`` that is not a module with a ``forward``."""
    if not isinstance(net, nn.Module):
        raise TypeError(f"net must be a network, such as pretrained('unet'); got {net!r}.")
    if type(net).forward is nn.Module.forward:
        raise TypeError(
            f"A {type(net).__name__} has no forward(x, t, y), so it is not a velocity field. "
            "A VAE draws with its own method, vae.sample(n)."
        )


def takes_labels(net: nn.Module) -> bool:
    """Whether ``forward`` accepts a third argument."""
    try:
        inspect.signature(net.forward).bind_partial("x", "t", "y")
    except TypeError:
        return False
    except ValueError:  # a traced module shows no signature
        pass
    return True


def as_labels(y: Any) -> Tensor:
    """Class indices as a tensor. Small integers, as in an IDX file, are widened."""
    try:
        labels = y if isinstance(y, Tensor) else torch.tensor(y)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"y must be a class index, or one for each image; got {y!r}.") from error
    return labels.long() if labels.dtype in (torch.uint8, torch.int8, torch.int16) else labels


def count_classes(net: nn.Module, labels: Tensor) -> int | None:
    """``net.num_classes``; or, for a network that doesn't state it, as many as ``labels`` show."""
    return getattr(net, "num_classes", int(labels.max()) + 1 if labels.numel() else 1)


def _drop_none(net: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return inputs[:2] if len(inputs) == 3 and inputs[2] is None else inputs


@contextmanager
def without_labels(net: nn.Module) -> Iterator[None]:
    """A block in which ``net(x, t, None)`` works, even if ``forward`` takes only ``(x, t)``."""
    with ExitStack() as stack:
        if isinstance(net, nn.Module) and not takes_labels(net):
            stack.enter_context(net.register_forward_pre_hook(_drop_none))
        try:
            yield
        except (TypeError, AttributeError) as error:
            if "NoneType" not in str(error):
                raise
            raise TypeError(
                f"The network failed when called without labels ({error}). Guidance needs such "
                "calls, so write forward(x, t, y=None) and add the label only if y is not None. "
                "If it has no num_classes, sample also needs y."
            ) from error


def velocity(net: nn.Module, x: Tensor, t: Tensor, y: Tensor | None) -> Tensor:
    """``net(x, t, y)``, where ``y`` may be None."""
    with without_labels(net) if y is None else nullcontext():
        return net(x, t, y)


@torch.no_grad()
def check_uses_labels(net: nn.Module, x: Tensor) -> None:
    """Refuse a network whose output at ``x`` is the same for the labels 0 and 1."""
    if not takes_labels(net):
        raise ValueError(
            "This network takes no labels: its forward has only x and t. Leave the labels out, "
            "or write forward(x, t, y=None)."
        )
    # Zeroed layers hide the label's effect until they are trained, so fill them for a moment.
    zeros = [parameter.data for parameter in net.parameters() if not parameter.any()]
    t = x.new_full((len(x),), 0.5)
    try:
        with seeded(0), in_mode(net, training=False):
            for zero in zeros:
                zero.copy_(0.1 * torch.randn(zero.shape))
            answers = [velocity(net, x, t, torch.full_like(t, y, dtype=torch.long)) for y in (0, 1)]
    finally:
        for zero in zeros:
            zero.zero_()
    if torch.equal(*answers):
        raise ValueError(
            "This network ignores its labels: its output is the same for y = 0 and y = 1. Add the "
            "label's embedding to the conditioning vector. If it takes no labels, leave them out."
        )
