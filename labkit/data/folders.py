"""Find the images at a path: files in a folder or a ``.zip``, or arrays of images."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from labkit.data.array_files import (
    IDX_NAME,
    Stored,
    arrays_in,
    images_in,
    is_array_file,
    only_statistics,
)
from labkit.data.image_files import IMAGE_SUFFIXES, Zipped, naming
from labkit.data.set_warnings import collecting, doubt

FORMATS = (
    "a folder or .zip of images, an array file (.npy, .npz, .pt, .safetensors, IDX) or a folder "
    "of them, a pattern such as 'out/*.png', mnist:train or mnist:test"
)
UNFINISHED = ".unfinished"  # the folder in which `labkit sample` writes until it is done
PREVIEWS = 100  # up to this many image files may be just previews of array files beside them
_SIDECARS = {".txt", ".md", ".csv", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".xmp", ".log"}
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"}
_VERSION = re.compile(  # a word that tells two versions of one picture apart: a role or a format
    r"[-_. ]?(?<![a-z])(in|out|(input|output|target|mask|original)s?|gt|ref|real|fake|pred|recon"
    r"|[lhs]r|[lh]q|noisy|clean|degraded|restored|denoised|before|after"
    rf"|{'|'.join(suffix[1:] for suffix in IMAGE_SUFFIXES)})(?![a-z])",
    re.IGNORECASE,
)
_ENDING = re.compile(r"(?<=\d)[-_. ]?[^\d/\\]*$")  # what follows a name's last number

File = str | Zipped  # on disk, or in a .zip
Item = File | Stored  # an image file, or an array of images


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER or name.endswith("Zone.Identifier")


def _suffix(file: object) -> str:
    return os.path.splitext(str(file))[1].lower()


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    """The files below ``folder``. A subfolder that several links point to is listed once."""
    if (real := os.path.realpath(folder)) not in visited:
        visited.add(real)
        if UNFINISHED in (names := sorted(os.listdir(folder))):
            raise ValueError(
                f"{folder} is unfinished: `labkit sample` is still writing it, or was killed. "
                "Wait for it, or remove the folder and draw the images again."
            )
        for path in (str(Path(folder, name)) for name in names if not _is_litter(name)):
            yield from _walk(path, visited) if os.path.isdir(path) else [path]


def _zipped(path: Path) -> list[Zipped]:
    with naming(path, "Download it or pack it again."):
        archive = zipfile.ZipFile(path)
    files = sorted((Zipped(archive, member) for member in archive.infolist()), key=str)
    files = [file for file in files if not file.name.endswith("/")]
    return [file for file in files if not any(map(_is_litter, Path(file.name).parts))]


def split_pattern(path: Path) -> tuple[Path, tuple[str, ...]]:
    """``out/*/a.png`` as ``out`` and ``("*", "a.png")``. A path that exists has no pattern."""
    base = next(place for place in [path, *path.parents] if place.exists())
    pattern = path.relative_to(base).parts
    if pattern and not re.search(r"[*?[]", "".join(pattern)):
        raise FileNotFoundError(f"{path} does not exist. Expected {FORMATS}.")
    return base, pattern


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether ``pattern`` names this path or a folder above it. ``**`` spans any folders."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _report(files: Sequence[File], read: Sequence[File], reason: str) -> None:
    """Warn about the ``files`` that were not ``read``, except text files such as a README."""
    kept = set(read)
    if others := [file for file in files if file not in kept and _suffix(file) not in _SIDECARS]:
        doubt(f"Left out {len(others)} file(s) {reason}, such as {others[0]}.")


def _refuse_versions(pictures: Sequence[File], base: Path, class_folders: bool) -> None:
    """Refuse names that show one picture in several versions, such as 7_in.png and 7_out.png."""
    by_word, by_number = defaultdict(list), defaultdict(list)
    for file in pictures:
        folder, name = os.path.split(str(file))
        place = folder if class_folders else _VERSION.sub("", folder)
        by_word[place, _VERSION.sub("", name)].append(file)
        by_number[folder, _ENDING.sub("", name)].append(file)
    groups = [same for same in by_word.values() if len(same) > 1]
    # Other words count if most numbers have several endings. Ten or more are names of classes.
    numbered = [same for same in by_number.values() if 1 < len(same) < 10]
    if not groups and len(numbered) > max(1, len(by_number) / 2):
        groups = numbered
    if groups:
        raise ValueError(
            f"{base} seems to hold {len(groups):,} picture(s) in several formats or versions, such "
            f"as {' and '.join(map(str, groups[0][:3]))}, which are not one set. Choose with a "
            f"pattern, such as '{base}/*.png' or '{base}/*_out.png'. If they do belong together, "
            f"write '{base}/*'."
        )


def is_test_split(path: str | Path) -> bool:
    """Whether an array file's name marks it as test data, as MNIST's and EMNIST's do."""
    return bool(re.search(r"(^|[-_.])(t10k|test)[-_.]", Path(path).name.lower()))


def _shards(files: Sequence[File], with_tests: bool = False) -> list[Stored]:
    """The arrays of images among ``files``. Test-split IDX files beside others are left out."""
    candidates = [file for file in files if isinstance(file, str) and is_array_file(file)]
    idx = list(filter(IDX_NAME.search, candidates))
    spare = {f"{file}.gz" for file in idx}  # torchvision keeps the packed copies too
    if not with_tests and not all(map(is_test_split, idx)):
        spare.update(filter(is_test_split, idx))
    shards = []
    for file in (file for file in candidates if file not in spare):
        arrays = arrays_in(Path(file))
        if all(x.shape[1:] in [(), (1,)] for x in arrays.values()):  # a file of labels
            spare.add(file)
        elif not only_statistics(arrays):
            shards.append(images_in(Path(file), arrays))
    if shards:
        _report(files, [*spare, *(str(shard.path) for shard in shards)], "that hold no images")
    return shards


def _refuse_previews(files: Sequence[File], pictures: Sequence[File], folder: Path) -> None:
    """Refuse a folder that has a few image files and far more images in arrays: it is ambiguous."""
    count = 0
    with collecting([]), suppress(ValueError):  # other arrays, such as a network's weights
        count = sum(shard.shape[0] for shard in _shards(files) if len(shard.shape) >= 3)
    if count > 10 * len(pictures):
        raise ValueError(
            f"{folder} holds {count:,} images in array files, and also {len(pictures)} image "
            f"file(s), such as {pictures[0]}. Choose with a pattern, such as '{folder}/*.npz'."
        )


def is_collection(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` stands for many images, and not for one image file."""
    if not (path := Path(path).expanduser()).is_file():
        return path.is_dir() or _suffix(path) not in IMAGE_SUFFIXES or "*" in str(path)
    return _suffix(path) == ".zip" or is_array_file(path)


def find(path: str | os.PathLike[str], to_train: bool = False) -> Sequence[Item]:
    """The image files or stored arrays at ``path``, sorted by name. No pixel is read yet.

    A set ``to_train`` on may have classes such as ``real`` and ``fake``, and keeps its test files.
    """
    base, pattern = split_pattern(path := Path(path).expanduser())
    if base.is_file() and _suffix(base) != ".zip":
        if _suffix(base) in IMAGE_SUFFIXES:
            raise ValueError(
                f"{base} is one image, but a set was expected. Pass its folder, or a pattern in "
                "quotes."
            )
        if pattern or not is_array_file(base):
            raise ValueError(f"Cannot read {path}. Expected {FORMATS}.")
        return [images_in(base, arrays_in(base))]
    files: Sequence[File] = list(_walk(str(base), set())) if base.is_dir() else _zipped(base)
    if pattern:
        files = [f for f in files if _matches(PurePath(str(f)).relative_to(base).parts, pattern)]
    if not (pictures := [file for file in files if _suffix(file) in IMAGE_SUFFIXES]):
        if not (shards := _shards(files, with_tests=to_train)):
            raise ValueError(f"No images in {path} or its subfolders. Expected {FORMATS}.")
        return shards
    if len(pictures) <= PREVIEWS:
        _refuse_previews(files, pictures, base)
    if pattern != ("*",):
        _refuse_versions(pictures, base, class_folders=to_train)
    _report(files, pictures, "without an image's extension")
    return pictures
