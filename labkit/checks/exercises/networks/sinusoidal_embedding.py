"""TODO 1: the sinusoidal ladder."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labkit import nets
from labkit.checks import Case, Mistake, function_exercise


def formula(t: Tensor, dim: int) -> Tensor:
    if dim % 2:
        raise ValueError("dim must be even.")
    half = dim // 2
    k = torch.arange(half).double()
    omega = 10000 ** (-k / half)
    angles = 1000 * t.double()[:, None] * omega
    waves = [angles.sin(), angles.cos()]
    return torch.cat(waves, 1).float()


WAVES, CAT = "angles.sin(), angles.cos()", "torch.cat(waves, 1)"
WRONG_FACTOR = Mistake(
    "wrong factor on t",
    "You multiply t by a factor other than 1000. The 1000 stretches [0, 1] to the thousand steps "
    "that the ladder was made for, and is applied once.",
    edit=("1000 *", ["1e-3 *", "100 *", "999 *", "1e4 *", "1e6 *"]),
)
RISING = Mistake(
    "frequencies rise",
    "Your frequencies rise from 1 where they should fall. The exponent's sign is wrong, or you "
    "divide by what you should multiply by, so no rung is slow.",
    edit=("(-", "("),
)
MISTAKES = [
    Mistake("cosines first",
            "Your cosines come first. That is DiT's and guided-diffusion's order; this course "
            "puts the sines first.",
            edit=(WAVES, "angles.cos(), angles.sin()")),
    Mistake("one wave only",
            "You use only sines or only cosines. Each rung needs both, because one alone takes "
            "the same value at two points of every turn.",
            edit=[(".cos", ".sin"), (".sin", ".cos"), (WAVES, ["angles.sin()", "angles.cos()"])]),
    Mistake("interleaved",
            "You alternate sines and cosines, as the original Transformer does. This course puts "
            "all the sines in one block, then all the cosines.",
            edit=(CAT, "torch.stack(waves, 2).flatten(1)")),
    Mistake("joined on the wrong axis",
            "Your sines and cosines are not side by side in one row per time. They share the "
            "feature axis, so that the result is (B, dim).",
            edit=(CAT, ["torch.cat(waves)", "torch.stack(waves, 1)", "torch.stack(waves, 2)",
                        "sum(waves)", f"{CAT}.T"])),
    Mistake("embedding rescaled",
            "You rescale the finished embedding. Its entries are plain sines and cosines; any "
            "factor belongs inside them.",
            edit=(".float()", [".float() / half**0.5", ".float() * 1000"])),
    Mistake("factor 1000 missing",
            "Your angles lack the factor 1000. Code written for integer steps needs none, but our "
            "t stops at 1, so even your fastest rung turns only one radian.",
            edit=("1000 * ", "")),
    WRONG_FACTOR,
    Mistake("π in the angle",
            "Your angles carry a factor of π or 2π, or are taken for degrees. Each ω is already "
            "in radians.",
            edit=("* omega", [f"* omega * math.pi{rest}" for rest in ("", " * 2", " / 180")])),
    Mistake("time reversed",
            "You embed 1 − t. Diffusion papers count backwards, but here t goes in as it is: 0 is "
            "noise and 1 is data.",
            edit=("t.double()", "(1 - t.double())")),
    Mistake("time rounded to steps",
            "You round the time down to a whole step. Here t is continuous, and nearby times must "
            "get different embeddings.",
            edit=("1000 * t.double()", "(1000 * t.double() + 1e-4).floor()")),
    Mistake("wrong base",
            "Your frequencies fall with a base other than 10000. The 1000 multiplies t and the "
            "10000 sets the slowest rung; written with `exp`, it needs the natural logarithm.",
            edit=("10000", ["1e3", "1e5", "math.exp(4)", "math.exp(math.log2(1e4))"])),
    RISING,
    Mistake("k starts at 1",
            "You count the rungs from 1, so the fastest is missing. The first has k = 0 and ω = "
            "1.",
            edit=("arange(half)", "arange(1, half + 1)")),
    Mistake("half − 1 in the exponent",
            "Your exponent divides by half − 1, as DDPM's code and a `linspace` from 0 to 1 do. "
            "This course divides by half, so the last rung stops just short of 1/10000.",
            edit=("/ half", "/ (half - 1)")),
    Mistake("dim in the exponent",
            "Your exponent divides k by dim. There are only dim/2 rungs, so your ladder ends near "
            "1/100 and has no slow rungs.",
            edit=("/ half", "/ dim")),
    Mistake("exponent too steep",
            "Your exponent falls too fast: k is doubled, or never divided by the number of rungs. "
            "Most of your rungs then hardly move.",
            edit=(" / half", [" * 2 / half", ""])),
    Mistake("integer division in the exponent",
            "All your rungs have the same frequency. The exponent is a fraction, which `//` or an "
            "integer dtype rounds away.",
            edit=("k / half", "(k // half)")),
    Mistake("dim rungs",
            "You make dim frequencies, so the result is twice too wide. Each gives a sine and a "
            "cosine.",
            edit=("arange(half)", "arange(dim)")),
    Mistake("rungs reversed",
            "Your rungs run from slow to fast. The fastest, with ω = 1, comes first.",
            edit=("* omega", "* omega.flip(0)")),
    Mistake("evenly spaced frequencies",
            "Your frequencies are evenly spaced. They must fall by a constant ratio, so that "
            "every time scale gets the same number of rungs.",
            edit=("10000 ** (-k / half)", "torch.linspace(1, 1e-4, half)")),
    Mistake("no outer product",
            "Your code pairs times with frequencies one to one. Every time needs every frequency: "
            "give t an axis of its own, so that the angles are (B, dim/2).",
            error=r"size of tensor a \((6|3)\) must match the size of tensor b \((6|3)\)"),
]  # fmt: skip
ODD_DIM = Mistake(
    "odd dim not refused",
    "An odd dim must be refused, with a ValueError or an `assert`. Every rung gives a sine and a "
    "cosine, so padding or dropping a column would hide the caller's slip.",
)
ONE_TIME = Mistake(
    "batch of one mishandled",
    "Your code is right for several times and not for one, where the result must still be (1, "
    "dim). A bare `squeeze()` removes the batch axis too.",
)


def _case(times: list[float], dim: int, **options: Any) -> Case:
    t = torch.tensor(times, dtype=torch.float32)
    # Float32 angles near 1000 are only good to about 1e-4.
    return Case(f"t = {times} and dim = {dim}", (t, dim), 2e-3, 1, **options)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for t, dim in [(0, 2), (0, 4), (0.001, 2), (0.001, 4)]:
        yield _case([t], dim, simple=True)
    yield _case([0, 0.0004, 0.0317], 12)
    yield _case([*rng.uniform(size=3).round(4).tolist(), 1], 8)
    yield from (_case([0.5, 0.0123], 128), _case([0.75, 0.1], 6))
    yield _case([0.3], 10, exposes=ONE_TIME)
    for mistake in (WRONG_FACTOR, RISING):  # rounding scrambles huge angles, unless t is tiny
        yield _case([0, 3e-7, 2e-5, 1e-4], 12, clue=True, exposes=mistake)
    yield from (_case([0.2, 0.4, 0.6, 0.8], dim, refused=True, exposes=ODD_DIM) for dim in (7, 33))


WHERE = "Equation 4 of the lecture"
EXERCISE = function_exercise(
    nets.sinusoidal_embedding, "TODO 1", WHERE, cases, MISTAKES, formula, ("embedding",), at_once=3
)
