"""A later unit's secret exercises, written with the manual's public names alone."""

import torch
from torch import nn

from labkit.checks import Case, Field, Mistake, function_exercise, module_exercise


def midpoint(velocity, x, steps):
    h = 1 / steps
    for i in range(steps):
        t = torch.full((len(x),), i * h)
        halfway = x + h / 2 * velocity(x, t)
        x = x + h * velocity(halfway, t + h / 2)
    return x


def midpoint_cases(rng):
    return [Case(f"steps = {n}", (Field(), torch.randn(5, 2), n)) for n in (1, 3)]


MIDPOINT = function_exercise(
    midpoint,
    "TODO 1",
    "Equation 1",
    midpoint_cases,
    [
        Mistake("old time", "The second slope uses the old time.", edit=("t + h / 2", "t")),
        Mistake("whole step", "The trial step goes too far.", edit=("x + h / 2", "x + h")),
        Mistake("from halfway", "You step from the trial.", edit=("x + h *", "halfway + h *")),
        Mistake("Euler", "That is Euler's method.", edit=("halfway, t + h / 2", "x, t")),
    ],
)


class CrossAttention(nn.Module):
    def __init__(self, width, context_width, heads):
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(context_width, width)
        self.value = nn.Linear(context_width, width)
        self.out = nn.Linear(width, width)

    def forward(self, x, context):
        q, k, v = self.query(x), self.key(context), self.value(context)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (q, k, v))
        scores = q @ k.transpose(2, 3) / q.shape[-1] ** 0.5
        mixed = scores.softmax(dim=-1) @ v
        return x + self.out(mixed.transpose(1, 2).flatten(2))


def attention_cases(rng):
    return [Case("two heads", (torch.randn(3, 5, 8), torch.randn(3, 7, 6)), init=(8, 6, 2))]


ATTENTION = module_exercise(
    CrossAttention,
    "TODO 2",
    "Equation 2",
    attention_cases,
    [
        Mistake("unscaled", "The scores grow with the width.", edit=(" / q.shape[-1] ** 0.5", "")),
        Mistake("whole width", "You scale by all heads' width.", edit=("q.shape", "x.shape")),
        Mistake("wrong axis", "Your weights sum to 1 over queries.", edit=("dim=-1", "dim=-2")),
        Mistake("no residual", "The input is lost.", edit=("x + self.out", "self.out")),
    ],
    name="cross_attention",
)


def straight_path(noise, data, t):
    return (1 - t[:, None]) * noise + t[:, None] * data


def path_cases(rng):
    return [Case("a batch", (torch.randn(5, 2), torch.randn(5, 2), torch.rand(5)))]


PATH = function_exercise(straight_path, "TODO 3", "Equation 3", path_cases, ship=True)


def drawn_loss(velocity, data):
    t = torch.rand(len(data))
    noise = torch.randn_like(data)
    error = velocity(straight_path(noise, data, t), t) - (data - noise)
    return error.square().mean()


def loss_cases(rng):
    return [Case("a batch", (Field(), torch.randn(5, 2)), gradients=[0])]


LOSS = function_exercise(
    drawn_loss,
    "TODO 4",
    "Equation 4",
    loss_cases,
    [
        Mistake("normal times", "Your times leave [0, 1].", edit=("torch.rand(", "torch.randn(")),
        Mistake("backwards", "Your target is reversed.", edit=("data - noise", "noise - data")),
        Mistake("summed", "Your loss grows with the batch.", edit=(".mean()", ".sum()")),
    ],
    random=True,
    earlier=PATH,
)
