"""The data is the real MNIST, and a damaged file never loads."""

import gzip
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch import nn

import labkit.assets
from labkit import DamagedAsset, load_mnist
from labkit.assets import load_weights, save_weights

MD5 = {  # of the decompressed files, as published
    "train-images-idx3": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1": "27ae3e4e09519cfbb04c329615203637",
}


@pytest.mark.parametrize("name", MD5)
def test_mnist_has_the_published_checksums(name):
    path = Path(labkit.assets.__file__).with_name("mnist") / f"{name}-ubyte.gz"
    assert hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest() == MD5[name]


@pytest.mark.parametrize(
    ("split", "n", "first"), [("train", 60_000, [5, 0, 4, 1]), ("test", 10_000, [7, 2, 1, 0])]
)
def test_load_mnist(split, n, first):
    images, labels = load_mnist(split)
    assert (images.shape, images.dtype) == ((n, 1, 28, 28), torch.uint8)
    assert (labels.shape, labels.dtype, labels[:4].tolist()) == ((n,), torch.int64, first)


def test_an_unknown_split_lists_the_known_ones():
    with pytest.raises(ValueError, match="'train' or 'test'"):
        load_mnist("val")


@pytest.fixture
def saved(tmp_path):
    layer = nn.Linear(3, 2)
    save_weights("tiny", layer, {"in_features": 3, "out_features": 2}, {"steps": 0}, tmp_path)
    return layer


def test_weights_come_back_with_their_configuration(saved, tmp_path):
    state = torch.get_rng_state()
    loaded = load_weights("tiny", nn.Linear, tmp_path)
    assert torch.equal(loaded.weight, saved.weight) and not loaded.training
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("tiny.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "SHA-256"),
        ("tiny.safetensors", lambda data: data[:20], "labkit train tiny"),
        ("tiny.safetensors", None, "is missing"),
        ("manifest.json", lambda data: data[:20], "manifest.json is missing or damaged"),
        ("manifest.json", lambda data: data.replace(b"tiny", b"other"), "not in the manifest"),
        ("manifest.json", lambda _: json.dumps({"format": 2, "files": {}}).encode(), "format 2"),
    ],
)
def test_damage_is_named(saved, tmp_path, file, damage, message):
    path = tmp_path / file
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(DamagedAsset, match=message):
        load_weights("tiny", nn.Linear, tmp_path)


def test_weights_are_replaced_only_on_request_and_have_no_default_folder(saved, tmp_path):
    other, config = nn.Linear(3, 2), {"in_features": 3, "out_features": 2}
    with pytest.raises(TypeError, match="folder"):
        save_weights("tiny", other, config, {})
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save_weights("tiny", other, config, {}, tmp_path)
    assert torch.equal(load_weights("tiny", nn.Linear, tmp_path).weight, saved.weight)
    save_weights("tiny", other, config, {}, tmp_path, overwrite=True)
    assert torch.equal(load_weights("tiny", nn.Linear, tmp_path).weight, other.weight)


def test_models_saved_at_once_all_reach_the_manifest(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda x: save_weights(x, nn.Linear(1, 1), {}, {}, tmp_path), "abcdef"))
    assert len(labkit.assets.manifest(tmp_path)) == 6
