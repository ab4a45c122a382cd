"""Array files, read a few rows at a time: ``.npy``, ``.npz``, ``.pt``, ``.safetensors`` and IDX."""

import gzip
import math
import pickle
import re
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors
import torch
from numpy.lib import format as npy
from numpy.typing import NDArray

from labkit.data.disk import naming

MAX_NPZ_BYTES = 4 * 2**30  # of an array that has to be read whole
VALUES = 2**21  # how many are read at a time
IDX_NAME = re.compile(r"[-._]idx\d?([-._]u?byte)?(\.gz)?$|[-._]ubyte(\.gz)?$", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_ADVICE = "Save the images again, as one array (N, C, H, W)."

Shape = tuple[int, ...]


def to_numpy(array: Any) -> NDArray:
    """A tensor from any device, or an array, as an array."""
    if isinstance(array, torch.Tensor):
        array = array.detach().cpu()
        array = (array.float() if array.dtype == torch.bfloat16 else array).numpy()
    return np.asarray(array)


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

    def rows(n: int) -> Iterator[NDArray]:
        for start in range(0, shape[0], n):
            yield to_numpy(load()[start : min(start + n, shape[0])]).copy()

    return Stored(path, tuple(shape), rows)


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


class _Npz(np.lib.npyio.NpzFile):
    """An ``.npz`` file that refuses to unpack a huge member."""

    def __getitem__(self, key: str) -> Any:
        members = [m for m in self.zip.infolist() if m.filename in (key, f"{key}.npy")]  # type: ignore[union-attr]
        if any(member.file_size > MAX_NPZ_BYTES for member in members):
            raise ValueError(f"its {key} unpacks to more than {MAX_NPZ_BYTES // 2**30} GiB")
        return super().__getitem__(key)


def _load_numpy(path: Path) -> NDArray | _Npz:
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PK"):
        return _Npz(path)  # type: ignore[arg-type]
    if magic != npy.MAGIC_PREFIX:  # NumPy would take it for a pickle, and suggest loading that
        raise ValueError("it is not a NumPy file")
    return np.load(path, mmap_mode="r")


@contextmanager
def open_numpy(path: Path, advice: str) -> Iterator[NDArray | np.lib.npyio.NpzFile]:
    """A memory-mapped ``.npy``, or an ``.npz`` whose members are read on demand. No pickles."""
    with naming(path, advice):
        if isinstance(content := _load_numpy(path), np.ndarray):
            yield content
        else:
            with content:
                yield content


def _npy_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """The shape, whether the columns come first (Fortran's order), and the dtype."""
    old = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)


def _npz_rows(path: Path, member: str, n: int) -> Iterator[NDArray]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        shape, by_columns, dtype = _npy_header(file)
        if by_columns:  # each image is then spread over the whole member
            with _Npz(path) as whole:  # type: ignore[arg-type]
                yield whole[member]
        else:
            yield from _streamed(file, shape, dtype, n)


def _numpy(path: Path) -> dict[str, Stored]:
    if isinstance(content := _load_numpy(path), np.ndarray):
        return {"array": _mapped(path, content.shape, partial(_load_numpy, path))}
    content.close()
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                shape = _npy_header(file)[0]
            arrays[member[:-4]] = Stored(path, shape, partial(_npz_rows, path, member))
    return arrays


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


def read_array(path: Path) -> NDArray:
    """Read the whole of the one array of images in a file."""
    return images_in(path).read()


def holds_images(path: Path) -> bool:
    """Whether an array file has an array with three or more axes."""
    return any(len(array.shape) >= 3 for array in arrays_in(path).values())


def images_in(path: Path) -> Stored:
    """The one array of images in a file. Labels and statistics may lie beside it."""
    arrays = arrays_in(path)
    images = [array for array in arrays.values() if len(array.shape) >= 3]
    if len(images) == 1 or len(arrays) == 1:
        return (images or list(arrays.values()))[0]
    with naming(path, _ADVICE):
        if not images and "sigma" in arrays:
            raise ValueError("it holds statistics, which can only be the reference (given first)")
        shapes = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:5])
        found = f"{len(arrays)} arrays: {shapes}{', …' * (len(arrays) > 5)}" if arrays else "none"
        raise ValueError(f"expected exactly one array of images, and found {found}")
