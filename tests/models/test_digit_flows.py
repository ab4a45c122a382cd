"""The pinned flows share one space, draw their own digits, and can be rebuilt."""

import pytest
import torch

from labkit import load_mnist, pretrained, reverse_kl
from labkit.assets import manifest, save_weights
from labkit.models.recipes.pinned import recipe

DIGITS = {f"tarflow-{k}": k for k in range(1, 11)} | {"tarflow-target": 10}


@pytest.fixture(scope="module")
def target():
    return pretrained("tarflow-target")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "k"), DIGITS.items())
def test_each_flow_draws_its_own_digits_in_the_shared_space(name, k, target):
    flow = pretrained(name)
    for buffer in ("mean", "axes", "scale"):
        torch.testing.assert_close(getattr(flow, buffer), getattr(target, buffer))
    with torch.no_grad():
        read = pretrained("classifier")(flow.decode(flow.sample(400))).argmax(1)
    shares = read.bincount(minlength=10)[:k] / 400
    assert shares.sum() > 0.8
    assert shares.min() > 0.3 / k


def test_codes_are_white_and_decode_to_the_digit(target):
    images = load_mnist("test")[0][::4]
    codes = target.encode(images)
    torch.testing.assert_close(torch.cov(codes.T), torch.eye(32), rtol=0, atol=0.2)
    pixels = images / 127.5 - 1
    assert (target.decode(codes) - pixels).square().mean() < 0.25 * pixels.var(0).mean()


@torch.no_grad()
def test_each_flow_knows_its_own_digits_and_not_the_next(target):
    images, labels = load_mnist("test")
    codes = [target.encode(images[labels == digit][:100]) for digit in range(10)]
    flows = [pretrained(f"tarflow-{k}") for k in range(1, 11)]
    nats = torch.tensor([[flow.log_prob(x).mean() for x in codes] for flow in flows])
    gains = nats.diff(dim=0)  # row k − 1: what each digit gains when the flow also sees digit k
    new, known = gains.diagonal(1), gains.tril().amax(1)
    assert (new > known + 1).all()


@torch.no_grad()
def test_the_target_is_not_the_ten_digit_sampler(target):
    sampler = pretrained("tarflow-10")
    x = sampler.sample(500)
    kl = reverse_kl(log_f=target.log_prob(x), log_q=sampler.log_prob(x), log_z=0)
    assert kl.value > 5 * kl.stderr


def test_float_images_are_refused(target):
    with pytest.raises(ValueError, match="uint8"):
        target.encode(torch.zeros(2, 1, 28, 28))


@pytest.mark.slow
def test_a_short_rebuild_learns_and_lands_in_the_shared_space(target, tmp_path):
    trained = recipe("tarflow-2").train(device="cpu", steps=30)
    pinned = manifest()["tarflow-2.safetensors"]
    assert trained.config == pinned["config"]
    assert all(trained.training[key] == pinned["training"][key] for key in ("digits", "seed"))
    save_weights("tarflow-2", *trained, folder=tmp_path)
    flow = pretrained("tarflow-2", folder=tmp_path)
    torch.testing.assert_close(flow.axes, target.axes)

    images, labels = load_mnist("test")
    codes = flow.encode(images[labels < 2])
    untrained = torch.distributions.Normal(0.0, 1.0).log_prob(codes).sum(1).mean()
    assert flow.log_prob(codes).mean() > untrained + 2
