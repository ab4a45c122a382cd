"""Muon (Jordan et al. 2024): momentum whose every update is made nearly orthogonal.

A gradient is dominated by a few directions. Setting all its singular values near 1 lets the
others learn too, which counts for most in a short run. ``torch.optim.Muon`` takes no convolutions.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


def orthogonalised(matrix: Tensor) -> Tensor:
    """Keep the singular vectors of ``matrix``, and move its singular values to about 1.

    Five Newton–Schulz steps each apply an odd polynomial to the singular values.

    Example:
        >>> orthogonalised(torch.tensor([[20.0, 0.0], [0.0, 0.5]])).round()
        tensor([[1., 0.],
                [0., 1.]])
    """
    if matrix.shape[0] > matrix.shape[1]:  # keep the Gram matrix small
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum. A convolution counts as one row per output channel."""

    def __init__(self, weights: Iterable[Tensor], lr: float, momentum: float = 0.9) -> None:
        super().__init__([{"params": list(weights)}], {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        """Update every weight that has a gradient."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalised(weight.grad.lerp(average, group["momentum"]).flatten(1))
                scale = max(1, update.shape[0] / update.shape[1]) ** 0.5
                weight.sub_(update.reshape_as(weight), alpha=group["lr"] * scale)


def optimisers(net: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices; Adam for biases, gains, labels and the thin outer layers."""
    hidden = {
        layer.weight
        for layer in net.modules()
        if isinstance(layer, nn.Linear | nn.Conv2d) and min(layer.weight.shape[:2]) >= 8
    }
    muon = Muon([p for p in net.parameters() if p in hidden], lr)
    rest = [{"params": [p for p in net.parameters() if p not in hidden]}]
    return [muon, torch.optim.Adam(rest, lr, betas=(0.9, 0.99), fused=True)]
