import inspect

import pytest

import labkit
from labkit.marking.marks.similarity import REFERENCE, code_forms, form, text_form

MINE = """
def split(z):
    return z[:, : z.shape[1] // 2, None, None], z[:, z.shape[1] // 2 :, None, None]
class AdaGN(nn.Module):
    def __init__(self, n, m, groups=8):
        super().__init__()
        self.a, self.b = nn.GroupNorm(groups, n, affine=False), nn.Linear(m, 2 * n)
    def forward(self, h, m):
        assert h.ndim == 4, "Images, please."
        g, b = split(self.b(m))
        return self.a(h) * (1 + g) + b
"""
DISGUISED = '''
%load_ext autoreload
class AdaGN(nn.Module):
    """All my own work."""
    def __init__(this, channels: int, width: int, groups = 8) -> None:
        super().__init__()  # first
        this.norm, this.proj = (
            nn.GroupNorm(groups, channels, affine=False),
            nn.Linear(width, 2*channels),
        )

    def forward(this, x, c):
        assert x.ndim == 4, f"Got {x.ndim}"
        scale, shift = halves(this.proj(c)); return (this.norm(x) * (1 + scale)) + shift

def halves(y): return y[:, :y.shape[1]//2, None, None], y[:, y.shape[1]//2:, None, None]
print("done")
'''


@pytest.mark.parametrize(
    ("old", "new"),
    [("1 + g", "1 - g"), ("1 + g", "1 + b"), ("// 2,", "// 3,"), ("self.a(", "self.b(")],
)
def test_a_form_ignores_names_comments_and_layout_and_nothing_else(old, new):
    assert form(MINE, "AdaGN") == form(DISGUISED, "AdaGN") != form(MINE.replace(old, new), "AdaGN")


@pytest.mark.parametrize("source", ["def bpd(", "def bpd(): return " + "-" * 5000 + "1", "bpd = 1"])
def test_code_that_cannot_be_read_matches_nothing(source):
    assert form(source, "bpd") == ()


def test_long_answers_match_one_another_or_the_reference_and_short_ones_nothing(open_lab):
    solved, blank = open_lab(), open_lab("student")

    def forms(name, symbol):
        cell = f"todo-{name}"
        return code_forms(
            symbol, [blank[cell].source], [solved[cell].source], getattr(labkit, symbol)
        )

    adagn = forms("adagn", "AdaGN")
    assert adagn(MINE) == adagn(DISGUISED) not in ("", REFERENCE)
    assert adagn(solved["todo-adagn"].source) == adagn(inspect.getsource(labkit.AdaGN)) == REFERENCE
    assert adagn(blank["todo-adagn"].source) == forms("bpd", "bpd")(solved["todo-bpd"].source) == ""
    model = "Because it must be. " * 5
    assert text_form("It is so, " * 7, model) == text_form("it is SO\n" * 7, model) != ""
    assert (text_form(f"I think: {model}", model), text_form("Yes.", model)) == (REFERENCE, "")
