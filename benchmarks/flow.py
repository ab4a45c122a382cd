"""The chapter's flow: its step beside a busy core, and its FID beside diffusers' at equal time.

Run ``make bench-flow``, or name a part: ``.venv-peers/bin/python benchmarks/flow.py busy``.
It prints Markdown tables.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from diffusers import UNet2DModel
from torch import nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from labkit import DiT, UNet, fid, load_mnist, ref_stats, sample, train_flow
from labkit.models import thread_count
from labkit.models.recipes.digit_unet import LAYOUT, class_accuracy
from labkit.models.training import seeded


class Peer(nn.Module):
    """UNet2DModel behind the course's signature, with scale-and-shift conditioning as ours has."""

    num_classes = 10

    def __init__(self, patch_size):
        super().__init__()
        self.patch_size = patch_size
        self.net = UNet2DModel(
            in_channels=patch_size**2,
            out_channels=patch_size**2,
            block_out_channels=tuple(LAYOUT["widths"]),
            down_block_types=("DownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "UpBlock2D"),
            layers_per_block=1,
            norm_num_groups=8,
            attention_head_dim=16,
            resnet_time_scale_shift="scale_shift",
            num_class_embeds=self.num_classes + 1,  # the last one stands for no label
        )

    def forward(self, x, t, y=None):
        y = torch.full((len(x),), self.num_classes) if y is None else y
        patches = pixel_unshuffle(x, self.patch_size)
        return pixel_shuffle(self.net(patches, 1000 * t, y).sample, self.patch_size)


def train(build, data, seed=0, **recipe):
    """A trained network, and the clock before the first step and after each."""
    with seeded(seed):
        net = build()
    clock = [time.perf_counter()]
    train_flow(net, *data, seed=seed, **recipe, watch=lambda _: clock.append(time.perf_counter()))
    return net, np.array(clock) - clock[0]


def pace(build, data, steps=30, **recipe):
    """Seconds a step, once the first ones have warmed the kernels up."""
    return np.diff(train(build, data, steps=steps, **recipe)[1])[5:].mean()


def busy(args):
    """The time of a training step, idle and while another process keeps one core busy."""
    step = partial(pace, partial(UNet, **LAYOUT), load_mnist("test"), steps=60)
    idle = step()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            shared = step()
            with patch.object(thread_count, "WINDOW", float("inf")):
                fixed = step()
        finally:
            other.kill()
    print("| machine | ms a step | over idle |\n|---|--:|--:|")
    rows = {"idle": idle, "one core busy": shared, "one core busy, threads fixed": fixed}
    for name, seconds in rows.items():
        print(f"| {name} | {1000 * seconds:.0f} | {seconds / idle:.2f} |")
    print()


def race(args):
    """Train ours, then each rival for as many steps as fill the time that ours took."""
    data, y = load_mnist("train"), torch.arange(args.samples) % 10
    ref = ref_stats(data[0][:10_000])
    print("| network | seed | parameters | steps | seconds | FID | class accuracy |")
    print("|---" * 7 + "|")

    def row(name, seed, net, clock):
        drawn = sample(net, len(y), steps=10, y=y, seed=seed)
        score, accuracy = fid(drawn, ref, value_range=(-1, 1)).value, class_accuracy(drawn, y)
        size = sum(p.numel() for p in net.parameters())
        cost = f"{size:,} | {len(clock) - 1} | {clock[-1]:.0f}"
        print(f"| {name} | {seed} | {cost} | {score:.2f} | {accuracy:.1%} |", flush=True)
        return score

    ours, scores = partial(UNet, **LAYOUT), {name: [] for name in ["labkit", *args.rivals]}
    for seed in range(args.seeds):
        net, clock = train(ours, data, seed, steps=args.steps)
        scores["labkit"].append(row("labkit", seed, net, clock))
        for name in args.rivals:
            steps = round(clock[-1] / pace(RIVALS[name], data))
            scores[name].append(row(name, seed, *train(RIVALS[name], data, seed, steps=steps)))
    for name in args.rivals:
        print(f"Our mean FID over {name}: {np.mean(scores['labkit']) / np.mean(scores[name]):.2f}")


RIVALS = {
    "diffusers": partial(Peer, 1),
    "diffusers-patches": partial(Peer, 2),
    "dit": partial(DiT, num_classes=10),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["busy", "race"])
    parser.add_argument("--steps", type=int, default=450, help="our training steps")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS))
    args = parser.parse_args()
    for part in (busy, race):
        if args.part in (None, part.__name__):
            part(args)
