"""Answers to the first flow's TODOs, typed as students type them."""

import pytest

SOURCES = {
    "flow_loss": """
        def flow_loss(net, x0, x1, t, y=None):
            s = t.view(-1, *[1] * (x0.dim() - 1))
            xt = (1 - s) * x0 + s * x1
            v = net(xt, t, y)
            return ((v - (x1 - x0)) ** 2).mean()
    """,
    "euler": """
        def euler(velocity, x, steps):
            dt = 1 / steps
            for k in range(steps):
                t = torch.full((x.shape[0],), k * dt)
                x = x + dt * velocity(x, t)
            return x
    """,
    "guided_velocity": """
        def guided_velocity(net, x, t, y, w):
            with_y, without = net(x, t, y), net(x, t, None)
            return without + w * (with_y - without)
    """,
    "dit_block": """
        from labkit import MultiHeadAttention
        class DiTBlock(nn.Module):
            def __init__(self, dim, heads=4):
                super().__init__()
                self.attend = MultiHeadAttention(dim, heads)
                self.mlp = nn.Sequential(nn.Linear(dim, 4*dim), nn.GELU(), nn.Linear(4*dim, dim))
                self.norm = nn.LayerNorm(dim, elementwise_affine=False)
                self.proj = nn.Linear(dim, 6 * dim)
                nn.init.zeros_(self.proj.weight)
                nn.init.zeros_(self.proj.bias)
            def forward(self, h, c):
                g1, b1, a1, g2, b2, a2 = self.proj(c).unsqueeze(1).chunk(6, dim=-1)
                h = h + a1 * self.attend(self.norm(h) * (1 + g1) + b1)
                return h + a2 * self.mlp(self.norm(h) * (1 + g2) + b2)
    """,
}
SHAPED, MEAN = "t.view(-1, *[1] * (x0.dim() - 1))", "((v - (x1 - x0)) ** 2).mean()"
LOOP, TIME = "for k in range(steps):", "torch.full((x.shape[0],), k * dt)"
MIX = "without + w * (with_y - without)"
ANSWERS = {
    "flow_loss": [
        ("right",),
        ("right", MEAN, "F.mse_loss(v, (x1 - x0).detach())"),
        ("right", MEAN, "(x1 - x0 - v).flatten(1).pow(2).mean(1).mean()"),
        ("right", "(1 - s) * x0 + s * x1", "(x0.T + t * (x1 - x0).T).T"),
        ("right", "net(xt, t, y)", "net(xt, t) if y is None else net(xt, t, y=y)"),
        ("right for one rank only", SHAPED, "t[:, None, None, None]"),
        ("right for one rank only", SHAPED, "t[:, None]"),
        ("right for one rank only", SHAPED, "t[:, None] if x0.ndim == 2 else t.view(-1, 1, 1, 1)"),
        ("t on the wrong axis", SHAPED, "t"),
        ("t in the wrong form", "net(xt, t, y)", "net(xt, s, y)"),
        (None, "net(xt, t, y)", "net(xt, t, y if y is None else torch.arange(len(t)))"),
        ("label dropped", "net(xt, t, y)", "net(xt, t)"),
        ("truth of a tensor", "net(xt, t, y)", "net(xt, t, y) if y else net(xt, t)"),
        ("target's brackets missing", "(x1 - x0)", "x1 - x0"),
        ("summed, not averaged", ".mean()", ".sum() / len(v)"),
        ("root taken", MEAN, "torch.norm(v - (x1 - x0))"),
        ("gradient cut", "net(xt, t, y)", "net(xt, t, y).detach()"),
        ("wrong type", ".mean()", ".mean().item()"),
        ("result changes between calls", "s = t.", "x0 = torch.randn_like(x1); s = t."),
        (
            "arguments swapped",
            *("(1 - s) * x0 + s * x1", "(1 - s) * x1 + s * x0", "x1 - x0", "x0 - x1"),
        ),
    ],
    "euler": [
        ("right",),
        ("right", "def euler", "@torch.no_grad()\ndef euler"),
        ("right", "dt = 1 /", "x = x.clone(); dt = 1 /", "x = x + dt", "x += dt"),
        ("right", LOOP, "for s in torch.linspace(0, 1, steps + 1)[:-1]:", TIME, "s.expand(len(x))"),
        ("right", LOOP, "for s in np.arange(steps) / steps:", TIME, "torch.ones(len(x)) * s"),
        ("input changed in place", "x = x + dt", "x += dt"),
        ("t in the wrong form", TIME, "k * dt"),
        ("t in the wrong form", "k * dt", "k"),
        ("t in the wrong form", TIME, "torch.tensor([k * dt])"),
        ("times end at 1", LOOP, "for s in torch.linspace(0, 1, steps):", TIME, "s.repeat(len(x))"),
        ("time taken too late", "range(steps)", "range(1, steps + 1)"),
        ("wrong number of steps", "range(steps)", "range(steps + 1)"),
        ("wrong step length", "dt * velocity", "velocity"),
        ("returns after one step", "    return x", "        return x"),
        ("state not carried on", "x = x + dt", "out = x + dt", "return x", "return out"),
        ("clipped", "return x", "return x.clamp(-1, 1)"),
        (
            "rounding adds a step",
            *("dt = 1 / steps", "dt, s = 1 / steps, 0.0", LOOP, "while s < 1:"),
            *("k * dt)", "s); s += dt"),
        ),
    ],
    "guided_velocity": [
        ("right",),
        ("right", MIX, "w * with_y + (1 - w) * without", "t, None", "t"),
        ("right", MIX, "with_y if w == 1 else torch.lerp(without, with_y, w)"),
        ("right", "def guided", "@torch.no_grad()\ndef guided", "t, None", "t, y=None"),
        ("weight off by one", MIX, "(1 + w) * with_y - w * without"),
        ("whole velocity scaled", "(with_y - without)", "with_y - without"),
        ("a class in place of no label", "None", "torch.zeros_like(y)"),
        ("t in the wrong form", "net(x, t, y)", "net(x, t[0], y)"),
        ("w has no effect", "None", "y"),
        ("weight limited", "w * (", "max(w, 0) * ("),
        (None, "net(x, t, y)", "net(x, t, torch.arange(len(x)))"),
        ("guidance stops early", MIX, f"{MIX} if t[0] < 0.5 else with_y"),
    ],
    "dit_block": [
        ("right",),
        ("right", "self.proj", "self.modulation", "affine=False", "affine=False, eps=1e-6"),
        ("right", "self.norm(h)", "F.layer_norm(h, h.shape[-1:])"),
        ("right", ".unsqueeze(1).chunk(6, dim=-1)", ".view(len(c), 6, 1, -1).unbind(1)"),
        ("affine left on", ", elementwise_affine=False", ""),
        ("projection not zeroed", "nn.init.zeros_(self.proj.bias)", "pass"),
        ("branch zeroed too", "self.norm =", "self.mlp[2].weight.data.zero_(); self.norm ="),
        ("wrong layers", "6 * dim", "3 * dim"),
        ("vectors on the wrong axis", ".unsqueeze(1)", ""),
        ("projection split wrongly", "chunk(6, dim=-1)", "split(6, dim=-1)"),
        ("wrong axis", "chunk(6, dim=-1)", "chunk(6)"),
        ("six vectors in another order", "g1, b1, a1, g2, b2, a2", "b1, g1, a1, b2, g2, a2"),
        ("vectors shared by the branches", "a2 * self", "a1 * self"),
        ("input changed in place", "h = h + a1", "h += a1"),
        ("γ without the 1; gate missing", "(1 + g", "(g", "a1 * ", "", "a2 * ", ""),
    ],
}


@pytest.mark.parametrize(
    ("name", "expected", "edits"),
    [(name, row[0], row[1:]) for name, rows in ANSWERS.items() for row in rows],
)
def test_an_answer_gets_its_verdict(verdict, name, expected, edits):
    assert verdict(name, SOURCES[name], *edits) == expected
