"""The loss and the sampler, against velocity fields whose flows are known in closed form."""

import numpy as np
import pytest
import torch
from torch import nn

from labkit import DiT, UNet, fid, load_mnist, pretrained, ref_stats, sample, trajectory
from labkit.models import flow_loss
from labkit.models.recipes.digit_unet import class_accuracy


class Gaussian(nn.Module):
    """The exact velocity from N(0, 1) to N(0.2, 0.1²), pixel by pixel."""

    def forward(self, x, t, y=None):
        t = t[:, None, None, None]
        slope = (0.01 * t - (1 - t)) / ((1 - t) ** 2 + 0.01 * t**2)
        return 0.2 + slope * (x - 0.2 * t)


class Drift(nn.Module):
    """Moves at the speed y + 1, or at 0.5 without a label."""

    num_classes = 3

    def forward(self, x, t, y=None):
        return torch.zeros_like(x) + (0.5 if y is None else y[:, None, None, None] + 1)


def travelled(net, n, **options):
    states = trajectory(net, n, 4, **options)
    return (states[-1] - states[0]).mean((1, 2, 3))


def randomised(net):
    torch.manual_seed(0)
    for parameter in net.parameters():
        nn.init.normal_(parameter, std=0.05)
    return net


def test_euler_converges_to_the_exact_map_at_first_order():
    errors = []
    for steps in [100, 200]:
        states = trajectory(Gaussian(), 2, steps)
        errors.append((states[-1] - (0.2 + 0.1 * states[0])).abs().max())
    assert errors[1] < 0.01 and errors[0] / errors[1] == pytest.approx(2, rel=0.1)


def test_the_exact_field_leaves_only_the_conditional_variance():
    torch.manual_seed(0)
    x0, z = torch.randn(2, 100, 1, 28, 28)
    loss = flow_loss(Gaussian(), x0, 0.2 + 0.1 * z, torch.full((100,), 0.8))
    assert loss.item() == pytest.approx(0.01 / (0.2**2 + 0.01 * 0.8**2), rel=0.02)
    with pytest.raises(ValueError, match=r"t as \(B,\)"):
        flow_loss(Gaussian(), x0, z, torch.rand(100, 1))


def test_guidance_acts_on_the_first_half_and_defaults_to_the_networks():
    net = Drift()
    assert travelled(net, 1, y=1).item() == pytest.approx(2)
    assert travelled(net, 1, y=1, guidance=3).item() == pytest.approx(2 + 2 * 1.5 / 2)
    net.guidance = 2.0
    assert travelled(net, 1, y=1).item() == pytest.approx(2 + 1.5 / 2)
    assert travelled(net, 1, y=1, guidance=1).item() == pytest.approx(2)


@pytest.mark.parametrize("y", [[2, 0, 1], np.array([2, 0, 1]), torch.tensor([2, 0, 1])])
def test_each_image_keeps_its_label_across_batches(y):
    assert travelled(Drift(), 3, y=y, batch_size=2).tolist() == pytest.approx([3, 1, 2])


def test_missing_labels_are_drawn_uniformly():
    counts = travelled(Drift(), 600).round().long().bincount()
    assert counts[0] == 0 and (counts[1:] - 200).abs().max() < 50


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (UNet, (1, 28, 28)),
        (lambda: UNet(3, num_classes=4, widths=(8, 16), patch_size=2).double(), (3, 28, 28)),
        (lambda: DiT(num_classes=10, image_size=16), (1, 16, 16)),
    ],
)
def test_sample_is_the_clipped_end_and_disturbs_nothing(build, shape):
    net = randomised(build())
    net.conditioning.eval()
    state = torch.get_rng_state()
    x = sample(net, 3, steps=2)
    assert x.shape == (3, *shape) and x.abs().max() == 1 and not x.requires_grad
    assert torch.allclose(x, trajectory(net, 3, 2, batch_size=2)[-1].clamp(-1, 1), atol=1e-5)
    assert not torch.equal(x, sample(net, 3, steps=2, seed=1))
    assert net.training and not net.conditioning.training
    assert torch.equal(state, torch.get_rng_state())


def test_patches_need_sides_that_they_divide():
    with pytest.raises(ValueError, match="multiples of 8"):
        sample(UNet(patch_size=2), 1)
    assert sample(UNet(patch_size=2), 1, 1, shape=(1, 32, 16)).shape == (1, 1, 32, 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be at least 1"),
        ({"steps": 2.5}, "steps must be an integer"),
        ({"seed": 0.5}, "seed must be an integer"),
        ({"y": 3}, "0…2"),
        ({"y": [1]}, "one class index per image"),
        ({"y": 1.0}, "int64"),
        ({"y": "7"}, "class index"),
        ({"guidance": float("nan")}, "guidance must be finite"),
        ({"net": Gaussian(), "y": 1}, "takes no labels"),
        ({"net": Gaussian(), "guidance": 2}, "needs a network with num_classes"),
        ({"net": "unet"}, "pretrained"),
        ({"net": nn.Module()}, "not a velocity field"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sample(**{"net": Drift(), "n": 2} | options)


def test_a_diverged_network_is_reported():
    net = UNet()
    nn.init.constant_(net.head[-1].bias, torch.nan)
    with pytest.raises(ValueError, match="NaN"):
        sample(net, 1, steps=1)


@pytest.mark.slow
def test_the_pinned_flow_draws_what_is_asked_and_beats_the_vae():
    y, ref = torch.arange(500) % 10, ref_stats(load_mnist("train")[0][:5000])
    drawn = sample(pretrained("unet"), len(y), y=y)
    assert class_accuracy(drawn, y) >= 0.98
    ours, vae = (fid(x, ref, (-1, 1)) for x in [drawn, pretrained("vae").sample(len(y))])
    assert ours.value <= vae.value / 3


@pytest.mark.slow
def test_the_pinned_dit_draws_what_is_asked():
    y = torch.arange(500) % 10
    assert class_accuracy(sample(pretrained("dit"), len(y), y=y, seed=1), y) >= 0.95
