"""What two layers do to a real digit: AdaGN to its channels, and the DiT to its patches."""

from collections.abc import Mapping

import torch
from matplotlib.figure import Figure
from torch import Tensor

from labkit.figures.style import DIAGRAM_WIDTH, ORANGE, new_figure, styled
from labkit.nets import AdaGN, DiT


@styled
@torch.no_grad()
def adagn(layer: AdaGN, h: Tensor, vectors: Mapping[str, Tensor]) -> Figure:
    """The channels of ``h`` ``(1, C, H, W)``: normalised, then steered by each named ``(1, d)``."""
    rows = {"GN$(h)$": layer.norm(h)} | {name: layer(h, c) for name, c in vectors.items()}
    figure = new_figure(1.25 * len(rows) + 0.3, DIAGRAM_WIDTH)
    grid = figure.subplots(len(rows), h.shape[1], squeeze=False)
    for axes, (name, maps) in zip(grid, rows.items(), strict=True):
        for channel, ax in enumerate(axes):
            image = ax.imshow(maps[0, channel], cmap="Blues", vmin=-3, vmax=5)
            ax.set(xticks=[], yticks=[], frame_on=False)
            if name in vectors:
                gamma, beta = layer.proj(vectors[name]).view(2, -1)[:, channel]
                ax.set_title(f"×{1 + gamma:z.1f}  {beta:+z.1f}".replace("-", "−"), size=9.5)
            else:
                ax.set_title(f"channel {channel + 1}", size=9.5)
        axes[0].set_ylabel(name)
    figure.colorbar(image, ax=grid, location="bottom", aspect=40, pad=0.02, label="feature value")
    return figure


@styled
@torch.no_grad()
def tokens(dit: DiT, image: Tensor, marked: int) -> Figure:
    """``image`` ``(1, 1, H, H)`` on its way to tokens, following the patch numbered ``marked``."""
    side, across = dit.patch_size, dit.image_size // dit.patch_size
    patches = torch.nn.functional.unfold(image, side, stride=side)[0]  # (side², T)
    vectors = dit.patchify(image)[0].flatten(1) + dit.positions.T  # (dim, T)
    figure = new_figure(4.5, DIAGRAM_WIDTH)
    top, middle, bottom = figure.subplots(3, height_ratios=[1.7, 0.6, 1])
    top.imshow(image[0, 0], cmap="gray_r", extent=(0, across, across, 0))
    top.set(xticks=range(across + 1), yticks=range(across + 1))
    top.tick_params(length=0, labelbottom=False, labelleft=False)
    top.grid(linestyle="-")
    top.set_xlabel(f"{across**2} patches")
    top.set_title(f"Cut the image into {side}×{side} patches")
    top.bar(marked % across + 0.5, 1, 1, marked // across, fill=False, ec=ORANGE, lw=2, zorder=3)
    middle.imshow(patches, cmap="gray_r", aspect="auto")
    middle.set(title="Unroll each into a column", ylabel=f"{len(patches)} pixels", xticks=[])
    bottom.imshow(vectors, cmap="Blues", aspect="auto")
    bottom.set(title="Map it linearly, and add its position's code", xlabel="token")
    bottom.set_ylabel(f"{len(vectors)} features")
    for ax in (middle, bottom):
        ax.axvspan(marked - 0.5, marked + 0.5, fill=False, ec=ORANGE, lw=2)
        ax.set_yticks([])
    return figure
