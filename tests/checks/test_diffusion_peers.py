"""The diffusion chapter's wrapper and Euler step, against diffusers' DDIM."""

from functools import partial
from itertools import pairwise

import nbformat
import pytest
import torch

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("schedule", ["linear", "scaled_linear"])
def test_euler_steps_on_the_wrapper_are_ddim(schedule, checkout):
    from diffusers import DDIMScheduler

    chapter = nbformat.read(checkout / "notebooks/solved/07_diffusion_code.ipynb", 4)
    code, scope = {cell.id: cell.source for cell in chapter.cells}, {"torch": torch}
    exec(code["todo-as_velocity"] + "\n" + code["solve"].split("def solve")[0], scope)

    def model(z, n):  # it leans on both arguments, so that a slip in either shows
        return z.roll(1, -1).tanh() + torch.cos(n)[:, None, None, None]

    ddim = DDIMScheduler(beta_schedule=schedule, clip_sample=False, timestep_spacing="trailing")
    ddim.set_timesteps(20)
    alpha_bar = ddim.alphas_cumprod = ddim.alphas_cumprod.double()
    a, s = alpha_bar[ddim.timesteps].sqrt(), (1 - alpha_bar[ddim.timesteps]).sqrt()
    velocity = partial(scope["as_velocity"], model, alpha_bar)

    z = torch.randn(2, 3, 4, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    x = z / (a[0] + s[0])
    for n, (t, later) in zip(ddim.timesteps, pairwise([*(a / (a + s)), 1]), strict=True):
        z = ddim.step(model(z, n.expand(2)), n, z).prev_sample
        x = scope["euler_step"](velocity, x, t.expand(2), later - t)
        torch.testing.assert_close(x / (later**2 + (1 - later) ** 2) ** 0.5, z)
