"""Find the images at a path: files in a folder or a ``.zip``, or arrays of images."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from labkit.data.array_files import IDX_NAME, Stored, arrays_in, images_in, is_array_file
from labkit.data.disk import IMAGE_SUFFIXES, Zipped, naming
from labkit.data.set_warnings import collecting, doubt

FORMATS = (
    "a folder or .zip of images, an array file (.npy, .npz, .pt, .safetensors, IDX) or a folder "
    "of them, mnist:train or mnist:test"
)
PREVIEWS = 100  # up to this many image files may be just previews of array files beside them
_SIDECARS = {".txt", ".md", ".csv", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".xmp", ".log"}
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"}

Item = str | Zipped | Stored  # an image file on disk, one in a .zip, or an array of images
File = TypeVar("File", str, Zipped)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER or name.endswith("Zone.Identifier")


def _suffix(file: object) -> str:
    return os.path.splitext(str(file))[1].lower()


def walk(folder: str, visited: set[str]) -> Iterator[str]:
    """The files below ``folder``. A subfolder that several links point to is listed once."""
    if (real := os.path.realpath(folder)) not in visited:
        visited.add(real)
        for name in sorted(name for name in os.listdir(folder) if not _is_litter(name)):
            path = os.path.join(folder, name)
            yield from walk(path, visited) if os.path.isdir(path) else [path]


def _report(files: Sequence[File], read: Sequence[File], reason: str) -> None:
    """Warn about the ``files`` that were not ``read``, except text files such as a README."""
    kept = set(read)
    if others := [file for file in files if file not in kept and _suffix(file) not in _SIDECARS]:
        doubt(f"Left out {len(others)} file(s) {reason}, such as {others[0]}.")


def _pictures(files: Sequence[File], place: Path) -> list[File]:
    if not (images := [file for file in files if _suffix(file) in IMAGE_SUFFIXES]):
        raise ValueError(f"No images in {place} or its subfolders. Expected {FORMATS}.")
    _report(files, images, "without an image's extension")
    by_stem: dict[str, list[File]] = {}
    for image in images:
        by_stem.setdefault(os.path.splitext(str(image))[0], []).append(image)
    if twins := [same for same in by_stem.values() if len(same) > 1]:
        doubt(
            f"{len(twins):,} images seem to be stored in two formats. Each counts twice, as "
            f"{twins[0][0]} and {twins[0][1]} do: keep one format."
        )
    return images


def list_images(folder: Path) -> list[str]:
    """Every image file in ``folder`` and its subfolders, once each."""
    return _pictures(list(walk(str(folder), set())), folder)


def _zipped(path: Path) -> list[Zipped]:
    with naming(path, "Download it or pack it again."):
        archive = zipfile.ZipFile(path)
    files = sorted((Zipped(archive, member) for member in archive.infolist()), key=str)
    files = [file for file in files if not file.name.endswith("/")]
    wanted = [f for f in files if not any(map(_is_litter, Path(f.name).parts))]
    return _pictures(wanted, path)


def is_test_split(path: str | Path) -> bool:
    """Whether an array file's name marks it as test data, as MNIST's and EMNIST's do."""
    return bool(re.search(r"(^|[-_.])(t10k|test)[-_.]", Path(path).name.lower()))


def _shards(files: list[str]) -> list[Stored]:
    """The arrays of images among ``files``. Test-split IDX files beside others are left out."""
    arrays = [f for f in files if is_array_file(f)]
    idx = [f for f in arrays if IDX_NAME.search(f)]
    spare = {f for f in idx if f.removesuffix(".gz") != f and f.removesuffix(".gz") in idx}
    if not all(map(is_test_split, idx)):
        spare.update(filter(is_test_split, idx))
    shards = []
    for file in (file for file in arrays if file not in spare):
        found = arrays_in(Path(file))
        axes = max((len(array.shape) for array in found.values()), default=0)
        if all(x.shape[1:] in [(), (1,)] for x in found.values()):  # labels, in a file of their own
            spare.add(file)
        elif axes > 2 or "sigma" not in found:
            shards.append(images_in(Path(file)))
    if shards:
        _report(files, [*spare, *(str(shard.path) for shard in shards)], "that hold no images")
    return shards


def _refuse_previews(files: list[str], pictures: list[str], folder: Path) -> None:
    """Refuse a folder that has a few image files and far more images in arrays: it is ambiguous."""
    count = 0
    with collecting([]), suppress(ValueError):  # other arrays, such as a network's weights
        count = sum(shard.shape[0] for shard in _shards(files) if len(shard.shape) >= 3)
    if count > 10 * len(pictures):
        raise ValueError(
            f"{folder} holds {count:,} images in array files, and also {len(pictures)} image "
            f"file(s), such as {pictures[0]}. Move away the ones that you don't want read."
        )


def is_collection(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` stands for many images, and not for one image file."""
    suffix = _suffix(path)
    return suffix not in IMAGE_SUFFIXES and (
        suffix == ".zip" or is_array_file(str(path)) or Path(path).expanduser().is_dir()
    )


def find(path: str | os.PathLike[str]) -> Sequence[Item]:
    """The image files or stored arrays at ``path``, sorted by name. No pixel is read yet."""
    if not (path := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"{path} does not exist. Expected {FORMATS}.")
    if path.is_dir():
        files = [str(Path(file)) for file in walk(str(path), set())]
        pictures = [file for file in files if _suffix(file) in IMAGE_SUFFIXES]
        if not pictures and (found := _shards(files)):
            return found
        if 0 < len(pictures) <= PREVIEWS:
            _refuse_previews(files, pictures, path)
        return _pictures(files, path)
    if _suffix(path) in IMAGE_SUFFIXES:
        raise ValueError(f"{path} is one image, but a set was expected. Pass its folder.")
    if _suffix(path) == ".zip":
        return _zipped(path)
    if not is_array_file(path):
        raise ValueError(f"Cannot read {path}. Expected {FORMATS}.")
    return [images_in(path)]
