"""Answers as they might be typed: each row is a verdict, then edits to a right answer."""

import pytest

pytestmark = pytest.mark.slow

ADAGN = """
def by_hand(h, groups, correction=0):
    g = h.reshape(len(h), groups, -1)
    var = g.var(-1, keepdim=True, correction=correction)
    return ((g - g.mean(-1, keepdim=True)) / (var + 1e-6).sqrt()).view_as(h)

class AdaGN(nn.Module):
    def __init__(self, ch, cond_dim, groups=8):
        super().__init__()
        self.norm = nn.GroupNorm(groups, ch, affine=False)
        self.proj = nn.Linear(cond_dim, 2 * ch)
        nn.init.zeros_(self.proj.weight)
        nn.init.zeros_(self.proj.bias)

    def forward(self, h, c):
        g, b = self.proj(c).chunk(2, dim=-1)
        g, b = g[..., None, None], b[..., None, None]
        return self.norm(h) * (1 + g) + b
"""
NORM = "nn.GroupNorm(groups, ch, affine=False)"
OUT = "self.norm(h) * (1 + g) + b"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", NORM, "lambda h: by_hand(h, groups)"),
        ("right", OUT, "torch.addcmul(b, self.norm(h), g + 1)", "self.proj", "self.film"),
        (
            "right",
            "self.proj = nn.Linear(cond_dim, 2 * ch)",
            "self.proj, self.scale = nn.Linear(cond_dim, ch), nn.Linear(cond_dim, ch)",
            *("nn.init.zeros_(self.proj.bias)", "[nn.init.zeros_(p) for p in self.parameters()]"),
            *("self.proj(c).chunk(2, dim=-1)", "self.scale(c), self.proj(c)"),
        ),
        ("γ without the 1", "(1 + g)", "g"),
        ("γ and β swapped", "g, b = self", "b, g = self"),
        ("γ without the 1; γ and β swapped", "g, b = self", "b, g = self", "(1 + g)", "g"),
        ("γ and β split wrongly", "chunk(2, dim=-1)", "view(len(c), -1, 2).unbind(-1)"),
        ("γ and β on the wrong axis", "[..., None, None]", ""),
        ("γ and β on the wrong axis", "[..., None, None]", "[:, None, None, :]"),
        ("γ and β on the wrong axis", "[..., None, None]", "[..., None]"),
        ("split on the batch axis", ", dim=-1", ""),
        ("split on the batch axis", "chunk", "split"),
        ("modulated before the norm", OUT, "self.norm(h * (1 + g) + b)"),
        ("shifted before scaling", OUT, "(self.norm(h) + b) * (1 + g)"),
        ("1 + γ does not multiply", OUT, "1 + g * self.norm(h) + b"),
        ("shift missing", ") + b", ")"),
        ("normalisation missing", "self.norm(h)", "h"),
        ("activation before the projection", "proj(c)", "proj(F.silu(c))"),
        ("affine left on", ", affine=False", ""),
        ("affine left on; γ without the 1", ", affine=False", "", "(1 + g)", "g"),
        ("projection not zeroed; shift missing", "nn.init.zeros_", "", ") + b", ")"),
        ("wrong layer setting", "affine=False", "affine=False, eps=0.1"),
        ("extra step", "(1 + g)", "(1 + g * b)"),
        ("BatchNorm for GroupNorm", NORM, "nn.BatchNorm2d(ch, affine=False)"),
        ("InstanceNorm for GroupNorm", NORM, "nn.InstanceNorm2d(ch)"),
        ("LayerNorm for GroupNorm", NORM, "lambda h: F.layer_norm(h, h.shape[1:])"),
        ("groups argument ignored", "(groups, ch,", "(8, ch,"),
        ("GroupNorm's arguments swapped", "(groups, ch,", "(ch, groups,"),
        ("unbiased variance in the norm", NORM, "lambda h: by_hand(h, groups, 1)"),
        ("bias not zeroed", "nn.init.zeros_(self.proj.bias)", ""),
        ("projection not zeroed", "nn.init.zeros_", ""),
        ("projection not zeroed", "zeros_(self.proj.weight", "normal_(self.proj.weight, std=1e-6"),
        ("parameters frozen", "2 * ch)", "2 * ch).requires_grad_(False)"),
        ("wrong projection", "2 * ch", "ch"),
        ("bias missing", "2 * ch)", "2 * ch, bias=False)", "nn.init.zeros_(self.proj.bias)", ""),
        (
            "layers not registered",
            *("nn.Linear(cond_dim, 2 * ch)", "[nn.Linear(cond_dim, 2 * ch)]"),
            *("proj.", "proj[0].", "proj(c)", "proj[0](c)"),
        ),
        ("gradient cut", "proj(c)", "proj(c.detach())"),
    ],
    ids=str,
)
def test_adagn(verdict, row):
    assert verdict("adagn", ADAGN, *row[1:]) == row[0]


