"""TODO P4: the VAE's training loop."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labkit.assets import load_mnist
from labkit.checks import Case, Mistake, Subject, function_exercise
from labkit.checks.observing.facts import require


@cache
def _digits() -> Tensor:
    return load_mnist("train")[0]


def train(vae: Any, steps: int = 1000, batch_size: int = 64, lr: float = 4e-3) -> None:
    """Raise ``vae.bound`` on random batches of the training digits, by Adam."""
    images = _digits()
    optimiser = torch.optim.Adam(vae.parameters(), lr)
    for _ in range(steps):
        batch = images[torch.randint(len(images), (batch_size,))]
        loss = -vae.bound(batch).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


class StandIn(nn.Module):
    """A VAE with three weights. Its bound depends on the number of calls, and not on the batch."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = (nn.ParameterList([torch.zeros(n)]) for n in (1, 2))
        self.batches = list[Tensor]()

    @property
    def weight(self) -> Tensor:
        """The encoder's weight, and then the decoder's two."""
        return torch.cat([*self.encoder, *self.decoder])

    def bound(self, batch: Tensor) -> Tensor:
        """One number for each image."""
        self.batches.append(batch)
        best = 1 + 2 * torch.sin(torch.arange(1, 4) * len(self.batches))
        return -(self.weight - best).square().sum().expand(len(batch))


MISTAKES = [
    Mistake("loss not one number", "`backward` needs one number. Take the mean of the bounds.",
            error="scalar outputs"),
    Mistake("bound lowered",
            "An optimiser lowers its loss, so your loop makes the bound worse. The loss is minus "
            "the bound.", edit=("-vae", "vae")),
    Mistake("gradients not cleared",
            "Each update also holds the gradients of all the earlier steps, because `backward` "
            "adds to them.", edit=("optimiser.zero_grad()", "")),
    Mistake("weights not updated",
            "The weights never move. That takes `backward` and then `step`, with no `zero_grad` "
            "between them, on the `vae` that you are given.", edit=("optimiser.step()", "")),
    Mistake("half of the model trained", "Your optimiser needs both the encoder and the decoder.",
            edit=("vae.parameters", ["vae.encoder.parameters", "vae.decoder.parameters"])),
    Mistake("update outside the loop", "You update the weights once, after the loop has ended.",
            edit=("    optimiser.step()", "optimiser.step()")),
    Mistake("new optimiser at each step",
            "You make Adam inside the loop, so it forgets its running averages.",
            edit=("optimiser.zero_grad()",
                  "(optimiser := torch.optim.Adam(vae.parameters(), lr)).zero_grad()")),
    Mistake("not Adam", "You take plain gradient steps. Use Adam.",
            edit=("optim.Adam", "optim.SGD")),
    Mistake("learning rate ignored", "Your optimiser does not get the argument `lr`.",
            edit=("(), lr)", ["())", "(), 4e-3)"])),
    Mistake("wrong number of steps", "You must call `vae.bound` once in each of `steps` steps.",
            edit=("range(steps)", "range(1, steps)")),
    Mistake("wrong batch size", "Each batch must hold `batch_size` images.",
            edit=("(batch_size,)", "(64,)")),
    Mistake("batch rescaled", "`bound` takes the uint8 images as they are, and scales them itself.",
            edit=("bound(batch)", "bound(batch / 255)")),
    Mistake("batches not random",
            "Your batches repeat, or come in order. Draw each afresh from all the images.",
            edit=[("torch.randint(len(images), (batch_size,))", "torch.arange(batch_size)"),
                  ("randint(len(images)", "randint(batch_size")]),
]  # fmt: skip


def prepare(answer: Any, case: Case) -> Subject:
    """Train the stand-in. The result is its weights, and the facts are about its batches."""
    vae, (steps, batch_size, lr) = StandIn(), case.args
    answer(vae, steps=steps, batch_size=batch_size, lr=lr)
    require(len(vae.batches) in (0, steps), "wrong number of steps")
    require(vae.weight.any(), "weights not updated")
    seen, first = torch.cat(vae.batches).flatten(1), vae.batches[0]
    in_order = first.equal(_digits()[: len(first)])
    facts = {
        "wrong batch size": len(first) != batch_size,
        "batch rescaled": bool(first.max() <= 1),
        "batches not random": in_order or len(seen.unique(dim=0)) < 0.8 * len(seen),
    }
    return Subject(lambda *_: vae.weight.detach(), facts=facts)


def cases(rng: np.random.Generator) -> list[Case]:
    settings = [(8, 5, int(rng.integers(30, 70)) / 1000), (12, 3, 0.1)]
    return [Case(f"steps = {s[0]} and lr = {s[2]}", s, tolerance=0.02) for s in settings]


EXERCISE = function_exercise(
    train,
    "TODO P4",
    "the TODO",
    cases,
    MISTAKES,
    parts=("trained weights",),
    name="vae_training",
    prepare=prepare,
)
