"""TODO D1: a noise-predicting diffusion model, wrapped as a velocity."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from labkit.checks import Case, Mistake, function_exercise


def as_velocity(
    eps_model: Callable[[Tensor, Tensor], Tensor], alpha_bar: Tensor, x: Tensor, t: Tensor
) -> Tensor:
    """The velocity that a noise predictor implies, by Equations D2 to D4."""
    a, s = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
    n = (t[:, None] - a / (a + s)).abs().argmin(1)
    t = t.reshape(-1, *[1] * (x.ndim - 1))
    noise = eps_model(x / (t**2 + (1 - t) ** 2).sqrt(), n)
    image = (x - (1 - t) * noise) / t
    return image - noise


def noise_model(z: Tensor, n: Tensor) -> Tensor:
    """A stand-in for a diffusion model. Neighbouring steps give quite different results."""
    if not isinstance(n, Tensor) or n.is_floating_point() or n.shape != z.shape[:1]:
        raise ValueError(f"n must be an integer tensor of shape ({len(z)},).")
    return z.roll(1, -1) / 2 + torch.sin(z + n.reshape(-1, *[1] * (z.ndim - 1)))


STEP, TIMES = "(t[:, None] - a / (a + s)).abs().argmin(1)", "a / (a + s)"
SCALE = " / (t**2 + (1 - t) ** 2).sqrt()"
ROUNDED = [f"(TIME * {last}){how}.long()" for last in (999, 1000) for how in ("", ".round()")]
MISTAKES = [
    Mistake("step in the wrong form",
            "The model takes n as an integer tensor of shape (B,): a step for each example. It is "
            "not t, a Python number, or one step for the whole batch.",
            error="n must be an integer tensor"),
    Mistake("time reversed",
            "Your step rises with t. Their step 0 is the data, and our t = 0 is noise.",
            edit=[(STEP, f"len(a) - 1 - {STEP}"), (TIMES, "s / (a + s)"),
                  (STEP, [n.replace("TIME", "t") for n in ROUNDED])]),
    Mistake("step in proportion to t",
            "You find the step by rescaling 1 − t. Their clock is not a straight line in ours.",
            edit=(STEP, [n.replace("TIME", "(1 - t)") for n in ROUNDED])),
    Mistake("wrong table of times",
            "You look t up among numbers that are not the times of Equation D2. Both weights are "
            "square roots, and the time is the data's share of their sum.",
            edit=(TIMES, ["a", "alpha_bar", "(1 - s)", "a / s", "a / (a + s**2)",
                          "alpha_bar / (alpha_bar + s)", "a / (a + (1 - a).sqrt())"])),
    Mistake("not the nearest step", "You pick a step, but not the one whose time is nearest to t.",
            edit=[(".abs()", ""), ("argmin", "argmax"),
                  (".argmin(1)", [".argmin(1) + 1", ".argmin(1) - 1"]),
                  (".abs().argmin(1)", [".lt(0).sum(1)", ".lt(0).sum(1) - 1"])]),
    Mistake("one step for the batch", "You use one step for all. Each example has its own time.",
            edit=("t[:, None]", ["t[:1].expand(len(t))[:, None]", "0 * t[:, None] + t.mean()"])),
    Mistake("t on the wrong axis",
            "Your t does not line up with the batch axis of x at every rank. It needs an axis of "
            "length 1 for each axis of x after the first.",
            edit=("(x.ndim - 1)", ["0", "1", "3"])),
    Mistake("input not rescaled", "You give the model x as it is. It was trained on another scale.",
            edit=(SCALE, "")),
    Mistake("input wrongly rescaled",
            "You rescale x, but the squares of its two weights don't then add up to 1.",
            edit=(SCALE, [SCALE.replace("/", "*"), SCALE.removesuffix(".sqrt()"), " / t",
                          " / (t**2 + (1 - t) ** 2) ** 2", " / (t**2 + (1 + t) ** 2).sqrt()"])),
    Mistake("rescaled input reused",
            "Your guess of the image starts from z. Equation D4 is on our scale, and needs x.",
            edit=("(x - ", f"(x{SCALE} - ")),
    Mistake("wrong guess of the image",
            "Your image and the noise don't mix back to x, with the weights t and 1 − t.",
            edit=[("(x - (1 - t) * noise) / t", ["(x - t * noise) / (1 - t)", "(x - t * noise) / t",
                                                 "x - (1 - t) * noise / t", "x - (1 - t) * noise",
                                                 "(x - (1 - t) * noise) / (1 - t)"]),
                  ("x - (1", "x + (1"), ("(1 - t) * noise", "noise"), (") / t", ") * t")]),
    Mistake("ε taken for the velocity", "You return the guessed noise, which is no velocity.",
            edit=("image - noise", ["noise", "-noise"])),
    Mistake("velocity not image less noise",
            "Your result is not the whole move from the guessed noise to the guessed image.",
            edit=("image - noise", ["image", "image - x", "x - noise", "image + noise"])),
    Mistake("clipped", "You clip to [−1, 1]. That suits only images, so leave it to the caller.",
            edit=("image - noise", ["image.clamp(-1, 1) - noise", "(image - noise).clamp(-1, 1)"])),
]  # fmt: skip
OTHER_SCHEDULE = Mistake(
    "schedule assumed",
    "You are right for DDPM's thousand steps only. Take the times from the `alpha_bar` passed in.",
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(shape: tuple[int, ...], steps: int, first: int, exposes: Mistake | None) -> Case:
        alpha_bar = (1 - torch.linspace(1e-4, 0.02, steps)).cumprod(0)
        chosen = alpha_bar[rng.choice(range(first, first + steps // 2), shape[0], replace=False)]
        # Just beside a step's own time, so that rescaling by that time is right too.
        t = (1 + 3e-4 * (-1) ** torch.arange(shape[0])) / (1 + (1 / chosen - 1).sqrt())
        args = noise_model, alpha_bar, torch.randn(shape), t
        return Case(f"x of shape {shape} and {steps} steps", args, 3e-3, exposes=exposes)

    yield from (case(shape, 1000, 20, None) for shape in [(5, 2), (3, 2, 4, 6), (3, 3), (2,) * 4])
    yield case((2, 3, 4), 1000, 498, None)
    yield case((4, 3), 300, 20, OTHER_SCHEDULE)


EXERCISE = function_exercise(
    as_velocity, "TODO D1", "Equations D2 to D4", cases, MISTAKES, at_once=3
)
