"""Diagrams of the U-Net, with the shapes of a real forward pass, and of its ResBlock."""

from copy import deepcopy
from functools import partial
from itertools import pairwise
from math import copysign
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor, nn

from labkit.figures.style import BLUE, DIAGRAM_WIDTH, GREEN, GREY, ORANGE, styled
from labkit.nets import UNetSkeleton

Point = tuple[float, float]
WIDE, TALL = 0.43, 0.2  # half the width and height of a box, in inches


def trace_shapes(net: UNetSkeleton, size: int = 28) -> dict[str, tuple[torch.Size, torch.Size]]:
    """The input and output shape of each submodule of ``net``, without the batch axis."""
    shapes = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs and isinstance(output, Tensor):
            shapes[name] = inputs[0].shape[1:], output.shape[1:]

    net = deepcopy(net)  # so that the hooks go with it
    for name, part in net.named_modules():
        part.register_forward_hook(partial(record, name))
    net(torch.zeros(1, net.in_channels, size, size), torch.zeros(1))
    return shapes


def _canvas(height: float) -> tuple[Figure, Axes]:
    """A figure whose coordinates are inches from its top left corner."""
    figure = Figure(figsize=(DIAGRAM_WIDTH, height))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, DIAGRAM_WIDTH), ylim=(height, 0))
    ax.set_axis_off()
    return figure, ax


def _text(ax: Axes, at: Point, text: str, ring: str = "", **style: Any) -> None:
    circle = {"boxstyle": "circle,pad=0.18", "fc": "white", "ec": ring} if ring else None
    ax.text(*at, text, bbox=circle, ha="center", va="center", size=9.5).set(**style)


def _box(ax: Axes, at: Point, title: str, detail: str, colour: str) -> None:
    x, y = at
    ax.add_patch(Rectangle((x - WIDE, y - TALL), 2 * WIDE, 2 * TALL, fc=colour + "22", ec=colour))
    _text(ax, (x, y - 0.08 if detail else y), title, weight="bold")
    _text(ax, (x, y + 0.1), detail, size=9)


def _arrow(ax: Axes, start: Point, end: Point, label: str = "", colour: str = "black") -> None:
    """An arrow between the edges of two boxes, given their centres. A green one is dashed."""
    (x, y), (to_x, to_y) = start, end
    dx, dy = (copysign(WIDE, to_x - x), 0.0) if y == to_y else (0.0, copysign(TALL, to_y - y))
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
    style["linestyle"] = "--" if colour == GREEN else "-"
    ax.annotate("", (to_x - dx, to_y - dy), (x + dx, y + dy), arrowprops=style)
    if y == to_y:
        _text(ax, ((x + to_x) / 2, y - 0.12), label, size=9)
    else:  # on the side that faces the middle
        side, align = (0.12, "left") if x < DIAGRAM_WIDTH / 2 else (-0.12, "right")
        _text(ax, ((x + to_x) / 2 + side, (y + to_y) / 2), label, size=9, ha=align)


