import json
import operator
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits
from torch import nn

import labkit
from labkit import Extractor, ProtocolMismatch, RefStats, compare, evaluate, fid, ref_stats
from labkit.harness import scorer, stream

# Sets are scored against themselves here on purpose; test_doubts.py tests those warnings.
pytestmark = pytest.mark.filterwarnings("ignore:.*(reference itself|repeats images|exact copies)")


@torch.no_grad()
def by_hand(images):
    return labkit.pretrained("classifier").features(images / 127.5 - 1)


def test_a_small_fid_takes_one_thread_and_gives_the_others_back(digits, ref, monkeypatch):
    def threads(*_):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    monkeypatch.setattr(scorer, "frechet_to_features", threads)
    with threadpool_limits(2, "blas"):
        assert (fid(digits, ref).value, threads()) == (1, 2)


def test_every_score_equals_its_formula_after_one_pass(mnist, digits, ref):
    real, generated = by_hand(mnist[0][-300:]), by_hand(digits)
    probs = labkit.pretrained("classifier").head(generated).softmax(1)
    statistics = *labkit.feature_stats(real), *labkit.feature_stats(generated)
    scores = evaluate(iter(digits.split(30)), ref)
    expected = {
        "fid": labkit.frechet_distance(*statistics),
        "kid": labkit.kid(real=ref.kept.features, generated=generated).mean,
        "inception_score": labkit.inception_score(probs).mean,
        **labkit.precision_recall(real=real, generated=generated)._asdict(),
    }
    assert {name: getattr(scores, name).value for name in expected} == pytest.approx(expected, 1e-4)
    assert "subsets of 80" in scores.kid.protocol.settings
    assert json.loads(scores.to_json())["recall"]["protocol"]["n_generated"] == 80
    assert "coverage" in scores._repr_html_()


def test_batching_and_saving_change_nothing(digits, folder, ref):
    assert fid(digits, ref) == fid(digits.split(7), ref) == fid(folder, ref)
    assert fid(folder, ref_stats(digits)).value == pytest.approx(0, abs=1e-12)


def test_few_images_are_scored_with_a_warning(digits, ref):
    with pytest.warns(UserWarning, match="n ≤ d"):
        collapsed = fid(digits[[0] * 10], ref)
    gap = ref.mu - by_hand(digits[:1])[0].numpy()
    assert collapsed.value == pytest.approx(gap @ gap + ref.sigma.trace(), rel=1e-5)


@pytest.mark.parametrize("operation", [operator.lt, operator.gt, operator.le, operator.sub])
def test_other_protocols_refuse_to_be_compared(operation, digits, ref):
    score = fid(digits, ref)
    assert operation(score, replace(score, value=1.0)) == operation(score.value, 1.0)
    for field in vars(score.protocol).keys() - {"probe"}:
        other = replace(score, protocol=replace(score.protocol, **{field: 7}))
        with pytest.raises(ProtocolMismatch, match=f"differ in {field} "):
            operation(score, other)


def test_the_protocol_tells_references_of_one_size_apart(mnist, digits):
    with pytest.raises(ProtocolMismatch, match="differ in reference"):
        fid(digits, ref_stats(digits)) - fid(digits, ref_stats(mnist[0][1:81]))


def test_every_result_formats_as_a_number_or_says_what_to_print(digits, ref):
    sets = {"real": [[0.0], [1.0], [2.0], [5.0]], "generated": [[1.0], [2.5], [3.0], [9.0]]}
    results = [
        labkit.kid(**sets),
        labkit.authenticity(**sets),
        labkit.inception_score(np.eye(3)),
        labkit.reverse_kl(log_f=[0.0, 1.0], log_q=[1.0, 3.0], log_z=0),
    ]
    for result in results:
        assert f"{result:.3f}" == f"{result[0]:.3f}" == f"{float(result):.3f}"
        assert f"{result}" == str(result)
    assert f"{labkit.precision_recall(**sets):.1f}".startswith("precision 1.0, recall 1.0")
    scores = evaluate(digits, ref)
    assert f"{scores.kid:.3f}" == f"{scores.kid.value:.3f}" and f"{scores}" == str(scores)
    with pytest.raises(TypeError, match=r"not one number.*\.fid or \.kid"):
        f"{scores:.3f}"


def test_names_are_escaped_in_html(digits):
    ref = ref_stats(digits, Extractor(nn.AvgPool2d(7), name="<b>"))
    assert "&lt;b&gt;" in fid(digits, ref)._repr_html_()


def test_compare_and_the_interval_on_class_sorted_digits(mnist):
    images, labels = mnist
    ref = ref_stats(images[:3000:3], nn.AvgPool2d(7))
    a, b = images[1:900:3][labels[1:900:3].argsort()], images[2:900:3]
    assert compare(a, b, ref).winner == "too close to call"
    assert compare(a, b // 2, ref).winner == "A"
    assert json.loads(compare(a // 2, b, ref).to_json())["winner"] == "B"
    score = fid(a, ref, interval=True)
    assert score.interval[0] <= score.infinity < min(score.value, score.interval[1])
    with pytest.warns(UserWarning, match="at least 100 images"):
        assert fid(a[:50], ref, interval=True).interval is None
    for fewer in (b[:200], iter([b[:200]])):
        with pytest.raises(ProtocolMismatch, match="n_generated"):
            compare(a, fewer, ref)


def test_an_own_module_keeps_its_mode_and_is_known_by_its_weights(digits, tmp_path):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 4), nn.BatchNorm1d(4), nn.Dropout().eval())
    ref = ref_stats(digits, net, device="cpu")
    assert fid(digits, ref).value == pytest.approx(0, abs=1e-12)
    assert [layer.training for layer in net] == [True, True, True, False]
    ref.save(tmp_path / "own.npz")
    loaded = RefStats.load(tmp_path / "own.npz")
    assert evaluate(digits, loaded, extractor=net).inception_score is None
    with pytest.raises(ValueError, match="extractor="):
        fid(digits, loaded)
    net[1].bias.data += 1
    with pytest.raises(ProtocolMismatch, match="weights"):
        fid(digits, ref)


def test_wrong_arguments_are_explained(digits, ref, monkeypatch):
    with pytest.raises(TypeError, match="generated images come first"):
        fid(ref, digits)
    with pytest.raises(ValueError, match="Choose from mnist"):
        ref_stats(digits, "vgg")
    with pytest.raises(ValueError, match="Cannot use device"):
        fid(digits, ref, device="abacus")
    with pytest.raises(ValueError, match="channels="):
        ref_stats(digits, nn.Conv2d(3, 1, 28))
    monkeypatch.setattr(stream, "MAX_HELD", 50)
    with pytest.raises(ValueError, match="at most 50"):
        evaluate(digits, ref)


@pytest.mark.slow
def test_streaming_is_exact_and_its_memory_does_not_grow():
    batch = np.random.default_rng(0).integers(256, size=(1000, 1, 16, 16), dtype=np.uint8)
    pixels, peaks = Extractor(nn.Flatten(), batch_size=500), []
    for repeats in (10, 40):
        tracemalloc.start()
        ref = ref_stats([batch] * repeats, pixels, keep=1000)
        score = fid([batch[::-1]] * repeats, ref)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert score.value == pytest.approx(0, abs=1e-9)
    expected = np.cov(batch.reshape(1000, -1).T / 127.5, bias=True) * 40_000 / 39_999
    np.testing.assert_allclose(ref.sigma, expected, atol=1e-7)
