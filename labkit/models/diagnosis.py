"""Why a velocity network would not learn: experiments on a copy of it, with one batch."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from labkit.models.calling import as_labels, check_network, takes_labels, velocity, without_labels
from labkit.models.flow_matching import flow_loss
from labkit.models.flow_training import HIDE_EVERY, read_images
from labkit.models.tracing import Call, answering, copy_of, held, repeatable, size, trace, trainable

BATCH = 8
WAKING = 24  # steps of training, after which layers that began at zero pass signals on
STEPS = 200  # the most that a network gets, to halve the loss on one batch
ROUNDING = 2e-5  # a relative change below this is none
Loss = Callable[..., Tensor]
ADVICE = {
    "data on the wrong scale": "The noise has mean 0 and spread 1. Move the data to [−1, 1].",
    "not finite": "Look nearby for a root, a logarithm, an exponential or a division by 0.",
    "hidden from the optimiser": "Make layers in __init__, and hold them in nn.ModuleList or "
    "nn.ModuleDict. Wrap a tensor in nn.Parameter, as the last thing that you do to it.",
    "activations explode": "Values should be near 1. Look at the starting weights and the norms.",
    "activations vanish": "Values should be near 1. Look at the starting weights before it.",
    "gradients vanish": "Look after it for saturated activations, or depth without shortcuts.",
    "gradients explode": "Look after it for a large factor, or a division by a small number.",
    "limited output": "End with a linear layer, with no activation, norm or clamp after it.",
    "examples leak": "Look here or just before for a step that mixes axis 0. BatchNorm does so "
    "in training only: it can learn, but then samples with other statistics. Use GroupNorm.",
    "cannot fit one batch": "If nothing above explains it, look for a bottleneck with no skip.",
}


class Finding(NamedTuple):
    """A fault: its ``kind``, the ``layer`` where it shows, and the ``evidence``."""

    kind: str
    layer: str
    evidence: str


class Batch(NamedTuple):
    """The arguments of a loss: noise, data, times and labels."""

    x0: Tensor
    x1: Tensor
    t: Tensor
    y: Tensor | None

    def inputs(self) -> tuple[Tensor, Tensor, Any]:
        """The arguments of the network."""
        return self.x0.lerp(self.x1, self.t.view(-1, *[1] * (self.x1.ndim - 1))), self.t, self.y


def diagnose(
    net: nn.Module, images: Any, labels: Any = None, loss: Loss = flow_loss
) -> list[Finding]:
    """Say why ``net`` would not learn a velocity. Print the findings, and return them.

    A copy is trained on one batch, on the CPU, and examined. ``net`` and the random states are
    left alone. Your training loop is not seen, so nor are its faults, such as its learning rate.

    Args:
        net: A module with ``forward(x, t)`` or ``forward(x, t, y=None)``, trained or not.
        images: Floats ``(N, ...)`` as your loss gets them, or images as :func:`train_flow` does.
        labels: Class indices ``(N,)``, if the network should use them.
        loss: Your own :func:`flow_loss`, with the same arguments.

    Example:
        >>> from labkit import UNet
        >>> net = UNet(widths=(8, 8))
        >>> net.head = nn.Sequential(net.head, nn.Tanh())
        >>> findings = diagnose(net, torch.randn(10, 1, 4, 4))  # doctest: +ELLIPSIS
        ✗ limited output, at head.1...
    """
    check_network(net)
    with repeatable(), torch.inference_mode(False), torch.enable_grad():
        if "float" not in str(getattr(images, "dtype", "")):
            images, labels = read_images(net, images, labels, None)
        if not len(images) or (labels is not None and len(labels) != len(images)):
            raise ValueError("Pass at least one image, and either no labels or one for each image.")
        chosen = torch.randint(len(images), (1000,))
        data = torch.as_tensor(images)[chosen].detach().cpu()
        data = data if data.is_floating_point() else data / 127.5 - 1
        if findings := list(_scale(data)):  # go on with usable data, not to blame the network
            data = data.nan_to_num(0, 0, 0)
            data = (data - data.mean()) / (data.std() + 1e-12)
        labels = None if labels is None else as_labels(labels)[chosen].cpu()
        findings += _examine(net, data, labels, loss)
    for kind, layer, evidence in findings:
        text = textwrap.fill(f"{evidence} {ADVICE.get(kind, '')}", 76)
        print(f"✗ {kind}, at {layer}", textwrap.indent(text, "  "), sep="\n")
    if not findings:
        print("✓ No fault found. If training fails, look at the loop and its learning rate.")
    return findings


def _scale(data: Tensor) -> Iterator[Finding]:
    low, high = data.aminmax()
    misplaced = (low * high >= 0 or size(data) > 3) if data.ndim == 4 else size(data) > 10
    if not data.isfinite().all():
        yield Finding("not finite", "the data", "They hold NaN or infinity.")
    elif misplaced or data.std() < 0.1:
        yield Finding("data on the wrong scale", "the data", f"They span {low:.3g} to {high:.3g}.")


def _examine(original: nn.Module, data: Tensor, labels: Any, loss: Loss) -> Iterator[Finding]:
    net = copy_of(original)
    x1 = data[:BATCH].to(next(net.parameters(), torch.zeros(())).dtype)
    y = torch.zeros(BATCH, dtype=torch.long) if labels is None else labels[:BATCH]
    batch = Batch(torch.randn_like(x1), x1, (torch.randperm(BATCH).to(x1) + 0.5) / BATCH, y)
    if labels is not None and not takes_labels(net):
        yield Finding("ignores y", "forward", "You gave labels, but it takes only x and t.")
        labels = None
    if labels is None and not _accepts(net, batch):  # if it does, its label layers get gradients
        batch = batch._replace(y=None)

    calls = trace(net, *batch.inputs())
    if (shape := tuple(calls[-1].output.shape)) != x1.shape:
        yield Finding("wrong shape", "forward", f"It maps x of shape {tuple(x1.shape)} to {shape}.")
        return
    yield from _activations(calls)
    if calls[-1].output.isfinite().all():
        yield from _unseen(net, original, batch)
        yield from _reach(net, batch, calls)
        yield from _target(net, batch, loss)
        yield from _fit(net, batch, loss)
        yield from _dependence(net, batch, y[:1] if labels is None else labels.unique())


def _accepts(net: nn.Module, batch: Batch) -> bool:
    try:
        trace(net, *batch.inputs())
    except Exception:  # a network may refuse labels, or their absence, in any way
        return False
    return True


def _about(kind: str, names: list[str], evidence: str) -> Iterator[Finding]:
    """One finding for the layers of all the named weights, if there are any."""
    layers = list(dict.fromkeys(n.removesuffix(".weight").removesuffix(".bias") for n in names))
    if layers:
        more = f" and {len(layers) - 4} more" if len(layers) > 4 else ""
        yield Finding(kind, ", ".join(layers[:4]) + more, evidence)


def _activations(calls: list[Call]) -> Iterator[Finding]:
    """Values that leave the usable range on the way forward."""
    spoilt = [c.name for c in calls if c.output.isnan().any() or c.output.isposinf().any()]
    yield from _about("not finite", spoilt[:1], "It is the first to return NaN or infinity.")
    sizes = [(c.name, size(c.output)) for c in calls if c.output.isfinite().all()]
    if (peak := max((value for _, value in sizes), default=0)) > 200:
        name, value = next(pair for pair in sizes if pair[1] > 20)
        evidence = f"Its output has size {value:.2g}, and the largest has {peak:.2g}."
        yield Finding("activations explode", name, evidence)
    if faint := [c for c in calls if hasattr(c.layer, "weight") and 0 < c.input_size < 1e-4]:
        evidence = f"Its input has size {faint[0].input_size:.2g}."
        yield Finding("activations vanish", faint[0].name, evidence)


def _unseen(net: nn.Module, original: nn.Module, batch: Batch) -> Iterator[Finding]:
    """Weights that an optimiser of ``net.parameters()`` would never change."""
    known, names = set(net.parameters()), {tensor: name for name, tensor in held(net)}
    strays = trainable(velocity(net, *batch.inputs())) - known
    if strays & set(original.parameters()):
        raise ValueError("The network cannot be copied. Make methods of its lambdas that use self.")
    hidden = sorted(names.get(w, f"forward (weights of shape {tuple(w.shape)})") for w in strays)
    yield from _about("hidden from the optimiser", hidden, "Used, but not in net.parameters().")
    kinds = nn.Linear | nn.modules.conv._ConvNd | nn.GroupNorm  # a fixed table may be a design
    layers = [(name, layer) for name, layer in net.named_modules() if isinstance(layer, kinds)]
    frozen = [name for name, m in layers if m.weight is not None and not m.weight.requires_grad]
    yield from _about("no gradient", frozen, "Frozen: requires_grad is False.")


def _reach(net: nn.Module, batch: Batch, calls: list[Call]) -> Iterator[Finding]:
    """Make every layer with weights return loud noise. Can the output then span the target?"""
    net, v = copy_of(net), batch.x1 - batch.x0
    for weight in net.parameters():
        weight.data = 30 * torch.randn_like(weight)
    leaves = [m for m in net.modules() if list(m.parameters()) and not list(m.children())]
    with answering(leaves, lambda out: 1000 * torch.randn_like(out)):
        output = velocity(net, *batch.inputs()).detach()
    low, high = output.aminmax()
    if ((v < low) | (v > high)).double().mean() > 0.05 or size(output) < 0.9 * size(v):
        evidence = (
            f"Even with huge weights the output spans {low:.2f} to {high:.2f}, with size "
            f"{size(output):.2f}. The velocity spans {v.min():.2f} to {v.max():.2f}, with size "
            f"{size(v):.2f}."
        )
        last = [call.name for call in calls if not list(call.layer.children())][-1:]
        yield from _about("limited output", last or ["forward"], evidence)


def _loss_of(answer: Tensor, net: nn.Module, batch: Batch, loss: Loss) -> float:
    with repeatable(), without_labels(net), answering([net], lambda _: answer):
        return loss(net, *batch).item()


def _target(net: nn.Module, batch: Batch, loss: Loss) -> Iterator[Finding]:
    """Is the loss least when the network answers the velocity?"""
    x0, x1 = (x[:1].expand_as(x) for x in batch[:2])  # one pair, however the loss matches them up
    batch = batch._replace(x0=x0, x1=x1)
    right, *others = (_loss_of(k * (x1 - x0), net, batch, loss) for k in (1, 0.6, 1.6))
    if right >= min(others):
        evidence = f"The velocity x1 − x0 scores {right:.3g}, and a wrong one {min(others):.3g}."
        yield Finding("wrong target", "the loss", evidence)


def _fit(net: nn.Module, batch: Batch, loss: Loss) -> Iterator[Finding]:
    """Train on the batch. Which weights never get a gradient, and does the loss halve?"""
    weights = {name: weight for name, weight in net.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.Adam([{"params": list(weights.values())}], lr=2e-3)
    zero, best = _loss_of(torch.zeros_like(batch.x1), net, batch, loss), torch.inf
    unlabelled = batch._replace(y=None) if _accepts(net, batch._replace(y=None)) else batch
    peaks: dict[str, float] = {}  # each weight's largest gradient
    start, extremes = copy_of(net), list[Finding]()
    for step in range(1, STEPS + 1):
        with without_labels(net):
            value = loss(net, *(batch if step % HIDE_EVERY else unlabelled))
        if not trainable(value) & set(weights.values()):
            if step > 1:  # only the label's layers can be trained, and this step hides it
                continue
            evidence = "No weight affects it. Look for detach(), .data or no_grad, also in forward."
            yield Finding("no gradient", "the loss", evidence)
            return
        optimiser.zero_grad()
        value.backward(inputs=list(weights.values()))
        now = {name: w.grad.abs().max().item() for name, w in weights.items() if w.grad is not None}
        if spoilt := [name for name in reversed(now) if not now[name] < torch.inf]:
            evidence = f"At step {step} the loss is {value:.3g}. The gradient is NaN or infinite."
            yield from _about("not finite", spoilt, evidence)
            return
        peaks |= {name: max(peak, peaks.get(name, 0)) for name, peak in now.items()}
        optimiser.step()
        if step == WAKING:
            extremes = list(_gradients(net, batch))
            yield from extremes
        if (best := min(best, value.item())) < zero / 2 and step >= WAKING:
            break
    evidence = "The loss does not use these. They are not called, or are dropped or detached."
    yield from _about("no gradient", [name for name in weights if name not in peaks], evidence)
    dead = [n for n in reversed(peaks) if not peaks[n] and "bias" not in n]  # norms cancel biases
    evidence = f"It is 0 for {step} steps. Look for zeroed layers in a row, or a dead activation."
    yield from _about("no gradient", dead, evidence)
    if not best < zero / 2:
        if not extremes:  # faint first gradients are a fault only now that they have done harm
            yield from _gradients(start, batch)
        evidence = f"In {STEPS} steps it falls to {best:.3g}, where answering 0 gives {zero:.3g}."
        yield Finding("cannot fit one batch", "the loss", evidence)


def _gradients(net: nn.Module, batch: Batch) -> Iterator[Finding]:
    """Gradients that leave the usable range on the way back, from one of length 1 at the output."""
    calls = trace(net, *batch.inputs())
    output = calls[-1].output
    weights = [weight for weight in calls[-1].layer.parameters() if weight.requires_grad]
    if output.requires_grad:
        output.backward(torch.randn_like(output) / output.numel() ** 0.5, inputs=weights)
    gains = [(c.name, g.double().norm().item()) for c in calls[::-1] for g in c.gradient if g.any()]
    for kind, sign, limit in (("gradients vanish", -1, 1e6), ("gradients explode", 1, 1e3)):
        if (worst := max((gain**sign for _, gain in gains), default=1)) > limit:
            name, gain = next(pair for pair in gains if pair[1] ** sign > limit**0.5)
            evidence = f"Here it is {gain:.3g} times the output's, and at worst {worst**sign:.3g}."
            yield Finding(kind, name, evidence)


def _dependence(net: nn.Module, batch: Batch, classes: Tensor) -> Iterator[Finding]:
    """Change the inputs. An example's output must follow its own, and no other example's."""
    x, t, y = batch.inputs()
    calls = trace(net, x, t, y)

    def changes(inputs: Any) -> list[tuple[str, Tensor]]:
        """How much each example's output moves, in each layer that keeps the batch axis."""
        found = []
        for a, b in zip(calls, trace(net, *inputs), strict=False):
            if a.output.shape == b.output.shape and a.output.shape[:1] == (BATCH,):
                moved = torch.tensor([size(row) for row in a.output - b.output])
                found.append((a.name, moved / (size(a.output) + 1e-30)))
        return found

    other = classes[(torch.searchsorted(classes, y) + 1) % len(classes)] if len(classes) > 1 else y
    trials = {"x": (torch.randn_like(x), t, y), "t": (x, t + 0.05, y), "y": (x, t, other)}
    for name in "xty" if len(classes) > 1 else "xt":
        moves = [(layer, moved.quantile(0.7)) for layer, moved in changes(trials[name])]
        if moves[-1][1] < ROUNDING:
            reached = [layer for layer, moved in moves if moved > ROUNDING]
            where = "It gets as far as this layer." if reached else "No layer's output moves."
            evidence = f"Another {name} moves the output by {moves[-1][1]:.1g} of its size. {where}"
            yield Finding(f"ignores {name}", reached[-1] if reached else "forward", evidence)

    low, high = (trace(net, x + k * trials["x"][0], t, y)[-1].output for k in (-1, 1))
    if size(low + high - 2 * calls[-1].output) < ROUNDING * size(high - low):
        evidence = "The output is a linear function of x. Put activations between the layers."
        yield Finding("no nonlinearity", "forward", evidence)

    others = torch.arange(BATCH) != 1
    x, t, y = x.clone(), t.where(~others, t / 2), y if y is None else y.where(~others, other)
    x[others] = 2 * torch.randn_like(x[others])
    if (leaks := changes((x, t, y)))[-1][1][1] > ROUNDING:
        evidence = f"The other examples move one's output by {leaks[-1][1][1]:.1g} of its size."
        yield Finding("examples leak", next(n for n, by in leaks if by[1] > ROUNDING), evidence)
