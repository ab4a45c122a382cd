"""Answers as they might be typed: each row is a verdict, then edits to a right answer."""

import pytest

ATTENTION = """
def attention(q, k, v):
    s = q @ k.transpose(-1, -2) / math.sqrt(q.size(-1))
    w = F.softmax(s, dim=-1)
    return w @ v, w
"""
SOFTMAX = "F.softmax(s, dim=-1)"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", "q @ k.transpose(-1, -2)", "torch.einsum('...id,...jd->...ij', q, k)"),
        ("right", SOFTMAX, "(s - s.logsumexp(-1, keepdim=True)).exp()"),
        ("right", "w @ v, w", "[F.scaled_dot_product_attention(q, k, v), w]"),
        ("scores not scaled", " / math.sqrt(q.size(-1))", ""),
        ("wrong power of d_k", "math.sqrt", ""),
        ("scaled by the wrong size", "q.size(-1)", "v.size(-1)"),
        ("scaled by the wrong size", "q.size(-1)", "k.shape[1]"),
        ("scaled by the wrong size", "q.size(-1)", "q.shape[0]"),
        ("softmax over the wrong axis", "dim=-1", "dim=1"),
        ("softmax over the wrong axis", "dim=-1", "dim=-2"),
        ("softmax over the wrong axis", ", dim=-1", ""),
        ("scores not scaled; softmax over the wrong axis", "q.size(-1)", "1", "dim=-1", "dim=0"),
        ("queries and keys swapped", "q @ k.", "k @ q."),
        ("batch axes not handled", "transpose(-1, -2)", "T"),
        ("batch axes not handled", "transpose(-1, -2)", "transpose(1, 2)"),
        ("batch axes not handled", "w @ v", "torch.bmm(w, v)"),
        ("wrong power of d_k; batch axes not handled", "transpose(-1, -2)", "T", "math.sqrt", ""),
        ("row sums misaligned", SOFTMAX, "s.exp() / s.exp().sum(-1)"),
        ("unstable softmax", SOFTMAX, "s.exp() / s.exp().sum(-1, keepdim=True)"),
        ("axes of length 1 mishandled", "w @ v", "(w @ v).squeeze()"),
        ("name not defined", "math.sqrt", "sqrt"),
        ("raise left in", "return w @ v, w", "raise NotImplementedError"),
        ("weights not returned", "v, w\n", "v\n"),
        ("results swapped", "w @ v, w", "w, w @ v"),
        ("gradient cut", "w @ v", "w.detach() @ v"),
        ("torch function on a plain number", "math.sqrt", "torch.sqrt"),
    ],
    ids=str,
)
def test_attention(verdict, row):
    assert verdict("attention", ATTENTION, *row[1:]) == row[0]


LADDER = """
def sinusoidal_embedding(t, dim):
    if dim % 2: raise ValueError("odd")
    half = dim // 2
    w = torch.exp(-math.log(10000) * torch.arange(half) / half)
    a = 1000 * t[:, None] * w
    return torch.cat([a.sin(), a.cos()], dim=-1)
"""
CAT, SWAP = "torch.cat([a.sin(), a.cos()], dim=-1)", ("a.sin(), a.cos()", "a.cos(), a.sin()")


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", 'if dim % 2: raise ValueError("odd")', "assert dim % 2 == 0"),
        (
            "right",
            "t[:, None] * w",
            "torch.tensor([[x * f for f in w.tolist()] for x in t.tolist()])",
        ),
        ("right", "t[:, None]", "t[:, None].double()", CAT, CAT + ".to(t.dtype)"),
        ("right", CAT, "torch.cat([a, a + math.pi / 2], 1).sin()"),
        ("cosines first", *SWAP),
        ("cosines first; factor 1000 missing", *SWAP, "1000 * t", "t"),
        (
            "cosines first; factor 1000 missing; half − 1 in the exponent",
            *(*SWAP, "1000 * t", "t", "/ half", "/ (half - 1)"),
        ),
        ("half − 1 in the exponent", "torch.arange(half) / half", "torch.linspace(0, 1, half)"),
        ("dim in the exponent", "/ half", "/ dim"),
        ("exponent too steep", "arange(half)", "arange(0, dim, 2)"),
        ("frequencies rise", "-math", "math"),
        ("wrong base", "10000", "1000"),
        ("wrong base", "math.log", "math.log10"),
        ("wrong factor on t", "1000 * t", "10000 * t"),
        ("wrong factor on t", "1000 * t", "1000 * 1000 * t"),
        ("π in the angle", "1000 * t", "2 * math.pi * 1000 * t"),
        ("time reversed", "t[:, None]", "(1 - t)[:, None]"),
        ("time rounded to steps", "1000 * t[:, None]", "(1000 * t).long()[:, None]"),
        ("k starts at 1", "arange(half)", "arange(1, half + 1)"),
        ("interleaved", CAT, "torch.stack([a.sin(), a.cos()], -1).flatten(1)"),
        ("joined on the wrong axis", ", dim=-1", ""),
        ("no outer product", "[:, None]", ""),
        ("odd dim not refused", "if dim % 2", "if False"),
        ("cosines first; odd dim not refused", *SWAP, "if dim % 2", "if False"),
        ("batch of one mishandled", CAT, CAT + ".squeeze()"),
        ("input changed in place", "a = 1000 * t", "t *= 1000; a = t"),
        ("wrong dtype", "t[:, None]", "t[:, None].double()"),
        ("wrong type", CAT, CAT + ".numpy()"),
        ("wrong number", "10000", "9000"),
        ("wrong brackets", "/ half", "/ dim / 2"),
        ("function for one number", "a.sin()", "math.sin(a)"),
    ],
    ids=str,
)
def test_sinusoidal_embedding(verdict, row):
    assert verdict("sinusoidal_embedding", LADDER, *row[1:]) == row[0]


