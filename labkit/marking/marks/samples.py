"""Scoring the problem set's sample files, and finding those that share images."""

import hashlib
import io
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labkit.course import open_task
from labkit.data.pixels import Pixels
from labkit.harness.protocol import cause

MAX_UNPACKED_MB = 20
_MISSING = "no samples.npz was handed in, so there is no medal"
NONE_HANDED_IN = {"file": "", "said": _MISSING, "medal": "", "warnings": [], "causes": []}


def score_samples(data: bytes) -> dict[str, Any]:
    """Score one file under the open task's protocol, as plain data. A bad file gets a warning.

    ``numbers`` are the FID, FID∞ and its interval. ``warnings`` advise the student, and ``causes``
    are the same without the advice. ``images`` has a short hash of each image.
    """
    try:
        pixels = _read(data)
    except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged data
        why = f"It cannot be scored: {str(error)[:300].rstrip('.')}."
        advice = f"{why} Write it with open_task.save."
        unscored = {"numbers": [], "medal": "not scored", "said": "not scored"}
        return unscored | {"warnings": [advice], "causes": [why]}
    score = open_task.score(pixels)
    medals = ", ".join(f"{name} {most:g}" for name, most in open_task.MEDALS.items())
    return {
        "numbers": [f"{x:.3f}" for x in (score.value, score.infinity, *(score.interval or ()))],
        "medal": open_task.medal(score),
        "said": f"FID {score.value:.3f}, {open_task.medal(score)}",
        "warnings": list(score.warnings),
        "causes": [f"{cause(warning)}." for warning in score.warnings],
        "protocol": [("Medals, by FID at most", medals), *score.protocol.rows()],
        "images": [hashlib.sha256(image.tobytes()).hexdigest()[:12] for image in pixels],
    }


def note_shared(files: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """In each student's score, replace ``images`` by ``shared``: who else has many of them."""
    holders = defaultdict(set)
    for number, (_, score) in enumerate(files):
        for image in score.pop("images", ()):
            holders[image].add(number)
    groups = Counter(map(frozenset, holders.values()))  # how many images each set of files shares
    for number, (student, score) in enumerate(files):
        shared = Counter[int]()
        for group in (group for group in groups if number in group):
            shared.update(dict.fromkeys(group, groups[group]))
        names = {files[i][0] for i, n in shared.items() if n > open_task.COPIES * open_task.N}
        score["shared"] = sorted(names - {student})


def _read(data: bytes) -> Pixels:
    if not data:
        raise ValueError("it is empty, damaged or far too large")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 10**6:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_MB} MB")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "samples.npz")).write_bytes(data)
        try:
            return open_task.read(path)
        except ValueError as error:
            raise ValueError(cause(str(error).replace(f"Cannot read {path}: ", ""))) from None
