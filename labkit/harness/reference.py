"""The reference: its statistics, the protocol that made them, and their file."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.data.array_files import (
    COVARIANCES,
    MEANS,
    npz_arrays,
    only_statistics,
    read_npz,
    statistics_names,
)
from labkit.data.image_files import naming
from labkit.data.images import Images
from labkit.data.pixels import ValueRange
from labkit.data.set_warnings import doubt
from labkit.files import write_atomically
from labkit.harness.networks import NAMED, ExtractorLike, as_extractor
from labkit.harness.protocol import UNKNOWN, Protocol, ProtocolMismatch, Report, warning_rows
from labkit.harness.scan import KEEP, REPEATS, Kept, check_repeats, default_keep, fingerprint, scan
from labkit.harness.stream import Source, extract
from labkit.metrics.arrays import Array, as_array, as_gaussian, check_count
from labkit.metrics.moments import Moments

FORMAT = 1  # of the .npz file
_ARRAYS = ("labkit_format", "protocol", "probe", "keys", "features", "keep", "hashes", "warnings")
_ADVICE = "Compute the statistics again with `labkit stats`."
EXTRACTOR_FIELDS = ("extractor", "weights", "preprocessing")


def holds_statistics(path: str | os.PathLike[str], beside_images: bool = False) -> bool:
    """Whether ``path`` is saved statistics. guided-diffusion's batches hold images as well."""
    if not (path := Path(path).expanduser()).is_file() or not zipfile.is_zipfile(path):
        return False
    with naming(path, "Write the file again."):
        arrays = npz_arrays(path)
    return bool(statistics_names(arrays)) if beside_images else only_statistics(arrays)


def check_replaceable(path: Path) -> None:
    """Refuse to write over anything but saved statistics or an empty file."""
    if path.is_dir() or (path.exists() and path.stat().st_size and not holds_statistics(path)):
        raise FileExistsError(f"{path} exists and is not saved statistics. Choose another name.")


def _count_shared(shards: Sequence["RefStats"]) -> int:
    """Count the images in several shards. Real data sets have a few; more are refused."""
    prints = [int(shard.protocol.reference, 16) for shard in shards]
    known = [np.unique(x) for shard in shards if (x := shard.known_hashes()) is not None]
    values, counts = np.unique(np.concatenate(known or [np.empty(0)]), return_counts=True)
    shared = values[counts > 1]
    if (
        len(set(prints)) < len(prints)
        or any(fingerprint([2 * x]) == fingerprint(prints) for x in prints)  # x is the others' sum
        or any(np.isin(x, shared).mean() > REPEATS for x in known)
    ):
        count = f" (at least {len(shared):,})" if len(shared) else ""
        raise ValueError(
            f"These shards overlap: some hold the same images{count}, which would count twice. "
            "Give each shard once, and leave out any file that an earlier merge wrote."
        )
    return len(shared)


