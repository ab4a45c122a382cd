"""Files listed in a manifest, each read only if its SHA-256 matches.

``manifest.json`` holds ``format`` (1) and ``files``, which maps a file's name to its ``sha256``
and, for weights, the ``config`` that builds the module and a record of its ``training``. With
``--data``, that has ``data``: its name, size, shape, classes and, for a classifier, ``domain``.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from filelock import FileLock, Timeout
from torch import nn

from labkit.files import write_atomically

FORMAT = 1
PACKAGED = Path(__file__).parent
M = TypeVar("M", bound=nn.Module)


class DamagedAsset(OSError):
    """A data or weights file is missing, or is not the one that its manifest describes."""


def _damaged(path: Path, fault: str) -> DamagedAsset:
    remedy = "Reinstall labkit, or restore the file from git or a backup."
    if PACKAGED not in path.parents:
        name = path.stem if path.suffix == ".safetensors" else "NAME"
        remedy = f"Check the folder: `labkit train {name} --out {path.parent}` writes this file."
    return DamagedAsset(f"{path} {fault}. {remedy}")


def manifest(folder: str | Path = PACKAGED) -> dict[str, dict[str, Any]]:
    """The entries of the manifest in ``folder`` (by default labkit's own), by file name."""
    path = Path(folder).expanduser() / "manifest.json"
    if not path.is_file():
        raise _damaged(path, "is missing")
    try:
        content = json.loads(path.read_bytes())
        version, files = content["format"], content["files"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, f"is missing or damaged ({error})") from error
    if version != FORMAT:
        raise DamagedAsset(f"{path} has format {version}; this labkit reads {FORMAT}. Upgrade it.")
    return files


def read_verified(name: str, folder: str | Path = PACKAGED) -> bytes:
    """The bytes of the file ``name``, after checking them against the manifest."""
    path, entry = Path(folder).expanduser() / name, manifest(folder).get(name)
    if entry is None or not path.is_file():
        raise _damaged(path, "is missing" if entry else "is not in the manifest beside it")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != entry["sha256"]:
        raise _damaged(path, "is damaged: its SHA-256 differs from the manifest's")
    return data


def load_weights(name: str, build: Callable[..., M], folder: str | Path = PACKAGED) -> M:
    """``build(**config)`` in eval mode, with the verified weights ``name`` from ``folder``."""
    file = f"{name}.safetensors"
    weights = safetensors.torch.load(read_verified(file, folder))
    with torch.random.fork_rng(devices=[]):  # building draws initial weights
        module = build(**manifest(folder)[file]["config"])
    module.load_state_dict(weights)
    return module.eval()


@contextmanager
def sole_writer(path: Path, lock: Path | None = None) -> Iterator[None]:
    """A block in which no other labkit run writes ``path``. If one is at work, refuse at once."""
    lock = lock or path.with_name(f".{path.name}.lock")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise OSError(f"Another run is writing {path}. Wait for it, or choose another.") from None
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error}. Choose another path.") from error
    try:
        with held:
            yield
    finally:
        with suppress(OSError):
            lock.unlink()


def check_unused(path: Path, overwrite: bool) -> None:
    """Refuse to replace the file at ``path``, unless ``overwrite`` allows it."""
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{path} exists already. Choose another folder, or replace it with --overwrite "
            "(in Python, overwrite=True)."
        )


def save_weights(
    name: str,
    module: nn.Module,
    config: dict[str, Any],
    training: dict[str, Any],
    folder: str | Path,
    *,
    overwrite: bool = False,
) -> Path:
    """Write ``NAME.safetensors`` to ``folder`` and enter it in the manifest there.

    Weights of that name are replaced only with ``overwrite``.
    """
    (folder := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
    path, index = folder / f"{name}.safetensors", folder / "manifest.json"
    weights = {k: v.cpu().clone().contiguous() for k, v in module.state_dict().items()}
    data = safetensors.torch.save(weights)
    entry = {"sha256": hashlib.sha256(data).hexdigest(), "config": config, "training": training}
    with FileLock(folder / ".manifest.lock"):  # other models may be finishing in this folder
        check_unused(path, overwrite)
        files = (manifest(folder) if index.exists() else {}) | {path.name: entry}
        text = json.dumps({"format": FORMAT, "files": files}, indent=2, sort_keys=True)
        write_atomically(path, data)
        write_atomically(index, text + "\n")
    return path
