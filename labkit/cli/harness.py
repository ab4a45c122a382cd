"""``labkit fid`` and ``stats``. Results go to stdout, and all else to stderr."""

import json
from argparse import Namespace, _SubParsersAction
from pathlib import Path
from typing import Any


def _ranges(args: Namespace, count: int) -> list[Any]:
    """The value range of each of ``count`` sets."""
    given = args.value_range or [None]
    if len(given) not in (1, count):
        raise ValueError(
            f"Got --value-range {len(given)} times for {count} sets. Give it once for all, or "
            "once for each in order, the reference included; 8-bit images ignore theirs."
        )
    return given * (count // len(given))


def _reference(sources: list[Any], args: Namespace, keep: int | None = None) -> Any:
    """The statistics of all ``sources`` together. Saved ones decide the default extractor."""
    from labkit import RefStats, ref_stats
    from labkit.harness.networks import NAMED

    saved = [s for s in sources if isinstance(s, RefStats) and s.n]
    name = saved[0].protocol.extractor if saved else None
    if name and args.extractor in NAMED and name != args.extractor.removesuffix("-small"):
        raise ValueError(
            f"The saved statistics were made with the extractor {name}, not {args.extractor}. "
            "Give the same --extractor, or compute them again."
        )
    for index, source in enumerate(sources):
        if not isinstance(source, RefStats):
            extractor = args.extractor or (saved[0].own_extractor() if saved else "mnist")
            options = {"keep": keep, "device": args.device, "progress": not args.quiet}
            sources[index] = ref_stats(source, extractor, **options)
    return RefStats.merge(*sources) if len(sources) > 1 else sources[0]


def _fid(args: Namespace) -> None:
    """Every set is opened first, so that a mistyped path costs no time."""
    from labkit import RefStats, rank
    from labkit.data.set_warnings import collecting, plain_warnings
    from labkit.harness.ranking import as_dict
    from labkit.harness.reference import holds_statistics
    from labkit.harness.stream import Source

    paths, several = args.generated, len(args.generated) > 1
    if len(set(paths)) < len(paths):
        raise ValueError(f"Give each generated set once; got {' '.join(paths)}.")
    first, *ranges = _ranges(args, 1 + len(paths))
    saved = holds_statistics(args.reference, args.extractor == "inception" and not args.all)
    real = RefStats.load(args.reference) if saved else Source(args.reference, first, "reference")
    sets = {
        path: Source(path, value_range, path if several else "generated")
        for path, value_range in zip(paths, ranges, strict=True)
    }
    options = {x: getattr(args, x) for x in ("interval", "n", "error_rate", "extractor", "device")}
    with plain_warnings():
        with collecting([]):  # the scores repeat the warnings about the reference
            ref = _reference([real], args)
        table = rank(sets, ref, all_metrics=args.all, progress=not args.quiet, **options)
    if args.csv or args.latex:
        print(table.to_csv() if args.csv else table.to_latex(), end="")
    elif several:
        print(table.to_json() if args.json else table)
    else:
        print(json.dumps(as_dict(table[paths[0]]), indent=2) if args.json else table[paths[0]])


def _stats(args: Namespace) -> None:
    """Older statistics are replaced, but no other file."""
    from labkit import RefStats
    from labkit.data.set_warnings import plain_warnings
    from labkit.harness.reference import check_replaceable, holds_statistics
    from labkit.harness.stream import Source

    check_replaceable(out := args.out.expanduser())  # now, and not after the long part
    sources = [
        RefStats.load(path) if holds_statistics(path) else Source(path, value_range, path)
        for path, value_range in zip(args.sources, _ranges(args, len(args.sources)), strict=True)
    ]
    with plain_warnings():
        ref = _reference(sources, args, args.keep)
    ref.save(out)
    print(f"Wrote {out}\n{ref}")


def add_commands(commands: _SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    forms = (
        "saved statistics, a folder or .zip of images, an array file (.npy, .npz, .pt, "
        ".safetensors, IDX) or a folder of them, a pattern in quotes, mnist:train or mnist:test"
    )
    fid = commands.add_parser("fid", help="score generated images against a reference")
    fid.add_argument("reference", metavar="A", help=forms)
    about = "the images to score; several sets give one table, which says whose FIDs differ"
    fid.add_argument("generated", nargs="+", metavar="B", help=about)
    formats = fid.add_mutually_exclusive_group()
    for name in ("JSON", "CSV", "LaTeX"):
        formats.add_argument(f"--{name.lower()}", action="store_true", help=f"print {name}")
    fid.add_argument("--interval", action="store_true", help="add FID∞ and its 95%% interval")
    about = "add KID, IS, precision, recall, memorisation and more"
    fid.add_argument("--all", action="store_true", help=about)
    fid.add_argument("-n", type=int, help="score N images of each set, drawn at random")
    about = "how often a table may show a difference that is only chance (default: 0.05)"
    fid.add_argument("--error-rate", type=float, default=0.05, metavar="P", help=about)
    fid.set_defaults(run=_fid)

    stats = commands.add_parser("stats", help="save reference statistics, or merge shards")
    stats.add_argument("sources", nargs="+", metavar="A", help=f"{forms}; several are merged")
    stats.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="an .npz file")
    about = (
        "keep the features of N images, for `fid --all` and to find near copies (default: 10,000, "
        "and for near copies as many as fit in 32 MB)"
    )
    stats.add_argument("--keep", type=int, metavar="N", help=about)
    stats.set_defaults(run=_stats)

    for command in (fid, stats):
        about = (
            "mnist, inception, dinov2-large (the published FD-DINOv2), dinov2 (small: not "
            "comparable with it), dinov2-base, dinov2-giant, or a folder from `labkit train "
            "classifier` (default: that of the saved statistics, or else mnist)"
        )
        command.add_argument("--extractor", metavar="NAME", help=about)
        command.add_argument(
            "--value-range",
            nargs=2,
            action="append",
            type=float,
            metavar=("BLACK", "WHITE"),
            help="the range of floats or 16-bit files, such as -1 1; once, or once for each set",
        )
        command.add_argument("--device", help="cpu (default), cuda or mps")
        command.add_argument("--quiet", action="store_true", help="show no progress bars")
