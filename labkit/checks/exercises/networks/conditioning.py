"""TODO 2: the conditioning vector."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from labkit import nets
from labkit.checks import Case, Mistake, Subject, build, in_running_order, module_exercise
from labkit.checks.exercises.networks import sinusoidal_embedding as ladder
from labkit.checks.exercises.networks.blocks import wrong_activation
from labkit.checks.observing.facts import require
from labkit.checks.observing.layers import fill, layers_of, require_layers, set_parameters, widths
from labkit.checks.observing.student_code import crashes


class Formula(nn.Module):
    def __init__(self, dim: int, num_classes: int | None = None) -> None:
        super().__init__()
        self.dim, self.first, self.second = dim, nn.Linear(dim, dim), nn.Linear(dim, dim)
        if num_classes:
            self.table = nn.Embedding(num_classes, dim)

    def forward(self, t: Tensor, y: Tensor | None = None) -> Tensor:
        label = 0 if y is None else self.table(y)
        e = nets.sinusoidal_embedding(t, self.dim)
        c = self.second(silu(self.first(e)))
        return c if y is None else c + label


MLP = "self.second(silu(self.first(e)))"
ALSO_RIGHT = [
    {"c + label": "c", "c = ": "e = e + label\n        c = "},  # the label is added before the MLP
    {"c + label": "c", "if num_classes:": "if False:", "self.table(y)": "0"},  # labels are optional
]
MISTAKES = [
    Mistake("t rescaled again",
            "You rescale t before embedding it. The factor 1000 lives inside "
            "`sinusoidal_embedding` and nowhere else.",
            edit=("(t,", ["(1000 * t,", "(999 * t,", "(t / 1000,"])),
    Mistake("time reversed",
            "You embed 1 − t. The network takes t as it is: 0 is noise and 1 is data.",
            edit=("(t,", "(1 - t,")),
    Mistake("ladder skipped",
            "Your MLP is given t itself. It needs the sinusoidal embedding of t, in which nearby "
            "times look different.",
            error=r"shapes cannot be multiplied \((\d+x1|1x\d+) and",
            edit=("nets.sinusoidal_embedding(t, self.dim)", "t[:, None].expand(-1, self.dim)")),
    Mistake("activation missing",
            "Nothing stands between your two linear layers. Without SiLU they collapse into one.",
            edit=("second(silu", "second(")),
    wrong_activation("second(silu"),
    Mistake("activation before the MLP",
            "You apply SiLU to the embedding itself, which squashes its negative half. The only "
            "activation is between the two layers.",
            edit=("first(e)", "first(silu(e))")),
    Mistake("activation after the MLP",
            "Your MLP ends with an activation, which squashes the negative half of c. The only "
            "activation is between the two layers.",
            edit=(MLP, [f"{last}({MLP})" for last in ("silu", "F.relu", "F.tanh")])),
    Mistake("MLP skipped",
            "You return the embedding without passing it through the MLP. The ladder is fixed; "
            "the MLP is what learns which of its rungs matter.",
            edit=(MLP, "e")),
    Mistake("second layer unused",
            "One of your two linear layers is never used. The embedding goes through both in "
            "turn.",
            edit=("self.second(", ["(", "self.first("])),
    Mistake("residual around the MLP",
            "You add the embedding back on to the MLP's output. There is no shortcut here.",
            edit=("c = self", "c = e + self")),
    Mistake("label goes through the MLP",
            "Your label's embedding passes through the MLP on its own. Add it to the time's "
            "embedding before the MLP, or to the MLP's output.",
            edit=("c + label", "c + self.second(silu(self.first(label)))")),
    Mistake("label not added",
            "You combine time and label by something other than a plain sum. A sum keeps the "
            "width of c, and leaves the time part the same with a label or without.",
            edit=("c + label", ["c * label", "c - label", "(c + label) / 2",
                                "torch.cat([c, label], 1)"])),
    Mistake("label replaces time",
            "Given a label, you return its embedding alone. The network still needs to know t.",
            edit=("c + label", "label")),
    Mistake("label not embedded",
            "You add the class number itself. Classes have no order, so each needs a learnt "
            "vector.",
            edit=("self.table(y)", "y[:, None]")),
    Mistake("no-label case not handled",
            "Your code needs labels even when there are none. Both `num_classes` and y may be "
            "None, and c is then the time part alone.",
            error=r"empty\(\).*(NoneType|invalid combination)|'indices'.*not NoneType"),
    Mistake("wrong number of layers",
            "Your MLP does not have exactly two linear layers, each with its own weights. One "
            "alone could only mix the rungs linearly, and Equation 6 has no third."),
    Mistake("wrong layer widths",
            "Your linear layers are not all `dim` wide, going in and coming out. Some libraries "
            "widen the hidden layer fourfold; here the ladder, the MLP and c share the width that "
            "is passed in."),
    Mistake("bias missing", "One of your linear layers has no bias. Both need one."),
    Mistake("MLP zeroed",
            "A layer of your MLP starts at zero. AdaGN's projection already does, and two zeroed "
            "layers in a row give each other's weights no gradient."),
    Mistake("label table unused",
            "You keep a vector for each class, but c is the same with labels as without. Use the "
            "table in `forward`, or leave the extension out."),
    Mistake("extra layer",
            "Your module holds a normalisation layer. The MLP is two linear layers with SiLU "
            "between them, and nothing else."),
]  # fmt: skip


def _declines(function: Any, *args: Any) -> bool:
    """Whether the student refuses labels, which are optional, with a ``raise`` or an ``assert``."""
    crash = crashes(function, args)
    return crash is not None and crash.deliberate


def prepare(answer: Any, case: Case) -> Subject:
    (dim, classes), (t, *labels) = case.init, case.args
    declined = classes and _declines(answer, dim, classes)
    module = build(answer, replace(case, init=(dim, None)) if declined else case)
    linears = [m for m in in_running_order(module, nn.Linear, [t]) if m.in_features != classes]
    require_layers(linears, module, [t])
    listed = "\n".join(map(repr, linears))
    facts: dict[str, Any] = {
        "bias missing": any(layer.bias is None for layer in linears) and listed,
        "MLP zeroed": not all(layer.weight.any() for layer in linears),
    }
    require(linears[0].in_features != 1, "ladder skipped", listed, facts)
    require(len(linears) == 2, "wrong number of layers", listed, facts)
    square = widths(linears) == [(dim, dim), (dim, dim)]
    require(square, "wrong layer widths", f"for dim = {dim}:\n{listed}", facts)
    norms = layers_of(module, nn.LayerNorm | nn.BatchNorm1d | nn.GroupNorm)
    require(not norms, "extra layer", also=facts)

    mlp = [p for layer in linears for p in layer.parameters()]
    tables = [p for p in module.parameters() if p.ndim == 2 and p not in set(mlp)]
    rows = [table.data if table.shape[1] == dim else table.data.T for table in tables]
    set_parameters(case, first=[linears[0].weight], second=[linears[1].weight], table=rows)
    biases = [p for p in module.parameters() if p.ndim == 1]
    fill(biases, 0)  # so that a missing one hides no other mistake; its gradient is compared
    if declined or (labels and _declines(module, t, *labels)):
        return Subject(lambda t, y=None: module(t), mlp, facts)
    if labels and tables and not crashes(module, case.args) and not crashes(module, [t]):
        if torch.equal(c := module(t, *labels), module(t)):
            facts["label table unused"] = bool(layers_of(module, nn.Embedding))
        elif c.requires_grad and torch.autograd.grad(c.sum(), tables, allow_unused=True)[0] is None:
            facts["gradient cut"] = bool(in_running_order(module, nn.Embedding, case.args, False))
    return Subject(module, mlp, facts)


def cases(_: Any) -> Iterator[Case]:
    def case(init: tuple[Any, ...], *args: Tensor) -> Case:
        about = f"dim = {init[0]} and t of shape {tuple(args[0].shape)}"
        return Case(f"{about}, with labels" if args[1:] else about, args, 2e-3, init=init)

    t, y = torch.rand(5), torch.tensor([6, 0, 3, 3, 1])[torch.randperm(5)]
    yield Case("t = [0]", (torch.zeros(1),), 2e-3, simple=True, init=(16, None))
    yield from (case((16, None), t), case((24, 7), t[:3]), case((16, None), t[:1]))
    yield from (case((24, 7), t, y), case((4, 7), t[:1], y.max()[None]))


EXERCISE = module_exercise(
    nets.Conditioning,
    "TODO 2",
    "Equation 6 of the lecture",
    cases,
    MISTAKES,
    name="conditioning",
    formula=Formula,
    parts=("vector c",),
    also_right=ALSO_RIGHT,
    prepare=prepare,
    earlier=ladder.EXERCISE,
)
