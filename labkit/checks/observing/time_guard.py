"""Try the check on t in any network's ``forward(x, t)``: what it accepts, and what it refuses."""

from typing import Any

import torch
from torch import Tensor

from labkit.checks.exercise import Case, Mistake, Subject
from labkit.checks.observing.student_code import crashes
from labkit.checks.observing.wiring import given_layers, wire

MISTAKES = [
    Mistake("t not checked",
            "Your forward does not check t: it accepts integer steps, wrong shapes and times "
            "outside [0, 1]. Such slips give no error later, only a network that learns the wrong "
            "thing."),
    Mistake("integer t accepted",
            "Your check on t lets through one that is not floating point. Integer steps come from "
            "diffusion code, which counts the other way, so they must be refused and not "
            "converted."),
    Mistake("shape of t not checked",
            "Your check lets through a t whose shape is not (B,). There is exactly one time per "
            "image; any other shape might broadcast silently, so it must be refused and not "
            "reshaped."),
    Mistake("range of t not checked",
            "Your check lets through a batch in which a time lies outside [0, 1]. That is how a "
            "step count slips in unseen, so one such time, at either end, must be refused and not "
            "clamped."),
    Mistake("wrong kind of error",
            "Your forward stops on a bad t, but not with a ValueError, a TypeError or an "
            "`assert`. Those are how a function tells its caller that an argument is at fault."),
    Mistake("NaN t accepted",
            "Your forward accepts a t that holds NaN. Every comparison with NaN is false, so it "
            "slips through a test for being outside the range."),
    Mistake("t not checked to be a tensor",
            "Given a t that is not a tensor, your forward does not refuse it cleanly. Test its "
            "type first: a plain number has no `shape` or `dtype` for the other tests to read."),
    Mistake("valid t refused",
            "Your own check refuses a valid t: a floating (B,) tensor in [0, 1]. One of its "
            "conditions is the wrong way round, or compares with the wrong thing."),
    Mistake("only float32 accepted",
            "Your forward fails on a float64 network with float64 inputs. Any floating dtype is a "
            "valid t."),
]  # fmt: skip
#: What to call the two cases that :func:`prepare` takes. The argument of each is three images.
VALID, BAD = "a valid t", "a bad t"
GOOD = torch.tensor([0.2, 0.5, 0.9])
TWICE = GOOD.repeat(2)
BAD_TIMES: dict[str, list[Any]] = {
    "integer t accepted": [torch.tensor([0, 1, 1]), torch.tensor([1, 0, 1]).int(), GOOD > 0.3],
    "shape of t not checked": [GOOD.view(3, 1, 1, 1), GOOD[:, None], GOOD[:1], GOOD[0], TWICE],
    "range of t not checked": [torch.tensor([0.2, bad, 0.9]) for bad in (500.0, 1.0001, -0.0001)],
    "NaN t accepted": [torch.tensor([0.2, torch.nan, 0.9])],
    "t not checked to be a tensor": [0.5, [0.2, 0.5, 0.9]],
}


def prepare(answer: Any, skeleton: type, case: Case) -> Subject:
    """Find the facts with a ``conditioning`` that takes any t, so a refusal is the student's."""
    (x,), net = case.args, wire(answer, case, given_layers(skeleton, case, stand_ins=True))
    if crashes(net, (x, GOOD)):  # stand-ins fail asserts on shapes, so try the real layers
        layers = skeleton(*case.init)
        condition = layers.conditioning.forward
        layers.conditioning.forward = lambda *_, **__: condition(GOOD)
        real = wire(answer, case, layers)
        net = net if crashes(real, (x, GOOD)) else real
    find = _on_valid_times if case.about == VALID else _on_bad_times
    return Subject(None, facts=find(net, x))


def _on_valid_times(net: Any, x: Tensor) -> dict[str, Any]:
    if crash := crashes(net, (x, GOOD)):
        refused = crash.deliberate and "t" in crash.summary.split()
        return {"valid t refused": refused and crash.evidence}
    crash = crashes(net.double(), (x.double(), GOOD.double()))
    return {"only float32 accepted": crash is not None and crash.deliberate and crash.evidence}


def _on_bad_times(net: Any, x: Tensor) -> dict[str, Any]:
    net.conditioning.reached = False
    miswired = crashes(net, (x, GOOD))
    if miswired and (miswired.deliberate or not net.conditioning.reached):
        return {}  # a good t never gets past the student's check, so refusing a bad one is no sign
    missed = []
    for title, t in ((title, t) for title, times in BAD_TIMES.items() for t in times):
        about = f"t of shape {tuple(t.shape)}" if title.startswith("shape") else f"t = {t!r}"
        crash = crashes(net, (x, t))
        if not crash or (miswired and crash.summary == miswired.summary):
            missed.append((title, f"accepted, for {len(x)} images: {about}"))
        elif not crash.refusal:
            title = "wrong kind of error" if crash.deliberate else title
            missed.append((title, f"for {about}:\n{crash.evidence}"))
    if [title for title, _ in missed] == [k for k, times in BAD_TIMES.items() for _ in times]:
        return {"t not checked": True}
    facts = dict(reversed(missed))  # keeps each title's first evidence
    if "range of t not checked" in facts:  # a range check that is written well refuses NaN too
        facts.pop("NaN t accepted", None)
    return dict(reversed(facts.items()))
