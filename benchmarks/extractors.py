"""The whole job, from two folders of PNG files to an FID, beside the peers at their defaults.

Run ``.venv-peers/bin/python benchmarks/extractors.py inception dinov2``. Each tool has a process
of its own. Inception gets random weights, which take as long as the real ones, unless
``LABKIT_INCEPTION_WEIGHTS`` names a file. The run fails if the features disagree.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

WEIGHTS = "LABKIT_INCEPTION_WEIGHTS"
TOLERANCE = 1e-5  # of the largest feature


@contextmanager
def timing(module, name):
    """Time a block, and the part of it that is spent in the Fréchet step ``module.name``."""
    seconds, function = {}, getattr(module, name)

    def timed(*args, **kwargs):
        start = time.perf_counter()
        value = function(*args, **kwargs)
        seconds["frechet"] = time.perf_counter() - start
        return value

    with patch.object(module, name, timed):
        start = time.perf_counter()
        yield seconds
        seconds["whole"] = time.perf_counter() - start


def with_labkit(extractor, real, generated):
    from labkit import features, fid, ref_stats
    from labkit.harness.scorer import Scorer

    if extractor == "inception":
        import torch_fidelity  # noqa: F401 (no tool's imports are timed)
    with timing(Scorer, "fid") as seconds:
        value = fid(generated, ref_stats(real, extractor, progress=False), progress=False).value
    return value, seconds, lambda: features(sorted(real.iterdir())[:2], extractor)


def with_torch_fidelity(extractor, real, generated):
    from torch_fidelity import FeatureExtractorInceptionV3, calculate_metrics, metric_fid

    options = {
        "cuda": False,
        "verbose": False,
        "feature_extractor_weights_path": os.environ[WEIGHTS],
    }
    with timing(metric_fid, "fid_statistics_to_metric") as seconds:
        found = calculate_metrics(input1=str(real), input2=str(generated), fid=True, **options)

    def first_features():
        pixels = np.stack([Image.open(file) for file in sorted(real.iterdir())[:2]])
        net = FeatureExtractorInceptionV3("peer", ["2048"], os.environ[WEIGHTS])
        return net(torch.from_numpy(pixels).permute(0, 3, 1, 2))[0].numpy()

    return found["frechet_inception_distance"], seconds, first_features


def with_pytorch_fid(extractor, real, generated):
    from pytorch_fid import fid_score, inception

    inception.load_state_dict_from_url = lambda *_, **__: torch.load(os.environ[WEIGHTS])
    fid_score.tqdm = iter
    folders, workers = [str(real), str(generated)], min(os.cpu_count(), 8)
    with timing(fid_score, "calculate_frechet_distance") as seconds:
        value = fid_score.calculate_fid_given_paths(folders, 50, "cpu", 2048, workers)
    return value, seconds, None  # it resizes in another way, so its features differ


def with_transformers(extractor, real, generated):
    from transformers import BitImageProcessor, Dinov2Model

    from labkit import feature_stats, metrics

    @torch.no_grad()
    def features(files):
        images = [Image.open(file).resize((224, 224), Image.Resampling.BICUBIC) for file in files]
        return net(**processor(images, return_tensors="pt")).pooler_output.numpy()

    with timing(metrics, "frechet_distance") as seconds:
        name = "facebook/dinov2-" + (extractor.partition("-")[2] or "small")
        net, statistics = Dinov2Model.from_pretrained(name), []
        processor = BitImageProcessor.from_pretrained(name, do_resize=False, do_center_crop=False)
        for files in (sorted(real.iterdir()), sorted(generated.iterdir())):
            parts = [features(files[i : i + 32]) for i in range(0, len(files), 32)]
            statistics += feature_stats(np.concatenate(parts))
        value = metrics.frechet_distance(*statistics)
    return value, seconds, lambda: features(sorted(real.iterdir())[:2])


def measure(tool, *arguments):
    """In a fresh process: the FID, the times, the peak memory in GB, and two images' features."""
    multiprocessing.set_start_method(None, force=True)  # the peers' loaders use the usual one
    value, seconds, first_features = tool(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return value, seconds, peak, first_features and first_features()


def write_random_weights(path):
    from torch_fidelity import feature_extractor_inceptionv3 as peer

    torch.manual_seed(0)
    with (
        patch.object(peer, "load_state_dict_from_url"),
        patch.object(peer.FeatureExtractorInceptionV3, "load_state_dict"),
    ):
        net = peer.FeatureExtractorInceptionV3("peer", ["2048"])
    for layer in net.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)  # so that the input reaches the output
    torch.save(net.state_dict(), path)


def write_pictures(folder, n, brightest):
    """Smooth colour pictures of 256×256."""
    folder.mkdir()
    coarse = np.random.default_rng(brightest).integers(brightest, size=(n, 5, 5, 3), dtype=np.uint8)
    for index, picture in enumerate(coarse):
        Image.fromarray(picture).resize((256, 256)).save(folder / f"{index:05}.png")
    return folder


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


PEERS = {"torch-fidelity": with_torch_fidelity, "pytorch-fid": with_pytorch_fid}


def race(extractor, peers, folders, n):
    peers = map(PEERS.get, peers) if extractor == "inception" else [with_transformers]
    for tool in [with_labkit, *peers]:
        value, seconds, peak, features = in_own_process(measure, tool, extractor, *folders)
        whole, each = seconds["whole"], 1000 * (seconds["whole"] - seconds["frechet"]) / (2 * n)
        if tool is with_labkit:
            our_whole, our_each, ours = whole, each, features
        gap = np.nan if features is None else np.abs(features - ours).max() / np.abs(ours).max()
        print(
            f"| {extractor} | {tool.__name__[5:]} | {whole:.1f} s ({whole / our_whole:.2f}×) "
            f"| {each:.0f} ms ({each / our_each:.2f}×) | {peak:.2f} GB | {value:.6g} | {gap:.1g} |",
            flush=True,
        )
        if gap > TOLERANCE:
            sys.exit(f"The features differ by {gap:g}; at most {TOLERANCE:g} is allowed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extractors", nargs="*", default=["inception", "dinov2"])
    parser.add_argument("-n", type=int, default=100, help="images in each folder (default: 100)")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="for Inception")
    args = parser.parse_args()
    os.environ["PYTHONWARNINGS"] = "ignore"  # so few images give a singular covariance
    print(f"{os.cpu_count()} cores, {args.n} images in each folder\n")
    print("| network | tool | whole job | an image | memory | FID | features differ by |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as root:
        folders = [write_pictures(Path(root, str(most)), args.n, most) for most in (256, 200)]
        if "inception" in args.extractors and WEIGHTS not in os.environ:
            os.environ[WEIGHTS] = f"{root}/random.pth"
            in_own_process(write_random_weights, os.environ[WEIGHTS])
        for extractor in args.extractors:
            race(extractor, args.peers, folders, args.n)
