"""Every file format gives the pixels of the tensor, a few rows at a time."""

import pickle
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

from labkit import RefStats, load_mnist
from labkit.assets.store import PACKAGED
from labkit.data import array_files
from labkit.data.images import ImageSet

pytestmark = pytest.mark.filterwarnings("error")


def read(images, value_range=None):
    source = ImageSet(images, value_range)
    pixels = np.concatenate(list(source.batches()))
    assert source.count in (None, len(pixels))
    return pixels


def guided_diffusion(path, x):
    statistics = {"mu": np.zeros(4), "sigma": np.eye(4), "mu_s": np.zeros(3), "sigma_s": np.eye(3)}
    np.savez(path, np.asarray(x).transpose(0, 2, 3, 1), np.arange(len(x)), **statistics)


WRITERS = {
    "grey.npy": lambda path, x: np.save(path, x[:, 0]),
    "columns.npz": lambda path, x: np.savez(path, np.asfortranarray(x)),
    "packed.npz": lambda path, x: np.savez_compressed(path, x=x, args=np.array({"seed": 0})),
    "spare.npy": lambda path, x: np.save(path, x.permute(0, 2, 3, 1)[None]),
    "spare.npz": lambda path, x: np.savez(path, x[None, :, 0]),
    "spare.pt": lambda path, x: torch.save(x[None].clone(), path),
    "spare.safetensors": lambda path, x: safetensors.torch.save_file({"x": x[None]}, path),
    "batch.npz": guided_diffusion,
    "tensor.pt": lambda path, x: torch.save(x.clone(), path),
    "floats.PTH": lambda path, x: torch.save((x / 255).requires_grad_(), path),
    "pair.pt": lambda path, x: torch.save((x[:, 0].clone(), torch.arange(len(x))), path),
    "named.pt": lambda path, x: torch.save({"samples": x.clone(), "step": 3}, path),
    "x.safetensors": lambda path, x: safetensors.torch.save_file({"x": (x / 255).half()}, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_array_file_equals_the_tensor(name, digits, tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "VALUES", 76 * 784)  # the last 3 look like one RGB image
    WRITERS[name](tmp_path / name, digits)
    np.testing.assert_array_equal(read(tmp_path / name, (0, 1)), digits)


def test_a_file_from_before_torch_1_6_is_read_if_torch_can(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "VALUES", 76 * 784)  # read it in two parts
    torch.save(digits.clone(), path := tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    try:
        torch.load(path, weights_only=True)
    except pickle.UnpicklingError:
        with pytest.raises(ValueError, match="from before torch 1.6"):
            read(path)
    else:
        np.testing.assert_array_equal(read(path, (0, 1)), digits)


@pytest.mark.parametrize("name", ["x-idx3-ubyte", "x.idx3-ubyte", "x-idx3-ubyte.gz", "x.idx"])
def test_idx_files(name, digits, tmp_path, write_idx):
    write_idx(tmp_path / name, digits[:, 0])
    np.testing.assert_array_equal(read(tmp_path / name), digits)


def test_the_real_mnist_file_and_its_folder():
    images = read(PACKAGED / "mnist" / "t10k-images-idx3-ubyte.gz")
    np.testing.assert_array_equal(images, load_mnist("test")[0])
    assert ImageSet(PACKAGED / "mnist", None).count == 60_000


def test_shards_in_a_folder_or_a_list(digits, tmp_path):
    np.save(tmp_path / "0.npy", digits[:30])
    guided_diffusion(tmp_path / "1.npz", digits[30:79])
    np.save(tmp_path / "2.npy", digits[79, 0])
    shards = sorted(tmp_path.iterdir())
    np.save(tmp_path / "labels.npy", np.arange(80))
    for form in [tmp_path, shards, tuple(map(str, shards)), iter(shards)]:
        np.testing.assert_array_equal(read(form), digits)
    np.savez(tmp_path / "statistics.npz", mu=np.zeros(4), sigma=np.eye(4))
    with pytest.warns(UserWarning, match="Left out 1 file.*statistics.npz"):
        np.testing.assert_array_equal(read(tmp_path), digits)


def test_a_zip_equals_its_folder(folder, digits, tmp_path):
    path = shutil.make_archive(tmp_path / "set", "zip", tmp_path, folder.name)
    with zipfile.ZipFile(path, "a") as archive:
        for name in ["dataset.json", "__MACOSX/digits/._00.png", "digits\\.hidden\\a.png"]:
            archive.writestr(name, "no image")
    np.testing.assert_array_equal(read(path), digits)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("digits/bad.png", "no image")
    with pytest.raises(ValueError, match="Cannot read .*set.zip/digits/bad.png"):
        read(path)


@pytest.mark.parametrize("name", [*WRITERS, "x-idx3-ubyte", "x-idx3-ubyte.gz"])
def test_a_file_cut_short_is_named(name, digits, tmp_path, write_idx):
    WRITERS.get(name, write_idx)(path := tmp_path / name, digits)
    whole = path.read_bytes()
    for length in [len(whole) - 9, 7, 0]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
            read(path, (0, 1))


def test_files_that_hold_something_else_are_explained(digits, tmp_path, write_idx):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "module.pt")
    torch.save({"a": digits, "b": digits}, tmp_path / "two.pt")
    write_idx(tmp_path / "labels-idx1-ubyte", np.arange(9))
    write_idx(long := tmp_path / "long-idx3-ubyte", digits)
    long.write_bytes(long.read_bytes() * 2)
    for name, message in [
        ("module.pt", "objects other than tensors"),
        ("two.pt", "exactly one array"),
        ("labels-idx1-ubyte", r"got shape \(9,\)"),
        ("long-idx3-ubyte", "goes on after"),
    ]:
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            read(tmp_path / name)


def test_a_large_batch_is_streamed_and_its_statistics_read_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "MAX_NPZ_BYTES", 2**20)
    guided_diffusion(path := tmp_path / "batch.npz", np.zeros((4000, 3, 64, 64), np.uint8))
    tracemalloc.start()
    count = sum(map(len, ImageSet(path, None).batches()))
    statistics, peak = RefStats.load(path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000 and statistics.sigma.shape == (4, 4) and peak < path.stat().st_size / 4
    np.savez(path, mu=np.zeros(400), sigma=np.eye(400))
    with pytest.raises(ValueError, match="sigma unpacks to more"):
        RefStats.load(path)


def test_a_preview_beside_the_shards_is_not_taken_for_the_set(folder, digits, tmp_path):
    (shards := tmp_path / "shards").mkdir()
    np.savez(shards / "0.npz", digits.numpy())
    shutil.copy(folder / "00.png", shards / "preview.png")
    with pytest.raises(ValueError, match=r"80 images in array files.*preview\.png"):
        read(shards)
    shutil.copy(shards / "0.npz", folder)  # a folder of images may hold its own array too
    with pytest.warns(UserWarning, match="Left out 1 file"):
        assert len(read(folder)) == 80