CONDITIONING = (
    LADDER
    + """
class Conditioning(nn.Module):
    def __init__(self, d, num_classes=None):
        super().__init__()
        self.d = d
        self.mlp = nn.Sequential(nn.Linear(d, d), nn.SiLU(), nn.Linear(d, d))
        if num_classes: self.label = nn.Embedding(num_classes, d)

    def forward(self, t, y=None):
        e = sinusoidal_embedding(t, self.d)
        c = self.mlp(e)
        if y is not None: c = c + self.label(y)
        return c
"""
)
MLP = "self.mlp = nn.Sequential(nn.Linear(d, d), nn.SiLU(), nn.Linear(d, d))"
NO_LABEL = "if y is not None", "if False"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", *NO_LABEL, "if num_classes", "if False"),
        ("right", "SiLU()", "SiLU(inplace=True)", "c = c +", "c +="),
        (
            "right",
            *(MLP, "self.b, self.a = nn.Linear(d, d), nn.Linear(d, d)"),
            *("self.mlp(e)", "self.b(F.silu(self.a(e)))"),
        ),
        (
            "right",
            *("nn.Embedding(num_classes, d)", "nn.Parameter(torch.randn(num_classes, d))"),
            *("label(y)", "label[y]"),
        ),
        ("right", "if dim % 2", "if False"),
        ("right", "if y is not None: c = c + self.label(y)", "assert y is None"),
        ("right", "c = c + self.label(y)", "raise ValueError('no labels')"),
        ("right", "self.label = nn.Embedding(num_classes, d)", "raise NotImplementedError"),
        ("right", "if num_classes: self.label", "assert num_classes is None  # self.label"),
        ("layer that does not belong", "SiLU", "Softplus"),
        ("bias missing; label replaces time", "d))", "d, bias=False))", "c + self", "self"),
        ("activation is not SiLU", "SiLU", "GELU"),
        ("activation missing", "nn.SiLU(), ", ""),
        ("activation after the MLP", "self.mlp(e)", "F.silu(self.mlp(e))"),
        ("MLP zeroed", MLP, f"{MLP}; nn.init.zeros_(self.mlp[2].weight)"),
        ("extra layer", "nn.SiLU(),", "nn.LayerNorm(d), nn.SiLU(),"),
        ("MLP skipped", "self.mlp(e)", "e"),
        ("t rescaled again", "(t, self.d)", "(t * 1000, self.d)"),
        ("ladder skipped", "sinusoidal_embedding(t, self.d)", "t[:, None]"),
        (
            "ladder skipped",
            "sinusoidal_embedding(t, self.d)",
            "t[:, None]",
            "l(nn.Linear(d",
            "l(nn.Linear(1",
        ),
        ("wrong number of layers", ", nn.SiLU(), nn.Linear(d, d)", ""),
        ("wrong layer widths", "d), nn.SiLU(), nn.Linear(d", "4 * d), nn.SiLU(), nn.Linear(4 * d"),
        ("layers not registered", "self.mlp =", "self.mlp = lambda:", "mlp(e)", "mlp()(e)"),
        ("result changes between calls", "nn.SiLU(),", "nn.SiLU(), nn.Dropout(0.1),"),
        ("right", "c + self.label(y)", "self.mlp(e + self.label(y))"),
        ("label goes through the MLP", "c + self.label(y)", "c + self.mlp(self.label(y))"),
        ("gradient cut", "self.label(y)", "self.label(y).detach()"),
        (None, "Embedding(num_classes, d)", "Embedding(d, d)"),
        ("label not embedded", "self.label(y)", "y[:, None]"),
        ("label not added", "c + self.label(y)", "torch.cat([c, self.label(y)], -1)"),
        ("label replaces time", "c + self", "self"),
        ("label table unused", *NO_LABEL),
        ("truth of a tensor", "y is not None", "y"),
        ("no-label case not handled", "if num_classes: ", ""),
        ("no-label case not handled", "y is not None", "hasattr(self, 'label')"),
        ("gradient cut", "self.mlp(e)", "self.mlp(e).detach()"),
        ("super().__init__() missing", "super().__init__()", "pass"),
        ("layer class for a layer", "SiLU()", "SiLU"),
        ("fault in TODO 1", *SWAP),
        ("fault in TODO 1", "half = dim // 2", "raise NotImplementedError"),
        ("activation is not SiLU", *SWAP, "SiLU", "ReLU"),
    ],
    ids=str,
)
def test_conditioning(verdict, row):
    assert verdict("conditioning", CONDITIONING, *row[1:]) == row[0]
