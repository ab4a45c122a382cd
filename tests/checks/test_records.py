"""Exercises that students get as a ``.checks.json`` file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from labkit.checks import EXERCISES, Case, Mistake, function_exercise, module_exercise, verdict
from labkit.checks.records.checks_file import from_records, read_exercises, record
from labkit.checks.records.evidence import Witness, confirm, request
from labkit.checks.records.shipping import secrets_of
from labkit.checks.records.vetting import vet, vetted_record

RATE = 3


def decay(x):
    return -RATE * torch.tanh(x)


def step(f, x):
    return x + 0.1 * f(x)


def two_steps(f, x):
    return step(f, step(f, x))


def noised(net, x):
    t, noise = torch.rand(len(x), 1), torch.randn_like(x)
    return net(t * x + noise).mean()


class Gate(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.value, self.gate = nn.Linear(dim, dim), nn.Linear(dim, dim)
        nn.init.zeros_(self.gate.weight)

    def forward(self, x):
        return self.value(x) * self.gate(x).sigmoid()


class TheirGate(nn.Module):
    def __init__(self, dim, start=nn.init.zeros_, squash=torch.sigmoid, cut=torch.clone):
        super().__init__()
        self.b, self.a, self.squash, self.cut = (
            nn.Linear(dim, dim),
            nn.Linear(dim, dim),
            squash,
            cut,
        )
        start(self.b.weight)

    def forward(self, x):
        return self.cut(self.a(x)) * self.squash(self.b(x))


def fields(rng):
    return [Case("a field", (decay, torch.randn(3, 2)))]


def networks(rng):
    net = nn.Sequential(nn.Linear(2, 3), nn.Tanh())
    return [Case("a network", (net, torch.randn(4, 2)), gradients=[0])]


STEP = function_exercise(
    step,
    "TODO 1",
    "Equation 1",
    fields,
    [Mistake("back", "Back.", edit=("x +", "x -")), Mistake("long", "Long.", edit=("0.1", "1"))],
)
TWO = function_exercise(two_steps, "TODO 2", "Equation 2", fields, earlier=STEP)
NOISED = function_exercise(
    noised,
    "TODO 3",
    "Equation 3",
    networks,
    [Mistake("one time", "One time.", edit=("len(x), 1", "1"))],
    random=True,
)
GATE = module_exercise(
    Gate,
    "TODO 4",
    "Equation 4",
    lambda rng: [Case("a batch", (torch.randn(2, 3),), init=(3,))],
    [
        Mistake("tanh", "Tanh.", edit=("sigmoid", "tanh")),
        Mistake("not zeroed", "Not zeroed.", edit=("nn.init.zeros_", "")),
    ],
)


def handed_out(*exercises):
    secrets = secrets_of(exercises)
    for exercise in exercises:
        vet(exercise, secrets)
    text = json.dumps([vetted_record(exercise, secrets) for exercise in exercises])
    return from_records(json.loads(text)), text


@pytest.fixture(scope="module")
def theirs():
    exercises, text = handed_out(STEP, TWO, NOISED, GATE)
    assert not any(secret in text for secret in ("0.1 *", "step(f", "randn_like", "sigmoid"))
    return exercises


def test_a_function_can_be_an_argument_and_two_mistakes_are_named(theirs):
    assert verdict(theirs["step"], lambda f, x: x + f(x) / 10).state == "passed"
    assert verdict(theirs["step"], lambda f, x: x - f(x)).mistakes == ["back", "long"]


def test_random_draws_may_come_in_another_order(theirs):
    def answer(net, x, times=4, cut=torch.clone):
        noise = torch.randn(x.shape)
        return cut(net(noise + torch.rand(times)[:, None] * x)).mean()

    assert verdict(theirs["noised"], answer).state == "passed"
    assert verdict(theirs["noised"], lambda net, x: answer(net, x, 1)).mistake == "one time"
    cut = verdict(theirs["noised"], lambda net, x: answer(net, x, cut=torch.detach))
    assert cut.mistake == "gradient cut"
    with pytest.raises(ValueError, match="Pass random=True"):
        vet(replace(NOISED, random=False))


@pytest.mark.parametrize(
    ("mistake", "options"),
    [
        (None, {}),
        ("tanh", {"squash": torch.tanh}),
        ("not zeroed", {"start": nn.init.normal_}),
        ("tanh; not zeroed", {"squash": torch.tanh, "start": nn.init.normal_}),
        ("gradient cut", {"cut": torch.detach}),
    ],
)
def test_a_module_is_judged_alike_by_the_student_and_the_marker(theirs, mistake, options):
    def answer(dim):
        return TheirGate(dim, **options)

    sent = json.loads(json.dumps(request(GATE, [Gate])))
    local, evidence = Witness([sent]).examine("Gate", answer)
    marked = confirm(GATE, local, json.loads(json.dumps(evidence)))
    assert marked == verdict(theirs["Gate"], answer) == verdict(GATE, answer)
    assert (marked.mistake, marked.state == "passed") == (mistake, not mistake)
    assert marked.slips == len(marked.mistakes)


@pytest.mark.parametrize(("ship", "words"), [(True, "Your code here is right"), (False, "Mend")])
def test_a_wrong_earlier_answer_is_blamed(ship, words):
    first = replace(STEP, ship=ship)
    exercises, _ = handed_out(first, replace(TWO, earlier=first))
    scope = {}
    exec("def step(f, x): return x - f(x) / 10\ndef two(f, x): return step(f, step(f, x))", scope)
    result = verdict(exercises["two_steps"], scope["two"])
    assert result.mistake == "fault in TODO 1" and words in result.message
    assert (exercises["step"].reference is not None) == ship
    if ship:
        assert verdict(exercises["step"], exercises["step"].reference).state == "reference piece"


def test_a_secret_answer_is_not_shipped_inside_another():
    with pytest.raises(ValueError, match="the code of step, which is secret"):
        handed_out(STEP, replace(TWO, ship=True))


def test_a_built_in_exercise_can_be_handed_out_like_any_other():
    (euler,) = from_records([json.loads(json.dumps(record(EXERCISES["euler"])))]).values()

    def answer(velocity, x, steps):
        for k in range(steps):
            x = x - velocity(x, torch.full((len(x),), (k + 1) / steps)) / steps
        return x

    assert verdict(euler, answer) == verdict("euler", answer)
    assert verdict(euler, answer).mistakes == ["time taken too late", "step subtracted"]


def test_a_file_of_format_1_still_checks():
    old = read_exercises(Path(__file__).with_name("released"))
    assert verdict(old["variance"], lambda x: np.cov(x)).state == "passed"
    assert verdict(old["variance"], np.var).mistake == "divisor n"
    answers = {
        None: lambda x, y: (x.softmax(1), x - y - y),
        "axis": lambda x, y: (x.softmax(0), x - y - y),
        "arguments swapped": lambda x, y: (y.softmax(1), y - x - x),
        "overflow": lambda x, y: (x.exp() / x.exp().sum(1, keepdim=True), x - y - y),
    }
    assert [verdict(old["split"], answer).mistake for answer in answers.values()] == list(answers)


def one_module(reference, mistakes=(), **options):
    def cases(rng):
        return [Case("a batch", (torch.randn(4, 3),), init=(3,), **options)]

    exercise = module_exercise(reference, "TODO 1", "Equation 1", cases, mistakes)
    return handed_out(exercise)[0][reference.__name__]


def test_layers_of_one_shape_are_told_apart_by_what_they_do():
    class GateFirst(TheirGate):
        def forward(self, x):
            gate = self.b(x).sigmoid()
            return gate * self.a(x)

    class WrongOneZeroed(TheirGate):
        def forward(self, x):
            return self.b(x) * self.a(x).sigmoid()

    gate = one_module(Gate)
    assert verdict(gate, GateFirst).state == "passed"
    assert "starting values differ" in verdict(gate, WrongOneZeroed).message


def halves(x):
    return x.sin(), x.cos()


def towards(x):
    return ((x - x.sin().detach()) ** 2).sum()


def with_gradients(rng):
    return [Case("three numbers", (torch.randn(3),), gradients=[0])]


def test_every_results_gradient_is_compared_and_can_name_a_mistake():
    kept = Mistake("target not detached", "Not detached.", edit=(".detach()", ""))
    theirs, _ = handed_out(
        function_exercise(halves, "TODO 1", "Equation 1", with_gradients, parts=("sin", "cos")),
        function_exercise(towards, "TODO 2", "Equation 2", with_gradients, [kept]),
    )
    cut = verdict(theirs["halves"], lambda x: (x.sin(), x.cos().detach()))
    assert cut.mistake == "gradient cut"
    uncut = verdict(theirs["towards"], lambda x: (x - x.sin()).square().sum())
    assert uncut.mistake == "target not detached"


def test_an_answer_that_seeds_itself_is_wrong(theirs):
    def answer(net, x):
        torch.manual_seed(0)
        return net(torch.rand(len(x), 1) * x + torch.randn_like(x)).mean()

    assert verdict(theirs["noised"], answer).state == "not yet"


def test_a_network_keeps_its_private_attributes():
    def cases(rng):
        net = nn.Conv1d(2, 2, 3, padding=1, padding_mode="circular")
        return [Case("a convolution", (net, torch.randn(1, 2, 5)))]

    theirs, _ = handed_out(function_exercise(step, "TODO 1", "Equation 1", cases))
    assert verdict(theirs["step"], lambda f, x: x + f(x) / 10).state == "passed"


def test_junk_is_no_slip_where_every_case_exposes_a_mistake():
    def cases(rng):
        return [Case("a field", (decay, torch.randn(3)), exposes=Mistake("odd", "Odd."))]

    exercise = function_exercise(step, "TODO 1", "Equation 1", cases)
    assert verdict(exercise, lambda f, x: 1 / 0).slips == 0


class Regated(Gate):
    def extra_repr(self):
        return "the same forward"


def stepped(x):
    return step(decay, x)


@pytest.mark.parametrize(
    ("reference", "given", "leaked"), [(Regated, Gate(3), "Gate"), (two_steps, stepped, "step")]
)
def test_a_part_of_a_secret_answer_is_not_shipped_in_a_case(reference, given, leaked):
    exercise = function_exercise(reference, "TODO 1", "", lambda rng: [Case("one", (given,))])
    with pytest.raises(ValueError, match=f"the code of {leaked}, which is secret"):
        handed_out(exercise)
