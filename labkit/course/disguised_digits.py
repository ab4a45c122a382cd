"""Finding MNIST's own digits in a set of samples, even after a light disguise.

The harness seeks near copies in features, which a blur or a shift moves far. This search works on
pixels, and covers all 70,000 training and test digits.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.assets import load_mnist
from labkit.data.pixels import Pixels

GRID = 2.0 * torch.arange(-5, 6)  # in pixels, from a figure's centre
CANDIDATES = 30  # the nearest digits, which get a closer look
CLOSE = 0.6  # a copy is this much closer to one digit than to the next
TURNS = 0, -18, 18  # in degrees; the search allows for about 10 more either side of each


def _turned(images: Tensor, degrees: float) -> Tensor:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = torch.tensor([[cos, -sin, 0], [sin, cos, 0]]).expand(len(images), 2, 3)
    grid = F.affine_grid(matrix, list(images.shape), align_corners=False)
    return F.grid_sample(images.float(), grid, align_corners=False)


def _outlines(images: Tensor) -> Tensor:
    """Each figure, blurred, on a coarse grid around its centre of mass: ``(n, 121)``, of length 1.

    A shift, noise, blur or a change of brightness hardly moves it.
    """
    x = images[:, 0].float()
    x = (x - 0.2 * x.amax((1, 2), keepdim=True)).relu() + 1e-6  # drops the background's noise
    place = torch.arange(28.0)

    def windows(profile: Tensor) -> Tensor:
        centre = profile @ place / profile.sum(1)
        return torch.exp(-((centre[:, None, None] + GRID[:, None] - place) ** 2 / 4).clamp(max=30))

    coarse = (windows(x.sum(2)) @ x @ windows(x.sum(1)).mT).flatten(1)
    return coarse / coarse.norm(dim=1, keepdim=True)


@cache
def _known() -> Tensor:
    digits = torch.cat([load_mnist(split)[0] for split in ("train", "test")])
    return torch.cat([_outlines(part) for part in digits.split(500)])


def _ratios(outlines: Tensor) -> Tensor:
    """Each outline's distance to the nearest digit, over its distance to the next."""
    near = _known()[(outlines @ _known().T).topk(CANDIDATES).indices]  # (n, CANDIDATES, 121)
    # A slight turn, stretch or slant moves an outline along its slopes times a coordinate.
    # That part of each difference is not counted.
    slopes = torch.gradient(outlines.view(-1, len(GRID), len(GRID)), dim=(1, 2))
    moves = [(slope * weight).flatten(1) for slope in slopes for weight in (1, GRID, GRID[:, None])]
    free = torch.linalg.qr(torch.stack([outlines, *moves], dim=2)).Q  # (n, 121, 7)
    gaps = near - outlines[:, None]
    first, second = (gaps - gaps @ free @ free.mT).norm(dim=2).topk(2, largest=False).values.T
    return first / second


def count_copies(images: Pixels) -> int:
    """How many ``images``, turned or not, are much closer to one MNIST digit than to any other."""
    count = 0
    for part in torch.tensor(images).split(200):
        ratios = torch.stack([_ratios(_outlines(_turned(part, turn))) for turn in TURNS])
        count += int((ratios < CLOSE).any(dim=0).sum())
    return count
