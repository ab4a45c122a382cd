"""The reference: its statistics, the protocol that made them, and their file."""

import hashlib
import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.data.array_files import open_numpy
from labkit.data.images import Images
from labkit.data.pixels import ValueRange
from labkit.data.set_warnings import collecting, doubt
from labkit.files import write_atomically
from labkit.harness.near_copies import REPEATS, check_repeats
from labkit.harness.networks import ExtractorLike, as_extractor
from labkit.harness.protocol import UNKNOWN, Protocol, ProtocolMismatch, Report, warning_rows
from labkit.harness.scan import Kept, fingerprint, scan
from labkit.harness.stream import Source, check_enough
from labkit.metrics.arrays import Array, as_array, as_gaussian, check_count
from labkit.metrics.moments import Moments

FORMAT = 1  # of the .npz file
KEEP = 10_000
EXTRACTOR_FIELDS = ("extractor", "weights", "preprocessing")


def _check_disjoint(shards: Sequence["RefStats"]) -> None:
    """Refuse shards that overlap. A few duplicates, as real data sets have, only get a warning."""
    prints = [int(shard.protocol.reference, 16) for shard in shards]
    known = [np.unique(x) for shard in shards if (x := shard.known_hashes()) is not None]
    values, counts = np.unique(np.concatenate(known or [np.empty(0)]), return_counts=True)
    shared = values[counts > 1]
    if (
        len(set(prints)) < len(prints)
        or any(fingerprint([2 * x]) == fingerprint(prints) for x in prints)  # x is the others' sum
        or any(np.isin(x, shared).mean() > REPEATS for x in known)
    ):
        count = f" (at least {len(shared):,})" * (len(shared) > 0)
        raise ValueError(
            f"These shards overlap: some hold the same images{count}, which would count twice. "
            "Give each shard once, and leave out any file that an earlier merge wrote."
        )
    if len(shared):
        doubt(
            f"{len(shared):,} image(s) lie in more than one shard, and count twice. If the data "
            "set has no such duplicates, split it again."
        )


