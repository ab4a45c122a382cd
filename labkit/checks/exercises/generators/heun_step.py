"""TODO D2: one step of Heun's method."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from labkit.checks import Case, Mistake, Subject, function_exercise
from labkit.checks.observing.stand_ins import BAD_TIME, velocity


def heun_step(
    velocity: Callable[[Tensor, Tensor], Tensor], x: Tensor, t: Tensor, h: float
) -> Tensor:
    """Move by the average of the velocities at both ends of an Euler step (Equation D6)."""
    first = velocity(x, t)
    trial = x + h * first
    second = velocity(trial, t + h)
    return x + h * (first + second) / 2


AVERAGE = "(first + second) / 2"
MISTAKES = [
    BAD_TIME,
    Mistake("Euler's step", "You move by the first velocity alone, which is Euler's method.",
            edit=(AVERAGE, "first")),
    Mistake("second velocity alone", "You move by the second velocity, not by the average of both.",
            edit=(AVERAGE, "second")),
    Mistake("midpoint method",
            "You move by the velocity halfway along. That is a good method, but it is not Heun's.",
            edit={"h * first": "h / 2 * first", "t + h": "t + h / 2", AVERAGE: "second"}),
    Mistake("time not advanced", "You read the second velocity at t, though the trial ends later.",
            edit=("t + h", "t")),
    Mistake("wrong time for the trial",
            "You read the second velocity at another time than the trial has reached. Our time "
            "rises, by the length of the step.",
            edit=("t + h", ["t - h", "t + h / 2", "t + 1", "t + 2 * h", "t * h"])),
    Mistake("time advanced too soon", "You read the first velocity at the end of the step.",
            edit=("(x, t)", "(x, t + h)")),
    Mistake("trial not used", "You read the second velocity at x, not where the trial ends.",
            edit=("(trial,", "(x,")),
    Mistake("wrong trial", "Your trial is not one whole Euler step from x.",
            edit=("x + h * first", ["x + first", "x + h / 2 * first", "x - h * first", "h * first",
                                    "first", "x + h"])),
    Mistake("moves on from the trial", "You add the move to the trial's end. Go back to x first.",
            edit=("return x", "return trial")),
    Mistake("not the average", "You don't weight the two velocities by a half each.",
            edit=(AVERAGE, ["(first + second)", "(first + second / 2)", "(first - second) / 2",
                            "(second - first) / 2", "(first / 2 + second)"])),
    Mistake("brackets missing", "Your h and your half don't both reach both velocities.",
            edit=(AVERAGE, ["first + second / 2", "first / 2 + second / 2"])),
    Mistake("step length missing", "You don't multiply the average velocity by h.",
            edit=("h * (", "(")),
    Mistake("step subtracted", "You move against the velocity. It points to the data.",
            edit=[("return x +", "return x -"),
                  {"return x +": "return x -", "x + h * first": "x - h * first"}]),
    Mistake("only the move", "You return the move, or its velocity. Return where it takes x.",
            edit=[("return x + h *", "return"), ("return x +", "return")]),
    Mistake("clipped",
            "You clip to [−1, 1]. Noise and other data go beyond that, so leave it to the caller.",
            edit=[{"return x": "return (x", "/ 2": "/ 2).clamp(-1, 1)"},
                  ("(trial,", "(trial.clamp(-1, 1),")]),
    Mistake("too many calls",
            "You call `velocity` more than twice. Calls are what a sampler pays for, so keep the "
            "first velocity, and use it again."),
]  # fmt: skip


def prepare(answer: Any, case: Case) -> Subject:
    """Count the answer's calls to the velocity."""
    calls = []

    def counted(x: Tensor, t: Tensor) -> Tensor:
        calls.append(t)
        return velocity(x, t)

    _, x, t, h = case.args
    with suppress(Exception):  # the check's own call reports it
        answer(counted, x.clone(), t.clone(), h)
    return Subject(answer, facts={"too many calls": len(calls) > 2})


def cases(_: Any) -> Iterator[Case]:
    for shape, h in [((5, 2), 0.3), ((3, 1, 4, 6), 0.125), ((1, 3, 2), 0.4)]:
        args = velocity, 2 * torch.randn(shape), torch.rand(shape[0]) / 2, h
        yield Case(f"x of shape {shape} and h = {h}", args)


EXERCISE = function_exercise(heun_step, "TODO D2", "Equation D6", cases, MISTAKES, prepare=prepare)
