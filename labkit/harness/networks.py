"""Build an extractor from its name, or from a folder that ``labkit train`` wrote."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from labkit.assets import load_weights, manifest
from labkit.assets.store import PACKAGED
from labkit.harness.dinov2 import SIZE, Dinov2
from labkit.harness.domain import DIGITS, Domain
from labkit.harness.extractor import Extractor
from labkit.nets import DigitClassifier
from labkit.nets.module_tools import fastest_layout, fingerprint

INCEPTION_WEIGHTS = "LABKIT_INCEPTION_WEIGHTS"  # the environment variable that names a local file

ExtractorLike = str | os.PathLike[str] | nn.Module | Extractor


def _missing(extra: str, error: Exception) -> ImportError:
    return ImportError(
        f"The {extra} extractor needs packages that could not be imported ({error}). "
        f'In the labkit folder, run: pip install ".[{extra}]"'
    )


def _classifier(folder: str | Path, name: str | None = None) -> Extractor:
    """The hidden layer of the classifier in ``folder``."""
    net = load_weights("classifier", DigitClassifier, folder)
    entry = manifest(folder)["classifier.safetensors"]
    data = entry["training"].get("data", {"name": "mnist"})
    return Extractor(
        fastest_layout(net.features),
        channels=net.config["in_channels"],
        size=net.config["image_size"],
        head=net.head,
        name=name or f"classifier of {data['name']}",
        resample="box",  # which undoes an enlargement by a whole factor exactly
        batch_size=250,
        weights=entry["sha256"],
        domain=Domain.from_dict(data["domain"]) if "domain" in data else DIGITS,
    )


class _CoreByCore(nn.Sequential):
    """Runs a large network with a few images on each CPU core, and not each layer on all cores.

    Those images fit in the core's cache, and no core waits for another between layers.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        cores, run = torch.get_num_threads(), torch.no_grad()(super().forward)
        parts = x.split(max(1, min(4, len(x) // cores)))
        try:
            one_thread = partial(torch.set_num_threads, 1)
            with ThreadPoolExecutor(cores, initializer=one_thread) as pool:
                return torch.cat(list(pool.map(run, parts)))
        finally:
            torch.set_num_threads(cores)


class _Inception(nn.Module):
    """torch-fidelity's layers, with each batch norm folded into its convolution for speed."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        for layer in [layer for layer in net.modules() if hasattr(layer, "bn")]:
            layer.conv, layer.bn = nn.utils.fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()
        self.layers = fastest_layout(nn.Sequential(*list(net.children())[:-1]))  # all but `fc`

    def forward(self, x: Tensor) -> Tensor:
        x = ((x + 1) * 127.5).round()
        for axis in (3, 2):  # TensorFlow 1's bilinear resizing, which aligns the first pixels
            place = torch.arange(299, device=x.device).float() * (x.shape[axis] / 299)
            low = place.long()
            high = (low + 1).clamp(max=x.shape[axis] - 1)
            share = (place - low).view(-1, *[1] * (3 - axis))
            x = x.index_select(axis, low).lerp_(x.index_select(axis, high), share)
        return self.layers(x.sub_(128).div_(128))


def _tensors_only(path: str | os.PathLike[str] | None) -> io.BytesIO | None:
    """A copy of a weights file with tensors only. torch-fidelity would run pickled code."""
    if not path:
        return None
    buffer = io.BytesIO()
    torch.save(torch.load(os.path.expanduser(path), map_location="cpu", weights_only=True), buffer)
    buffer.seek(0)
    return buffer


def inception(weights: str | os.PathLike[str] | None = None) -> Extractor:
    """The standard FID network, through torch-fidelity: 2048 features and 1008 classes.

    Args:
        weights: A local copy of torch-fidelity's weights file. By default it is the file that
            ``LABKIT_INCEPTION_WEIGHTS`` names, or else torch-fidelity downloads it once.
    """
    try:
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
    except (ImportError, RuntimeError) as error:  # torchvision built for another torch
        raise _missing("inception", error) from error
    weights = weights or os.environ.get(INCEPTION_WEIGHTS)
    try:
        with torch.random.fork_rng(devices=[]):
            net = FeatureExtractorInceptionV3("inception", ["2048"], _tensors_only(weights))
    except Exception as error:  # a download and torch.load fail in many ways
        raise OSError(
            f"Cannot load Inception's weights from {weights or 'the internet'} "
            f"({type(error).__name__}). Set {INCEPTION_WEIGHTS} to a copy of torch-fidelity's "
            "weights-inception-2015-12-05-6726825d.pth."
        ) from error
    digest = fingerprint(net.state_dict().values())
    net.fc.bias = None  # the Inception Score is defined on the logits without their bias
    return Extractor(_CoreByCore(_Inception(net)), 3, head=net.fc, name="inception", weights=digest)


def _dinov2(name: str, size: str) -> Extractor:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise _missing("dinov2", error) from error
    repository, files = f"facebook/dinov2-{size}", ["config.json", "model.safetensors"]
    try:
        folder = Path(snapshot_download(repository, allow_patterns=files))
    except Exception as error:  # a download fails in many ways
        raise OSError(
            f"Cannot download {repository} from Hugging Face ({type(error).__name__}). "
            "It is needed once; check the connection."
        ) from error
    config = json.loads((folder / "config.json").read_bytes())
    net = Dinov2(config, safetensors.torch.load_file(folder / "model.safetensors"))
    with (folder / "model.safetensors").open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Extractor(_CoreByCore(net), 3, SIZE, name=name, weights=digest)


NAMED: dict[str, Callable[[], Extractor]] = {
    "mnist": partial(_classifier, PACKAGED, "mnist"),
    "inception": inception,
    # The published FD-DINOv2 uses the large model. Other sizes' scores are not comparable with it.
    "dinov2": partial(_dinov2, "dinov2", "small"),
    "dinov2-small": partial(_dinov2, "dinov2", "small"),
    **{f"dinov2-{x}": partial(_dinov2, f"dinov2-{x}", x) for x in ("base", "large", "giant")},
}


def as_extractor(extractor: ExtractorLike) -> Extractor:
    """The ``Extractor`` that a name, a folder or a bare module stands for."""
    if isinstance(extractor, str) and extractor in NAMED:
        return NAMED[extractor]()
    if isinstance(extractor, str | os.PathLike):
        if not (folder := Path(extractor).expanduser()).is_dir():
            raise ValueError(
                f"No extractor is called {str(extractor)!r}. Choose from {', '.join(NAMED)}; or "
                "pass a folder that `labkit train classifier` wrote, or your own torch.nn.Module."
            )
        return _classifier(folder)
    return extractor if isinstance(extractor, Extractor) else Extractor(extractor)
