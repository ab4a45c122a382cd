"""The U-Net and the DiT, each with one idea taken out or changed, for the ablations to train."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from labkit.models.recipes.digit_unet import LAYOUT
from labkit.nets import Conditioning, DiT, DiTBlock, ResBlock, UNet
from labkit.nets.adagn import modulate

VARIANTS = ["complete", "no skips", "raw t", "no zero-initialisation"]


class _RawTime(Conditioning):
    """Feeds the MLP copies of t in place of the ladder."""

    def forward(self, t: Tensor, y: Tensor | None = None) -> Tensor:
        c = self.mlp(t[:, None].expand(-1, self.dim))
        return c if y is None or self.label is None else c + self.label(y)


class _Stack(nn.ModuleList):
    """``depth`` ResBlocks in the place of one."""

    def __init__(self, first: int, width: int, *rest: int, depth: int) -> None:
        super().__init__(ResBlock(width if i else first, width, *rest) for i in range(depth))

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        for block in self:
            h = block(h, c)
        return h


def _blank_skip(block: nn.Module, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    h, c = inputs
    below, skip = h.chunk(2, dim=1)
    return torch.cat([below, torch.zeros_like(skip)], dim=1), c


def variant(name: str, depth: int = 1, **layout: Any) -> UNet:
    """The pinned U-Net's layout, changed as one of the ``VARIANTS`` says.

    All have the same parameters. ``depth`` puts that many ResBlocks in the place of each,
    and ``layout`` overrides the U-Net's arguments.
    """
    block: Any = ResBlock if depth == 1 else partial(_Stack, depth=depth)
    conditioning = _RawTime if name == "raw t" else Conditioning
    net = UNet(**LAYOUT | layout, block=block, conditioning=conditioning)
    if name == "no skips":
        for block in net.decoder:
            block.register_forward_pre_hook(_blank_skip)
    if name == "no zero-initialisation":
        kinds = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
        for layer in net.modules():
            if isinstance(layer, kinds) and not layer.weight.any():
                layer.reset_parameters()
    return net


class PlainAdaLN(DiTBlock):
    """A block with scales and shifts, but no gates and no zeroed projection."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__(dim, heads)
        self.proj = nn.Linear(dim, 4 * dim)

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        gamma1, beta1, gamma2, beta2 = self.proj(c)[:, None].chunk(4, dim=-1)
        h = h + self.attend(modulate(self.norm(h), gamma1, beta1))
        return h + self.mlp(modulate(self.norm(h), gamma2, beta2))


class _InContext(nn.Module):
    """Ordinary transformer blocks, which see ``c`` only as one more token."""

    def __init__(self, dim: int, heads: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(DiTBlock(dim, heads) for _ in range(depth))
        for block in self.blocks:
            block.proj = nn.Identity()
            block.norm, block.norm2 = nn.LayerNorm(dim), nn.LayerNorm(dim)

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        h = torch.cat([c[:, None], h], dim=1)
        block: Any
        for block in self.blocks:
            h = h + block.attend(block.norm(h))
            h = h + block.mlp(block.norm2(h))
        return h[:, 1:]


def in_context(depth: int = 4, **layout: Any) -> DiT:
    """A DiT that is told the time and the label by a token, and modulates nothing."""
    net = DiT(**layout, depth=1, block=partial(_InContext, depth=depth))
    net.proj.requires_grad_(False)  # it stays zero, so the last normalisation is a plain one
    return net
