"""The flows on pixels: exact densities, samples that follow them, and digits that can be read."""

import math

import pytest
import torch
from scipy import stats
from torch.autograd.functional import jacobian

from labkit import fid, load_mnist, pretrained, ref_stats
from labkit.assets import save_weights
from labkit.models.autoregressive import MixtureBlock
from labkit.models.recipes import pixel_flows
from labkit.models.recipes.pinned import recipe
from labkit.models.training import seeded


def random_block(tokens, token_size):
    """A new block ignores the earlier pixels, whatever its wiring, so randomise it."""
    with seeded(0):
        sizes = {"layers": 2, "components": 3, "hidden": 2, "least_scale": 0.15}
        block = MixtureBlock(tokens, token_size, width=8, heads=2, **sizes).double()
        for parameter in block.requires_grad_(False).parameters():
            parameter.normal_(std=0.3)
        return block


def noise(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def test_a_mixture_block_is_triangular_with_the_density_of_its_jacobian():
    block, x = random_block(9, 3), noise(1, 9, 3) / 2
    z, log_det = block(x)
    matrix = jacobian(lambda x: block(x)[0], x).view(27, 27)
    assert matrix.triu(1).count_nonzero() == 0 and matrix[-1].count_nonzero() == 27
    torch.testing.assert_close(log_det[0], matrix.slogdet().logabsdet)
    expected = log_det + stats.norm.logpdf(z).sum()
    torch.testing.assert_close(block.log_prob(x), expected)


def test_the_cached_inverse_undoes_the_uncached_pass_far_into_the_tails():
    block, z = random_block(9, 3), 3 * noise(5, 9, 3)
    torch.testing.assert_close(block(block.inverse(z))[0], z, rtol=0, atol=1e-9)


def test_the_density_integrates_to_one():
    grid = torch.cartesian_prod(*[torch.arange(-6, 6, 0.08, dtype=torch.float64)] * 2)
    mass = random_block(1, 2).log_prob(grid[:, None]).exp().sum() * 0.08**2
    assert mass.item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", ["pixelflow-target", "pixelflow-8bit"])
def test_samples_follow_the_density(name):
    """Only samples of the flow's own density become standard noise."""
    flow = pretrained(name).requires_grad_(False)
    z = flow(flow.sample(40))[0]
    assert stats.kstest(z.flatten(), "norm").statistic < 0.015
    assert abs((z[:, 1:] * z[:, :-1]).mean()) < 0.025


def test_images_come_back_from_their_noise():
    flow = pretrained("pixelflow-target").requires_grad_(False)
    x = flow.sample(2)
    torch.testing.assert_close(flow.inverse(flow(x)[0]), x, rtol=0, atol=1e-3)


def test_denoising_recovers_a_real_digit():
    flow, clean = pretrained("pixelflow-target"), load_mnist("test")[0][:20] / 127.5 - 1
    noisy = clean + 0.1 * noise(*clean.shape).float()
    with torch.no_grad():
        error = (flow.denoise(noisy) - clean).square().mean()
    assert error < 0.5 * (noisy.clamp(-1, 1) - clean).square().mean()


@pytest.mark.slow
def test_no_jacobian_is_forgotten_on_the_way_from_the_unit_cube_to_noise():
    flow = pretrained("pixelflow-8bit").requires_grad_(False).double()
    x = (load_mnist("test")[0][:1] + torch.special.ndtr(noise(1, 1, 28, 28))) / 256
    # The map is triangular, so copy j of the image gives the j-th entry of the diagonal.
    order = torch.arange(784).view(7, 4, 7, 4).transpose(1, 2).flatten()
    log_det = 0.0
    for outputs in torch.arange(784).split(112):
        copies = x.repeat(len(outputs), 1, 1, 1).requires_grad_()
        rows = torch.arange(len(outputs))
        z = flow(copies)[0].view(-1, 49, 16).flip(1).flatten(1)  # a flow reverses its tokens
        (slopes,) = torch.autograd.grad(z[rows, outputs].sum(), copies)
        slopes = slopes.flatten(1)[:, order]
        assert slopes.triu(outputs[0] + 1).count_nonzero() == 0
        log_det += slopes[rows, outputs].log().sum().item()
    expected = stats.norm.logpdf(flow(x)[0]).sum() + log_det
    assert flow.log_prob(x).item() == pytest.approx(expected, abs=1e-6)


def test_the_stretch_of_a_pixel_is_one_to_one_with_the_slope_that_it_reports():
    x = torch.linspace(0, 1, 5121, dtype=torch.float64).requires_grad_()
    line, log_slope = pixel_flows._stretch(x)
    assert (line.diff() > 0).all()
    torch.testing.assert_close(pixel_flows._unstretch(line), x)
    torch.testing.assert_close(torch.autograd.grad(line.sum(), x)[0].log(), log_slope)


def test_a_uniform_density_costs_eight_bits(monkeypatch):
    flow = pretrained("pixelflow-8bit")
    monkeypatch.setattr(flow, "log_prob", lambda x: torch.zeros(len(x)))
    assert flow.bpd(load_mnist("test")[0][:20]) == pytest.approx(8, abs=1e-4)


def test_the_eight_bit_flow_compresses_the_test_digits():
    assert pretrained("pixelflow-8bit").bpd(load_mnist("test")[0][::25]) < 1.2


@pytest.mark.slow
def test_the_target_draws_digits_that_can_be_read():
    flow = pretrained("pixelflow-target")
    images = flow.denoise(flow.sample(500))
    reference = ref_stats(load_mnist("train")[0][:10_000])
    assert fid(images, reference, value_range=(-1, 1)).value <= 4.0
    confident = pretrained("classifier")(images).softmax(1).amax(1) > 0.9
    assert confident.double().mean() > 0.69  # three standard errors below the mean, 74.5%


@pytest.mark.slow
@pytest.mark.parametrize("k", range(1, 10))
def test_each_flow_knows_its_own_digits_and_not_the_next(k):
    images, labels = load_mnist("test")

    def advantage(digit):
        x = images[labels == digit][:30] / 127.5 - 1 + 0.1 * noise(30, 1, 28, 28)
        with torch.no_grad():
            before, after = (pretrained(f"pixelflow-{j}").log_prob(x).mean() for j in (k, k + 1))
        return after - before

    assert advantage(k) > max(advantage(k - 1), 0) + math.log(10)


def test_the_target_is_not_the_ten_digit_sampler():
    a, b = (pretrained(f"pixelflow-{k}").blocks[0].positions.flatten() for k in (10, "target"))
    assert torch.corrcoef(torch.stack([a, b]))[0, 1].abs() < 0.2


def test_bad_input_is_named():
    flow, images = pretrained("pixelflow-8bit"), load_mnist("test")[0][:2]
    with pytest.raises(ValueError, match="uint8"):
        flow.bpd(images / 255)
    with pytest.raises(ValueError, match=r"on \[0, 1\]"):
        flow.log_prob(images / 127.5 - 1)
    with pytest.raises(ValueError, match="floating-point images"):
        pretrained("pixelflow-1").log_prob(images)


@pytest.mark.slow
def test_a_stopped_rebuild_resumes_and_loads(tmp_path, monkeypatch):
    train, checkpoint = recipe("pixelflow-1").train, tmp_path / "run.checkpoint"
    whole = train(steps=4)

    def stop(losses):
        if len(losses) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        loop = pixel_flows.train_flow
        patch.setattr(
            pixel_flows, "train_flow", lambda *a, **k: loop(*a, **k, checkpoint_every=2, watch=stop)
        )
        train(steps=4, checkpoint=checkpoint)
    assert checkpoint.exists()
    save_weights("pixelflow-1", *train(steps=4, checkpoint=checkpoint), folder=tmp_path)
    loaded = pretrained("pixelflow-1", folder=tmp_path)
    torch.testing.assert_close(loaded.state_dict(), whole.module.float().state_dict())
