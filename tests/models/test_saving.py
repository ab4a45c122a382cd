"""A saved model draws what it drew before, and a checkpoint resumes only its own run."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from labkit import (
    Conditioning,
    DamagedAsset,
    DiT,
    ResBlock,
    UNet,
    load,
    pretrained,
    sample,
    save,
    sinusoidal_embedding,
    train_flow,
    trajectory,
)
from labkit.models import flow_loss
from labkit.models.training import seeded

RELEASED = Path(__file__).with_name("released")  # files that labkit 0.1.0 wrote
LABELS = torch.tensor([0, 1])
GREY = torch.tensor([40, 215], dtype=torch.uint8).view(2, 1, 1, 1).expand(2, 1, 4, 4)
COLOUR = GREY.repeat(1, 3, 2, 3)


def unet(**options):
    with seeded(0):
        sizes = {"num_classes": 2, "widths": (8, 8), "cond_dim": 8, "groups": 2}
        return UNet(**sizes | options)


def dit(**options):
    with seeded(0):
        sizes = {"num_classes": 2, "image_size": 4, "patch_size": 2, "dim": 8, "depth": 1}
        return DiT(**sizes | {"heads": 2} | options)


def train(net, images=GREY, labels=LABELS, **options):
    return train_flow(net, images, labels, **{"steps": 8, "batch_size": 4} | options)


class Plain(nn.Module):
    """The lecture's signature, with two layers that share their weights."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 1, 1), nn.Conv2d(1, 1, 1)
        self.second.weight = self.first.weight

    def forward(self, x, t):
        return self.second(self.first(x)) + t[:, None, None, None]


class Conditional(nn.Module):
    """It uses its labels, but has no ``num_classes``."""

    def __init__(self):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(2, 1, 1, 1))

    def forward(self, x, t, y=None):
        return x * 0 + (self.shift.mean() if y is None else self.shift[y])


class Deaf(Conditional):
    def forward(self, x, t, y=None):
        return super().forward(x, t)


class Insistent(Conditional):
    def forward(self, x, t, y):
        return super().forward(x, t, y.long())


class OwnBlock(ResBlock):
    pass


@pytest.mark.parametrize(
    ("build", "images", "needs_net"),
    [
        (lambda: unet(in_channels=3, heads=np.int64(2)), COLOUR, False),
        (lambda: dit().double(), GREY, False),
        (lambda: unet(block=OwnBlock), GREY, True),
        (Conditional, GREY, True),
    ],
)
def test_a_model_and_its_checkpoint_draw_the_same_after_loading(build, images, needs_net, tmp_path):
    train(net := build(), images, checkpoint=tmp_path / "run")
    save(net, tmp_path / "model")
    expected = sample(net, 3, steps=2)
    assert expected.shape[1:] == images.shape[1:]
    assert not torch.equal(expected, sample(net, 3, steps=2, guidance=1))
    for path in [tmp_path / "model", tmp_path / "run"]:
        assert torch.equal(sample(load(path, build()), 3, steps=2), expected)
        if needs_net:
            with pytest.raises(ValueError, match=r"pass it: load\(path, net\)"):
                load(path)
        else:
            assert torch.equal(sample(load(path), 3, steps=2), expected)


class LabelFirst(Conditioning):
    def forward(self, t, y=None):
        return self.mlp(sinusoidal_embedding(t, self.dim) + (0 if y is None else self.label(y)))


def test_a_label_added_at_another_place_is_refused_though_the_weights_fit(tmp_path):
    save(saved := unet(conditioning=LabelFirst), tmp_path / "model")
    with pytest.raises(ValueError, match="another Conditioning"):
        load(tmp_path / "model", unet())
    loaded = load(tmp_path / "model", unet(conditioning=LabelFirst).double())
    assert torch.equal(loaded.conditioning.label.weight.float(), saved.conditioning.label.weight)


def test_a_network_that_diverged_can_be_loaded_to_look_at(tmp_path):
    for parameter in (net := unet()).parameters():
        parameter.data.fill_(torch.nan)
    save(net, tmp_path / "model")
    assert all(parameter.isnan().all() for parameter in load(tmp_path / "model").parameters())


def test_pinned_models_are_saved_whole(tmp_path):
    flow, vae, state = pretrained("unet"), pretrained("vae"), torch.get_rng_state()
    save(flow, path := tmp_path / "model")
    assert torch.equal(sample(load(path), 1, steps=2), sample(flow, 1, steps=2))
    save(vae, path)
    assert torch.equal(load(path).sample(2), vae.sample(2))
    assert torch.equal(state, torch.get_rng_state())


