"""A transformer autoregressive flow on vectors, after TarFlow (Zhai et al. 2025)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from labkit.models.autoregressive import AutoregressiveBlock
from labkit.models.training import generator


class TarFlow(nn.Module):
    r"""An invertible map :math:`g` from vectors to Gaussian noise, and the density that it defines.

    .. math::
        &\log q(x) = \log \mathcal N(g(x); 0, I) \\
        &\quad + \log |\det \partial g / \partial x|

    A vector is cut into tokens. Autoregressive blocks transform them, and the order is reversed
    after each block, so that every token comes to depend on every other.

    Args:
        dim: The length of a vector.
        token_size: The numbers in a token; it must divide ``dim``.
        width: The transformer's width.
        depth: The number of blocks.
        heads: The number of attention heads; it must divide ``width``.
        block: Builds a block from the number of tokens, ``token_size``, ``width`` and ``heads``.

    Example:
        >>> flow = TarFlow(dim=16)
        >>> flow.log_prob(flow.sample(5)).shape
        torch.Size([5])
    """

    def __init__(
        self,
        dim: int,
        token_size: int = 8,
        width: int = 48,
        depth: int = 6,
        heads: int = 1,
        block: Callable[..., nn.Module] = AutoregressiveBlock,
    ) -> None:
        super().__init__()
        if min(dim, token_size, width, depth, heads) < 1 or dim % token_size or width % heads:
            raise ValueError(
                "Choose positive sizes, a token_size that divides dim and heads that divide width; "
                f"got {dim=}, {token_size=}, {width=}, {depth=}, {heads=}."
            )
        self.dim, self.token_size = dim, token_size
        self.blocks = nn.ModuleList(
            block(dim // token_size, token_size, width, heads) for _ in range(depth)
        )

    def _tokens(self, x: Tensor) -> Tensor:
        """Cut the flow's input into tokens ``(B, T, token_size)``."""
        if x.ndim != 2 or x.shape[1] != self.dim or not x.is_floating_point():
            raise ValueError(
                f"Pass floating-point vectors of shape (B, {self.dim}); got {x.dtype} of shape "
                f"{tuple(x.shape)}."
            )
        return x.to(next(self.parameters())).unflatten(1, (-1, self.token_size))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map ``x`` ``(B, dim)`` to noise ``(B, dim)`` and the log-determinant ``(B,)``."""
        h = self._tokens(x)
        log_det = h.new_zeros(len(h))
        for block in self.blocks:
            h, change = block(h)
            h, log_det = h.flip(1), log_det + change
        return h.flatten(1), log_det

    def inverse(self, z: Tensor) -> Tensor:
        """Map noise ``(B, dim)`` back to ``x`` ``(B, dim)``."""
        h = TarFlow._tokens(self, z)  # noise is a vector, whatever a subclass takes as x
        for block in reversed(self.blocks):
            h = block.inverse(h.flip(1))  # type: ignore[operator]
        return h.flatten(1)

    def log_prob(self, x: Tensor) -> Tensor:
        """The exact log-density in nats ``(B,)`` of ``x`` ``(B, dim)``."""
        z, log_det = self(x)
        return log_det - (z.square().sum(1) + self.dim * math.log(2 * math.pi)) / 2

    def _draw(self, z: Tensor, source: torch.Generator) -> Tensor:
        """Turn one batch of noise into samples."""
        return self.inverse(z)

    @torch.no_grad()
    def sample(self, n: int, seed: int | None = 0) -> Tensor:
        """Draw ``n`` independent samples. The same ``seed`` repeats them; ``None`` never does."""
        if n < 1:
            raise ValueError(f"Ask for at least one sample; got n={n}.")
        source = generator(seed)
        z = torch.randn(n, self.dim, generator=source)
        return torch.cat([self._draw(batch, source) for batch in z.split(512)])
