"""Training learns, repeats and resumes; its optimiser agrees with the SVD."""

from functools import partial

import pytest
import safetensors.torch
import torch
from torch.utils.data import DataLoader, TensorDataset

from labkit import DiT, UNet, pretrained, sample, train_flow
from labkit.cli import main
from labkit.models import flow_loss
from labkit.models.checkpoint import Checkpoint
from labkit.models.flow_training import draw_times
from labkit.models.optimiser import orthogonalised
from labkit.models.recipes.pinned import RECIPES
from labkit.models.training import seeded

LABELS = torch.tensor([0, 1])
IMAGES = torch.tensor([40, 215], dtype=torch.uint8).view(2, 1, 1, 1).expand(2, 1, 4, 4)


def tiny(seed=0, width=8):
    with seeded(seed):
        return UNet(num_classes=2, widths=(width, width), cond_dim=8, groups=2)


def train(net, **options):
    defaults = {"images": IMAGES, "labels": LABELS, "steps": 10, "batch_size": 4}
    return train_flow(net, **defaults | options)


def test_it_learns_which_image_goes_with_which_label():
    net = tiny()
    train(net, steps=80, batch_size=16)
    drawn = sample(net, 20, y=LABELS.repeat(10), shape=(1, 4, 4), guidance=1)
    assert drawn.view(10, 2, -1).mean((0, 2)).tolist() == pytest.approx([-0.69, 0.69], abs=0.15)


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("wrap", [lambda loader: loader, iter])
def test_a_shuffling_loader_keeps_each_image_with_its_label(wrap, given):
    def loss(net, x0, x1, t, y):
        right.append(torch.equal(y, (x1.mean((1, 2, 3)) > 0).long()))
        return flow_loss(net, x0, x1, t, y)

    images, labels, right = IMAGES.repeat(20, 1, 1, 1), LABELS.repeat(20), []
    loader = DataLoader(TensorDataset(images, labels), batch_size=7, shuffle=True)
    given = labels if given else None
    train(tiny(), images=wrap(loader), labels=given, steps=2, batch_size=32, loss=loss)
    assert right == [True, True]


def test_labels_that_cannot_follow_a_shuffle_are_refused():
    for parts in [(IMAGES,), (IMAGES, LABELS * 0)]:
        with pytest.raises(ValueError, match="may come in any order"):
            train(tiny(), images=DataLoader(TensorDataset(*parts), shuffle=True))
        in_order = DataLoader(TensorDataset(*parts))
        assert train(tiny(), images=in_order, steps=2) == train(tiny(), steps=2)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def interrupt(losses):
        if len(losses) == 6:
            raise KeyboardInterrupt

    whole, resumed, seen = tiny(), tiny(seed=1), []
    expected = train(whole)
    with pytest.raises(KeyboardInterrupt):
        train(tiny(), checkpoint=tmp_path / "run", checkpoint_every=4, watch=interrupt)
    losses = train(resumed, checkpoint=tmp_path / "run", watch=lambda x: seen.append(len(x)))
    assert losses == expected and seen == [5, 6, 7, 8, 9, 10]
    assert all(map(torch.equal, whole.parameters(), resumed.parameters()))


def test_resuming_says_that_it_replaces_the_weights(tmp_path, capsys):
    def interrupt(losses):
        raise KeyboardInterrupt

    for seed, resumed in enumerate([False, True]):
        with pytest.raises(KeyboardInterrupt):
            train(tiny(seed), checkpoint=tmp_path / "run", checkpoint_every=1, watch=interrupt)
        assert ("at step 1. Its weights replace" in capsys.readouterr().err) == resumed


