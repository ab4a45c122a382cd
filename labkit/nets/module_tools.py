"""Tools for any torch module: its mode, its memory layout, and a hash of its tensors."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


@contextmanager
def in_mode(net: nn.Module, training: bool) -> Iterator[None]:
    """Put ``net`` in training or eval mode for a block, then give each layer its own mode back."""
    before = [(layer, layer.training) for layer in net.modules()]
    net.train(training)
    try:
        yield
    finally:
        for layer, mode in before:
            layer.training = mode


def fastest_layout(net: M) -> M:
    """Give ``net``'s convolutions the memory layout that suits the device it is on, in place.

    ``channels_last`` is faster on a CPU, but some versions of torch get its gradients wrong on
    Apple's MPS. So call this after moving a network, and again if you move it once more.

    Example:
        >>> conv = fastest_layout(nn.Conv2d(3, 8, 3))
        >>> conv.weight.is_contiguous(memory_format=torch.channels_last)
        True
    """
    on_cpu = all(parameter.is_cpu for parameter in net.parameters())
    layout = torch.channels_last if on_cpu else torch.contiguous_format
    return net.to(memory_format=layout)  # type: ignore[call-overload]


def check_device(device: str | torch.device) -> None:
    """Refuse a device that this machine lacks."""
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise ValueError(f"Cannot use device {device!r}: {reason}. Try 'cpu'.") from error


def fingerprint(tensors: Iterable[Tensor | str]) -> str:
    """The SHA-256 of the bytes of ``tensors`` and of any text among them, in order."""
    digest = hashlib.sha256()
    for part in tensors:
        if isinstance(part, str):
            digest.update(part.encode())
        else:
            digest.update(part.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
