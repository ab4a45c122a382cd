"""The blocks of a :class:`TarFlow`: each transforms a token, given the tokens before it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, scaled_dot_product_attention
from torch.special import log_ndtr, ndtri

from labkit.nets import zeroed

MAX_LOG_SCALE = 2.0  # keeps the density finite far from the training data
LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class CausalLayer(nn.Module):
    """A transformer layer in which each token sees itself and the tokens before it."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def read(self, h: Tensor, cache: Tensor | None = None) -> Tensor:
        """Map ``(B, T, width)`` to the same shape.

        With a ``cache`` ``(2, B, heads, i + 1, d_k)``, ``h`` is token ``i`` alone. Its key and
        value are written in the last place, after those of the earlier tokens.
        """
        qkv = self.qkv(self.norm(h)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        q, k, v = qkv  # each (B, heads, T, d_k)
        if cache is not None:
            cache[:, :, :, -1:] = qkv[1:]
            k, v = cache
        mixed = scaled_dot_product_attention(q, k, v, is_causal=cache is None)
        h = h + self.out(mixed.transpose(1, 2).flatten(2))
        return h + self.mlp(self.norm(h))


class AutoregressiveBlock(CausalLayer):
    r"""Shift and scale each token, by amounts that a transformer predicts from the earlier tokens.

    .. math:: z_i = (x_i - \mu_i(x_{<i})) \odot \exp(-\alpha_i(x_{<i}))

    The Jacobian is triangular, so its log-determinant is :math:`-\sum_i \alpha_i`. A new block is
    the identity.
    """

    def __init__(self, tokens: int, token_size: int, width: int, heads: int) -> None:
        embed, positions = nn.Linear(token_size, width), 0.5 * torch.randn(tokens, width)
        super().__init__(width, heads)
        self.embed, self.positions = embed, nn.Parameter(positions)
        self.head = zeroed(nn.Linear(width, 2 * token_size))

    def _predict(self, earlier: Tensor) -> tuple[Tensor, Tensor]:
        """From the first ``i`` tokens, the shifts and log-scales of the first ``i + 1``."""
        h = self.embed(pad(earlier, (0, 0, 1, 0)))  # moved one place on: no token sees itself
        h = self.read(h + self.positions[: h.shape[1]])  # (B, i + 1, width)
        shift, raw = self.head(self.norm(h)).chunk(2, dim=-1)  # each (B, i + 1, token_size)
        return shift, MAX_LOG_SCALE * torch.tanh(raw / MAX_LOG_SCALE)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map ``(B, T, token_size)`` to the same shape and its log-determinant, in one pass."""
        shift, log_scale = self._predict(x[:, :-1])
        return (x - shift) * torch.exp(-log_scale), -log_scale.sum((1, 2))

    def inverse(self, z: Tensor) -> Tensor:
        """Undo ``forward``. It takes one pass per token, since each needs those before it."""
        x = z[:, :0]
        for token in z.split(1, dim=1):
            shift, log_scale = self._predict(x)
            x = torch.cat([x, token * log_scale[:, -1:].exp() + shift[:, -1:]], dim=1)
        return x


class Mixture(NamedTuple):
    """A mixture of Gaussians for each of ``n`` pixels. Each field is ``(…, components, n)``."""

    log_weight: Tensor
    mean: Tensor
    log_scale: Tensor

    def log_density(self, x: Tensor) -> Tensor:
        """The log-density of each of ``x`` ``(…, n)``."""
        u = (x[..., None, :] - self.mean) * torch.exp(-self.log_scale)
        return (self.log_weight - self.log_scale - u.square() / 2).logsumexp(-2) - LOG_ROOT_2PI

    def to_noise(self, x: Tensor) -> Tensor:
        """The standard Gaussian number that has as much mass below it as ``x`` has."""
        u = (x[..., None, :] - self.mean) * torch.exp(-self.log_scale)
        below, above = ((self.log_weight + log_ndtr(s * u)).logsumexp(-2) for s in (1, -1))
        tail = torch.minimum(below, above).exp()  # the smaller tail has less rounding error
        z = ndtri(tail.clamp(min=torch.finfo(x.dtype).tiny))
        return torch.where(below < above, z, -z)

    def from_noise(self, z: Tensor) -> Tensor:
        """Undo ``to_noise`` for ``z`` ``(B, 1)``, by a search between the components' inverses."""
        low, high = (self.mean + self.log_scale.exp() * z[:, None]).aminmax(dim=1)
        step, marks = high - low, torch.arange(1, 8).to(z)
        for _ in range(3 + round(-math.log(torch.finfo(z.dtype).eps, 8))):
            step = step / 8  # keep the eighth of the interval in which the pixel lies
            low = low + step * (self.to_noise(low + step * marks) < z).sum(1, keepdim=True)
        return low

    def draw(self, z: Tensor, source: torch.Generator) -> Tensor:
        """Like ``from_noise(z)`` in distribution, and far quicker: it picks one component."""
        u = torch.rand(len(z), 1, 1, generator=source).to(z)
        chosen = (self.log_weight.exp().cumsum(1)[:, :-1] < u).sum(1, keepdim=True)
        return (self.mean + self.log_scale.exp() * z[:, None]).gather(1, chosen)[:, 0]


Place = Callable[[Mixture, Tensor], Tensor]


class MixtureBlock(nn.Module):
    r"""Turn each pixel into noise through the mixture of Gaussians that the pixels before predict.

    .. math:: z_j = \Phi^{-1}\big(F_j(x_j \mid x_{<j})\big)

    :math:`F_j` is the mixture's distribution function, and :math:`\Phi` a standard Gaussian's.
    With one component this is a shift and a scale. With more, a pixel can be either ink or
    background, which shifts and scales alone would need many blocks to model.

    The tokens are the patches of a square grid, whose background is −1. A transformer reads the
    earlier patches, and a masked hidden layer reads the earlier pixels of the same patch.

    Args:
        layers: The transformer's depth.
        components: The number of Gaussians for each pixel.
        hidden: The masked layer's units for each pixel of a patch.
        least_scale: The smallest standard deviation of a component.
    """

    sees: Tensor
    feeds: Tensor

    def __init__(
        self,
        tokens: int,
        token_size: int,
        width: int,
        heads: int,
        *,
        layers: int,
        components: int,
        hidden: int,
        least_scale: float,
    ) -> None:
        super().__init__()
        row = math.isqrt(tokens)
        self.lags = (1, max(row - 1, 1), row)  # the patches to the left, above right and above
        self.heads, self.components, self.hidden = heads, components, hidden
        self.least_log_scale = math.log(least_scale)
        near, units, outputs = 3 * token_size, hidden * token_size, 3 * components * token_size
        self.embed = nn.Linear(near, width)
        self.positions = nn.Parameter(0.5 * torch.randn(tokens, width))
        self.layers = nn.ModuleList(CausalLayer(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.head = zeroed(nn.Linear(width, outputs))
        self.context = nn.Linear(width + near, units)
        self.within = nn.Linear(token_size, units, bias=False)
        self.adjust = zeroed(nn.Linear(units, outputs, bias=False))
        # The units of pixel j see the pixels before j, and feed the mixtures from j on.
        pixel = torch.arange(token_size)
        owner = pixel.repeat_interleave(hidden)
        feeds = (owner <= pixel[:, None]).repeat(3 * components, 1)
        self.register_buffer("sees", pixel < owner[:, None], persistent=False)
        self.register_buffer("feeds", feeds, persistent=False)

    def _read(self, near: Tensor, at: slice, caches: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What earlier patches add to the mixtures and to the hidden units of the tokens ``at``."""
        h = self.embed(near) + self.positions[at]  # (B, T, width)
        for i, layer in enumerate(self.layers):
            h = layer.read(h, None if caches is None else caches[i])  # type: ignore[operator]
        h = self.norm(h)
        return self.head(h), self.context(torch.cat([h, near], dim=-1))

    def _mixture(self, raw: Tensor) -> Mixture:
        """Unpack ``(…, 3, components, n)``. Zeros give narrow Gaussians spread over [−1, 1]."""
        logit, mean, log_scale = raw.unbind(-3)
        start = torch.linspace(-1, 1, self.components).to(raw)[:, None]
        log_scale = (0.3 * log_scale - 1.5).clamp(min=self.least_log_scale)
        return Mixture(logit.log_softmax(-2), start + 0.3 * mean, log_scale)

    def _predict(self, x: Tensor) -> Mixture:
        """Every pixel's mixture, in one pass over ``x`` ``(B, T, token_size)``."""
        ink = x + 1
        near = torch.cat([pad(ink, (0, 0, lag, 0))[:, :-lag] for lag in self.lags], dim=-1)
        raw, units = self._read(near, slice(None))
        units = (units + linear(ink, self.within.weight * self.sees)).relu()
        raw = raw + linear(units, self.adjust.weight * self.feeds)
        return self._mixture(raw.unflatten(-1, (3, self.components, -1)))

    def log_prob(self, x: Tensor) -> Tensor:
        """The log-density ``(B,)`` of ``x`` when the output is standard noise."""
        return self._predict(x).log_density(x).sum((1, 2))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map ``(B, T, token_size)`` to the same shape and its log-determinant, in one pass."""
        mixture = self._predict(x)
        z = mixture.to_noise(x)
        return z, (mixture.log_density(x) + z.square() / 2 + LOG_ROOT_2PI).sum((1, 2))

    @torch.no_grad()
    def inverse(self, z: Tensor, place: Place = Mixture.from_noise) -> Tensor:
        """Undo ``forward``, one pixel at a time. ``place`` takes its mixture and its noise."""
        (batch, tokens, size), margin = z.shape, self.lags[-1]
        ink = z.new_zeros(batch, margin + tokens, size)  # with blank patches before the first
        d_k = self.positions.shape[1] // self.heads
        caches = z.new_empty(len(self.layers), 2, batch, self.heads, tokens, d_k)
        within = self.within.weight * self.sees
        adjust = (self.adjust.weight * self.feeds).unflatten(0, (-1, size))
        for i in range(tokens):
            near = torch.cat([ink[:, margin + i - lag, None] for lag in self.lags], dim=-1)
            raw, units = self._read(near, slice(i, i + 1), caches[..., : i + 1, :])
            raw, units, patch = raw.view(batch, -1, size), units[:, 0], ink[:, margin + i]
            for j in range(size):
                own = slice(j * self.hidden, (j + 1) * self.hidden)
                units[:, own] = (units[:, own] + patch @ within[own].T).relu()
                total = raw[..., j] + units @ adjust[:, j].T
                mixture = self._mixture(total.view(batch, 3, self.components, 1))
                patch[:, j] = place(mixture, z[:, i, j, None])[:, 0] + 1
        return ink[:, margin:] - 1
