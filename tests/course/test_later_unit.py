"""A later unit's secret course: a solver, a module and a random loss, as students meet them."""

import ast
import shutil
from pathlib import Path

import nbformat
import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from torch import nn
from torch.nn import functional as F

from labkit import reference
from labkit.checks import latest, verdict
from labkit.cli import main

SOURCE = Path(__file__).parent / "later_unit/exercises.py"
SYMBOLS = {
    "midpoint": "midpoint",
    "cross_attention": "CrossAttention",
    "straight_path": "straight_path",
    "drawn_loss": "drawn_loss",
}


def solved_notebook():
    """One TODO for each exercise, whose solution is the instructor's own answer."""
    nodes = {getattr(node, "name", ""): node for node in ast.parse(SOURCE.read_text()).body}
    cells = [new_code_cell("import torch\nfrom torch import nn\n\nfrom labkit import check")]
    for number, (name, symbol) in enumerate(SYMBOLS.items(), 1):
        head, body = ast.unparse(nodes[symbol]).split("\n", 1)
        cells += [
            new_markdown_cell(f"### TODO {number}"),
            new_code_cell(f"{head}\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"),
            new_code_cell(f'check("{name}", {symbol})'),
        ]
    return new_notebook(cells=cells)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    course = tmp_path_factory.mktemp("later_unit")
    shutil.copy(SOURCE, course)
    (course / "solved").mkdir()
    nbformat.write(solved_notebook(), course / "solved/lab1.ipynb")
    assert main(["release", "--course", str(course)]) == 0
    return course / "student"


@pytest.fixture(autouse=True, params=["released now", "stored in format 2"])
def as_a_student(request, released, monkeypatch):
    """A stored file names labkit's functions by their modules, so those must not move."""
    stored = Path(__file__).parent / "released/checks-format-2"
    monkeypatch.chdir(released if request.param == "released now" else stored)
    yield
    latest.clear()


def solver(reach=0.5, delay=0.5):
    def solve(field, x, steps):
        for t in torch.arange(steps)[:, None].expand(-1, len(x)) / steps:
            x = x + field(x + reach * field(x, t) / steps, t + delay / steps) / steps
        return x

    return solve


def attention(scale=None, residual=1):
    class Attend(nn.Module):
        def __init__(self, d, c, heads):
            super().__init__()
            self.heads = heads
            self.w_o, self.w_v = nn.Linear(d, d), nn.Linear(c, d)
            self.w_k, self.w_q = nn.Linear(c, d), nn.Linear(d, d)

        def forward(self, x, c):
            parts = self.w_q(x), self.w_k(c), self.w_v(c)
            heads = [torch.stack(part.chunk(self.heads, -1)) for part in parts]
            mixed = F.scaled_dot_product_attention(*heads, scale=scale)
            return residual * x + self.w_o(torch.cat(list(mixed), -1))

    return Attend


def loss(sign=1, reduction="mean"):
    def noise_first(field, data):
        noise = torch.empty_like(data).normal_()
        t = torch.distributions.Uniform(0, 1).sample((len(data), 1))
        velocity = field(noise.lerp(data, t), t[:, 0])
        return F.mse_loss(velocity, sign * (data - noise), reduction=reduction)

    return noise_first


def test_students_get_only_the_shipped_source(released):
    text = "".join(file.read_text() for file in released.iterdir())
    for secret in ("halfway =", "unflatten", "softmax", "randn_like", "data - noise"):
        assert secret in SOURCE.read_text()
        assert secret not in text
    assert "* noise + t[:, None] * data" in text


def test_the_shipped_piece_works_and_earns_nothing():
    path = reference("straight_path")
    assert path(torch.zeros(1, 1), torch.ones(1, 1), torch.tensor([0.25])) == 0.25
    assert verdict("straight_path", lambda *args: path(*args)).state == "reference piece"
    with pytest.raises(ValueError, match="keeps the solution"):
        reference("midpoint")


@pytest.mark.parametrize(
    ("name", "answer"),
    [("midpoint", solver()), ("cross_attention", attention()), ("drawn_loss", loss())],
)
def test_right_answers_in_another_style_pass(name, answer):
    assert verdict(name, answer).state == "passed"


@pytest.mark.parametrize(
    ("name", "answer", "titles"),
    [
        ("midpoint", solver(delay=0), ["old time"]),
        ("midpoint", solver(reach=0, delay=0), ["Euler"]),
        ("midpoint", solver(reach=1, delay=0), ["old time", "whole step"]),
        ("cross_attention", attention(scale=8**-0.5), ["whole width"]),
        ("cross_attention", attention(scale=1, residual=0), ["unscaled", "no residual"]),
        ("drawn_loss", loss(sign=-1), ["backwards"]),
        ("drawn_loss", loss(sign=-1, reduction="sum"), ["backwards", "summed"]),
    ],
)
def test_mistakes_are_named_and_counted(name, answer, titles):
    result = verdict(name, answer)
    assert (result.state, result.mistakes, result.slips) == ("not yet", titles, len(titles))


def straight_path(noise, data, t):
    """A student's wrong answer to TODO 3, which their right answer to TODO 4 calls."""
    return data.lerp(noise, t[:, None])


def test_a_fault_in_an_earlier_answer_is_blamed_on_that():
    def drawn_loss(field, data):
        noise, t = torch.randn_like(data), torch.rand(len(data))
        return F.mse_loss(field(straight_path(noise, data, t), t), data - noise)

    assert verdict("drawn_loss", drawn_loss).mistake == "fault in TODO 3"
