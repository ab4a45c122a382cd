"""``labkit train``, ``sample`` and ``ablate``."""

import inspect
from argparse import Namespace, _SubParsersAction
from pathlib import Path
from typing import Any


def _train(args: Namespace) -> None:
    """Every argument is checked before training starts."""
    from labkit import DataSet
    from labkit.assets.store import check_unused, manifest, save_weights, sole_writer
    from labkit.data.set_warnings import plain_warnings
    from labkit.models.recipes.pinned import recipe

    options, out, train = _given(args, "steps", "device"), args.out, recipe(args.name).train
    takes = inspect.signature(train).parameters
    if args.data is None and (args.size is not None or args.value_range):
        raise ValueError("--size and --value-range describe the images of --data. Give it too.")
    if args.data is not None and "data" not in takes:
        raise ValueError(f"{args.name} trains on MNIST only. Leave --data out.")
    with sole_writer(path := out / f"{args.name}.safetensors"), plain_warnings():
        check_unused(path, args.overwrite)
        if (out / "manifest.json").exists():
            manifest(out)  # raises if it is another program's file
        if args.data is not None:
            options["data"] = DataSet.load(args.data, args.size, args.value_range)
            print(options["data"], flush=True)
        if "checkpoint" in takes:
            checkpoint = options["checkpoint"] = out / f"{args.name}.checkpoint"
            doing = "Resuming from" if checkpoint.exists() else "If stopped, this will resume from"
            print(f"{doing} {checkpoint}", flush=True)
        module, config, record = train(**options)
        save_weights(args.name, module, config, record, out, overwrite=args.overwrite)
        if "checkpoint" in takes:
            checkpoint.unlink()
    record.pop("data", None)
    print(f"Wrote {path}: {record}")
    print(f"Load it with pretrained({args.name!r}, folder={str(out)!r}).")


def _sample(args: Namespace) -> None:
    from labkit.models.recipes.drawing import write_samples

    options = _given(args, "n", "seed", "steps", "guidance", "device")
    shape = "×".join(map(str, write_samples(args.model, out=args.out, label=args.label, **options)))
    print(f"Wrote {args.n:,} images of {shape} to {args.out}, from seed {args.seed}.")


def _ablate(args: Namespace) -> None:
    from labkit.assets.store import check_unused, sole_writer
    from labkit.models.recipes.studies import rebuild

    with sole_writer(path := args.out / f"{args.study}.json"):
        check_unused(path, args.overwrite)
        rebuild(path, **_given(args, "study", "device"))
    print(f"Wrote {path}. Read it with labkit.figures.ablations.load({str(path)!r}).")


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """Those of the options ``names`` that were given, after checking the counts and the device."""
    from labkit.metrics.arrays import check_count
    from labkit.nets.module_tools import check_device

    check_device(args.device)
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    for name, flag in [("n", "-n"), ("steps", "--steps")]:
        check_count(options.get(name, 1), flag)
    return options


def _path(text: str) -> Path:
    return Path(text).expanduser()


def add_commands(commands: _SubParsersAction) -> None:
    """Add this module's subcommands to the parser."""
    train = commands.add_parser("train", help="train a pinned recipe, on MNIST or on your data")
    train.add_argument("name", metavar="NAME", help="classifier, vae, unet, …")
    about = "a folder or .zip with a subfolder for each class, or IDX files (default: MNIST)"
    train.add_argument("--data", metavar="PATH", help=about)
    about = "resize the data to S×S, a multiple of 4 (default: its own size up to 64, else 32)"
    train.add_argument("--size", type=int, metavar="S", help=about)
    about = "the range of floats or 16-bit files, such as -1 1"
    train.add_argument("--value-range", nargs=2, type=float, metavar=("BLACK", "WHITE"), help=about)
    about = "how many updates (default: as for the pinned model)"
    train.add_argument("--steps", type=int, metavar="N", help=about)
    train.set_defaults(run=_train)

    sample = commands.add_parser("sample", help="draw images from a trained model")
    about = "a folder from `labkit train`, a file from labkit.save, or a pinned model such as unet"
    sample.add_argument("model", metavar="MODEL", help=about)
    sample.add_argument("-n", type=int, required=True, help="how many images")
    about = "a new folder for PNG files, or a new .npy or .npz file"
    sample.add_argument("-o", "--out", type=_path, required=True, metavar="PATH", help=about)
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
    ablate.set_defaults(run=_ablate)

    for command in (train, ablate):
        about = "the folder to write to (default: trained)"
        command.add_argument("--out", type=_path, default="trained", metavar="DIR", help=about)
        about = "replace an earlier result of the same name there"
        command.add_argument("--overwrite", action="store_true", help=about)
    for command in (train, sample, ablate):
        command.add_argument("--device", default="cpu", help="cpu (default), cuda or mps")
