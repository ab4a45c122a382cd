"""Answers to the diffusion chapter's TODOs, typed as students type them."""

import pytest

WRAPPER = """
    def as_velocity(eps_model, alpha_bar, x, t):
        a, s = torch.sqrt(alpha_bar), torch.sqrt(1 - alpha_bar)
        n = torch.argmin(torch.abs((a / (a + s))[None] - t[:, None]), dim=1)
        u = t.view(-1, *[1] * (x.dim() - 1))
        z = x / torch.sqrt(u * u + (1 - u) * (1 - u))
        eps = eps_model(z, n)
        return (x - eps) / u
"""
HEUN = """
    def heun_step(velocity, x, t, h):
        k1 = velocity(x, t)
        k2 = velocity(x + k1 * h, t + h)
        return x + 0.5 * h * (k1 + k2)
"""
NEAREST = "torch.argmin(torch.abs((a / (a + s))[None] - t[:, None]), dim=1)"
SCALE = "torch.sqrt(u * u + (1 - u) * (1 - u))"
THEIR_IMAGE = "(z - s[n].view_as(u) * eps) / a[n].view_as(u)"
DDPM = "alpha_bar = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000), 0); a, s ="


@pytest.mark.parametrize(
    ("expected", "edits"),
    [
        ("right", ()),
        ("right", (SCALE, "(1 / (a + s))[n].view_as(u)", "(x - eps) / u", f"{THEIR_IMAGE} - eps")),
        ("right", ("(a / (a + s))[None] - t[:, None]", "s / a - ((1 - t) / t)[:, None]")),
        ("step in the wrong form", ("(z, n)", "(z, t)")),
        ("step in the wrong form", (", dim=1", "")),
        ("time reversed", (NEAREST, "(t * 999).long()")),
        ("step in proportion to t", (NEAREST, "torch.round((1 - t) * 999).long()")),
        ("not the nearest step", (NEAREST, "torch.searchsorted(-a / (a + s), -t)")),
        ("input not rescaled", ("(z, n)", "(x, n)")),
        ("ε taken for the velocity", ("(x - eps) / u", "eps")),
        ("schedule assumed", ("a, s =", DDPM)),
        ("time reversed; input not rescaled", ("(z, n)", "(x, len(a) - 1 - n)")),
    ],
)
def test_as_velocity(verdict, expected, edits):
    assert verdict("as_velocity", WRAPPER, *edits) == expected


@pytest.mark.parametrize(
    ("expected", "edits"),
    [
        ("right", ()),
        ("right", ("x + 0.5 * h * (k1 + k2)", "(x + (x + h * k1) + h * k2) / 2")),
        ("too many calls", ("k1 * h", "velocity(x, t) * h")),
        ("t in the wrong form", ("t + h", "float(t[0]) + h")),
        ("input changed in place", ("k2 =", "t += h; k2 =", "t + h)", "t)")),
        (
            "moves on from the trial",
            ("k2 = velocity(x + k1 * h", "x = x + k1 * h; k2 = velocity(x"),
        ),
        ("time not advanced; not the average", ("t + h", "t", "0.5 * ", "")),
    ],
)
def test_heun_step(verdict, expected, edits):
    assert verdict("heun_step", HEUN, *edits) == expected
