"""TODO 3: adaptive group normalisation."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from labkit import nets
from labkit.checks import Case, Mistake, Subject, build, module_exercise, set_parameters
from labkit.checks.exercises.networks.blocks import block_case, feature_maps, wrong_norms
from labkit.checks.observing.layers import fill, require_layers
from labkit.nets.adagn import zeroed


class Formula(nn.Module):
    def __init__(self, channels: int, cond_dim: int, groups: int = 8) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels, affine=False)
        self.proj = zeroed(nn.Linear(cond_dim, 2 * channels))

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        both = self.proj(c)
        gamma, beta = (half[:, :, None, None] for half in both.chunk(2, dim=1))
        normed = self.norm(h)
        return (1 + gamma) * normed + beta


FILM = "(1 + gamma) * normed + beta"
MISTAKES = [
    *wrong_norms("self.norm", "channels"),
    Mistake("normalisation missing",
            "The features are used without being normalised. Their scale can then drift from "
            "block to block, and what follows no longer starts from a known size.",
            edit=("self.norm(h)", "h")),
    Mistake("γ without the 1",
            "You multiply by γ itself. With the projection zeroed, γ starts at 0 and wipes out "
            "the features, when a new layer should pass them on.",
            edit=("1 + gamma", "gamma")),
    Mistake("scale is not 1 + γ",
            "You negate γ, or pass it through `exp`, `tanh` or a sigmoid. FiLM uses γ unchanged: "
            "it is how far the scale is from 1.",
            edit=("1 + gamma", ["1 - gamma", "gamma.exp()", "1 + gamma.tanh()",
                                "1 + gamma.sigmoid()", "gamma.sigmoid()"])),
    Mistake("scale missing",
            "You shift the features and never scale them, so γ is unused. The time sets both.",
            edit=("1 + gamma", "1")),
    Mistake("shift missing",
            "You scale the features and never shift them, so β is unused. The time sets both.",
            edit=(" + beta", "")),
    Mistake("shift subtracted", "You subtract β. It is added, after the scaling.",
            edit=("+ beta", "- beta")),
    Mistake("γ and β swapped",
            "You take β from the first half of the projection, as DiT does. This course puts γ "
            "first, and labkit's trained U-Net relies on that.",
            edit=("gamma, beta", "beta, gamma")),
    Mistake("γ and β split wrongly",
            "Your γ and β are not the two halves of the projection: they alternate, or share one "
            "half. The first `channels` numbers are γ and the rest are β.",
            edit=("both.chunk(2, dim=1)", ["(both[:, ::2], both[:, 1::2])",
                                           "both.chunk(2, 1)[:1] * 2"])),
    Mistake("γ and β on the wrong axis",
            "Your γ and β line up with the image's last axes, because broadcasting works from the "
            "right. They hold one number per example and channel, shared by all the pixels.",
            edit=("[:, :, None, None]", ["", "[:, :, None]", "[:, None, None]"])),
    Mistake("one γ for the whole batch",
            "All the examples get the same γ and β. Each has its own time, and so its own pair.",
            edit=("proj(c)", ["proj(c)[:1]", "proj(c).mean(0, keepdim=True)"])),
    Mistake("activation before the projection",
            "You pass c through an activation first, as guided-diffusion and DiT do. In this "
            "course the projection is applied to c directly.",
            edit=("(c)", ["(F.silu(c))", "(F.relu(c))", "(F.gelu(c))"])),
    Mistake("shifted before scaling",
            "You shift before you scale, so β is scaled too. The scale comes first.",
            edit=("normed + beta", "(normed + beta)")),
    Mistake("modulated before the norm",
            "You scale and shift before normalising. The norm then undoes much of what γ and β "
            "did, which is why they come straight after it.",
            edit=(FILM, "self.norm((1 + gamma) * h + beta)")),
    Mistake("1 + γ does not multiply",
            "Your 1, or all of 1 + γ, is added to the features. The whole of it must multiply "
            "them: check your brackets.",
            edit=("(1 + gamma) *", ["1 + gamma *", "1 + gamma +"])),
    Mistake("input added back",
            "You add the raw h to the result. The shortcut belongs to the ResBlock; AdaGN works "
            "on the normalised features alone.",
            edit=[("return ", "return h + "), ("(1 + gamma)", "h + gamma")]),
    Mistake("activation inside AdaGN",
            "You apply SiLU to the result. The ResBlock does that, so it would happen twice.",
            edit=(FILM, f"F.silu({FILM})")),
    Mistake("split on the batch axis",
            "Your projection does not split into a γ and a β for each example. `chunk` takes the "
            "number of pieces and `split` their size, and both cut the batch axis unless told "
            "otherwise.",
            error=r"values to unpack|size of tensor a \(32\).*\(16\)|tensor a \(16\).*\(32\)"),
    Mistake("affine left on",
            "Your norm has a learnt scale and shift of its own, as GroupNorm does by default. γ "
            "and β do that job here, so switch its affine terms off."),
    Mistake("wrong projection",
            "Your projection is not one linear map from `cond_dim` numbers to two per channel, γ "
            "and β. The MLP is in `Conditioning`; each AdaGN adds a single layer."),
    Mistake("bias missing", "Your projection has no bias. It needs one, starting at zero."),
    Mistake("bias not zeroed",
            "Your projection's weight starts at zero but its bias does not. A new layer then "
            "scales and shifts its channels, when it should change nothing."),
    Mistake("projection not zeroed",
            "Your projection's weight does not start at exactly zero. A new layer should ignore "
            "c, so that training brings the time in gradually."),
]  # fmt: skip
#: The simple cases, and which rows of the projection each one zeroes.
ZEROED = {"γ = β = 0": slice(None), "a shift alone": slice(16), "a scale alone": slice(16, None)}


def set_projection(module: nn.Module, case: Case, channels: int, cond_dim: int) -> Subject:
    """Find and set the projection of c: one layer, or one each for γ and β."""
    weights: list[Tensor] = [p for p in module.parameters() if p.squeeze().ndim > 1]
    vectors: list[Tensor] = [p for p in module.parameters() if p.squeeze().ndim == 1]
    listed = "\n".join(f"{name}: {tuple(p.shape)}" for name, p in module.named_parameters())
    if sum(map(len, weights)) != 2 * channels or any(w.shape[1] != cond_dim for w in weights):
        evidence = f"for channels = {channels} and cond_dim = {cond_dim}:\n{listed}"
        return Subject(None, facts={"wrong projection": evidence})
    norms = [m for m in module.modules() if m is not module and "Norm" in type(m).__name__]
    biases = [p for p in vectors if not any(p is own for m in norms for own in m.parameters())]
    started = any(weight.any() for weight in weights)
    facts = {
        "affine left on": len(vectors) > min(len(weights), len(biases)) and listed,
        "bias missing": len(biases) < len(weights) and listed,
        "projection not zeroed": started,
        "bias not zeroed": not started and len(biases) <= len(weights) and any(map(any, biases)),
    }
    if len(weights) == len(biases) == 2 and _first_is_shift(module, weights, biases):
        weights, biases = weights[::-1], biases[::-1]
    set_parameters(case, projection=weights)
    if len(biases) <= len(weights):
        fill(biases, 0)  # so that a missing one hides no other mistake; its gradient is compared
    return Subject(module, [*weights, *biases], facts)


def _first_is_shift(module: nn.Module, weights: list[Tensor], biases: list[Tensor]) -> bool:
    """Of features that are all zero, only the shift is left in the output."""
    biases[0].data.fill_(1)
    biases[1].data.zero_()
    channels, cond_dim = weights[0].shape[:2]
    with suppress(Exception):
        return bool(module(torch.zeros(2, channels, 2, 2), torch.zeros(2, cond_dim)).any())
    return False


def prepare(answer: Any, case: Case) -> Subject:
    module = build(answer, case)
    require_layers([p for p in module.parameters() if p.squeeze().ndim > 1], module, case.args)
    subject = set_projection(module, case, *case.init[:2])
    if case.about in ZEROED:
        rows = [row for p in subject.parameters if p.squeeze().ndim > 1 for row in p.data]
        fill(rows[ZEROED[case.about]], 0)
    return subject


def cases(_: Any) -> Iterator[Case]:
    first = feature_maps(3, 16, 3, 5), torch.randn(3, 10)
    yield from (Case(about, first, 5e-4, simple=True, init=(16, 10, 2)) for about in ZEROED)
    # The second shape lets γ broadcast along the wrong axes, which would otherwise crash.
    shapes = [(3, 16, 3, 5), (8, 8, 8, 8), (2, 48, 4, 3), (1, 12, 2, 5)]
    for shape, init in zip(shapes, [(16, 10, 2), (8, 6, 4), (48, 20), (12, 7, 3)], strict=True):
        yield block_case("AdaGN", init, shape, cond_dim=init[1])


WHERE = "Equation 7 of the lecture"
EXERCISE = module_exercise(
    nets.AdaGN, "TODO 3", WHERE, cases, MISTAKES, name="adagn", formula=Formula, prepare=prepare
)