def test_a_foreign_or_damaged_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "run"
    train(tiny(), steps=1, checkpoint=path)
    good = path.read_bytes()
    newer = safetensors.torch.save({"a": torch.ones(1)}, {"format": "labkit-checkpoint-2"})
    for content, net, options, message in [
        (good, tiny(), {"steps": 2}, "steps 1, not 2"),
        (good, tiny(), {"images": 255 - IMAGES}, "with data"),
        (good, tiny(width=4), {}, "other layers"),
        (good[:-9], tiny(), {}, "damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), tiny(), {}, "SHA-256"),
        (b"", tiny(), {}, "damaged"),
        (newer, tiny(), {}, "labkit-checkpoint-2"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            train(net, **{"steps": 1, "checkpoint": path} | options)
        assert path.read_bytes() == content


def test_labels_are_sometimes_hidden_and_the_callers_state_is_kept():
    def loss(net, x0, x1, t, y):
        hidden.append(y is None)
        return flow_loss(net, x0, x1, t, y)

    hidden, net, state = [], tiny().eval(), torch.get_rng_state()
    train(net, steps=8, loss=loss)
    assert sum(hidden) == 1 and net.guidance == 2
    assert not net.training and torch.equal(state, torch.get_rng_state())


def test_an_unconditional_transformer_trains_without_guidance():
    with seeded(0):
        net = DiT(image_size=4, patch_size=2, dim=16, depth=1)
    losses = train(net, labels=None, steps=30, batch_size=16)
    assert sum(losses[-5:]) < 0.8 * sum(losses[:5])
    assert sample(net, 1, steps=2).shape == (1, 1, 4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": IMAGES / 255}, "uint8"),
        ({"images": IMAGES[:, 0]}, r"\(N, C, H, W\)"),
        ({"labels": None}, "Pass labels"),
        ({"labels": LABELS[:1]}, "one class index per image"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"lr": 0}, "lr must be positive"),
        ({"loss": lambda *args: flow_loss(*args) * torch.nan}, "not finite at step 1"),
    ],
)
def test_bad_arguments_are_named_and_spoil_no_weights(options, message):
    net = tiny()
    with pytest.raises((TypeError, ValueError), match=message):
        train(net, **options)
    assert all(map(torch.equal, net.parameters(), tiny().parameters()))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lr": 5}, "lr = 5 is probably too high"),
        ({"loss": lambda net, x0, x1, t, y: flow_loss(net, x1, x0, 1 - t, y)}, "its target"),
    ],
)
def test_a_run_that_ends_worse_than_zero_names_the_cause(options, cause):
    with pytest.warns(RuntimeWarning, match=cause):
        train(tiny(), steps=30, batch_size=16, **options)


def test_a_bad_start_is_not_blamed_on_the_learning_rate():
    net = tiny()
    net.head[-1].bias.data.fill_(5)
    with pytest.warns(RuntimeWarning, match="Train for longer"):
        train(net, steps=3)


@pytest.mark.filterwarnings("error")
def test_your_own_step_trains_the_network_repeatably():
    def step(net, optimiser, x1, y, p_drop):
        assert p_drop == 1 / 8 and x1.shape == (16, 1, 4, 4) and y.shape == (16,)
        loss = flow_loss(net, torch.randn_like(x1), x1, torch.rand(16), y)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    first, second = (train(tiny(), step=step, steps=20, batch_size=16) for _ in range(2))
    assert first == second and sum(first[-5:]) < 0.7 * sum(first[:5])


def test_half_the_times_fall_below_a_quarter():
    with seeded(0):
        t = draw_times(100)
    assert (t < 0.25).sum() == 50 and t.min() >= 0 and 0.98 < t.max() <= 1


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalising_keeps_the_singular_vectors(shape):
    matrix = 50 * torch.randn(shape, generator=torch.Generator().manual_seed(0)).double()
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    core = u.T @ orthogonalised(matrix) @ vh.T
    assert torch.allclose(core, core.diag().diag()) and (core.diag() - 1).abs().max() < 0.35


@pytest.mark.slow
def test_the_command_resumes_and_then_tidies_up(tmp_path, monkeypatch, capsys):
    recipe, save = RECIPES["unet"], Checkpoint.save
    monkeypatch.setitem(RECIPES, "unet", recipe._replace(train=partial(recipe.train, steps=2, n=2)))
    command = ["train", "unet", "--out", str(tmp_path)]

    def save_and_fail(*args):
        save(*args)
        raise OSError("the power went")

    monkeypatch.setattr(Checkpoint, "save", save_and_fail)
    assert main(command) == 2
    assert main(command) == 0  # no step is left, so nothing is saved
    assert "Resuming" in capsys.readouterr().out and not (tmp_path / "unet.checkpoint").exists()
    net = pretrained("unet", tmp_path)
    assert net.guidance == 2 and net.head[-1].weight.any()