BLOCK = (
    ADAGN
    + """
class ResBlock(nn.Module):
    def __init__(self, i, o, cond_dim, groups=8):
        super().__init__()
        self.conv2 = nn.Conv2d(o, o, 3, padding=1)
        self.conv1 = nn.Conv2d(i, o, 3, padding=1)
        self.norm1, self.norm2 = nn.GroupNorm(groups, i), AdaGN(o, cond_dim, groups)
        self.shortcut = nn.Conv2d(i, o, 1) if i != o else nn.Identity()
        self.conv2.weight.data.zero_()
        self.conv2.bias.data.zero_()

    def forward(self, x, c):
        h = self.conv1(F.silu(self.norm1(x)))
        h = self.conv2(F.silu(self.norm2(h, c)))
        return h + self.shortcut(x)
"""
)
SUM = "h + self.shortcut(x)"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", "F.silu", "nn.SiLU(inplace=True)", "padding=1", "padding='same'"),
        (
            "right",
            "self.conv1",
            "self.first",
            "self.shortcut",
            "self.skip",
            "self.norm2",
            "self.ada",
        ),
        (
            "right",
            "if i != o else nn.Identity()",
            "",
            SUM,
            f"h + x if h.shape == x.shape else {SUM}",
        ),
        ("right", SUM, "h.add_(self.shortcut(x))"),
        ("shortcut not added", SUM, "h"),
        ("shortcut layer unused", SUM, "h + x"),
        ("sum rescaled", SUM, f"({SUM}) / math.sqrt(2)"),
        ("activation after the sum", SUM, f"F.silu({SUM})"),
        ("activation is not SiLU", "F.silu", "F.relu"),
        ("one activation is ReLU", "F.silu(self.norm2", "F.relu(self.norm2"),
        ("activation missing", "F.silu(self.norm2", "(self.norm2"),
        ("activation before the norm", "F.silu(self.norm1(x))", "self.norm1(F.silu(x))"),
        (
            "convolution too early",
            "conv2(F.silu(self.norm2(h, c)))",
            "norm2(self.conv2(F.silu(h)), c)",
        ),
        (
            "norm has the wrong width",
            *("GroupNorm(groups, i)", "GroupNorm(groups, o)"),
            *("self.conv1(F.silu(self.norm1(x)))", "F.silu(self.norm1(self.conv1(x)))"),
        ),
        (
            "shortcut from the wrong place",
            "h = self.conv1(F.silu(self.norm1(x)))",
            "x = self.norm1(x); h = self.conv1(F.silu(x))",
        ),
        ("shortcut from the wrong place", "shortcut(x)", "shortcut(h)"),
        ("AdaGN skipped", "self.norm2(h, c)", "h"),
        ("c ignored", "norm2(h, c)", "norm2(h)"),
        ("c ignored", "norm2(h, c)", "norm2.norm(h)"),
        ("first norm skipped", "self.norm1(x)", "x"),
        ("BatchNorm for GroupNorm", "nn.GroupNorm(groups, i)", "nn.BatchNorm2d(i)"),
        ("groups not passed to AdaGN", "cond_dim, groups)", "cond_dim)"),
        ("groups argument ignored", "(groups, i)", "(8, i)"),
        ("norm has the wrong width", "(groups, i)", "(groups, o)"),
        ("GroupNorm's arguments swapped", "(groups, i)", "(i, groups)"),
        (
            "layers not registered",
            *("nn.Conv2d", "lambda: nn.Conv2d", "if i != o else nn.Identity()", ""),
            *("self.conv2.", "# ", "conv1(", "conv1()(", "conv2(", "conv2()(", "t(x)", "t()(x)"),
        ),
        ("AdaGN missing or misbuilt", "AdaGN(o", "AdaGN(i"),
        ("AdaGN missing or misbuilt", "AdaGN(o, cond_dim, groups)", "nn.GroupNorm(groups, o)"),
        ("wrong shortcut", "if i != o else nn.Identity()", ""),
        ("wrong shortcut", "(i, o, 1)", "(i, o, 3, padding=1)"),
        ("wrong shortcut", "if i != o", "if i < o"),
        ("wrong padding", ", padding=1", ""),
        ("wrong padding; activation is not SiLU", ", padding=1", "", "F.silu", "F.relu"),
        ("last convolution not zeroed; shortcut not added", ".data.zero_()", "", SUM, "h"),
        ("wrong function", "F.silu", "F.softplus"),
        ("wrong convolutions", "(o, o, 3, padding=1)", "(o, o, 1)"),
        ("last convolution not zeroed", ".data.zero_()", ""),
        ("bias not zeroed", "self.conv2.bias.data.zero_()", ""),
        ("wrong layer zeroed", "conv2.weight", "conv1.weight"),
        ("gradient cut", "shortcut(x)", "shortcut(x.detach())"),
        ("fault in TODO 3", "(1 + g)", "g"),
        ("fault in TODO 3", ", affine=False", ""),
        ("layer class for a layer", "F.silu", "nn.SiLU"),
        ("first norm has no scale or shift", "(groups, i)", "(groups, i, affine=False)"),
    ],
    ids=str,
)
def test_resblock(verdict, row):
    assert verdict("resblock", BLOCK, *row[1:]) == row[0]


