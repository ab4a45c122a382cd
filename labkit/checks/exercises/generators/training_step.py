"""TODO F1b: one step of training, with label dropout.

An answer may draw its random numbers in any way, so it is judged by what many steps do.
"""

from typing import Any

import torch
from torch import Tensor, nn

from labkit.checks import Case, Mistake, Subject, function_exercise
from labkit.checks.exercises.generators import flow_loss as earlier
from labkit.checks.observing.facts import first_of_each, near, require, standard
from labkit.checks.observing.stand_ins import Field
from labkit.checks.observing.student_code import copied
from labkit.models.flow_matching import flow_loss

LR = 0.01


def training_step(net: nn.Module, optimiser: Any, x1: Tensor, y: Any, p_drop: float) -> float:
    """Update ``net`` once on the batch ``x1``, hiding ``y`` with probability ``p_drop``."""
    x0, t = torch.randn_like(x1), torch.rand(len(x1), device=x1.device) ** 2
    y = None if torch.rand(()) < p_drop else y
    loss = flow_loss(net, x0, x1, t, y)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


MISTAKES = [
    Mistake("t in the wrong form",
            "`flow_loss` wants one time for each example, in a floating tensor of shape (B,).",
            error=r"t must be a floating tensor|and t as \(B,\)"),
    Mistake("dropout for each example",
            "You decide for each example whether to hide its label. Our network takes all the "
            "labels or none, so draw one number for the whole batch.",
            error="can't assign a NoneType"),
    Mistake("not one pass", "A step should call `flow_loss` once, on the whole batch.",
            edit=("    optimiser.zero_grad()",
                  "    flow_loss(net, x0, x1, t, y)\n    optimiser.zero_grad()")),
    Mistake("times not squared", "Your times are uniform. Square them.", edit=(" ** 2", "")),
    Mistake("times drawn wrongly",
            "Your times are not the squares of uniform numbers on [0, 1]. `torch.rand` is "
            "uniform, and `torch.randn` is Gaussian.",
            edit=[("rand(len", "randn(len"), ("** 2", "** 0.5")]),
    Mistake("one time for the batch", "All your examples share one time. Draw one for each.",
            edit=("len(x1), device=x1.device)", "1).expand(len(x1))")),
    Mistake("noise and data swapped",
            "Your path runs from the data to the noise. `flow_loss` takes the noise first.",
            edit=("x0, x1, t, y)", "x1, x0, t, y)")),
    Mistake("noise not Gaussian",
            "Your x0 does not have mean 0 and spread 1, as the sampler's noise has. `torch.rand` "
            "is uniform, and `torch.randn` is Gaussian.",
            edit=("randn_like", ["rand_like", "zeros_like"])),
    Mistake("draws repeated",
            "You reuse random numbers. Each example of each step needs its own noise and time, so "
            "set no seed here.", edit=("    x0, t =", "    torch.manual_seed(0)\n    x0, t =")),
    Mistake("labels never hidden",
            "The network always gets its labels, so it never learns the unlabelled velocity that "
            "guidance needs.", edit=("< p_drop", "< 0")),
    Mistake("labels always hidden", "The network never gets its labels.",
            edit=("x1, t, y)", "x1, t)")),
    Mistake("dropout reversed",
            "You keep the labels with probability p_drop. That is how often to hide them.",
            edit=("< p_drop", "> p_drop")),
    Mistake("wrong dropout rate",
            "You hide the labels at another rate than p_drop. Compare it with one *uniform* "
            "number.", edit=[("< p_drop", "< 0.1"), ("rand(())", "randn(())")]),
    Mistake("a class in place of no label",
            "You hide labels by changing them, but this network has no class for that purpose. "
            "Pass None for the whole batch.",
            edit=("y = None if", "y = 0 * y if y is not None and")),
    Mistake("weights not updated",
            "The weights never move. That takes `backward` and then `step`, with no `zero_grad` "
            "between them.",
            edit=[("loss.backward()", ""), ("optimiser.step()", "optimiser.step")]),
    Mistake("gradients not cleared",
            "Each update also holds the gradients of all the earlier steps, because `backward` "
            "adds to them.", edit=("optimiser.zero_grad()", "")),
    Mistake("wrong update",
            "Your update is not one step of the given optimiser down the gradient of this batch's "
            "loss.", edit=("loss.backward()", "(-loss).backward()")),
    Mistake("loss not a float",
            "Return the loss as a Python float, which `.item()` gives. A list of tensors would "
            "keep every step's graph in memory.", edit=("loss.item()", ["loss", "None"])),
    Mistake("wrong loss returned", "The number that you return is not this batch's `flow_loss`.",
            edit=("loss.item()", "0.0")),
]  # fmt: skip