def test_loading_removes_settings_that_the_saved_network_lacked(tmp_path):
    save(saved := unet(), tmp_path / "model")
    train(net := unet())
    assert torch.equal(sample(load(tmp_path / "model", net), 1, 1), sample(saved, 1, 1))


def test_wrong_files_and_networks_are_explained_and_nothing_is_lost(tmp_path):
    train(net := unet(), steps=1, checkpoint=(run := tmp_path / "run"))
    save(net, model := tmp_path / "model")
    (notes := tmp_path / "notes").write_text("mine")
    (cut := tmp_path / "cut").write_bytes(model.read_bytes()[:-4])
    for call, message in [
        (lambda: save(net, notes), "not a saved model"),
        (lambda: save(net, run), "not a saved model"),
        (lambda: save(model, net), "network and then the path"),
        (lambda: load(model, UNet), "network that is built"),
        (lambda: load(notes), "not written by labkit"),
        (lambda: load(cut), "damaged"),
        (lambda: load(tmp_path), "pretrained"),
        (lambda: load(model, unet(heads=1)), "heads 4, not 1"),
        (lambda: load(model, unet(cond_dim=4)), "other layers"),
    ]:
        with pytest.raises((OSError, ValueError, TypeError), match=message):
            call()
    assert notes.read_text() == "mine" and load(run).guidance == 2


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (lambda: unet(heads=2), {}, "heads 4, not 2"),
        (lambda: unet(groups=4), {}, "groups 2, not 4"),
        (unet, {"loss": lambda *args: flow_loss(*args).sqrt()}, "another loss"),
    ],
)
def test_a_checkpoint_refuses_another_run(build, options, message, tmp_path):
    train(unet(), steps=1, checkpoint=tmp_path / "run", loss=lambda *args: flow_loss(*args))
    with pytest.raises(ValueError, match=message):
        train(net := build(), steps=1, checkpoint=tmp_path / "run", **options)
    assert all(map(torch.equal, net.parameters(), build().parameters()))
    assert len(train(unet(), steps=1, checkpoint=tmp_path / "run")) == 1  # the same loss, renamed


def test_a_loss_with_its_own_randomness_still_resumes(tmp_path):
    source = random.Random(0)
    options = {"checkpoint": tmp_path / "run", "loss": lambda *x: source.random() * flow_loss(*x)}
    assert train(dit(), **options) == train(dit(), **options)


def test_a_released_checkpoint_resumes_and_loads(tmp_path, capsys):
    path, seen = shutil.copy(RELEASED / "dit.checkpoint", tmp_path), []
    assert load(path, dit()).guidance == 2
    with pytest.raises(ValueError, match="holds no configuration"):
        load(path)
    losses = train(dit(), steps=10, checkpoint=path, watch=lambda x: seen.append(len(x)))
    assert seen[0] == 5 and losses == pytest.approx(train(dit(), steps=10), rel=1e-3)
    assert "a run at step 4" in capsys.readouterr().err


def test_tied_weights_a_numpy_rate_and_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    options = {"labels": None, "lr": np.float32(0.01), "checkpoint": "~/new/run"}
    assert train(net := Plain(), **options) == train(resumed := Plain(), **options)
    save(net, "~/model")
    assert (tmp_path / "new/run").is_file() and (tmp_path / "model").is_file()
    for twin in [resumed, load("~/model", Plain())]:
        assert twin.first.weight is twin.second.weight
        assert torch.equal(sample(twin, 2), sample(net, 2))


def test_an_unusable_path_fails_before_the_first_step(tmp_path):
    (tmp_path / "file").touch()
    for path in [tmp_path, tmp_path / "file" / "run"]:
        with pytest.raises(OSError, match="Cannot write"):
            train(dit(), checkpoint=path, watch=lambda _: pytest.fail("it took a step"))


def test_a_network_without_labels_works_with_either_call():
    def own_loss(net, x0, x1, t, y):
        return (net(x0, t, y) - net(x1, t)).square().mean()

    assert len(train(net := Plain(), labels=None, loss=own_loss)) == 8
    x = torch.zeros(1, 1, 4, 4)
    assert flow_loss(net, x, x, torch.zeros(1)) == net(x, torch.zeros(1)).square().mean()


def test_a_conditional_network_need_not_state_its_classes():
    net = Conditional()
    assert sample(net, 1, y=1).shape == (1, 1, 28, 28)
    train(net, labels=LABELS.byte().numpy(), steps=30, batch_size=16, lr=0.1)
    states = trajectory(net, 2, y=[0, 1], guidance=1)
    moved = (states[-1] - states[0]).mean((1, 2, 3))
    assert net.num_classes == 2 and moved.tolist() == pytest.approx([-0.69, 0.69], abs=0.15)


