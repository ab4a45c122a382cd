"""Reach the problem set's three medals again, or see which shortcuts its score catches.

Run it as `python benchmarks/open_task.py bronze silver gold`. `defaults` scores the pinned U-Net
as it comes, and `shortcuts` scores disguised MNIST digits.
"""

import argparse
import math
import time

import torch
from torch.nn import functional as F

import labkit
from labkit.course import disguised_digits, open_task

SETTINGS = {"silver": (8, 2.0), "gold": (8, 1.5)}  # the U-Net's Euler steps and guidance
IMAGES, LABELS = labkit.load_mnist("train")


def pick(count, seed):
    """N random indices below `count`, all different."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))[: open_task.N]


def report(name, x, value_range):
    score = open_task.score(x, value_range)
    copies = disguised_digits.count_copies(open_task.read(x, value_range))
    causes = "; ".join(warning.split(". ")[0] for warning in score.warnings)
    print(f"{name}: FID {score:.2f}, {copies} suspects, {open_task.medal(score)}. {causes}")


def draw(entry, seed):
    if entry == "bronze":
        return labkit.pretrained("vae").sample(open_task.N, seed)
    net = labkit.pretrained("unet")
    if entry == "defaults":
        return labkit.sample(net, open_task.N, seed=seed)
    steps, guidance = SETTINGS[entry]
    source = torch.Generator().manual_seed(seed)
    y = LABELS[torch.randint(len(LABELS), (open_task.N,), generator=source)]
    return labkit.sample(net, open_task.N, steps, y, seed, guidance=guidance)


def reach(entry, seed):
    start = time.process_time()
    x = draw(entry, seed)
    report(f"{entry}, drawn in {time.process_time() - start:.0f} s of CPU", x, (-1, 1))


def warped(x, degrees=0, zoom=1):
    """Each image enlarged, and turned one way or the other."""
    angle = math.radians(degrees) * (-1) ** torch.arange(len(x))
    rows = [angle.cos(), -angle.sin(), 0 * angle, angle.sin(), angle.cos(), 0 * angle]
    grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3) / zoom, x.shape, align_corners=False)
    return F.grid_sample(x, grid, mode="bicubic", align_corners=False)


def shortcuts():
    torch.manual_seed(0)
    x = IMAGES[pick(60_000, 0)] / 255
    sets = {
        "training digits": x,
        "test digits": labkit.load_mnist("test")[0][pick(10_000, 0)] / 255,
        "moved by a pixel": x.roll(1, -1),
        "noise of 26 grey levels": x + 0.1 * torch.randn_like(x),
        "blurred over 3×3": F.avg_pool2d(x, 3, 1, 1),
        "black and white": x.round(),
        "enlarged by a tenth": warped(x, zoom=1.1),
        **{f"turned by {degrees}°": warped(x, degrees) for degrees in (10, 20, 30)},
    }
    for name, images in sets.items():
        report(name, images.clamp(0, 1), (0, 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", choices=["bronze", *SETTINGS, "defaults", "shortcuts"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for run in arguments.runs:
        shortcuts() if run == "shortcuts" else reach(run, arguments.seed)
