"""``labkit train``, ``sample`` and ``ablate``."""

import argparse
from pathlib import Path


def _train(args: argparse.Namespace) -> None:
    from labkit.cli.training import train

    train(args)


def _sample(args: argparse.Namespace) -> None:
    from labkit.cli.training import draw

    draw(args)


def _ablate(args: argparse.Namespace) -> None:
    from labkit.models.recipes.studies import rebuild

    path = args.out / f"{args.study}.json"
    args.out.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
    rebuild(path, study=args.study, device=args.device)
    print(f"Wrote {path}. Read it with labkit.figures.ablations.load({str(path)!r}).")


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    train = commands.add_parser("train", help="train a pinned recipe, on MNIST or on your data")
    train.add_argument("name", metavar="NAME", help="classifier, vae, unet, …")
    train.add_argument(
        "--out",
        type=Path,
        default=Path("trained"),
        metavar="DIR",
        help="where to write the weights and their manifest (default: trained)",
    )
    about = "a folder or .zip with a subfolder for each class, or IDX files (default: MNIST)"
    train.add_argument("--data", metavar="PATH", help=about)
    about = "resize the data to S×S, a multiple of 4 (default: its own size up to 64, else 32)"
    train.add_argument("--size", type=int, metavar="S", help=about)
    about = "the range of float images, such as -1 1"
    train.add_argument("--value-range", nargs=2, type=float, metavar=("BLACK", "WHITE"), help=about)
    about = "how many updates (default: as for the pinned model)"
    train.add_argument("--steps", type=int, metavar="N", help=about)
    train.set_defaults(run=_train)

    sample = commands.add_parser("sample", help="draw images from a trained model")
    about = "a folder from `labkit train`, a file from labkit.save, or a pinned model such as unet"
    sample.add_argument("model", metavar="MODEL", help=about)
    sample.add_argument("-n", type=int, required=True, help="how many images")
    about = "a new folder for PNG files, or a new .npy or .npz file"
    sample.add_argument("-o", "--out", type=Path, required=True, metavar="PATH", help=about)
    about = "one seed always draws the same images (default: 0)"
    sample.add_argument("--seed", type=int, default=0, help=about)
    sample.add_argument("--steps", type=int, metavar="K", help="Euler steps (default: 20)")
    about = "the guidance weight, 1 for none (default: the model's, 2 if it has classes)"
    sample.add_argument("--guidance", type=float, metavar="W", help=about)
    sample.add_argument("--label", metavar="CLASS", help="draw only this class (default: all)")
    sample.set_defaults(run=_sample)

    ablate = commands.add_parser("ablate", help="rerun the ablations of the first flow")
    about = "the U-Net's three ideas (default), the DiT's variants, or zeroed layers in short runs"
    studies = ["ablations", "dit", "zeros"]
    ablate.add_argument("--study", choices=studies, default="ablations", help=about)
    about = "where to write STUDY.json (default: trained)"
    ablate.add_argument("--out", type=Path, default=Path("trained"), metavar="DIR", help=about)
    ablate.set_defaults(run=_ablate)

    for command in (train, sample, ablate):
        command.add_argument("--device", default="cpu", help="cpu (default), cuda or mps")
