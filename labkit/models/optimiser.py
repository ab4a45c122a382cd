"""The optimiser of ``train_flow``, built on Muon (Jordan et al. 2024).

A gradient is dominated by a few directions. Muon sets all its singular values near 1, so that the
others learn too, which counts for most in a short run. ``torch.optim.Muon`` takes no convolutions.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.9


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

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every weight that has a gradient."""
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - MOMENTUM)
                update = orthogonalised(weight.grad.lerp(average, MOMENTUM).flatten(1))
                scale = max(1, update.shape[0] / update.shape[1]) ** 0.5
                weight.sub_(update.reshape_as(weight), alpha=group["lr"] * scale)


class Optimiser:
    """Muon for the hidden matrices; Adam for biases, gains, labels and the thin outer layers."""

    def __init__(self, net: nn.Module, lr: float) -> None:
        layers = [layer for layer in net.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        hidden = {layer.weight for layer in layers if min(layer.weight.shape[:2]) >= 8}
        muon = Muon([{"params": [p for p in net.parameters() if p in hidden]}], {"lr": lr})
        rest = [{"params": [p for p in net.parameters() if p not in hidden]}]
        self.parts = [muon, torch.optim.Adam(rest, lr, betas=(0.9, 0.99), fused=True)]
        self.net, self.lr, self.number = net, lr, 0

    def prepare(self, number: int, steps: int) -> None:
        """Set the learning rate for step ``number`` of ``steps``, counted from 0.

        It makes a short climb to a plateau, then goes straight down to 0.
        """
        self.number, progress = number, (number + 0.5) / steps
        for part in self.parts:
            part.param_groups[0]["lr"] = self.lr * min(progress / 0.03, 1, (1 - progress) / 0.7)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients."""
        self.net.zero_grad(set_to_none)

    def step(self) -> None:
        """Clip the gradients and update the weights, unless that would spoil them."""
        if not nn.utils.clip_grad_norm_(self.net.parameters(), 1.0).isfinite():
            raise ValueError(
                f"The gradient is not finite at step {self.number + 1}. Run labkit.diagnose on a "
                f"new network, or start again with an lr below {self.lr}."
            )
        for part in self.parts:
            part.step()
