"""Stand-ins for the networks that an answer is given."""

import torch
from torch import Tensor, nn

from labkit.checks.exercise import Mistake


class Field(nn.Module):
    """A stand-in for a velocity network, for x of any rank. It depends on x, its shape, t and y.

    Example:
        >>> Field()(torch.zeros(2, 3), torch.rand(2)).shape
        torch.Size([2, 3])
    """

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(0.8))

    def forward(self, x: Tensor, t: Tensor, y: Tensor | None = None) -> Tensor:
        """Return a velocity shaped like ``x``. Refuse a ``t`` that is not floating and ``(B,)``."""
        if not (isinstance(t, Tensor) and t.is_floating_point() and t.shape == x.shape[:1]):
            got = f"{t.dtype} {tuple(t.shape)}" if isinstance(t, Tensor) else type(t).__name__
            raise ValueError(f"t must be a floating tensor of shape ({len(x)},); got {got}.")
        phase = (2 * t if y is None else 2 * t + 0.5 + y).reshape(-1, *[1] * (x.ndim - 1))
        return self.weight * x.roll(1, -1) + 2 * torch.sin(x + phase)


_FIXED = Field().requires_grad_(False)


def velocity(x: Tensor, t: Tensor) -> Tensor:
    """A :class:`Field` as a plain function, with no parameters and no labels."""
    return _FIXED.forward(x, t)


BAD_TIME = Mistake(
    "t in the wrong form",
    "The network must be given t as a floating tensor of shape (B,): one time for each example. It "
    "is not a Python number, a step's index, or the copy of t that you reshaped to multiply x.",
    error=r"t must be a floating tensor",
)
