"""What ``labkit fid`` and ``labkit stats`` do. Results go to stdout, all else to stderr."""

import json
import zipfile
from argparse import Namespace
from pathlib import Path

from labkit.data.array_files import holds_images
from labkit.data.pixels import ValueRange
from labkit.data.set_warnings import collecting, plain_warnings
from labkit.harness.networks import NAMED
from labkit.harness.ranking import as_dict
from labkit.harness.reference import KEEP, RefStats, ref_stats
from labkit.harness.scoring import rank
from labkit.harness.stream import Source


def _holds_statistics(path: Path, beside_images: bool = False) -> bool:
    """Whether ``path`` is saved statistics. guided-diffusion's batches hold images as well."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            found = not {"mu.npy", "sigma.npy"}.isdisjoint(archive.namelist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"Cannot read {path}: {error}. Write the file again.") from error
    return found and (beside_images or not holds_images(path))


def _open(path: str, value_range: ValueRange, name: str, stored: bool = False) -> RefStats | Source:
    """Statistics or images. A file with both gives its statistics only if ``stored``."""
    if _holds_statistics(Path(path).expanduser(), beside_images=stored):
        return RefStats.load(path)
    return Source(path, value_range, name)


def _ranges(args: Namespace, count: int) -> list[ValueRange]:
    """The value range of each of ``count`` arguments."""
    given = args.value_range or [None]
    if len(given) not in (1, count):
        raise ValueError(
            f"Got --value-range {len(given)} times for {count} sets. Give it once for all, or "
            "once for each in order, the reference included; 8-bit images ignore theirs."
        )
    return given * (count // len(given))


def _reference(sources: list[RefStats | Source], args: Namespace, keep: int) -> RefStats:
    """The statistics of all ``sources`` together. Saved ones decide the default extractor."""
    saved = [s.protocol.extractor for s in sources if isinstance(s, RefStats) and s.n]
    extractor = args.extractor or (saved[0] if saved else "mnist")
    if saved and saved[0] not in NAMED and not args.extractor:
        if any(isinstance(source, Source) for source in sources):
            raise ValueError(f"Give --extractor the folder of the extractor ({saved[0]}) again.")
    elif saved and extractor in NAMED and saved[0] != extractor.removesuffix("-small"):
        raise ValueError(
            f"The saved statistics were made with the extractor {saved[0]}, not {extractor}. "
            "Give the same --extractor, or compute them again."
        )
    first, *rest = (
        source
        if isinstance(source, RefStats)
        else ref_stats(source, extractor, keep=keep, device=args.device, progress=not args.quiet)
        for source in sources
    )
    return first.merge(*rest) if rest else first


@plain_warnings()
def score(args: Namespace) -> None:
    """``labkit fid``. Every set is opened first, so that a mistyped path costs no time."""
    paths, several = args.generated, len(args.generated) > 1
    if len(set(paths)) < len(paths):
        raise ValueError(f"Give each generated set once; got {' '.join(paths)}.")
    first, *ranges = _ranges(args, 1 + len(paths))
    published = args.extractor == "inception" and not args.all
    reference = _open(args.reference, first, "reference", stored=published)
    sets = {
        path: Source(path, value_range, path if several else "generated")
        for path, value_range in zip(paths, ranges, strict=True)
    }
    options = {x: getattr(args, x) for x in ("interval", "n", "error_rate", "extractor", "device")}
    with collecting([]):  # the scores repeat the doubts about the reference
        ref = _reference([reference], args, KEEP)
    table = rank(sets, ref, all_metrics=args.all, progress=not args.quiet, **options)
    if args.csv or args.latex:
        print(table.to_csv() if args.csv else table.to_latex(), end="")
    elif several:
        print(table.to_json() if args.json else table)
    else:
        print(json.dumps(as_dict(table[paths[0]]), indent=2) if args.json else table[paths[0]])


@plain_warnings()
def save_statistics(args: Namespace) -> None:
    """``labkit stats``. It replaces older statistics, but no other file."""
    out = args.out.expanduser()
    if out.is_dir() or (out.exists() and out.stat().st_size and not _holds_statistics(out)):
        raise FileExistsError(f"{out} exists and is not saved statistics. Choose another name.")
    ranges = _ranges(args, len(args.sources))
    sources = [_open(path, x, path) for path, x in zip(args.sources, ranges, strict=True)]
    ref = _reference(sources, args, args.keep)
    ref.save(out)
    print(f"Wrote {out}\n{ref}")