UNET = """
class UNet(UNetSkeleton):
    def forward(self, x, t, y=None):
        if not isinstance(t, torch.Tensor): raise TypeError("t must be a tensor")
        if not t.dtype.is_floating_point: raise TypeError("t must be floating")
        if t.shape != x.shape[:1]: raise ValueError("t must be (B,)")
        if not (0 <= t.min() and t.max() <= 1): raise ValueError("t must be in [0, 1]")
        c = self.conditioning(t, y)
        h, skips = self.stem(x), []
        for i in range(len(self.down)):
            h = self.encoder[i](h, c)
            skips += [h]
            h = self.down[i](h)
        h = self.bottleneck(h, c)
        for i in range(len(self.down)):
            h = self.decoder[i](torch.cat((self.up[i](h), skips.pop()), 1), c)
        return self.head(h)
"""
JOIN = "torch.cat((self.up[i](h), skips.pop()), 1)"
INSIDE = "not (0 <= t.min() and t.max() <= 1)"


@pytest.mark.parametrize(
    "row",
    [
        ("right",),
        ("right", "skips.pop()", "skips[-1 - i]", "(t, y)", "(t, y=y)", "TypeError", "ValueError"),
        ("skips added", JOIN, "self.up[i](h) + skips.pop()"),
        ("skips unused", "skips.pop()", "torch.zeros_like(skips.pop())"),
        ("skips in the wrong order", "pop()", "pop(0)"),
        (
            "skip first in the concatenation",
            "self.up[i](h), skips.pop()",
            "skips.pop(), self.up[i](h)",
        ),
        ("concatenated on the wrong axis", "), 1), c", ")), c"),
        ("decoder steps out of order", JOIN, "self.up[i](torch.cat((h, skips.pop()), 1))"),
        ("skip saved after downsampling", "skips += [h]", "skips += [self.down[i](h)]"),
        ("decoder reversed", "up[i]", "up[~i]", "decoder[i]", "decoder[~i]"),
        ("bottleneck skipped", "self.bottleneck(h, c)", "h"),
        ("c not passed on", "bottleneck(h, c)", "bottleneck(h)"),
        ("c passed to a plain layer", "down[i](h)", "down[i](h, c)"),
        ("ModuleList called", "encoder[i]", "encoder"),
        ("labels dropped", "(t, y)", "(t)"),
        ("skips in the wrong order; skips rescaled", "pop()", "pop(0) / math.sqrt(2)"),
        (
            "concatenated on the wrong axis; resampling skipped",
            *("), 1)", "), 2)", "self.down[i]", ""),
        ),
        ("skips rescaled", "pop()", "pop() * 0.707"),
        ("t rescaled again; labels dropped", "(t, y)", "(1000 * t)"),
        ("input added to the output", "self.head(h)", "x + self.head(h)"),
        ("number of levels hard-coded", "len(self.down)", "2"),
        ("gradient cut", "[h]", "[h.detach()]"),
        ("t not checked", "raise ", ""),
        ("skips in the wrong order; t not checked", "pop()", "pop(0)", "raise ", ""),
        ("c not passed on; t not checked", "bottleneck(h, c)", "bottleneck(h)", "raise ", ""),
        ("extra step", "self.head(h)", "self.head(F.silu(h))"),
        ("integer t accepted", "not t.dtype.is_floating_point", "False"),
        ("shape of t not checked", "t.shape != x.shape[:1]", "t.ndim != 1"),
        ("range of t not checked", "0 <= t.min() and ", ""),
        ("NaN t accepted", INSIDE, "t.min() < 0 or t.max() > 1"),
        ("t not checked to be a tensor", "not isinstance(t, torch.Tensor)", "False"),
        ("t = 0 or 1 refused", "<= 1", "< 1"),
        ("valid t refused", "t.shape != x.shape[:1]", "t.shape != len(x)"),
        ("only float32 accepted", "not t.dtype.is_floating_point", "t.dtype != torch.float32"),
        ("right", "ValueError", "AssertionError"),
        ("wrong kind of error", "ValueError", "RuntimeError"),
        ("truth of a tensor", INSIDE, "t < 0 or t > 1"),
    ],
    ids=str,
)
def test_unet(verdict, row):
    assert verdict("unet", UNET, *row[1:]) == row[0]


@pytest.mark.parametrize(
    "own_check",
    [
        ("return self.head(h)", "out = self.head(h); assert out.shape == x.shape; return out"),
        ("y=None):", "y=None):\n        assert x.shape[2] % 4 == x.shape[3] % 4 == 0"),
        ("h, skips =", "assert c.shape == (len(x), 8), 'c must follow t here'; h, skips ="),
    ],
)
def test_a_unets_other_asserts_do_not_hide_its_check_on_t(verdict, own_check):
    guard = "".join(line for line in UNET.splitlines(keepends=True) if "raise" in line)
    assert verdict("unet", UNET, *own_check) == "right"
    assert verdict("unet", UNET, *own_check, guard, "") == "t not checked"
    assert verdict("unet", UNET, *own_check, INSIDE, "False") == "range of t not checked"
    only_32 = "not t.dtype.is_floating_point", "t.dtype != torch.float32"
    assert verdict("unet", UNET, *own_check, *only_32) == "only float32 accepted"
