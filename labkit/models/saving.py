"""A network in one safetensors file, with the settings that ``sample`` needs.

The tensors are ``net.NAME``. The metadata holds ``format``, a ``sha256`` of the tensors, and
``model``, the JSON of :func:`describe`. A checkpoint is such a file with more tensors in it.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from labkit.files import write_atomically
from labkit.models.calling import GUIDANCE, apply_settings, settings_of
from labkit.models.vae import VAE
from labkit.nets import DigitClassifier, DiT, UNet, UNetSkeleton
from labkit.nets.module_tools import fingerprint, in_mode

FORMAT = "labkit-model-1"
CHECKPOINT_FORMAT = "labkit-checkpoint-1"
CLASSES: dict[str, type[nn.Module]] = {c.__name__: c for c in (UNet, DiT, VAE, DigitClassifier)}

Tensors = dict[str, Tensor]


class Unusable(ValueError):
    """A file cannot be loaded. The message completes the sentence "The file …"."""


def _build(name: str, config: dict[str, Any]) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # building draws initial weights
        return CLASSES[name](**config)


def _shapes(tensors: Tensors) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def _heads_and_groups(net: nn.Module) -> dict[str, int]:
    """The layers' counts of heads and of groups, which the weights' shapes do not show."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, layer in net.named_modules()
        for name, value in vars(layer).items()
        if ("head" in name or "group" in name) and type(value) is int
    }


def _own_class(net: nn.Module) -> str | None:
    """The name of the labkit class that can rebuild ``net``, or None if it has custom parts."""
    if CLASSES.get(name := type(net).__name__) is not type(net):
        return None

    def design(x: nn.Module) -> tuple[Any, ...]:
        return list(map(type, x.modules()))[1:], _shapes(x.state_dict()), _heads_and_groups(x)

    return name if design(_build(name, vars(net)["config"])) == design(net) else None


@torch.no_grad()
def _conditioning(net: nn.Module, weights: Tensors) -> Tensor | None:
    """A U-Net's conditioning vector under ``weights``, at t = 1/2 and the first label.

    A label that is added before the MLP takes the same weights as one added after it.
    """
    if not isinstance(net, UNetSkeleton):
        return None
    like = next(net.parameters())
    inputs = [like.new_full((1,), 0.5)]
    if getattr(net, "num_classes", None):
        inputs.append(like.new_zeros(1, dtype=torch.long))
    own = {k: v.to(like) for k, v in under("conditioning.", weights).items()}
    with in_mode(net, training=False):
        return torch.func.functional_call(net.conditioning, own, tuple(inputs)).flatten().cpu()


