"""What ``labkit train`` and ``labkit sample`` do."""

import inspect
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labkit.assets import manifest, save_weights
from labkit.data import DataSet
from labkit.data.pixels import Quantiser
from labkit.data.set_warnings import plain_warnings
from labkit.data.writing import check_destination, write_images
from labkit.metrics.arrays import check_count
from labkit.models.flow_matching import sample
from labkit.models.recipes.pinned import RECIPES, pretrained, recipe
from labkit.models.saving import check_writable, load
from labkit.nets import DigitClassifier
from labkit.nets.module_tools import check_device


@plain_warnings()
def train(args: Namespace) -> None:
    """``labkit train``. Every argument is checked before training starts."""
    chosen, out = recipe(args.name), args.out.expanduser()
    options: dict[str, Any] = {"device": args.device}
    check_device(args.device)
    if args.steps is not None:
        check_count(args.steps, "--steps")
        options["steps"] = args.steps
    if args.data is not None:
        if "data" not in inspect.signature(chosen.train).parameters:
            raise ValueError(f"{args.name} trains on MNIST only. Leave --data out.")
        options["data"] = DataSet.load(args.data, args.size, args.value_range)
        print(options["data"], flush=True)
    elif args.size is not None or args.value_range:
        raise ValueError("--size and --value-range describe the images of --data. Give it too.")
    check_writable(out / f"{args.name}.safetensors")
    if (out / "manifest.json").exists():
        manifest(out)  # raises if it is another program's file
    if chosen.resumable:
        checkpoint = options["checkpoint"] = out / f"{args.name}.checkpoint"
        doing = "Resuming from" if checkpoint.exists() else "If stopped, this will resume from"
        print(f"{doing} {checkpoint}", flush=True)

    trained = chosen.train(**options)
    path = save_weights(args.name, *trained, folder=out)
    if chosen.resumable:
        checkpoint.unlink()
    record = {name: value for name, value in trained.training.items() if name != "data"}
    print(f"Wrote {path}: {record}")
    print(f"Load it with pretrained({args.name!r}, folder={str(args.out)!r}).")


def _in_folder(folder: Path, only: str | None = None) -> tuple[nn.Module, list[str]]:
    """The one generator in a folder from ``labkit train``, and the names of its classes."""
    entries = {Path(file).stem: entry for file, entry in manifest(folder).items()}
    names = [only] if only else [n for n in entries if n in RECIPES and n != "classifier"]
    if not names:
        raise ValueError(f"{folder} holds no generator. Run `labkit train unet --out {folder}`.")
    if len(names) > 1:
        raise ValueError(
            f"{folder} holds several generators: {', '.join(names)}. "
            f"Name the file of one, such as {folder / names[0]}.safetensors."
        )
    net = pretrained(names[0], folder)
    return net, entries[names[0]]["training"].get("data", {}).get("classes", [])


def _open(model: str) -> tuple[nn.Module, list[str]]:
    """The network that ``model`` names, and the names of its classes if they are known."""
    path = Path(model).expanduser()
    if model in RECIPES and not path.is_file() and not (path / "manifest.json").exists():
        return pretrained(model), []
    if path.is_dir():
        return _in_folder(path)
    if not path.exists():
        raise FileNotFoundError(
            f"{path} does not exist. Expected a folder from `labkit train`, a file from "
            "labkit.save, or a pinned model such as unet or vae."
        )
    if path.with_name("manifest.json").exists() and path.name in manifest(path.parent):
        return _in_folder(path.parent, only=path.stem)
    return load(path), []


def _class(label: str, net: nn.Module, names: list[str]) -> int:
    names = names or [str(index) for index in range(getattr(net, "num_classes", None) or 0)]
    if label not in names:
        known = f"Choose from {', '.join(names)}" if names else "It was trained without labels"
        raise ValueError(f"This model has no class {label!r}. {known}.")
    return names.index(label)


@torch.no_grad()
def _images(net: Any, classes: list[str], args: Namespace) -> Tensor:
    """``args.n`` images on [−1, 1]."""
    given = {name: getattr(args, name) for name in ("steps", "guidance", "label")}
    options = {name: value for name, value in given.items() if value is not None}
    if isinstance(net, DigitClassifier):
        raise ValueError("A classifier draws no images. Name a generator, such as unet or vae.")
    if not hasattr(net, "sample"):  # a velocity field
        y = _class(options.pop("label"), net, classes) if "label" in options else None
        return sample(net, args.n, y=y, seed=args.seed, progress=True, **options)
    if options:
        raise ValueError(f"A {type(net).__name__} takes no --{', --'.join(options)}.")
    drawn = net.sample(args.n, seed=args.seed)
    if drawn.ndim == 2:  # codes, from a flow on principal components
        return net.decode(drawn)
    return net.denoise(drawn) if hasattr(net, "denoise") else drawn


@plain_warnings()
def draw(args: Namespace) -> None:
    """``labkit sample``. Pixels are rounded as in scoring, so the files score like the tensor."""
    check_count(args.n, "-n")
    check_device(args.device)
    net, classes = _open(args.model)
    check_destination(out := args.out.expanduser())
    images = _images(net.to(args.device), classes, args)
    write_images(Quantiser((-1, 1))(images.float().cpu().numpy()), out)
    shape = "×".join(map(str, images.shape[1:]))
    print(f"Wrote {args.n:,} images of {shape} to {out}, from seed {args.seed}.")
