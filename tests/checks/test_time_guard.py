"""The check on t is tried in the same way whatever the network."""

import pytest
import torch

from labkit import nets
from labkit.checks import Case
from labkit.checks.observing import time_guard


class Unguarded(nets.DiT):
    def forward(self, x, t):
        return self.conditioning(t).sum() * x


class Clamped(nets.DiT):
    def forward(self, x, t):
        if torch.is_tensor(t) and t.is_floating_point():
            t = t.clamp(0, 1)
        return super().forward(x, t)


@pytest.mark.parametrize(
    ("answer", "titles"),
    [(nets.DiT, []), (Unguarded, ["t not checked"]), (Clamped, ["range of t not checked"])],
)
def test_a_dits_check_on_t_is_judged(answer, titles):
    case = Case(time_guard.BAD, (torch.zeros(3, 1, 8, 8),), init=(1, None, 8, 4, 8, 1, 2))
    assert list(time_guard.prepare(answer, nets.DiT, case).facts) == titles
