"""Write a set of images as it is drawn: a folder of PNG files, or one array."""

import math
import shutil
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from labkit.assets.store import sole_writer
from labkit.data.array_files import Shape, is_array_file
from labkit.data.folders import UNFINISHED
from labkit.data.image_files import IMAGE_SUFFIXES
from labkit.data.pixels import Pixels

_ARRAYS = (".npy", ".npz")


def _write_array(batches: Iterable[Pixels], shape: Shape, path: Path) -> None:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            file = stack.enter_context(archive.open("arr_0.npy", "w", force_zip64=True))
        npy.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for batch in batches:
            file.write(batch.tobytes())


def write_images(batches: Iterable[Pixels], shape: Shape, path: Path) -> None:
    """Write uint8 ``batches`` ``(B, H, W, C)``, whose ``shape`` together is ``(N, H, W, C)``.

    The files stay in a hidden folder until all are written, and labkit refuses to read a set that
    has such a folder. So a run that is killed leaves nothing that passes for a whole set.
    """
    is_array = (suffix := path.suffix.lower()) in _ARRAYS
    if not is_array and (suffix in {".zip", *IMAGE_SUFFIXES} or is_array_file(path)):
        raise ValueError(f"Cannot write {path}. Name a folder, an .npy file or an .npz file.")
    hidden = path.with_name(f".{path.name}{UNFINISHED}") if is_array else path / UNFINISHED
    with sole_writer(path, lock=hidden.with_suffix(".lock")):
        if path.exists() if is_array else any(path.glob("[!.]*")):
            raise FileExistsError(f"{path} is already in use. Remove it, or choose another name.")
        if math.prod(shape) > shutil.disk_usage(hidden.parent).free:
            size = f"{shape[0]:,} images take {math.prod(shape) / 1e9:,.0f} GB"
            raise OSError(f"{size}, which is more than the disk has free. Draw fewer.")
        shutil.rmtree(hidden, ignore_errors=True)  # left by a run that was killed
        hidden.mkdir()
        try:
            if is_array:
                _write_array(batches, shape, hidden / path.name)
            else:
                for index, image in enumerate(chain.from_iterable(batches)):
                    picture = Image.fromarray(np.squeeze(image, 2) if shape[3] == 1 else image)
                    picture.save(hidden / f"{index:0{len(str(shape[0] - 1))}}.png")
        except BaseException:
            shutil.rmtree(hidden)
            raise
        for file in sorted(hidden.iterdir()):
            file.rename(hidden.parent / file.name)
        hidden.rmdir()
