"""Change one thing in a network, train it briefly from several seeds, and see what it was worth.

The runs take too long for a page, so ``labkit ablate`` stores each study's results as JSON:
``format`` (1), ``method``, the FID's ``protocol``, each setting's ``runs``, and ``probes``.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from labkit.assets import load_mnist
from labkit.files import write_atomically
from labkit.harness import RefStats, fid, ref_stats
from labkit.models.flow_matching import flow_loss, sample
from labkit.models.flow_training import train_flow
from labkit.models.recipes.digit_unet import class_accuracy
from labkit.models.recipes.variants import VARIANTS, PlainAdaLN, in_context, variant
from labkit.models.training import seeded
from labkit.nets import DiT

FORMAT = 1


class Setting(NamedTuple):
    """A network to build, and how to train it."""

    build: Callable[[], nn.Module]
    steps: int = 900
    lr: float = 0.02
    batch_size: int = 32

    def train(self, seed: int, device: str = "cpu") -> tuple[nn.Module, list[float]]:
        """The trained network, and its loss at every step."""
        with seeded(seed):
            net = self.build().to(device)
        recipe: Any = {"steps": self.steps, "lr": self.lr, "batch_size": self.batch_size}
        return net, train_flow(net, *load_mnist("train"), seed=seed, **recipe)

    def probe(self) -> float:
        """The last loss of the same recipe cut to 9 steps.

        It is stored with the results. If it has changed since, so has the network or its training,
        and the results are stale.
        """
        return self._replace(steps=9).train(seed=0)[1][-1]


_dit = partial(DiT, num_classes=10)
_STRAINS = {"4 blocks": (1, 0.02), "32 blocks": (8, 0.02), "4 blocks, lr × 10": (1, 0.2)}

STUDIES: dict[str, dict[str, Setting]] = {
    "ablations": {name: Setting(partial(variant, name)) for name in VARIANTS},
    "dit": {
        "U-Net": Setting(partial(variant, "complete"), steps=450),
        "DiT": Setting(_dit, steps=450),
        "plain adaLN": Setting(partial(_dit, block=PlainAdaLN), steps=450),
        "in-context": Setting(partial(in_context, num_classes=10), steps=450),
        "patch 7": Setting(partial(_dit, patch_size=7), steps=450),
    },
    "zeros": {
        f"{strain}: {start}": Setting(partial(variant, name, depth, widths=(16, 16)), 150, lr, 16)
        for strain, (depth, lr) in _STRAINS.items()
        for start, name in [("zeros", "complete"), ("random", "no zero-initialisation")]
    },
}


@cache
def _reference() -> RefStats:
    return ref_stats(load_mnist("train")[0][:10_000])


def measure(setting: Setting, seed: int, n: int, device: str) -> dict[str, float]:
    """Train one network, and score it on ``n`` test digits and ``n`` samples."""
    net, losses = setting.train(seed, device)
    test, truth = (part[:n] for part in load_mnist("test"))
    with seeded(0), torch.no_grad():
        held_out = torch.randn(test.shape), test / 127.5 - 1, torch.rand(n), truth
        loss = flow_loss(net, *(x.to(device) for x in held_out)).item()
    y = torch.arange(n) % 10
    drawn = sample(net, n, steps=8, y=y, seed=seed)
    return {
        "first_loss": losses[0],
        "loss": loss,
        "fid": fid(drawn, _reference(), value_range=(-1, 1)).value,
        "accuracy": class_accuracy(drawn, y),
    }


def rebuild(
    path: str | Path,
    steps: int | None = None,
    seeds: int = 3,
    n: int = 1000,
    *,
    study: str = "ablations",
    device: str = "cpu",
) -> None:
    """Measure every setting of a study from each seed, and write the results."""
    runs, probes = {}, {}
    for name, setting in STUDIES[study].items():
        setting = setting._replace(steps=steps or setting.steps)
        runs[name] = [measure(setting, seed, n, device) for seed in range(seeds)]
        probes[name] = setting.probe()
    method = f"{setting.steps} training steps, {seeds} seeds; {n} guided samples of 8 steps"
    protocol = replace(_reference().protocol, n_generated=n).rows()
    record = {"format": FORMAT, "method": method, "protocol": protocol, "runs": runs}
    write_atomically(path, json.dumps(record | {"probes": probes}, indent=1) + "\n")