def prepare(answer: Any, case: Case) -> Subject:
    """Take many steps with a stand-in network, and note each mistake that they show."""
    (x1, y, p_drop), net, seen = case.args, Field(), list[Any]()
    optimiser = torch.optim.SGD(net.parameters(), LR)
    steps = 30 if y is None else 300  # a rate of dropout takes many steps to measure

    def record(_: Any, args: Any, named: Any, v: Tensor) -> None:
        given = dict(zip("xty", args, strict=False)) | named
        seen.append((given.get("y"), given["x"], given["t"], v, net.weight.clone()))

    net.register_forward_hook(record, with_kwargs=True)
    losses = [answer(net, optimiser, x1.clone(), copied(y), p_drop) for _ in range(steps)]
    require(len(seen) == steps and seen[0][1].shape == x1.shape, "not one pass")
    labels, *rest = zip(*seen, strict=True)
    x, t, v, weights = (torch.stack(part).detach().double() for part in rest)

    s = t.view(*t.shape, *[1] * (x1.ndim - 1))
    x0, if_swapped = (x - s * x1) / (1 - s), (x - (1 - s) * x1) / s  # from Equation F1
    swapped = standard(if_swapped[t > 0.1])
    error = (v - if_swapped + x1 if swapped else v + x0 - x1).flatten(1)
    gradients = 2 * (error * x.roll(1, -1).flatten(1)).mean(1)[:-1]  # see Field.forward
    moves = -weights.diff() / LR

    one_time, repeated = t[0].std() == 0, x0[0].std() > 0.1 and near(x0[0], x0[1], 0.01)
    times, outside = t.unique(), t.min() < 0 or t.max() > 1
    slack = 1.5 / len(times) ** 0.5  # five standard errors of their mean
    hidden = sum(given is None for given in labels) / steps
    changed = any(given is not None and not given.equal(y) for given in labels)
    floats = all(isinstance(loss, float) for loss in losses)
    facts = first_of_each(
        {
            "one time for the batch": one_time,
            "times not squared": abs(times.mean() - 1 / 2) < slack < 0.1,
            "times drawn wrongly": outside or abs(times.mean() - 1 / 3) > slack,
        },
        {
            "noise and data swapped": swapped,
            "draws repeated": repeated or (x0[0].std() > 0.1 and near(x0[0, 0], x0[0, 1], 0.01)),
            "noise not Gaussian": not standard(x0[t < 0.9]),
        },
        {
            "a class in place of no label": changed,
            "labels always hidden": y is not None and hidden == 1 and not repeated,
            "labels never hidden": hidden == 0 < p_drop and not repeated,
            "dropout reversed": y is not None and abs(hidden - (1 - p_drop)) < 0.07,
            "wrong dropout rate": y is not None and abs(hidden - p_drop) > 0.1 and not repeated,
        },
        {
            "weights not updated": not moves.any(),
            "gradients not cleared": near(moves, gradients.cumsum(0), 0.01),
            "wrong update": not near(moves, gradients, 0.01),
        },
        {
            "loss not a float": not floats,
            "wrong loss returned": floats
            and not near(torch.tensor(losses), error.square().mean(1), 0.01),
        },
    )
    return Subject(None, facts=facts)


def cases(_: Any) -> list[Case]:
    return [
        Case("labelled images", (2 + torch.randn(16, 1, 3, 4), torch.randint(1, 10, (16,)), 0.25)),
        Case("points without labels", (2 + torch.randn(64, 2), None, 0.1)),
    ]


EXERCISE = function_exercise(
    training_step,
    "TODO F1b",
    "the TODO's four steps",
    cases,
    MISTAKES,
    prepare=prepare,
    earlier=earlier.EXERCISE,
)
