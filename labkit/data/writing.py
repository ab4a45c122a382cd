"""Writing a set of images, as a folder of PNG files or as one array."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from labkit.data.array_files import is_array_file
from labkit.data.disk import IMAGE_SUFFIXES
from labkit.data.pixels import Pixels
from labkit.files import write_atomically

_ARRAYS = (".npy", ".npz")


def check_destination(path: Path) -> None:
    """Refuse a path that is in use: old samples would be scored together with the new ones."""
    suffix = path.suffix.lower()
    if suffix not in _ARRAYS and (suffix in {".zip", *IMAGE_SUFFIXES} or is_array_file(path)):
        raise ValueError(f"Cannot write {path}. Name a folder, an .npy file or an .npz file.")
    if path.exists() and (suffix in _ARRAYS or not path.is_dir() or any(path.glob("[!.]*"))):
        raise FileExistsError(f"{path} is already in use. Remove it, or choose another name.")
    folder = path if path.is_dir() else path.parent
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def write_images(images: Pixels, path: Path) -> None:
    """Write uint8 ``(N, C, H, W)`` to ``path``. An array is stored as ``(N, H, W, C)``."""
    check_destination(path)
    images = np.ascontiguousarray(images.transpose(0, 2, 3, 1))
    if (suffix := path.suffix.lower()) in _ARRAYS:
        buffer = io.BytesIO()
        (np.savez if suffix == ".npz" else np.save)(buffer, images)
        write_atomically(path, buffer.getvalue())
        return
    path.mkdir(exist_ok=True)
    # Write into a hidden folder first. labkit's readers skip those, so never see half a file.
    with tempfile.TemporaryDirectory(prefix=".partial", dir=path) as hidden:
        for index, image in enumerate(images):
            picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
            picture.save(Path(hidden, f"{index:0{len(str(len(images) - 1))}}.png"))
        for file in sorted(Path(hidden).iterdir()):
            file.rename(path / file.name)