class DeafConditioning(nn.Module):
    def __init__(self, dim, num_classes):
        super().__init__()
        self.time, self.label = nn.Linear(1, dim), nn.Embedding(num_classes, dim)

    def forward(self, t, y):
        return self.time(t[:, None])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (Plain, "forward has only x and t"),
        (Deaf, "ignores its labels"),
        (lambda: unet(conditioning=DeafConditioning), "ignores its labels"),
        (Insistent, "y=None"),
    ],
)
def test_a_network_that_mishandles_labels_is_told_how(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(build())


def test_floats_train_as_their_bytes_do():
    expected = train(dit())
    assert train(dit(), GREY / 255, value_range=(0, 1)) == expected
    assert train(dit(), (GREY / 127.5 - 1).numpy(), value_range=(-1, 1)) == expected
    for images, value_range, message in [
        (GREY / 255, None, "value_range="),
        (GREY.float(), (0, 1), "pixels run from 40 to 215"),
        ((GREY / 255).byte(), None, "almost black"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(dit(), images, value_range=value_range)


def test_no_seed_means_fresh_noise():
    net, vae, state = dit(), pretrained("vae"), torch.get_rng_state()
    for draw in [lambda **x: sample(net, 2, 1, **x), lambda **x: trajectory(net, 2, 1, **x)]:
        assert torch.equal(draw(), draw()) and not torch.equal(draw(seed=None), draw(seed=None))
    assert not torch.equal(vae.sample(2, seed=None), vae.sample(2, seed=None))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("folder", [RELEASED, RELEASED / "nowhere"])
def test_a_wrong_folder_is_not_blamed_on_the_installation(folder):
    with pytest.raises(DamagedAsset, match="Check the folder: `labkit train") as error:
        pretrained("unet", folder)
    assert "install" not in str(error.value)


def test_no_seed_means_fresh_noise_in_a_normalising_flow_too():
    flow = pretrained("tarflow-1")
    assert not torch.equal(flow.sample(2, seed=None), flow.sample(2, seed=None))
    noise = torch.randn(2, flow.dim, generator=torch.Generator().manual_seed(3))
    assert torch.equal(flow.sample(2, seed=3), flow.inverse(noise))


def test_only_the_classes_that_were_trained_are_drawn(tmp_path):
    class Shifted(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.label, self.asked = nn.Conv2d(1, 1, 1), nn.Embedding(10, 1), set()

        def forward(self, x, t, y=None):
            self.asked.update([] if y is None else y.tolist())
            return self.conv(x) + (0 if y is None else self.label(y)[..., None, None])

    train_flow(net := Shifted(), GREY, torch.tensor([3, 7]), steps=1, batch_size=2)
    save(net, tmp_path / "net")
    sample(again := load(tmp_path / "net", Shifted()), 50, steps=1)
    assert again.asked == {3, 7}


def test_loading_the_weights_of_labkit_train_points_to_pretrained():
    from labkit.assets.store import PACKAGED

    with pytest.raises(ValueError, match=r"pretrained\('vae', folder="):
        load(PACKAGED / "vae.safetensors")


def test_bytes_with_alpha_last_train_as_the_harness_reads_them():
    rgba = torch.full((2, 8, 8, 4), 255, dtype=torch.uint8)
    train_flow(net := UNet(3, widths=(8, 16)), rgba, steps=1, batch_size=2)
    assert net.image_shape == (3, 8, 8)


def test_a_step_of_your_own_takes_no_checkpoint(tmp_path):
    with pytest.raises(ValueError, match="whether your step has changed"):
        train(unet(), step=lambda *_: 0.0, checkpoint=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_finished_checkpoint_says_that_nothing_is_trained(tmp_path, capsys):
    for finished in [False, True]:
        train(unet(), checkpoint=tmp_path / "run")
        assert ("no step is trained" in capsys.readouterr().err) == finished


def test_classes_are_drawn_in_the_datas_proportions(tmp_path):
    labels, asked = torch.tensor([0] * 9 + [1]), []
    train(net := unet(num_classes=4), GREY[labels], labels, steps=1)
    save(net, tmp_path / "model")
    loaded = load(tmp_path / "model")
    loaded.register_forward_pre_hook(lambda _, inputs: asked.append(inputs[2]))
    sample(loaded, 1000, steps=1, guidance=1)
    assert torch.cat(asked).bincount().tolist() == pytest.approx([900, 100], abs=30)
