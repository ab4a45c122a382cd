"""The optional extractors, and pytorch-fid as a reader of our files."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from labkit import evaluate, features, ref_stats
from labkit.harness import inception
from labkit.harness.dinov2 import Dinov2
from labkit.harness.networks import INCEPTION_WEIGHTS

pytestmark = pytest.mark.peers
DINOV2 = "facebook/dinov2-small"
PICTURES = torch.randint(256, (12, 3, 40, 50), generator=torch.Generator().manual_seed(0)).byte()


def test_pytorch_fid_reads_our_statistics(ref, tmp_path):
    from pytorch_fid.fid_score import compute_statistics_of_path

    ref.save(path := tmp_path / "ref.npz")
    mu, sigma = compute_statistics_of_path(str(path), None, 1, 64, "cpu")
    np.testing.assert_array_equal(mu, ref.mu)
    np.testing.assert_array_equal(sigma, ref.sigma)


@pytest.mark.filterwarnings("ignore::labkit.Doubt")
def test_inception_is_wired_as_in_torch_fidelity(tmp_path, monkeypatch):
    from torch_fidelity import feature_extractor_inceptionv3 as peer
    from torch_fidelity.metric_isc import isc_features_to_metric
    from torch_fidelity.metric_prc import calculate_precision_recall_full

    torch.manual_seed(0)
    with monkeypatch.context() as patch:  # build it with random weights, downloading nothing
        patch.setattr(peer, "load_state_dict_from_url", lambda *_, **__: {})
        patch.setattr(peer.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        net = peer.FeatureExtractorInceptionV3("peer", ["2048", "logits_unbiased"])
    for layer in net.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)  # so that the input reaches the output
        if isinstance(layer, torch.nn.BatchNorm2d):  # so that folding them has something to do
            for tensor in (layer.weight, layer.running_var):
                tensor.uniform_(0.8, 1.2)
            for tensor in (layer.bias, layer.running_mean):
                tensor.normal_(0, 0.05)
    torch.save(net.state_dict(), path := tmp_path / "random.pth")
    monkeypatch.setenv(INCEPTION_WEIGHTS, str(path))

    # Half of the generated pictures are dimmed, so that no score comes out as 0 or 1.
    real, generated = PICTURES[:6], torch.cat([PICTURES[6:9], PICTURES[9:] // 2])
    (a, _), (b, logits) = ([x.double() for x in net(images)] for images in (real, generated))
    np.testing.assert_allclose(features(generated, "inception"), b, atol=1e-5 * b.max().item())
    scores = evaluate(generated, ref_stats(real, inception(path)))
    score = isc_features_to_metric(logits, splits=1)["inception_score_mean"]
    assert scores.inception_score.value == pytest.approx(score, rel=1e-4) != 1
    precision, recall = calculate_precision_recall_full(b, a)
    assert 0 < precision < recall
    assert (scores.precision.value, scores.recall.value) == pytest.approx((precision, recall))
    x, y = ((h - h.mean(0)) / (len(h) - 1) ** 0.5 for h in (a, b))  # x.T @ x is a covariance
    spread = x.square().sum() + y.square().sum() - 2 * torch.linalg.svdvals(x @ y.T).sum()
    fid = (a.mean(0) - b.mean(0)).square().sum() + spread
    assert scores.fid.value == pytest.approx(fid.item(), rel=1e-4)

    torch.save({"not a tensor": print}, path)
    with pytest.raises(OSError, match="Cannot load Inception's weights"):
        inception(path)


def test_dinov2_agrees_with_its_own_image_processor():
    from transformers import AutoImageProcessor, AutoModel

    images = [Image.fromarray(x.permute(1, 2, 0).numpy()) for x in PICTURES[:2]]
    resized = [image.resize((224, 224), Image.Resampling.BICUBIC) for image in images]
    processor = AutoImageProcessor.from_pretrained(DINOV2, do_resize=False, do_center_crop=False)
    with torch.no_grad():
        expected = AutoModel.from_pretrained(DINOV2)(**processor(resized, return_tensors="pt"))
    wanted = expected.pooler_output.numpy()
    np.testing.assert_allclose(features(images, "dinov2"), wanted, atol=1e-5 * abs(wanted).max())


def test_the_giant_dinov2s_gated_layers_agree_with_transformers(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 518}
    peer = Dinov2Model(Dinov2Config(**sizes, use_swiglu_ffn=True, initializer_range=0.2)).eval()
    peer.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    ours = Dinov2(config, safetensors.torch.load_file(tmp_path / "model.safetensors"))
    x = torch.rand(2, 3, 224, 224)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    torch.testing.assert_close(ours(2 * x - 1), peer((x - mean) / std).pooler_output)
