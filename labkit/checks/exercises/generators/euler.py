"""TODO F2: Euler's method."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Mistake, function_exercise
from labkit.checks.observing.stand_ins import BAD_TIME, velocity


def euler(velocity: Callable[[Tensor, Tensor], Tensor], x: Tensor, steps: int) -> Tensor:
    """Follow ``velocity(x, t)`` from t = 0 to t = 1 in equal steps (Equation F4)."""
    for k in range(steps):
        t = x.new_full((len(x),), k / steps)
        x = x + velocity(x, t) / steps
    return x


KEEP_START = {"for k": "start = x\n    for k"}
MISTAKES = [
    BAD_TIME,
    Mistake("wrong number of steps",
            "You take one step too many or too few. K steps start at t = 0, 1/K, …, (K − 1)/K.",
            edit=[("range(steps)", ["range(steps + 1)", "range(steps - 1)"]),
                  ("for k", "steps -= 1\n    for k")]),
    Mistake("returns after one step", "You stop after a step. Is `return` in the loop?",
            edit=("return x", "    return x")),
    Mistake("time taken too late",
            "You read the velocity at a later time than x has reached. Each step uses the time at "
            "its start, so the first is 0.",
            edit=("k / steps", ["(k + 1) / steps", "(k + 0.5) / steps"])),
    Mistake("times end at 1",
            "Your K times run from 0 to 1 inclusive, as `linspace(0, 1, K)` does, so they are not "
            "1/K apart. The last step starts before 1.",
            edit=("k / steps", "k / (steps - 1)")),
    Mistake("time stands still", "You ask for every velocity at t = 0.", edit=("k / steps", "0.0")),
    Mistake("step index as time", "You pass the step's number, not a time in [0, 1].",
            edit=("k / steps", "k")),
    Mistake("time runs backwards",
            "Your time falls from 1, as in diffusion papers. Here it rises from noise at 0.",
            edit=("k / steps", ["1 - k / steps", "1 - (k + 1) / steps"])),
    Mistake("step subtracted", "You move against the velocity. It points to the data.",
            edit=("x + velocity", "x - velocity")),
    Mistake("wrong step length",
            "You don't multiply the velocity by the time that one step lasts, which is the same "
            "for every step.",
            edit=("t) / steps", ["t)", "t) * steps", "t) * t[0]"])),
    Mistake("state not carried on",
            "A step of yours does not build on the one before. Each reads the velocity at the "
            "latest x, and adds its move to that x.",
            edit=[KEEP_START | {"velocity(x,": "velocity(start,"}, ("x + ", ""),
                  KEEP_START | {"x + velocity(x,": "start + velocity(start,"},
                  KEEP_START | {"x + ": "start + "}]),
    Mistake("clipped",
            "You clip to [−1, 1]. Noise and other data go beyond that, so leave it to the caller.",
            edit=[("return x", "return x.clamp(-1, 1)"),
                  ("x + velocity(x, t) / steps", "(x + velocity(x, t) / steps).clamp(-1, 1)")]),
    Mistake("whole path returned", "You return every state. Return only the last.",
            edit={"for k": "path = [x]\n    for k",
                  "return x": "    path.append(x)\n    return torch.stack(path)"}),
]  # fmt: skip
DRIFT = Mistake(
    "rounding adds a step",
    "You are right for some counts, but not for 10. Ten additions of 0.1 fall just short of 1, so "
    "a loop that waits for t to reach 1 runs once more. Count the steps instead.",
)


def cases(_: Any) -> Iterator[Case]:
    def case(shape: tuple[int, ...], steps: int, **how: Any) -> Case:
        args = velocity, torch.randn(shape), steps
        return Case(f"x of shape {shape} and steps = {steps}", args, **how)

    yield from (case((5, 2), steps, simple=True) for steps in (1, 2))
    yield from (case((5, 2), 4), case((2, 1, 4, 6), 3), case((1, 3, 2), 5))
    yield case((3, 2), 10, exposes=DRIFT)


EXERCISE = function_exercise(euler, "TODO F2", "Equation F4", cases, MISTAKES)
