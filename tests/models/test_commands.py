"""From a folder of classes to an extractor, a flow, its samples and their score."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from labkit import UNet, features, fid, pretrained, ref_stats, sample, save
from labkit.assets.store import sole_writer
from labkit.cli import main
from labkit.data.images import ImageSet
from labkit.harness.domain import DIGITS
from labkit.harness.networks import as_extractor
from labkit.models.recipes import drawing

COLOURS = {"blue": (2, 25), "red": (0, 75)}  # the bright channel, and the number of images


def run(*words):
    return main(list(map(str, words)))


def read(images):
    return np.concatenate(list(ImageSet(images, (-1, 1)).batches()))


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    """A classifier and a flow, with their data beside them in ``paint``."""
    root, rng = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    for name, (channel, count) in COLOURS.items():
        (root / "paint" / name).mkdir(parents=True)
        for index in range(count):
            image = rng.integers(0, 30, (8, 8, 3), np.uint8)
            image[..., channel] += 200
            Image.fromarray(image).save(root / "paint" / name / f"{index}.png")
    for name in ["classifier", "unet"]:
        assert (
            run("train", name, "--data", root / "paint", "--out", root / "mine", "--steps", 40) == 0
        )
    return root / "mine"


@pytest.mark.slow
def test_the_flow_draws_the_class_asked_for_and_its_extractor_scores_it(mine, tmp_path):
    scores, ref = {}, ref_stats(mine.parent / "paint/red", mine)
    for name, (channel, _) in COLOURS.items():
        assert (
            run("sample", mine, "-n", 70, "-o", tmp_path / name, "--label", name, "--steps", 4) == 0
        )
        drawn = read(tmp_path / name)
        assert drawn.shape == (70, 3, 8, 8) and (drawn.mean((2, 3)).argmax(1) == channel).all()
        scores[name] = fid(tmp_path / name, ref)
    assert scores["red"].value < scores["blue"].value / 4
    assert scores["red"].protocol.extractor == "classifier of paint"
    assert as_extractor(mine).domain.colour[0] > 150


@pytest.mark.slow
@pytest.mark.parametrize("out", ["new/pictures", "x.npz", "x.npy"])
def test_the_files_hold_what_python_draws_in_the_datas_proportions(out, mine, tmp_path):
    assert run("sample", mine, "-n", 120, "-o", tmp_path / out, "--steps", 2, "--seed", 3) == 0
    drawn = read(tmp_path / out)
    np.testing.assert_array_equal(drawn, read(sample(pretrained("unet", mine), 120, 2, seed=3)))
    assert (drawn.mean((2, 3)).argmax(1) == 0).mean() == pytest.approx(0.75, abs=0.12)


@pytest.mark.parametrize("name", ["vae", "tarflow-1", "saved"])
def test_sample_takes_pinned_and_saved_models(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(UNet(widths=(8, 8)), "saved")
    assert run("sample", name, "-n", 2, "-o", "drawn") == 0
    assert read("drawn").shape == (2, 1, 28, 28)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample vae -n 2 -o flat", "already in use"),
        ("sample vae -n 2 -o new.png", "Name a folder"),
        ("sample vae -n 1000000000000000 -o new.npy", "more than the disk has free"),
        ("sample vae -n 0 -o new", "-n must be at least 1"),
        ("sample vae -n 2 -o new --guidance 2", "takes no --guidance"),
        ("sample unet -n 2 -o new --label shirt", "Choose from 0, 1"),
        ("sample classifier -n 2 -o new", "draws no images"),
        ("sample flat -n 2 -o new", "Check the folder"),
        ("sample gan -n 2 -o new", "does not exist"),
        ("train classifier --data flat", "needs two or more classes"),
        ("train vae --data flat", "28×28 only"),
        ("train tarflow-1 --data flat", "MNIST only"),
        ("train unet --steps 0", "--steps must be at least 1"),
        ("train unet --size 32", "Give it too"),
        ("train unet --device gpu", "Cannot use device"),
        ("train vae --out flat/0.png", "Cannot write"),
    ],
)
def test_a_bad_command_gets_one_message(command, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("flat").mkdir()
    Image.new("L", (8, 8), 99).save("flat/0.png")
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert [path.as_posix() for path in Path().rglob("*.*")] == ["flat/0.png"]


def test_train_neither_replaces_a_model_nor_joins_another_run(tmp_path, capsys):
    np.save(data := tmp_path / "data.npy", np.full((2, 1, 28, 28), 99, np.uint8))
    command = "train", "vae", "--data", data, "--out", tmp_path, "--steps"
    with sole_writer(weights := tmp_path / "vae.safetensors"):
        assert run(*command, 2) == 2 and "Another run is writing" in capsys.readouterr().err
    assert run(*command, 2) == 0
    first = weights.read_bytes()
    assert run(*command, 3) == 2 and "--overwrite" in capsys.readouterr().err
    assert weights.read_bytes() == first
    assert run(*command, 3, "--overwrite") == 0 and weights.read_bytes() != first


@pytest.mark.parametrize("out", ["drawn", "drawn.npy", "drawn.npz"])
def test_sample_writes_in_pieces_and_shows_nothing_until_it_is_done(out, tmp_path, monkeypatch):
    def draw(net, n, *rest):
        sizes.append(n)
        if len(sizes) == 3:  # one piece is on disk: start a rival, and keep what a kill would leave
            assert run("sample", "vae", "-n", 2, "-o", tmp_path / "live" / out) == 2
            shutil.copytree(tmp_path / "live", tmp_path / "killed")
        return real(net, n, *rest)

    sizes, real = [], drawing._draw
    monkeypatch.setattr(drawing, "_draw", draw)
    monkeypatch.setattr(drawing, "PIECE", 4 * 784)
    assert run("sample", "vae", "-n", 10, "-o", tmp_path / "live" / out) == 0
    drawn = read(tmp_path / "live" / out)
    assert max(sizes) == 4 and len(np.unique(drawn, axis=0)) == len(drawn) == 10
    np.testing.assert_array_equal(drawn[:4], read(pretrained("vae").sample(4)))
    with pytest.raises((ValueError, FileNotFoundError), match="is unfinished|does not exist"):
        read(tmp_path / "killed" / out)
    assert run("sample", "vae", "-n", 10, "-o", tmp_path / "killed" / out) == 0
    np.testing.assert_array_equal(read(tmp_path / "killed" / out), drawn)
    assert not list(tmp_path.rglob(".*"))


def test_a_released_folder_is_an_extractor_of_digits():
    folder = Path(__file__).with_name("released")
    x = torch.randint(256, (2, 1, 28, 28), generator=torch.Generator().manual_seed(0)).byte()
    with torch.no_grad():
        expected = pretrained("classifier", folder).features(x / 127.5 - 1)
    np.testing.assert_allclose(features(x, folder), expected, atol=1e-6)
    assert as_extractor(folder).domain == DIGITS
