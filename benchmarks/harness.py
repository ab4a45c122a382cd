"""The harness against its peers: each pair on one input, in one run, with their values checked.

Run ``make bench``, or name rows: ``.venv-peers/bin/python benchmarks/harness.py frechet gram``.
It prints a Markdown table, and fails if two values disagree.
"""

import argparse
import contextlib
import io
import itertools
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.linalg import eigvalsh, lapack

from labkit import feature_stats, frechet_distance, precision_recall
from labkit.metrics.frechet import frechet_to_features

D = 2048


def timed(work, repeats):
    """The shortest of ``repeats`` wall times, and the value."""
    times = []
    for _ in range(repeats):
        time.sleep(0.3)  # the last library's threads spin for a while before they sleep
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def in_turn(*works, rounds=9):
    """As ``timed`` for each, taking turns so that a drift in the machine's speed hits all alike."""
    times = [[timed(work, 1) for work in works] for _ in range(rounds)]
    return [min(runs, key=lambda run: run[0]) for runs in zip(*times, strict=True)]


def report(work, ours, theirs, result, difference, tolerance):
    cells = [work, ours, theirs, result, f"{difference:.1g}"]
    print("| " + " | ".join(cells) + " |", flush=True)
    if not difference <= tolerance:
        sys.exit(f"The values disagree by {difference:g}; at most {tolerance:g} is allowed.")


def race(work, ours, peer, theirs, tolerance):
    (our_time, our_value), (their_time, their_value) = ours, theirs
    ratio = their_time / our_time
    difference = np.abs(np.divide(our_value, their_value) - 1).max()
    times = f"{our_time:.2f} s", f"{peer} {their_time:.1f} s"
    report(work, *times, f"{ratio:.1f}×", difference, tolerance)


def above(work, ours, bare_name, bare):
    """How much longer labkit takes than the library calls that its method cannot do without."""
    cells = work, f"{ours:.2f} s", f"{bare_name} {bare:.2f} s", f"{ours / bare - 1:+.0%}", ""
    print("| " + " | ".join(cells) + " |", flush=True)


def draw(n, d, seed, shift=0.0):
    """Correlated, non-negative float32 features with a falling spectrum, as a ReLU layer gives."""
    mixing = np.random.default_rng(0).standard_normal((d, d), np.float32)
    mixing /= np.arange(1, d + 1, dtype=np.float32)[:, None] ** 0.75
    latent = np.random.default_rng(seed).standard_normal((n, d), np.float32)
    return np.maximum((latent + shift) @ mixing + 0.5, 0)


def torchmetrics_fid(*statistics):
    import torch
    from torchmetrics.image.fid import _compute_fid

    return timed(lambda: _compute_fid(*map(torch.from_numpy, statistics)).item(), 2)


def frechet():
    from pytorch_fid.fid_score import calculate_frechet_distance

    statistics = *feature_stats(draw(10_000, D, 1)), *feature_stats(draw(10_000, D, 2, 0.05))
    ours = timed(lambda: frechet_distance(*statistics), 5)
    work = "Fréchet distance, d = 2048"
    theirs = timed(lambda: calculate_frechet_distance(*statistics), 2)
    race(work, ours, "pytorch-fid", theirs, 1e-6)
    race(work, ours, "torchmetrics", torchmetrics_fid(*statistics), 1e-6)

    def factorise():
        factor, _ = lapack.dpotrf(statistics[3].T, lower=True, clean=False)
        product, _ = lapack.dsygst(statistics[1].T, factor, itype=2, lower=True)
        return eigvalsh(product, overwrite_a=True, check_finite=False, driver="ev")

    (whole, _), (bare, _) = in_turn(lambda: frechet_distance(*statistics), factorise, rounds=5)
    above(work, whole, "its three LAPACK calls", bare)


def gram():
    (mu, sigma), generated = feature_stats(draw(10_000, D, 1)), draw(500, D, 2, 0.05)
    ours = timed(lambda: frechet_to_features(mu, sigma, generated.astype(np.float64)), 5)
    theirs = torchmetrics_fid(mu, sigma, *feature_stats(generated))
    # torchmetrics sums the roots of 1,549 eigenvalues that are only rounding.
    race("FID from 500 features, d = 2048", ours, "torchmetrics", theirs, 1e-4)


