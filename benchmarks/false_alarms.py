"""How often the harness warns of honest sets, and how well it sees copies.

Prints two Markdown tables: ``python benchmarks/false_alarms.py [alarms] [changes]``.
"""

import argparse
import io
import warnings
from collections import Counter

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from labkit import fid, load_mnist, pretrained, ref_stats, sample
from labkit.harness import Doubt
from labkit.harness.protocol import cause

N = 1000
TRAIN, (TEST, LABELS) = load_mnist("train")[0], load_mnist("test")
RNG = np.random.default_rng(0)


def as_bytes(x):
    """Images on [−1, 1] as uint8, so that only the images are judged, and not their range."""
    return ((x.clamp(-1, 1) + 1) * 127.5).round().byte()


def pick(images, n):
    return images[RNG.permutation(len(images))[:n]]


@torch.no_grad()
def draw(name, n):
    """Every way in which the course turns the pinned model ``name`` into images."""
    model = pretrained(name)
    if name == "vae":
        return {name: model.sample(n), "vae, pixel noise": model.sample(n, pixel_noise=True)}
    if name == "unet":
        return {f"unet, {k} steps": sample(model, n, steps=k) for k in (1, 4)}
    if name.startswith("tarflow"):
        return {name: model.decode(model.sample(n))}
    drawn = model.sample(n)
    if name == "pixelflow-8bit":
        return {name: model.denoise(drawn)}
    return {name: drawn, f"{name}, denoised": model.denoise(drawn)}


def honest(models):
    """Each kind of honest set, with its sets."""
    for n, count in [(100, 30), (N, 10), (10_000, 1)]:
        yield f"test digits, {n:,} a set", pick(TEST, n * count).split(n)
    yield "other training digits", TRAIN[50_000:].split(2000)
    yield "test digits, one class a set", [TEST[y == LABELS] for y in range(10)]
    for side in (32, 56, 112):
        large = functional.interpolate(pick(TEST, 400).float(), side, mode="bilinear")
        yield f"test digits, enlarged to {side}×{side}", large.round().byte().split(200)
    for name in models:
        for label, images in draw(name, N).items():
            images = as_bytes(images)
            yield label, [images, *images.split(200)]


def alarms(ref, args):
    print("| honest sets | scores | with a warning | causes |\n|---|--:|--:|---|")
    for label, sets in honest(args.models):
        found = [fid(x, ref, progress=False).warnings for x in sets]
        causes = Counter(cause(warning) for each in found for warning in each)
        cells = len(found), sum(map(bool, found)), "; ".join(causes)
        print("| {} | {} | {} | {} |".format(label, *cells), flush=True)


def noisy(images, levels):
    noise = torch.from_numpy(RNG.standard_normal(images.shape))
    return (images + levels * noise).round().clamp(0, 255).byte()


def jpeg(images):
    def squeezed(image):
        Image.fromarray(image[0].numpy()).save(file := io.BytesIO(), "JPEG", quality=75)
        return np.array(Image.open(file))[None]

    return torch.from_numpy(np.stack([squeezed(image) for image in images]))


def mixture(ref, share, change):
    """Training digits outside the reference, but for a ``share`` of changed copies from it."""
    count = round(share * N)
    return torch.cat([pick(TRAIN[50_000:], N - count), change(pick(TRAIN[: ref.n], count))])


def warned(result):
    return any("copies" in warning for warning in result.warnings)


CHANGES = {
    "none": lambda x: x,
    "JPEG, quality 75": jpeg,
    "noise of 5 grey levels": lambda x: noisy(x, 5),
    "noise of 13": lambda x: noisy(x, 13),
    "noise of 26": lambda x: noisy(x, 26),
    "moved by one pixel": lambda x: x.roll(1, dims=3),
    "black and white only": lambda x: (x > 127).byte() * 255,
    "3×3 box blur": lambda x: functional.avg_pool2d(x.float(), 3, 1, 1).round().byte(),
}


def changes(ref, args):
    print("| change to the copies | FID at 100% | least share caught |\n|---|--:|--:|")
    for label, change in CHANGES.items():
        caught = "never"
        for share in (1, 0.2, 0.05):
            sets = (mixture(ref, share, change) for _ in range(args.trials))
            results = [fid(x, ref, progress=False) for x in sets]
            if share == 1:
                value = np.mean([result.value for result in results])
            if not all(map(warned, results)):
                break
            caught = f"{share:.0%}"
        print(f"| {label} | {value:.2f} | {caught} |", flush=True)


TABLES = {table.__name__: table for table in (alarms, changes)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}")
    models = ["vae", "unet", "tarflow-target", "pixelflow-target"]
    parser.add_argument("--models", nargs="*", default=models, help="pinned models to draw from")
    parser.add_argument("--trials", type=int, default=3, help="sets for each share (default: 3)")
    args = parser.parse_args()
    if unknown := set(args.tables) - set(TABLES):
        parser.error(f"no table is called {unknown.pop()}; choose from {', '.join(TABLES)}")
    warnings.simplefilter("ignore", Doubt)
    ref = ref_stats(TRAIN[:50_000], progress=False)
    for name in args.tables or TABLES:
        RNG = np.random.default_rng(0)  # each table is the same, whichever others run
        TABLES[name](ref, args)
        print()
