import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch import nn

from labkit import ProtocolMismatch, RefStats, evaluate, fid, ref_stats
from labkit.cli import main
from labkit.harness import Doubt
from labkit.harness.protocol import Protocol

RELEASED = Path(__file__).parent / "released"  # written by the releases, with 2×2 thumbnails


@pytest.mark.parametrize("keep", [20, 10_000])
def test_shards_merge_into_the_whole_in_any_order(keep, digits):
    whole, *shards = (
        ref_stats(x, nn.AvgPool2d(7), keep=keep) for x in (digits, *digits.flip(0).split(35))
    )
    merged = RefStats.merge(*shards)
    assert merged.protocol == whole.protocol
    np.testing.assert_allclose(merged.mu, whole.mu, atol=1e-14)
    np.testing.assert_allclose(merged.sigma, whole.sigma, atol=1e-14)
    np.testing.assert_array_equal(merged.kept.features, whole.kept.features)


def test_shards_that_do_not_belong_together_are_refused(digits, ref):
    with pytest.raises(ValueError, match="same images"):
        ref.merge(ref)
    with pytest.raises(ProtocolMismatch, match="extractor"):
        ref.merge(ref_stats(digits, nn.AvgPool2d(7)))


@pytest.mark.parametrize(("keep", "hashes"), [(0, True), (30, False), (0, False)])
def test_overlapping_shards_are_refused_whatever_they_kept(keep, hashes, mnist):
    def shard(start, stop):
        stats = ref_stats(mnist[0][start:stop], nn.AvgPool2d(7), keep=keep)
        return stats if hashes else replace(stats, hashes=None)

    first, second = shard(0, 200), shard(200, 400)
    with pytest.raises(ValueError, match="overlap.*earlier merge"):
        first.merge(second, first.merge(second))
    if keep or hashes:
        with pytest.raises(ValueError, match="overlap"):
            first.merge(shard(150, 350))
    if hashes:
        with pytest.warns(Doubt, match="1 image.* in more than one shard"):
            assert first.merge(shard(199, 400)).warnings


def test_the_released_formats_still_hold(mnist):
    images, thumbnails = mnist[0], nn.AvgPool2d(14)
    old, printed = RefStats.load(RELEASED / "first-60.npz"), (RELEASED / "score.json").read_text()
    printed, now = json.loads(printed), fid(images[60:120], old, extractor=thumbnails).to_dict()
    printed["protocol"]["probe"] = ()
    assert now == printed | {"value": pytest.approx(printed["value"], rel=1e-4), "warnings": ()}
    merged = old.merge(ref_stats(images[60:100], thumbnails))
    assert merged.protocol == replace(ref_stats(images[:100], thumbnails).protocol, probe=())
    with pytest.warns(Doubt, match="exact copies.*Only 30 of its 60"):
        fid(images[:50], old, extractor=thumbnails)


def test_saved_statistics_score_the_same(digits, ref, tmp_path):
    ref.save(tmp_path / "ref")
    assert evaluate(digits, RefStats.load(tmp_path / "ref")) == evaluate(digits, ref)