def prdc_scores(real, generated):
    from prdc import compute_prdc

    with contextlib.redirect_stdout(io.StringIO()):
        return list(compute_prdc(real, generated, nearest_k=3).values())


def neighbours():
    real, generated = draw(10_000, D, 1), draw(10_000, D, 2, 0.05)
    ours = timed(lambda: precision_recall(real=real, generated=generated), 2)
    theirs = timed(lambda: prdc_scores(real, generated), 1)
    work = "precision and recall, 10,000² × 2048"
    race(work, ours, "prdc", theirs, 1e-12)

    def multiply():
        blocks = [*np.split(real, 5), *np.split(generated, 5)]
        for a, b in itertools.combinations_with_replacement(blocks, 2):
            a @ b.T

    above(work, ours[0], "its float32 products", timed(multiply, 2)[0])


def _large_run():
    real, generated = draw(50_000, 64, 1), draw(50_000, 64, 2, 0.05)
    seconds, scores = timed(lambda: precision_recall(real=real, generated=generated), 1)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9

    from sklearn.neighbors import NearestNeighbors  # prdc itself would need 10 GB matrices

    def nearest(points, queries, k):
        search = NearestNeighbors(algorithm="brute").fit(points.astype(np.float64))
        return search.kneighbors(queries.astype(np.float64), k)[0][:, -1]

    coverage = np.mean(nearest(generated, real, 1) <= nearest(real, real, 4))
    return seconds, peak, abs(scores.coverage / coverage - 1)


def memory():
    # A child of the fork server starts small, so its peak is its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        seconds, peak, difference = pool.submit(_large_run).result()
    cells = f"{seconds:.1f} s", "scikit-learn's coverage", f"{peak:.2f} GB"
    report("precision and recall, 50,000² × 64", *cells, difference, 1e-12)


def mnist():
    import torch

    from labkit import fid, load_mnist, pretrained, ref_stats
    from labkit.harness.networks import as_extractor
    from labkit.harness.scorer import _threads_for

    images, ref = load_mnist("test")[0], ref_stats(load_mnist("train")[0][:10_000], progress=False)
    floats = images / 127.5 - 1
    net = pretrained("classifier").features.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def forward():
        return torch.cat([net(batch) for batch in floats.split(250)])

    checked = partial(fid, ref=ref, value_range=(-1, 1), progress=False)
    (bare, found), *ours = in_turn(forward, partial(checked, images), partial(checked, floats))
    expected = frechet_distance(ref.mu, ref.sigma, *feature_stats(found))
    for kind, (seconds, score) in zip(["uint8", "float"], ours, strict=True):
        ratio, difference = seconds / bare, abs(score.value / expected - 1)
        cells = f"{seconds:.2f} s", f"forward pass {bare:.2f} s", f"{ratio:.2f}× as long"
        report(f"`fid`, 10,000 {kind} digits", *cells, difference, 1e-5)

    def unchecked():
        """The same pass, with no look at the images, their hashes or their neighbours."""
        extractor = as_extractor("mnist")
        batches = map(extractor.prepare, images.numpy().reshape(-1, 250, 1, 28, 28))
        found = np.concatenate([extractor(batch) for batch in batches], dtype=np.float64)
        with _threads_for(len(ref.mu)):
            return frechet_to_features(ref.mu, ref.sigma, found)

    (plain, value), (seconds, score) = in_turn(unchecked, partial(checked, images))
    extra, difference = seconds / plain - 1, abs(score.value / value - 1)
    cells = f"{seconds:.2f} s", f"without them {plain:.2f} s", f"{extra:+.0%}"
    report("`fid` with its checks, 10,000 digits", *cells, difference, 1e-9)


ROWS = {row.__name__: row for row in (frechet, gram, neighbours, memory, mnist)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    names = parser.parse_args().rows or ROWS
    if unknown := set(names) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}; choose from {', '.join(ROWS)}")
    print(f"{os.cpu_count()} cores\n")
    print("| work | labkit | peer | result | relative difference |")
    print("|---|--:|--:|--:|--:|")
    for name in names:
        ROWS[name]()
