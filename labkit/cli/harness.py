"""``labkit fid`` and ``stats``."""

import argparse
from pathlib import Path


def _fid(args: argparse.Namespace) -> None:
    from labkit.cli.scoring import score

    score(args)


def _stats(args: argparse.Namespace) -> None:
    from labkit.cli.scoring import save_statistics

    save_statistics(args)


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    images = (
        "a folder or .zip of images, an array file (.npy, .npz, .pt, .safetensors, IDX) or a "
        "folder of them, mnist:train or mnist:test"
    )
    fid = commands.add_parser("fid", help="score generated images against a reference")
    fid.add_argument("reference", metavar="A", help=f"saved statistics, {images}")
    fid.add_argument(
        "generated",
        nargs="+",
        metavar="B",
        help="the images to score, in any of those forms; several sets give one table, which "
        "says whose FIDs differ beyond chance",
    )
    formats = fid.add_mutually_exclusive_group()
    for name in ("JSON", "CSV", "LaTeX"):
        formats.add_argument(f"--{name.lower()}", action="store_true", help=f"print {name}")
    fid.add_argument("--interval", action="store_true", help="add FID∞ and its 95%% interval")
    fid.add_argument(
        "--all", action="store_true", help="add KID, IS, precision, recall, memorisation and more"
    )
    fid.add_argument("-n", type=int, help="score N images of each set, drawn at random")
    fid.add_argument(
        "--error-rate",
        type=float,
        default=0.05,
        metavar="P",
        help="how often a table may show a difference that is only chance (default: %(default)s)",
    )
    fid.set_defaults(run=_fid)

    stats = commands.add_parser("stats", help="save reference statistics, or merge shards")
    stats.add_argument(
        "sources", nargs="+", metavar="A", help=f"saved statistics, {images}; several are merged"
    )
    stats.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="an .npz file")
    stats.add_argument(
        "--keep",
        type=int,
        default=10_000,
        metavar="N",
        help="keep the features of N images, for `fid --all` and to find near copies "
        "(default: %(default)s)",
    )
    stats.set_defaults(run=_stats)

    for command in (fid, stats):
        command.add_argument(
            "--extractor",
            metavar="NAME",
            help="mnist, inception, dinov2-large (the published FD-DINOv2), dinov2 (small: not "
            "comparable with it), dinov2-base, dinov2-giant, or a folder from `labkit train "
            "classifier` (default: that of the saved statistics, or else mnist)",
        )
        command.add_argument(
            "--value-range",
            nargs=2,
            action="append",
            type=float,
            metavar=("BLACK", "WHITE"),
            help="the range of float images, such as -1 1; once for all, or once for each set",
        )
        command.add_argument("--device", help="cpu (default), cuda or mps")
        command.add_argument("--quiet", action="store_true", help="show no progress bars")
