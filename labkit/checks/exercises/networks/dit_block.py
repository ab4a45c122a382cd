"""TODO F4: a transformer block with adaLN-zero."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from labkit import nets
from labkit.checks import Case, Mistake, Subject, build, module_exercise, set_parameters
from labkit.checks.observing.facts import require
from labkit.checks.observing.layers import layers_of


class Formula(nets.DiTBlock):
    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        g1, b1, a1, g2, b2, a2 = self.proj(c)[:, None].chunk(6, dim=-1)
        branches = [(self.attend, g1, b1, a1), (self.mlp, g2, b2, a2)]
        for branch, gamma, beta, alpha in branches:
            normed = self.norm(h)
            x = (1 + gamma) * normed + beta
            h = h + alpha * branch(x)
        return h


FILM = "(1 + gamma) * normed + beta"
MISTAKES = [
    Mistake("activation before the projection",
            "You pass c through SiLU. labkit's DiT has done that already, once for all its "
            "blocks.",
            edit=("(c)", "(F.silu(c))")),
    Mistake("six vectors in another order",
            "You read the projection in another order than γ, β, α for attention, then γ, β, α "
            "for the MLP. That would train as well, but the pinned weights rely on ours.",
            edit=("g1, b1, a1, g2, b2, a2", ["b1, g1, a1, b2, g2, a2", "g1, g2, b1, b2, a1, a2",
                                             "g1, b1, g2, b2, a1, a2", "b1, a1, g1, b2, a2, g2",
                                             "g2, b2, a2, g1, b1, a1"])),
    Mistake("vectors shared by the branches",
            "Your MLP reuses a γ, β or α of the attention. Each branch has its own three.",
            edit=("g2, b2, a2)", ["g1, b1, a1)", "g2, b2, a1)", "g1, b1, a2)", "g1, b2, a2)",
                                  "g2, b1, a2)"])),
    Mistake("vectors on the wrong axis",
            "Your γ, β and α are (B, dim), so broadcasting matches their B with the token axis. "
            "All the tokens of an example share them, so they need an axis of length 1 there.",
            edit=("[:, None]", "")),
    Mistake("normalisation missing", "You scale and shift h without normalising it.",
            edit=("self.norm(h)", "h")),
    Mistake("modulated before the norm",
            "You normalise after you scale and shift, which undoes much of what γ and β did.",
            edit=(FILM, "self.norm((1 + gamma) * h + beta)")),
    Mistake("tokens normalised together", "Each token is normalised on its own.",
            edit=("self.norm(h)", "F.layer_norm(h, h.shape[1:])")),
    Mistake("γ without the 1",
            "You multiply by γ itself. It starts at 0, which would hide the tokens from the "
            "branch.",
            edit=("1 + gamma", "gamma")),
    Mistake("wrong scale and shift",
            "Your branch is not given the normalised tokens, scaled by all of 1 + γ and then "
            "shifted by β. Check your brackets, and that you use both.",
            edit=(FILM, ["normed", "(1 + gamma) * normed", "1 + gamma * normed + beta",
                         "(1 + gamma) * (normed + beta)"])),
    Mistake("gate missing",
            "You never use α. That is plain adaLN, whose new block is not the identity.",
            edit=("alpha * ", "")),
    Mistake("gate does not start shut",
            "You add 1 to α, or squash it. Unlike the scale, the gate must be 0 in a new block.",
            edit=("alpha *", ["(1 + alpha) *", "alpha.sigmoid() *"])),
    Mistake("gate in the wrong place",
            "Your α multiplies the branch's input, or the shortcut too. It gates the branch's "
            "output.",
            edit=("h + alpha * branch(x)", ["h + branch(alpha * x)", "alpha * (h + branch(x))"])),
    Mistake("shortcut missing", "Add each branch to h; don't replace h with it.",
            edit=("= h + ", "= ")),
    Mistake("shortcut from the wrong place",
            "Your shortcut starts from normalised tokens: was h overwritten? It must carry the "
            "branch's own input, or a new block is not the identity.",
            edit=("= h +", ["= normed +", "= x +"])),
    Mistake("branches not in sequence",
            "Your MLP's input is not the result of the attention step. It should be.",
            edit=[{"branches =": "start = h\n        branches =", "norm(h)": "norm(start)"},
                  ("branches:", "branches[::-1]:")]),
    Mistake("branch missing", "Attention or the MLP never reaches your result.",
            edit=("branches:", ["branches[:1]:", "branches[1:]:"])),
    Mistake("projection split wrongly",
            "Your projection does not split into six. `chunk` takes the number of pieces and "
            "`split` their size, and both cut the batch axis unless told otherwise.",
            error=r"values to unpack"),
    Mistake("wrong layers",
            "Your block needs the given attention and MLP, and one `nn.Linear` from `dim` to 6 × "
            "`dim`, with its bias. The pinned weights fit no other layers."),
    Mistake("affine left on",
            "Your norm has a learnt scale and shift of its own, as LayerNorm does by default. γ "
            "and β do that job here, so switch them off."),
    Mistake("projection not zeroed",
            "Your projection's weight and bias don't both start at zero, so a new block is not "
            "the identity."),
    Mistake("branch zeroed too",
            "A layer of your attention or MLP starts at zero. Behind a gate that is also zero, "
            "neither would ever get a gradient. Only the projection starts at zero."),
]  # fmt: skip


def prepare(answer: Any, case: Case) -> Subject:
    """Find the linear layers by their shapes, which all differ. The projection is the largest."""
    module, dim = build(answer, case), case.init[0]
    linears = [layer for layer in layers_of(module, nn.Linear) if layer.bias is not None]
    linears.sort(key=lambda layer: layer.weight.shape)
    shapes = [(dim, dim), (dim, 4 * dim), (3 * dim, dim), (4 * dim, dim), (6 * dim, dim)]
    listed = "\n".join([f"for dim = {dim}, you have:", *map(repr, linears)])
    require([layer.weight.shape for layer in linears] == shapes, "wrong layers", listed)
    parameters = [p for layer in linears for p in (layer.weight, layer.bias)]
    affine = any(list(m.parameters()) for m in module.modules() if "Norm" in type(m).__name__)
    facts = {
        "affine left on": affine,
        "wrong layers": not affine and len(list(module.parameters())) > len(parameters),
        "projection not zeroed": any(p.any() for p in parameters[-2:]),
        "branch zeroed too": not all(layer.weight.any() for layer in linears[:-1]),
    }
    set_parameters(case, linears=parameters)
    return Subject(module, parameters, facts)


def cases(_: Any) -> Iterator[Case]:
    # With as many tokens as examples, γ on the wrong axis gives a wrong number, not a crash.
    for shape, init in [((6, 6, 16), (16,)), ((7, 3, 12), (12, 2))]:
        args = 1 + 2 * torch.randn(shape), torch.randn(shape[0], shape[2])
        yield Case(f"h of shape {shape}", args, 5e-4, init=init, gradients=[0, 1])


EXERCISE = module_exercise(
    nets.DiTBlock,
    "TODO F4",
    "Equation 8 of the lecture",
    cases,
    MISTAKES,
    name="dit_block",
    formula=Formula,
    prepare=prepare,
)
