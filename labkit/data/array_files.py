"""Array files, read a few rows at a time: ``.npy``, ``.npz``, ``.pt``, ``.safetensors`` and IDX."""

import gzip
import math
import pickle
import re
import struct
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from textwrap import shorten
from typing import IO, Any

import numpy as np
import safetensors
import torch
from numpy.lib import format as npy
from numpy.typing import NDArray

from labkit.data.image_files import naming

MAX_NPZ_BYTES = 4 * 2**30  # of an array that has to be read whole
VALUES = 2**21  # how many are read at a time
IDX_NAME = re.compile(r"[-._]idx\d?([-._]u?byte)?(\.gz)?$|[-._]ubyte(\.gz)?$", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_ADVICE = "Save the images again, as one array (N, C, H, W)."
CHANNELS = (1, 3, 4)
MEANS, COVARIANCES = ("mu", "mean"), ("sigma", "cov", "covariance")  # names in saved statistics

Shape = tuple[int, ...]


def to_numpy(array: Any) -> NDArray:
    """A tensor from any device, or an array, as an array."""
    if isinstance(array, torch.Tensor):
        array = array.detach().cpu()
        array = (array.float() if array.dtype == torch.bfloat16 else array).numpy()
    return np.asarray(array)


def without_spare_axes(shape: Shape) -> Shape:
    """``(1, N, H, W, C)`` or ``(1, N, H, W)`` without the leading axis, which says nothing."""
    is_grey = len(shape) == 4 and shape[1] not in CHANNELS and shape[3] not in CHANNELS
    if (len(shape) > 4 or is_grey) and shape[0] == 1:
        return without_spare_axes(shape[1:])
    return tuple(shape)


@dataclass(frozen=True)
class Stored:
    """An array in the file at ``path``. ``rows(n)`` yields it ``n`` rows at a time."""

    path: Path
    shape: Shape
    rows: Callable[[int], Iterator[NDArray]]

    def chunks(self) -> Iterator[NDArray]:
        """The array in pieces of a few megabytes, cut along its first axis."""
        with naming(self.path, _ADVICE):
            yield from self.rows(1 + VALUES // max(1, math.prod(self.shape[1:])))

    def read(self) -> NDArray:
        """The whole array."""
        return np.concatenate(list(self.chunks()))


def _mapped(path: Path, shape: Shape, load: Callable[[], Any]) -> Stored:
    """An array that ``load`` memory-maps. Each piece is mapped afresh, so memory use stays flat."""
    kept = without_spare_axes(shape)
    spare = (0,) * (len(shape) - len(kept))

    def rows(n: int) -> Iterator[NDArray]:
        for start in range(0, kept[0], n):
            yield to_numpy(load()[*spare, start : min(start + n, kept[0])]).copy()

    return Stored(path, kept, rows)


def _streamed(file: IO[bytes], shape: Shape, dtype: np.dtype, n: int) -> Iterator[NDArray]:
    """The rest of ``file``, as the rows of an array."""
    for start in range(0, shape[0], n):
        part = (min(n, shape[0] - start), *shape[1:])
        data = file.read(size := math.prod(part) * dtype.itemsize)
        if len(data) < size:
            raise ValueError(f"it ends before the {shape[0]:,} rows that its header announces")
        yield np.frombuffer(data, dtype).reshape(part)
    if file.read(1):  # reading to the end also makes gzip verify its checksum
        raise ValueError(f"it goes on after the {shape[0]:,} rows that its header announces")


def _read_member(archive: zipfile.ZipFile, member: str) -> NDArray:
    if archive.getinfo(member).file_size > MAX_NPZ_BYTES:
        raise ValueError(f"its {member[:-4]} unpacks to more than {MAX_NPZ_BYTES // 2**30} GiB")
    with archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)


def read_npz(path: Path, names: Collection[str]) -> dict[str, NDArray]:
    """Those of the arrays ``names`` that an ``.npz`` file holds, read whole."""
    with zipfile.ZipFile(path) as archive:
        found = [name for name in names if f"{name}.npy" in archive.namelist()]
        return {name: _read_member(archive, f"{name}.npy") for name in found}


def _npy_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """The shape, whether the columns come first (Fortran's order), and the dtype."""
    old = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    shape, by_columns, dtype = read(file)
    return without_spare_axes(shape), by_columns, dtype


def _npz_rows(path: Path, member: str, n: int) -> Iterator[NDArray]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        shape, by_columns, dtype = _npy_header(file)
        if by_columns:  # each image is then spread over the whole member
            yield _read_member(archive, member).reshape(shape)
        else:
            yield from _streamed(file, shape, dtype, n)


def npz_arrays(path: Path) -> dict[str, Stored]:
    """Every array in an ``.npz`` file, whatever the file is called."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                shape = _npy_header(file)[0]
            arrays[member[:-4]] = Stored(path, shape, partial(_npz_rows, path, member))
    return arrays


def _numpy(path: Path) -> dict[str, Stored]:
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            return npz_arrays(path)
    load = partial(npy.open_memmap, path, "r")  # unlike np.load, it never suggests unpickling
    return {"array": _mapped(path, load().shape, load)}


def _torch(path: Path) -> dict[str, Stored]:
    mappable = zipfile.is_zipfile(path)  # files from before torch 1.6 are not

    def tensors() -> dict[str, torch.Tensor]:
        try:
            content = torch.load(str(path), "cpu", weights_only=True, mmap=mappable)
        except (pickle.UnpicklingError, RuntimeError, LookupError, EOFError) as error:
            if "not in the zipfile format" in str(error):  # which torch 2.16 no longer reads safely
                raise ValueError(
                    "it is damaged, or in the format from before torch 1.6, which this version of "
                    "torch cannot read safely"
                ) from error
            raise ValueError(
                "it is damaged, or holds Python objects other than tensors, which could run code"
            ) from error
        if not isinstance(content, dict):
            content = dict(enumerate(content if isinstance(content, tuple | list) else [content]))
        return {str(k): v for k, v in content.items() if isinstance(v, torch.Tensor)}

    load = tensors if mappable else cache(tensors)
    return {
        name: _mapped(path, tensor.shape, partial(lambda name: load()[name], name))
        for name, tensor in load().items()
    }


def _safetensors(path: Path) -> dict[str, Stored]:
    def load(name: str) -> Any:
        return safetensors.safe_open(path, "pt").get_slice(name)

    try:
        names = safetensors.safe_open(path, "pt").keys()
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is damaged, or is not a safetensors file ({error})") from error
    return {name: _mapped(path, load(name).get_shape(), partial(load, name)) for name in names}


@contextmanager
def _open_idx(path: Path) -> Iterator[tuple[Any, Shape, np.dtype]]:
    """The file just after its header: two zeros, the type, the number of axes, and their sizes."""
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if gzipped else path.open("rb") as stream:
        try:
            zeros, kind, axes = struct.unpack(">HBB", stream.read(4))
            shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
        except struct.error as error:
            raise ValueError("it is too short for an IDX file") from error
        if zeros or kind not in _IDX_TYPES:
            raise ValueError("it is not an IDX file")
        yield stream, shape, np.dtype(_IDX_TYPES[kind])


def _idx(path: Path) -> dict[str, Stored]:
    def rows(n: int) -> Iterator[NDArray]:
        with _open_idx(path) as opened:
            yield from _streamed(*opened, n)

    with _open_idx(path) as (_, shape, _):
        return {"array": Stored(path, shape, rows)}


_READERS = {
    ".npy": _numpy,
    ".npz": _numpy,
    ".pt": _torch,
    ".pth": _torch,
    ".safetensors": _safetensors,
}


def is_array_file(path: str | Path) -> bool:
    """Whether the name is that of a format that :func:`arrays_in` reads."""
    return Path(path).suffix.lower() in _READERS or bool(IDX_NAME.search(str(path)))


def arrays_in(path: Path) -> dict[str, Stored]:
    """Every array in a file, by name. Only their headers are read."""
    with naming(path, _ADVICE):
        return _READERS.get(path.suffix.lower(), _idx)(path)


def statistics_names(names: Collection[str]) -> tuple[str, str] | None:
    """Which of these arrays are a mean and a covariance, if both are there."""
    return next((pair for pair in product(MEANS, COVARIANCES) if set(pair) <= set(names)), None)


def only_statistics(arrays: Mapping[str, Stored]) -> bool:
    """Whether a file's ``arrays`` include a mean and a covariance, and no images."""
    return bool(statistics_names(arrays)) and all(len(x.shape) < 3 for x in arrays.values())


def images_in(path: Path, arrays: Mapping[str, Stored]) -> Stored:
    """The one array of images among a file's ``arrays``. Labels and statistics may be there too."""
    images = [array for array in arrays.values() if len(array.shape) >= 3]
    if len(images) == 1 or len(arrays) == 1:
        return (images or list(arrays.values()))[0]
    with naming(path, _ADVICE):
        if only_statistics(arrays):
            raise ValueError("it holds statistics, which can only be the reference (given first)")
        shapes = [f"{name} {array.shape}" for name, array in arrays.items()]
        found = shorten(", ".join(shapes), 200, placeholder=" …") or "none"
        raise ValueError(f"expected exactly one array of images; got {len(arrays)} arrays: {found}")