@pytest.mark.parametrize(("mean", "cov"), [("mu", "sigma"), ("mean", "cov")])
def test_other_tools_files_have_an_unknown_protocol(
    mean, cov, digits, folder, ref, tmp_path, capsys
):
    np.savez_compressed(tmp_path / "theirs.npz", **{mean: ref.mu, cov: ref.sigma})
    assert run("fid", tmp_path / "theirs.npz", folder, "--json") == 0
    assert json.loads(capsys.readouterr().out)["value"] == fid(digits, ref).value
    foreign = RefStats.load(tmp_path / "theirs.npz")
    with pytest.warns(UserWarning, match="protocol is unknown"):
        score = fid(digits, foreign)
    assert score.value == fid(digits, ref).value
    assert "unknown protocol" in str(score)
    with pytest.raises(ProtocolMismatch, match="unknown"):
        score - fid(digits, ref)
    with pytest.raises(ProtocolMismatch, match="unknown"):
        ref.merge(foreign)
    with pytest.raises(ValueError, match="don't hold them"):
        evaluate(digits, foreign)
    with pytest.raises(ProtocolMismatch, match="64 features"):
        fid(digits, foreign, extractor=nn.AvgPool2d(7))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labkit_format": 2}, "format 2"),
        ({"protocol": "{}"}, "damaged"),
        ({"mu": np.zeros(3)}, "shape"),
        ({"mu": np.full(64, np.nan)}, "NaN"),
        ({"features": np.zeros((2, 2))}, "do not match"),
        ({"hashes": np.zeros(300)}, "do not match"),
        ({"warnings": "["}, "Expecting value"),
    ],
)
def test_altered_files_are_refused(change, message, ref, tmp_path):
    ref.save(path := tmp_path / "ref.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | change)
    with pytest.raises(ValueError, match=f"ref.npz.*{message}"):
        RefStats.load(path)


def test_damaged_files_are_refused(ref, tmp_path):
    ref.save(path := tmp_path / "ref.npz")
    data = path.read_bytes()
    for damaged in (b"", b"mu,sigma", data[:5000], data[:5000] + b"????" + data[5004:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="Cannot read .*ref.npz.*labkit stats"):
            RefStats.load(path)


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_the_commands_merge_shards_and_score(mnist, digits, ref, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder.parent)
    np.save("a.npy", mnist[0][-300:-100] / 127.5 - 1)
    np.save("b.npy", mnist[0][-100:])
    assert run("stats", "a.npy", "--value-range", -1, 1, "-o", "a.npz") == 0
    assert run("stats", "a.npz", "b.npy", "-o", "all.npz") == 0
    expected = fid(digits, ref).to_dict()
    for options in ([], ["--all"]):
        capsys.readouterr()
        assert run("fid", "all.npz", folder, "--json", *options) == 0
        printed = json.loads(capsys.readouterr().out)
        assert printed["value"] == pytest.approx(expected["value"], rel=1e-5)
        assert printed["protocol"] == expected["protocol"] | {"probe": []}
    for arguments, message in [
        (["stats", folder, "-o", "b.npy"], "not saved statistics"),
        (["stats", "a.npz", "all.npz", "-o", "all.npz"], "overlap"),
        (["fid", folder, "all.npz"], "only be the reference"),
        (["fid", "all.npz", folder, "--extractor", "dinov2"], "made with the extractor mnist"),
        (["fid", "a.npy", folder], "--value-range"),
    ]:
        assert run(*arguments) == 2
        assert message in capsys.readouterr().err
    assert RefStats.load("all.npz").n == 300


def test_a_batch_with_images_and_statistics_gives_its_images(mnist, digits, ref, folder, capsys):
    images, path = mnist[0][-300:].permute(0, 2, 3, 1), folder.parent / "batch.npz"
    np.savez(path, images, mu=np.zeros(9), sigma=np.eye(9), mu_s=np.zeros(5), sigma_s=np.eye(5))
    assert run("fid", path, folder, "--all", "--json") == 0
    assert json.loads(capsys.readouterr().out)["value"] == fid(digits, ref).value
    assert run("stats", folder, "-o", path) == 2
    assert RefStats.load(path).mu.shape == (9,)


def test_statistics_of_the_second_release_score_and_merge(mnist):
    images, thumbnails = mnist[0], nn.AvgPool2d(14)
    old, new = RefStats.load(RELEASED / "with-hashes.npz"), ref_stats(images[:60], thumbnails)
    then, now = (evaluate(images[60:120], x, extractor=thumbnails) for x in (old, new))
    for a, b in zip(then.scores(), now.scores(), strict=True):
        assert a - b == pytest.approx(0, abs=1e-6)
    assert old.merge(ref_stats(images[60:100], thumbnails)).n == 100


@pytest.mark.slow
def test_help_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "labkit", "fid", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "labkit.cli" in done.stderr and "torch" not in done.stderr


@pytest.mark.parametrize(("name", "noted"), [("dinov2", True), ("dinov2-large", False)])
def test_a_small_dinov2_says_that_it_is_not_the_published_one(name, noted):
    assert ("not comparable" in repr(Protocol(name, "0" * 64, "none"))) == noted


def test_saving_replaces_only_statistics_or_an_empty_file(digits, ref, tmp_path):
    np.savez(images := tmp_path / "real.npz", digits.numpy())
    before = images.read_bytes()
    with pytest.raises(FileExistsError, match="not saved statistics"):
        ref.save(images)
    assert images.read_bytes() == before
    (path := tmp_path / "stats.npz").touch()
    for _ in range(2):
        ref.save(path)
    assert RefStats.load(path).n == ref.n