def describe(net: nn.Module) -> str:
    """What a ``state_dict`` leaves out, as JSON. ``class`` is null if labkit can't rebuild it."""
    ours = isinstance(net, (UNetSkeleton, *CLASSES.values()))
    description = {
        "name": type(net).__name__,
        "class": _own_class(net),
        "config": vars(net).get("config") if ours else None,
        "layers": _heads_and_groups(net),
        "conditioning": _conditioning(net, net.state_dict()),
        "attributes": settings_of(net),
    }
    return json.dumps(description, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names start with ``prefix``, named without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def check_writable(path: Path) -> None:
    """Fail now, and not after the training, if no file can be written at ``path``."""
    try:
        if path.is_dir():
            raise OSError("it is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error}. Choose another path.") from error


def write(path: Path, net: nn.Module, extra: Tensors, metadata: dict[str, str]) -> None:
    """Replace the file at ``path``. A crash while writing leaves the old one whole."""
    tensors = {f"net.{name}": value for name, value in net.state_dict().items()} | extra
    # Copies, because safetensors refuses tied weights, which share their memory.
    tensors = {name: tensors[name].cpu().clone().contiguous() for name in sorted(tensors)}
    metadata = metadata | {"model": describe(net), "sha256": fingerprint(tensors.values())}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read(path: Path, *formats: str) -> tuple[Tensors, dict[str, Any]]:
    """The verified tensors of a file in one of the ``formats``, and its parsed metadata."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata: dict[str, Any] = file.metadata() or {}
            if (found := metadata.get("format")) not in formats:
                wanted = " or ".join(map(repr, formats))
                raise Unusable(f"has the format {found!r}, not {wanted}")
            tensors = {name: file.get_tensor(name).clone() for name in sorted(file.keys())}
        metadata |= {key: json.loads(metadata.get(key, "{}")) for key in ("model", "settings")}
    except (safetensors.SafetensorError, OSError, json.JSONDecodeError) as error:
        raise Unusable(f"is damaged, or was not written by labkit ({error})") from error
    if metadata.get("sha256") != fingerprint(tensors.values()):
        raise Unusable("is damaged: its tensors don't match their SHA-256")
    return tensors, metadata


def check_fits(net: nn.Module, weights: Tensors, model: dict[str, Any]) -> None:
    """Refuse ``weights`` that come from a network built differently from ``net``."""
    saved, ours = _shapes(weights), _shapes(net.state_dict())
    for name in saved | ours:
        if saved.get(name) != ours.get(name):
            raise Unusable(
                f"belongs to a network with other layers: {name} is {saved.get(name, 'absent')} "
                f"in the file and {ours.get(name, 'absent')} in yours"
            )
    for name, value in _heads_and_groups(net).items():
        if (was := model.get("layers", {}).get(name, value)) != value:
            raise Unusable(f"belongs to a network with {name} {was}, not {value}")
    was, now = model.get("conditioning"), _conditioning(net, weights)
    if was is None or now is None:
        return
    if not now.allclose(now.new_tensor(was), rtol=0.02, atol=0.02, equal_nan=True):
        raise Unusable("was trained with another Conditioning: the same weights give another c")


def save(net: nn.Module, path: str | os.PathLike[str]) -> None:
    """Write ``net`` to one file, with its configuration, image shape and guidance.

    It replaces a model saved earlier, but no other file. :func:`load` has an example.
    """
    if not isinstance(net, nn.Module):
        raise TypeError(f"Pass the network and then the path; got {type(net).__name__} first.")
    check_writable(path := Path(path).expanduser())
    if path.exists() and path.stat().st_size:
        try:
            read(path, FORMAT)
        except Unusable as fault:
            raise FileExistsError(
                f"{path} exists and is not a saved model. Move it, or choose another name."
            ) from fault
    write(path, net, {}, {"format": FORMAT})


def _rebuild(model: dict[str, Any], weights: Tensors) -> nn.Module:
    if not model:
        raise Unusable(
            "is an older checkpoint, which holds no configuration. Build the network as "
            "you did for training, and pass it: load(path, net)"
        )
    if model["class"] not in CLASSES:
        sizes = f", with {model['config']}" if model["config"] else ""
        raise Unusable(
            f"holds a {model['name']}, made with code that the file cannot hold. Build the "
            f"network as you did before{sizes}, and pass it: load(path, net)"
        )
    dtype = next(weight.dtype for weight in weights.values() if weight.is_floating_point())
    return _build(model["class"], model["config"]).to(dtype)


def load(path: str | os.PathLike[str], net: nn.Module | None = None) -> Any:
    """The network in a file from :func:`save`, or in a checkpoint of :func:`train_flow`.

    Args:
        path: The file.
        net: A network to load into, built as the saved one was. Pass one if the network uses
            your own classes, since the file holds no code. Otherwise it is rebuilt on the CPU.

    Returns:
        The network in eval mode. :func:`sample` gives the same images as before it was saved.

    Example:
        >>> from labkit import pretrained
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(pretrained("unet"), f"{folder}/flow.safetensors")
        ...     load(f"{folder}/flow.safetensors").guidance
        2.0
    """
    if isinstance(path, nn.Module) or not (net is None or isinstance(net, nn.Module)):
        raise TypeError("Pass the path and then a network that is built, as in load(path, UNet()).")
    if not (path := Path(path).expanduser()).is_file():
        raise FileNotFoundError(
            f"There is no file {path}. labkit.save(net, path) writes one. For a folder that "
            "`labkit train` wrote, use pretrained(name, folder)."
        )
    try:
        tensors, metadata = read(path, FORMAT, CHECKPOINT_FORMAT)
        weights, model = under("net.", tensors), metadata["model"]
        net = _rebuild(model, weights) if net is None else net
        check_fits(net, weights, model)
    except Unusable as fault:
        advice = ""
        if path.with_name("manifest.json").exists():
            call = f"pretrained({path.stem!r}, folder={str(path.parent)!r})"
            advice = f" If `labkit train` wrote it, use {call}."
        raise ValueError(f"Cannot load {path}: it {fault}.{advice}") from fault
    net.load_state_dict(weights)
    # Older checkpoints have no attributes. Any with num_classes was trained for guidance.
    guided = {"guidance": GUIDANCE} if getattr(net, "num_classes", None) else {}
    apply_settings(net, **model.get("attributes", guided))
    return net.eval()
