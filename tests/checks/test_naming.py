"""Mistakes that no exercise lists, and several at once."""

import pytest

from labkit.checks import verdict
from labkit.checks.hints import repair

BPD = """
def to_bits(nats):
    return nats / math.log(2)

def bpd(log_prob, dim, bin_width=1.0):
    total = np.mean(log_prob) + dim * math.log(bin_width)
    return to_bits(-total / dim)
"""


@pytest.mark.parametrize(
    ("title", "words", "old", "new"),
    [
        ("wrong number", "line 3 of `to_bits`. In `math.log(3)`", "log(2)", "log(3)"),
        ("wrong function", "`max` is the wrong function", "np.mean", "np.max"),
        ("wrong operator", "The `-` before `dim`", "total / dim", "total - dim"),
        ("wrong variable", "`dim` is the wrong variable", "log(bin_width)", "log(dim)"),
        ("extra step", "`tanh` does not belong", "-total", "-np.tanh(total)"),
        ("wrong order", "the two sides", "-total / dim", "-dim / total"),
        ("signature changed", "bin_width=0.5", "=1.0", "=0.5"),
    ],
)
def test_one_edit_locates_an_unlisted_mistake(cell, title, words, old, new):
    answer = cell("bpd", BPD, old, new)
    code, names = answer.__code__, set(answer.__globals__)
    result = verdict("bpd", answer)
    assert (result.state, result.mistake) == ("not yet", title) and words in result.message
    assert answer.__code__ is code and set(answer.__globals__) == names


def test_with_no_name_it_says_how_far_the_answer_is_right(cell):
    result = verdict("bpd", cell("bpd", BPD, "np.mean(log_prob)", "log_prob[::2].max().round()"))
    assert result.mistake is None
    assert (
        "right: log_prob = [-1] and dim = 4\n    wrong: log_prob = [-1, -2, -6]" in result.message
    )


def test_an_edit_that_loops_for_ever_is_given_up(cell):
    source = """
    def fid_1d(m, s, u, v):
        k = 0
        while k < 2:
            k += 1
        return math.sin(m + s + u + v)
    """
    assert verdict("fid_1d", cell("fid_1d", source)).state == "not yet"


def test_passing_needs_no_search_for_an_edit(cell, monkeypatch):
    monkeypatch.setattr(repair, "MAX_EDITS", 0)
    assert verdict("bpd", cell("bpd", BPD)).state == "passed"
    assert verdict("bpd", cell("bpd", BPD, "-total", "total")).mistake == "minus sign missing"


STUB = """
class Conditioning(nn.Module):
    def __init__(self, dim, num_classes=None):
        super().__init__()
        self.dim = dim
        # YOUR CODE HERE
        raise NotImplementedError("TODO 2 is not filled in yet")

    def forward(self, t, y=None):
        raise NotImplementedError("TODO 2 is not filled in yet")
"""


def test_only_an_untouched_stub_is_empty(cell):
    assert verdict("conditioning", cell("conditioning", STUB)).empty
    begun = cell("conditioning", STUB, "# YOUR CODE HERE", "self.mlp = nn.Linear(dim, dim)")
    result = verdict("conditioning", begun)
    assert (result.empty, result.mistake) == (False, "raise left in")
    assert "line 7, in Conditioning.__init__: raise NotImplementedError" in result.message
