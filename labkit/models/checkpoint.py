"""Save a training run between two steps, in one safetensors file, and resume from it.

It is a saved model (see ``saving``) with more in it: the tensors ``optimiser.I.PARAMETER.NAME`` and
``losses``, one per finished step, and the metadata ``settings`` and ``probe``.
"""

import copy
import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from labkit.models.saving import CHECKPOINT_FORMAT as FORMAT
from labkit.models.saving import Tensors, Unusable, check_fits, check_writable, read, under, write

TOLERANCE = 1e-3  # how far another device's rounding may move the probe


@dataclass(frozen=True)
class Checkpoint:
    """The file at ``path``, and the run that it belongs to. Another run's file is refused.

    ``probe`` gives the loss of the current weights on one fixed batch. That value is saved too.
    If it differs on resuming, the loss function or ``forward`` has been edited since. A loss
    that does not repeat under torch's CPU seed is not checked.
    """

    path: Path
    settings: dict[str, Any]
    net: nn.Module
    optimisers: Sequence[torch.optim.Optimizer]
    probe: Callable[[], float]

    def save(self, losses: list[float]) -> None:
        """Replace the file. A crash while writing leaves the previous checkpoint whole."""
        tensors = {"losses": torch.tensor(losses, dtype=torch.float64)}
        for i, optimiser in enumerate(self.optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{i}.{parameter}.{k}": v for k, v in state.items()}
        metadata = {"format": FORMAT, "settings": json.dumps(self.settings)}
        # Save the probe only if it repeats. A loss with its own randomness would never match.
        if math.isclose(value := self.probe(), self.probe(), rel_tol=1e-6):
            metadata["probe"] = repr(value)
        write(self.path, self.net, tensors, metadata)

    def restore(self) -> list[float]:
        """Load the network and the optimisers, if the file exists. Return the losses so far."""
        if not self.path.is_file():
            check_writable(self.path)
            return []
        try:
            tensors, metadata = read(self.path, FORMAT)
            for name, value in self.settings.items():
                if (was := metadata["settings"].get(name)) != value:
                    raise Unusable(f"belongs to a run with {name} {was}, not {value}")
            done, steps = len(tensors["losses"]), self.settings["steps"]
            if done < steps:  # there is more to save
                check_writable(self.path)
            self._load_network(under("net.", tensors), metadata)
        except Unusable as fault:
            raise ValueError(
                f"Cannot resume: {self.path} {fault}. "
                "To start afresh, move it or choose another path."
            ) from fault
        for i, optimiser in enumerate(self.optimisers):
            empty = optimiser.state_dict()
            parameters = empty["param_groups"][0]["params"]
            state = {p: under(f"optimiser.{i}.{p}.", tensors) for p in parameters}
            optimiser.load_state_dict(empty | {"state": state})
        run = f"a run at step {done}" if done < steps else "a finished run, so no step is trained"
        note = "Its weights replace this network's. Move it to train afresh."
        print(f"{self.path} holds {run}. {note}", file=sys.stderr)
        return tensors["losses"].tolist()

    def _load_network(self, weights: Tensors, metadata: dict[str, Any]) -> None:
        """Load the weights, unless they score another loss now than when they were saved."""
        check_fits(self.net, weights, metadata["model"])
        before = copy.deepcopy(self.net.state_dict())
        self.net.load_state_dict(weights)
        if "probe" in metadata:
            was, now = float(metadata["probe"]), self.probe()
            if not math.isclose(was, now, rel_tol=TOLERANCE):
                self.net.load_state_dict(before)
                raise Unusable(
                    "belongs to a run with another loss or another forward: on the same batch, "
                    f"its weights scored {was:.5g} then and score {now:.5g} now"
                )
