"""Tools with which a ``prepare`` finds facts about an answer, and reports them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


class Unfit(Exception):
    """An answer cannot be judged further. Its argument is the facts that say why."""


def require(condition: Any, title: str, evidence: str = "", also: Mapping[str, Any] = {}) -> None:
    """Unless ``condition`` holds, end the case with this mistake and the facts found ``also``."""
    if not condition:
        raise Unfit({**also, title: evidence or True})


def near(value: Any, expected: Tensor, tolerance: float = 1e-4) -> bool:
    """Whether ``value`` is a tensor of the right shape, and right on average."""
    if not torch.is_tensor(value) or value.shape != expected.shape:
        return False
    return bool((value - expected).abs().mean() <= tolerance * expected.abs().mean())


def standard(x: Tensor) -> bool:
    """Whether the rows of ``x``, a few hundred at least, could be draws from N(0, I)."""
    return bool(x.mean(0).abs().mean() < 0.2 and (x.std(0).mean() - 1).abs() < 0.15)


def first_of_each(*groups: Mapping[str, Any]) -> dict[str, bool]:
    """The first true fact of each group. The later ones may only follow from it."""
    firsts = [next((title for title in group if group[title]), "") for group in groups]
    return {title: True for title in firsts if title}
