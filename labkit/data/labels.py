"""Where a data set keeps its labels: in folder names, in ``dataset.json``, or in an array."""

import json
import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

from labkit.data.array_files import IDX_NAME, Stored, arrays_in, is_array_file
from labkit.data.folders import Item, find, is_test_split, split_pattern
from labkit.data.image_files import Zipped, naming
from labkit.data.images import size_of

_HELD_OUT = re.compile(r"(?<![a-z])(test|testing|val|valid|validation|dev|eval|holdout)(?![a-z])")
_TRAINING = re.compile(r"(?<![a-z])train(ing)?(?![a-z])")
_LABELS = re.compile(r"(\w+_)?(label|target)s?|y(_\w+)?|(arr_)?1")  # the name of their array


def _place(item: Item) -> PurePath:
    return PurePath(item.path if isinstance(item, Stored) else getattr(item, "name", str(item)))


def _below(items: Sequence[Item]) -> list[tuple[str, ...]]:
    """For each item, the folders that lead to it from the folder that they all share."""
    folders = [_place(item).parent.parts for item in items]
    depth = len(os.path.commonprefix(folders))
    return [parts[depth:] for parts in folders]


def _marked_test(item: Item) -> bool:
    return isinstance(item, Stored) and is_test_split(item.path)


def splits(path: Path) -> tuple[Sequence[Item], Sequence[Item]]:
    """The items at ``path`` to train on, and those that it sets aside for testing."""
    items = find(path, to_train=True)
    tops = [parts[0].lower() if parts else "" for parts in _below(items)]
    training, others = set(filter(_TRAINING.search, tops)), set(filter(_HELD_OUT.search, tops))
    if len(training) != 1 or set(tops) - training != others:
        others = set()  # they are splits only beside one training folder, and nothing else
    test = min(others, default=None, key=lambda name: ("test" not in name, name))
    kept = [item for item, top in zip(items, tops, strict=True) if top not in others]
    held = [item for item, top in zip(items, tops, strict=True) if top == test]
    if unmarked := [item for item in kept if not _marked_test(item)]:
        return unmarked, [*filter(_marked_test, kept), *held]
    return kept, held


def _stem(name: str) -> str:
    """A file's name without its extension, or without an IDX ending such as ``-idx3-ubyte.gz``."""
    return IDX_NAME.sub("", name) if IDX_NAME.search(name) else os.path.splitext(name)[0]


def _beside(images: Stored) -> list[str] | None:
    """An array's labels: from its own file or else, for ``x_images.npy``, from ``x_labels.npy``."""
    count, arrays = size_of(images), arrays_in(images.path)
    found = {name: x for name, x in arrays.items() if _LABELS.fullmatch(name) and len(x.shape) < 3}
    if not found and "images" in (stem := _stem(images.path.name)):
        for file in sorted(images.path.parent.iterdir()):
            if is_array_file(file) and _stem(file.name) == stem.replace("images", "labels"):
                found = arrays_in(file)
    if not found:
        return None
    (name, array), *others = found.items()
    advice = "Give one array of class numbers, with one for each image."
    with naming(array.path, advice):
        if others:
            raise ValueError(f"any of {', '.join(found)} could be the labels")
        if not array.shape or math.prod(array.shape) != count:
            raise ValueError(f"its labels have shape {array.shape}, for {count:,} images")
    labels = array.read().ravel()
    with naming(array.path, advice):
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError(f"its {name} are not whole numbers")
    return (labels.astype(int) if labels.dtype.kind in "fb" else labels).astype(str).tolist()


def _indexed(items: Sequence[Item], folder: PurePath, text: bytes) -> list[str] | None:
    """The labels in StyleGAN's ``dataset.json``, whose file names start from its ``folder``."""

    def key(path: PurePath) -> str:
        return unicodedata.normalize("NFC", str(path))  # macOS stores é as two code points

    with naming(folder / "dataset.json", 'Expected {"labels": [[file, class], …]}.'):
        try:
            if (pairs := json.loads(text)["labels"]) is None:
                return None
            table = {key(folder / name): str(int(label)) for name, label in pairs}
            return [table[key(_place(item))] for item in items]
        except (KeyError, TypeError) as error:
            raise ValueError(f"it does not give every image a class ({error})") from error


def _index(path: Path, first: Item) -> tuple[PurePath, bytes] | None:
    """The folder above ``first`` that has a ``dataset.json``, and that file's contents."""
    for folder in _place(first).parents:
        index = folder / "dataset.json"
        if isinstance(first, Zipped):
            if index.as_posix() in first.archive.namelist():
                return folder, first.archive.read(index.as_posix())
        elif folder.is_relative_to(path) and Path(index).is_file():
            return folder, Path(index).read_bytes()
    return None


def _refuse_splits(below: list[tuple[str, ...]], path: Path) -> None:
    """Refuse top folders that share their subfolders' names, or are named as splits are."""
    folders = sorted(set(below) - {()})
    hint = (
        ", so it is not clear which folders are the classes. Pass the one to train on, or a "
        f"pattern such as '{path}/*/train'. If the top folders are the classes, write '{path}/*'."
    )
    for depth in (1, -1):
        owners = defaultdict(list)
        for top, inner in sorted({(parts[0], parts[depth]) for parts in folders if parts[1:]}):
            owners[inner].append(top)
        for inner, tops in owners.items():
            if len(tops) > 1 and len(owners) > 1:  # a lone name, such as `images`, is no class
                raise ValueError(f"{'/ and '.join(tops[:2])}/ both have a subfolder {inner}/{hint}")
    sizes = Counter(parts[0] for parts in folders)
    named = [top for top in sizes if _TRAINING.search(top.lower()) or _HELD_OUT.search(top.lower())]
    for top in named:
        if sizes[top] > 1 or len(named) > len(sizes) / 2:  # `train` beside `car` is a class
            raise ValueError(f"{top}/ looks like a split of the data{hint}")


def labels_of(items: Sequence[Item], path: Path) -> list[str] | None:
    """The name of each image's class, or None if ``items``, found at ``path``, have no labels."""
    if isinstance(items[0], Stored):
        stored = [_beside(item) for item in items if isinstance(item, Stored)]
        if any(stored) and not all(stored):
            raise ValueError(
                f"{_place(items[stored.index(None)])} has no labels, but other files do."
            )
        if all(stored):
            return [label for labels in stored for label in labels or []]
    elif index := _index(split_pattern(path)[0], items[0]):
        return _indexed(items, *index)
    below = _below(items)
    if path.name != "*":
        _refuse_splits(below, path)
    folders = [parts[0] if parts else None for parts in below]
    if any(folders) and not all(folders):
        raise ValueError(
            f"{_place(items[folders.index(None)])} lies beside the class folders, so it has no "
            "class. Move it into one of them, or out of the data set."
        )
    named = [[name] * size_of(item) for item, name in zip(items, folders, strict=True) if name]
    return [name for names in named for name in names] or None