@dataclass(frozen=True, repr=False, eq=False)
class RefStats(Report):
    """What the harness knows of a reference set. :func:`ref_stats` makes one.

    Attributes:
        mu: The mean feature ``(d,)``.
        sigma: The features' covariance ``(d, d)``.
        protocol: How they were measured; ``"unknown"`` throughout for another tool's file.
        kept: A sample of the features, for :func:`evaluate`; None if there is none.
        extractor: The name or module that made them. A file remembers only a name.
        hashes: 8 bytes of every image's hash, sorted; None if the file had none.
        warnings: The warnings about the set. Every score against it repeats them.
    """

    mu: Array
    sigma: Array
    protocol: Protocol
    kept: Kept | None = None
    extractor: ExtractorLike | None = None
    hashes: NDArray | None = None
    warnings: tuple[str, ...] = ()

    @property
    def n(self) -> int | None:
        """How many images; None if the protocol is unknown."""
        return self.protocol.n_reference

    def known_hashes(self) -> NDArray | None:
        """The hashes of all the images or, failing that, of the kept ones."""
        return self.kept.keys if self.hashes is None and self.kept else self.hashes

    def rows(self) -> list[tuple[str, str]]:
        kept = "no image" if self.kept is None else f"{len(self.kept.keys):,} images"
        summary = f"{len(self.mu)} features; those of {kept} are kept for evaluate"
        return [("statistics", summary), *self.protocol.rows(), *warning_rows(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        """The protocol as plain data; :meth:`save` writes the numbers."""
        return {"format": FORMAT, "protocol": asdict(self.protocol), "warnings": self.warnings}

    def merge(self, *others: "RefStats") -> "RefStats":
        """The statistics of this shard and the ``others`` together, as one pass would give them.

        Example:
            >>> from labkit import load_mnist
            >>> images, _ = load_mnist("test")
            >>> merged = ref_stats(images[:100]).merge(ref_stats(images[100:300]))
            >>> merged.protocol == ref_stats(images[:300]).protocol
            True
        """
        shards, parts = [self, *others], []
        for shard in shards:
            if shard.n is None:
                raise ProtocolMismatch(
                    "Statistics of unknown protocol have no sample count, so they cannot be "
                    "merged. Compute them again from the images."
                )
            self.protocol.require(shard.protocol, *EXTRACTOR_FIELDS)
            parts.append(Moments(shard.n, shard.mu, shard.sigma * (shard.n - 1)))
        doubts: list[str] = []
        with collecting(doubts):
            _check_disjoint(shards)
        for message in doubts:
            doubt(message)
        whole = reduce(Moments.merge, parts)

        # A shard that kept only some of its features limits how many the whole can keep.
        samples = [shard.kept for shard in shards if shard.kept is not None]
        limits = [len(s.keys) for s, p in zip(samples, parts, strict=False) if len(s.keys) < p.n]
        count = min(limits, default=max([KEEP, *(len(s.keys) for s in samples)]))
        kept = Kept.smallest(samples, count) if len(samples) == len(shards) else None
        total = fingerprint(int(shard.protocol.reference, 16) for shard in shards)
        protocol = replace(self.protocol, n_reference=whole.n, reference=total)
        lists = [shard.hashes for shard in shards if shard.hashes is not None]
        hashes = np.sort(np.concatenate(lists)) if len(lists) == len(shards) else None
        warnings = tuple(dict.fromkeys([*(x for s in shards for x in s.warnings), *doubts]))
        return RefStats(whole.mu, whole.sigma, protocol, kept, self.extractor, hashes, warnings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file that :meth:`load` and pytorch-fid can both read."""
        arrays: dict[str, Any] = {"mu": self.mu, "sigma": self.sigma}
        if self.n is not None:
            arrays |= {"labkit_format": FORMAT, "protocol": json.dumps(asdict(self.protocol))}
            arrays["warnings"] = json.dumps(self.warnings)
        if self.hashes is not None:
            arrays["hashes"] = self.hashes
        buffer = io.BytesIO()
        np.savez(buffer, **arrays, **(self.kept._asdict() if self.kept else {}))
        write_atomically(Path(path).expanduser(), buffer.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RefStats":
        """Read a file from :meth:`save`, or one from pytorch-fid, whose protocol is unknown."""
        if not (path := Path(path).expanduser()).is_file():
            raise FileNotFoundError(f"There is no file {path}. `labkit stats` writes one.")
        with open_numpy(path, "Compute the statistics again with `labkit stats`.") as file:
            if isinstance(file, np.ndarray) or not {"mu", "sigma"} <= set(file):
                raise ValueError("expected saved statistics, an .npz file with mu and sigma")
            try:
                return cls._from_arrays(file)
            except (KeyError, TypeError) as error:
                raise ValueError(f"it is damaged ({error})") from error

    @classmethod
    def _from_arrays(cls, file: Any) -> "RefStats":
        if (version := int(file.get("labkit_format", FORMAT))) != FORMAT:
            raise ValueError(f"it has format {version} and this labkit reads {FORMAT}: upgrade it")
        mu, sigma = as_gaussian(file["mu"], file["sigma"])
        if "labkit_format" not in file:
            digest = hashlib.sha256(mu.tobytes() + sigma.tobytes()).hexdigest()
            unknown = Protocol(UNKNOWN, UNKNOWN, UNKNOWN, reference=f"{UNKNOWN}:{digest}")
            return cls(mu, sigma, unknown)
        protocol = Protocol(**json.loads(str(file["protocol"])))
        check_count(protocol.n_reference or 0, "its image count", least=2)
        kept = Kept(file["keys"], file["features"]) if "keys" in file else None
        if kept and as_array(kept.features, "features").shape != (len(kept.keys), len(mu)):
            raise ValueError("its features do not match its statistics")
        hashes = file.get("hashes")
        if hashes is not None and (hashes.dtype, hashes.shape) != ("<u8", (protocol.n_reference,)):
            raise ValueError("its hashes do not match its image count")
        warnings = tuple(map(str, json.loads(str(file.get("warnings", "[]")))))
        return cls(mu, sigma, protocol, kept, None, hashes, warnings)


def ref_stats(
    images: Images,
    extractor: ExtractorLike = "mnist",
    value_range: ValueRange = None,
    *,
    keep: int = KEEP,
    device: str | None = None,
    progress: bool | None = None,
) -> RefStats:
    """Summarise a reference set, in one pass that holds only 8 bytes for each image.

    Args:
        images: A tensor or array ``(N, C, H, W)``, an iterable of batches such as a DataLoader,
            the path of a folder, archive or array file, ``"mnist:train"`` or ``"mnist:test"``.
        extractor: ``"mnist"``, ``"inception"``, ``"dinov2-large"`` (the network of the published
            FD-DINOv2) or another size, a folder from ``labkit train classifier``, or your own
            module or :class:`Extractor`.
        value_range: The values of black and white, such as ``(-1, 1)``. It is required if the
            pixels are floats; uint8 always means 0…255.
        keep: How many images' features to keep, for :func:`evaluate` and for the search for
            near copies.
        device: Where to run the extractor, such as ``"cuda"``; by default, where it is.
        progress: Whether to show a bar on stderr; by default, only once a pass has taken a while.

    Example:
        >>> from labkit import load_mnist
        >>> ref = ref_stats(load_mnist("test")[0][:200])
        >>> ref.n, ref.sigma.shape
        (200, (64, 64))
    """
    check_count(keep, "keep", least=0)
    source = Source.of(images, value_range)
    with source.examined():
        check_enough(source.images.count)
    network = as_extractor(extractor).to(device)
    with source.examined():
        running, hashes, total, kept = scan(source.images, network, progress, keep=keep)
        check_repeats(hashes)
    for message in source.doubts:
        doubt(source.named(message))
    moments = running.moments()
    protocol = replace(network.protocol(), n_reference=moments.n, reference=total)
    return RefStats(
        moments.mu, moments.sigma, protocol, kept, extractor, np.sort(hashes), tuple(source.doubts)
    )