@dataclass(frozen=True, repr=False, eq=False)
class RefStats(Report):
    """What the harness knows of a reference set. :func:`ref_stats` makes one.

    Attributes:
        mu: The mean feature ``(d,)``.
        sigma: The features' covariance ``(d, d)``.
        protocol: How they were measured; ``"unknown"`` throughout for another tool's file.
        searched: The features that are searched for near copies; None if there are none.
        extractor: The name or module that made them. A file remembers only a name.
        hashes: 8 bytes of every image's hash, sorted; None if the file had none.
        warnings: The warnings about the set. Every score against it repeats them.
        keep: How many of ``searched`` are ``kept``.
    """

    EXAMPLE = "one of .mu, .sigma and .n"

    mu: Array
    sigma: Array
    protocol: Protocol
    searched: Kept | None = None
    extractor: ExtractorLike | None = None
    hashes: NDArray | None = None
    warnings: tuple[str, ...] = ()
    keep: int = KEEP

    @property
    def kept(self) -> Kept | None:
        """The sample of the features that :func:`evaluate` uses; None if there is none."""
        return self.searched and Kept.smallest([self.searched], self.keep)

    @property
    def n(self) -> int | None:
        """How many images; None if the protocol is unknown."""
        return self.protocol.n_reference

    def known_hashes(self) -> NDArray | None:
        """The hashes of all the images or, failing that, of the kept ones."""
        return self.searched.keys if self.hashes is None and self.searched else self.hashes

    def own_extractor(self) -> ExtractorLike:
        """The extractor that made them, or ``"mnist"`` for another tool's statistics."""
        if self.extractor is not None:
            return self.extractor
        if (name := "mnist" if self.n is None else self.protocol.extractor) not in NAMED:
            raise ValueError(
                f"These statistics were made with your own extractor ({name}), which their file "
                "doesn't hold. Pass it, or its folder, again: as extractor=… or as --extractor."
            )
        return name

    def rows(self) -> list[tuple[str, str]]:
        kept = "no image" if self.kept is None else f"{len(self.kept.keys):,} images"
        summary = f"{len(self.mu)} features; those of {kept} are kept for evaluate"
        return [("statistics", summary), *self.protocol.rows(), *warning_rows(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        """The protocol as plain data; :meth:`save` writes the numbers."""
        return {"format": FORMAT, "protocol": asdict(self.protocol), "warnings": self.warnings}

    def merge(self, *others: "RefStats") -> "RefStats":
        """The statistics of this shard and the ``others`` together, as one pass would give them.

        Shards are refused if over 1% of one is also in another; less gives a warning.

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
        warnings = [warning for shard in shards for warning in shard.warnings]
        if shared := _count_shared(shards):
            warnings.append(
                f"{shared:,} image(s) lie in more than one shard, and count twice. If the data "
                "set has no such duplicates, split it again."
            )
            doubt(warnings[-1])
        whole, keep = reduce(Moments.merge, parts), max(shard.keep for shard in shards)
        total = fingerprint(int(shard.protocol.reference, 16) for shard in shards)
        protocol = replace(self.protocol, n_reference=whole.n, reference=total)
        lists = [shard.hashes for shard in shards if shard.hashes is not None]
        hashes = np.sort(np.concatenate(lists)) if len(lists) == len(shards) else None
        # A shard that kept only some of its features limits how many the whole can keep.
        samples = [shard.searched for shard in shards if shard.searched]
        limits = [len(s.keys) for s, p in zip(samples, parts, strict=False) if len(s.keys) < p.n]
        count = min(limits, default=max(keep, default_keep(len(self.mu))))
        searched = Kept.smallest(samples, count) if len(samples) == len(shards) else None
        notes = tuple(dict.fromkeys(warnings))
        return RefStats(
            whole.mu, whole.sigma, protocol, searched, self.extractor, hashes, notes, keep
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file that :meth:`load` and pytorch-fid can both read.

        It holds ``mu`` and ``sigma`` in float64, ``labkit_format`` (1), the ``protocol`` and
        ``warnings`` as JSON, the protocol's ``probe``, ``hashes``, the searched ``features`` with
        their ``keys``, and ``keep``. A file without ``probe``, ``hashes`` or ``keep`` loads too.
        It replaces older statistics, but no other file.
        """
        check_replaceable(path := Path(path).expanduser())
        arrays: dict[str, Any] = {"mu": self.mu, "sigma": self.sigma}
        if self.n is not None:
            protocol = asdict(self.protocol)
            arrays |= {"labkit_format": FORMAT, "keep": self.keep, "probe": protocol.pop("probe")}
            arrays |= {"protocol": json.dumps(protocol), "warnings": json.dumps(self.warnings)}
        if self.hashes is not None:
            arrays["hashes"] = self.hashes
        buffer = io.BytesIO()
        np.savez(buffer, **arrays, **(self.searched._asdict() if self.searched else {}))
        write_atomically(path, buffer.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RefStats":
        """Read a file from :meth:`save`, or another tool's mean and covariance."""
        if not (path := Path(path).expanduser()).is_file():
            raise FileNotFoundError(f"There is no file {path}. `labkit stats` writes one.")
        with naming(path, _ADVICE):
            file = read_npz(path, [*MEANS, *COVARIANCES, *_ARRAYS])
            try:
                return cls._from_arrays(file)
            except (KeyError, TypeError) as error:
                raise ValueError(f"it is damaged ({error})") from error

    @classmethod
    def _from_arrays(cls, file: Any) -> "RefStats":
        if (version := int(file.get("labkit_format", FORMAT))) != FORMAT:
            raise ValueError(f"it has format {version} and this labkit reads {FORMAT}: upgrade it")
        if not (names := statistics_names(file)):
            raise ValueError("expected an .npz file with mu and sigma, or with mean and cov")
        mu, sigma = as_gaussian(*(file[name] for name in names))
        if "labkit_format" not in file:
            digest = hashlib.sha256(mu.tobytes() + sigma.tobytes()).hexdigest()
            unknown = Protocol(UNKNOWN, UNKNOWN, UNKNOWN, reference=f"{UNKNOWN}:{digest}")
            return cls(mu, sigma, unknown)
        probe = [*map(int, file.get("probe", ())[:3]), *map(float, file.get("probe", ())[3:])]
        protocol = Protocol(**json.loads(str(file["protocol"])), probe=tuple(probe))
        check_count(protocol.n_reference or 0, "its image count", least=2)
        kept = Kept(file["keys"], file["features"]) if "keys" in file else None
        if kept and as_array(kept.features, "features").shape != (len(kept.keys), len(mu)):
            raise ValueError("its features do not match its statistics")
        hashes = file.get("hashes")
        if hashes is not None and (hashes.dtype, hashes.shape) != ("<u8", (protocol.n_reference,)):
            raise ValueError("its hashes do not match its image count")
        warnings = tuple(map(str, json.loads(str(file.get("warnings", "[]")))))
        keep = int(file.get("keep", max(KEEP, len(file.get("keys", ())))))
        return cls(mu, sigma, protocol, kept, None, hashes, warnings, keep)


def ref_stats(
    images: Images,
    extractor: ExtractorLike = "mnist",
    value_range: ValueRange = None,
    *,
    keep: int | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> RefStats:
    """Summarise a reference set, in one pass that holds only 8 bytes for each image.

    Args:
        images: A tensor or array ``(N, C, H, W)``, an iterable of batches such as a DataLoader,
            the path of a folder, archive or array file, a pattern such as ``"out/*_out.png"``,
            ``"mnist:train"`` or ``"mnist:test"``.
        extractor: ``"mnist"``, ``"inception"``, ``"dinov2-large"`` (the network of the published
            FD-DINOv2) or another size, a folder from ``labkit train classifier``, or your own
            module or :class:`Extractor`.
        value_range: The values of black and white, such as ``(-1, 1)``. It is required if the
            pixels are floats. uint8 always means 0…255, and 16-bit files 0…65535 by default.
        keep: How many images' features to keep, for :func:`evaluate` and for the search for
            near copies. By default the first uses 10,000, and the second as many as fit in 32 MB.
        device: Where to run the extractor, such as ``"cuda"``; by default, where it is.
        progress: Whether to show a bar on stderr; by default, only once a pass has taken a while.

    Example:
        >>> from labkit import load_mnist
        >>> ref = ref_stats(load_mnist("test")[0][:200])
        >>> ref.n, ref.sigma.shape
        (200, (64, 64))
    """
    check_count(keep or 0, "keep", least=0)
    source = Source.of(images, value_range, least=2)
    network = as_extractor(extractor).to(device)
    with source.examined():
        found = scan(extract(source, network, progress, least=2), keep)
        check_repeats(found.hashes)
    doubt(*source.warnings())
    whole = found.features if isinstance(found.features, Moments) else Moments.of(found.features)
    return RefStats(
        whole.mu,
        whole.sigma,
        replace(network.protocol(found.shape), n_reference=whole.n, reference=found.fingerprint),
        searched=None if keep == 0 else found.kept,
        extractor=extractor,
        hashes=np.sort(found.hashes),
        warnings=tuple(source.doubts),
        keep=max(KEEP, keep or 0),
    )