@styled
def diagram(net: UNetSkeleton, size: int = 28) -> Figure:
    """Every block of ``net`` with its output's shape, the skips, and the path of time."""
    shapes, depth = trace_shapes(net, size), len(net.encoder)
    figure, ax = _canvas(2.6 + 0.7 * depth)
    levels = [(0.5, 0.7)] + [(0.5 + 0.6 * i / depth, 1.4 + 0.7 * i) for i in range(depth + 1)]
    down, up = levels, [(DIAGRAM_WIDTH - x, y) for x, y in levels[::-1]]
    path = [*down, (DIAGRAM_WIDTH / 2, levels[-1][1]), *up]
    names = ["stem", *(f"encoder.{i}" for i in range(depth))]
    names += [f"bottleneck.{part}" for part in ("first", "attend", "second")]
    names += [*(f"decoder.{i}" for i in range(depth)), "head"]
    kinds = {"stem": ("stem", GREY), "head": ("head", GREY), names[depth + 2]: ("attention", GREEN)}
    for (x, y), name in zip(path, names, strict=True):
        title, colour = kinds.get(name, ("ResBlock", BLUE))
        _box(ax, (x, y), title, "×".join(map(str, shapes[name][1])), colour)
        if name not in kinds:
            outward = copysign(WIDE - 0.05, x - DIAGRAM_WIDTH / 2)
            _text(ax, (x + outward, y - TALL - 0.06), "$c$", ring=ORANGE)
    steps = ["encoder", *["down"] * depth, "", "", *["up"] * depth, "decoder"]
    for (start, end), step in zip(pairwise(path), steps, strict=True):
        _arrow(ax, start, end, step)
    for i in range(depth):
        skip, joined = shapes[f"encoder.{i}"][1][0], shapes[f"decoder.{depth - 1 - i}"][0][0]
        label = f"skip: {joined - skip} + {skip} = {joined} channels"
        _arrow(ax, down[i + 1], up[-i - 2], label, GREEN)
    _text(ax, (DIAGRAM_WIDTH / 2, levels[-1][1] - 0.32), "bottleneck", size=9)
    _text(ax, (0.5, 0.12), "$x$: " + "×".join(map(str, shapes["stem"][0])))
    _text(ax, (3.9, 0.12), "output")
    _arrow(ax, (0.5, 0.02), down[0])
    _arrow(ax, up[-1], (3.9, 0.02))

    y, width = levels[-1][1] + 0.8, str(shapes["conditioning"][1][0])
    _text(ax, (0.12, y), "$t$")
    _box(ax, (0.9, y), "ladder", width, ORANGE)
    _box(ax, (2.0, y), "MLP", width, ORANGE)
    _text(ax, (3.17, y), "$c$", ring=ORANGE)
    _text(ax, (3.85, y), "to every\nResBlock", size=9)
    for x, to_x in pairwise([-0.22, 0.9, 2.0, 3.5]):
        _arrow(ax, (x, y), (to_x, y), "+ label" if net.num_classes and to_x > 3 else "")
    return figure


@styled
def resblock() -> Figure:
    """Equation 2 from top to bottom, with the shortcut on one side and time on the other."""
    figure, ax = _canvas(4.1)
    layers = [
        ("GN, SiLU", ""),
        ("conv 1", "3×3"),
        ("AdaGN", "then SiLU"),
        ("conv 2", "starts at 0"),
    ]
    path = [(1.7, y) for y in (0.05, 0.8, 1.45, 2.1, 2.75, 3.5)]
    for at, (title, detail) in zip(path[1:], layers, strict=False):
        _box(ax, at, title, detail, ORANGE if title == "AdaGN" else BLUE)
    for (start, end), label in zip(pairwise(path), ["", "", "$u$", "", "$r$"], strict=True):
        _arrow(ax, start, end, label)
    _text(ax, (1.7, 0.13), "features $h$")
    _text(ax, (1.7, 3.42), "+", ring="black", size=11)
    _arrow(ax, (1.7, 3.33), (1.7, 4.05))
    _text(ax, (1.7, 3.95), "shortcut$(h) + r$")
    ax.plot([1.7, 0.5, 0.5], [0.38, 0.38, 3.42], "--", color=GREEN, linewidth=1)
    _arrow(ax, (0.5 - WIDE, 3.42), (1.58 + WIDE, 3.42), "shortcut", GREEN)

    time = [(3.6, 0.05), (3.6, 0.8), (3.6, 2.1), path[3]]
    _text(ax, (3.6, 0.13), "time $t$")
    _box(ax, time[1], "ladder", "then MLP", ORANGE)
    _box(ax, time[2], "linear", "starts at 0", ORANGE)
    labels = ["", "$c$, shared by\nall blocks", r"$\gamma, \beta$"]
    for (start, end), label in zip(pairwise(time), labels, strict=True):
        _arrow(ax, start, end, label, ORANGE)
    return figure
