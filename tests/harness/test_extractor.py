"""An extractor's hash and arithmetic do not depend on the machine's settings."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from labkit import ProtocolMismatch, RefStats, features, fid, pretrained, ref_stats
from labkit.harness import networks
from labkit.harness.extractor import weights_hash
from labkit.harness.networks import as_extractor
from labkit.nets import fastest_layout


def test_a_modules_hash_is_that_of_the_release():
    layer = nn.Linear(3, 2)
    layer.load_state_dict({"weight": torch.arange(6.0).view(2, 3), "bias": torch.ones(2)})
    assert weights_hash(layer)[:16] == "1e1d1f150e5aa047"


def tf32():
    switches = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    return [switch.fp32_precision == "tf32" for switch in switches]


def test_tf32_is_off_while_extracting_and_only_then(digits, request):
    torch.backends.cuda.matmul.allow_tf32 = True
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    module, seen = nn.Flatten(), []
    module.register_forward_hook(lambda *_: seen.append(tf32()))
    features(digits[:2], module)
    assert seen == [[False, False]] and tf32() == [True, True]
    assert torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32


def test_autocast_changes_no_feature(digits):
    with torch.autocast("cpu"):
        inside = features(digits)
    np.testing.assert_array_equal(inside, features(digits))


class Scaled(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, x):
        return self.scale * nn.functional.adaptive_avg_pool2d(x, 2)


def test_a_plain_attribute_makes_another_protocol_but_rounding_does_not(mnist, digits, tmp_path):
    real, larger = mnist[0][-80:], digits.repeat_interleave(2, 2)
    one, two = ref_stats(real, Scaled(1)), ref_stats(real, Scaled(1.01))
    one.save(tmp_path / "ref.npz")
    loaded = RefStats.load(tmp_path / "ref.npz")
    assert loaded.protocol == one.protocol
    assert abs(fid(larger, loaded, extractor=Scaled(1 + 1e-6)) - fid(digits, one)) < 1e-5
    for mixed in [
        lambda: fid(digits, loaded, extractor=Scaled(1.01)),
        lambda: fid(digits, one) < fid(digits, two),
        lambda: two.merge(ref_stats(digits, Scaled(1))),
    ]:
        with pytest.raises(ProtocolMismatch, match="differ in probe"):
            mixed()


def test_channels_last_is_for_the_cpu_alone():
    net = pretrained("classifier")
    assert all(parameter.is_contiguous() for parameter in net.parameters())
    assert not fastest_layout(net).features[1][0].weight.is_contiguous()
    assert fastest_layout(net.to("meta")).features[1][0].weight.is_contiguous()


@pytest.mark.parametrize(
    ("name", "size", "recorded"),
    [
        ("dinov2", "small", "dinov2"),
        ("dinov2-small", "small", "dinov2"),
        ("dinov2-large", "large", "dinov2-large"),
    ],
)
def test_each_dinov2_name_fetches_its_own_size(name, size, recorded, tmp_path, monkeypatch):
    safetensors.torch.save_file({}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text("{}")
    asked = []
    hub = SimpleNamespace(snapshot_download=lambda repo, **_: asked.append(repo) or tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setattr(networks, "Dinov2", lambda *_: nn.Identity())
    assert as_extractor(name).protocol().extractor == recorded
    assert asked == [f"facebook/dinov2-{size}"]


def test_images_shared_among_cores_keep_their_order_and_torch_its_threads(digits, request):
    before = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(before))
    torch.set_num_threads(2)
    layer = nn.Conv2d(1, 1, 27)
    shared = features(digits[:11], networks._CoreByCore(layer))
    np.testing.assert_allclose(shared, features(digits[:11], layer), atol=1e-5)
    assert torch.get_num_threads() == 2
