"""Open and decode one image file. Errors say which file is at fault."""

import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 50_000_000  # of one image

# Formats that Pillow can't read are listed too, so that such files give an error, not silence.
IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".tga"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".avif", ".heic", ".heif", ".jxl", ".exr", ".svg"),
}


@dataclass(frozen=True, slots=True)
class Zipped:
    """A file inside a ``.zip``."""

    archive: zipfile.ZipFile
    member: zipfile.ZipInfo

    @property
    def name(self) -> str:
        """Its path within the archive. Some Windows tools write backslashes there."""
        return self.member.filename.replace("\\", "/")

    def __str__(self) -> str:
        return f"{self.archive.filename}/{self.name}"


ImageFile = str | os.PathLike[str] | Zipped


@contextmanager
def naming(path: object, advice: str) -> Iterator[None]:
    """Turn whatever a decoder raises into one error that names the file."""
    faults = (ValueError, EOFError, SyntaxError, RuntimeError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except UnidentifiedImageError as error:
        raise ValueError(f"Cannot read {path}: Pillow finds no image in it. {advice}") from error
    except (OSError, Image.DecompressionBombError, *faults) as error:
        message = f"Cannot read {path}: {str(error).rstrip('.')}. {advice}"
        raise ValueError(message.rstrip()) from error


@contextmanager
def open_image(file: ImageFile) -> Iterator[Any]:
    """The image in ``file``. An error within the block names the file."""
    with naming(file, "Replace it or remove it."), ExitStack() as stack:
        if isinstance(file, Zipped):
            yield Image.open(stack.enter_context(file.archive.open(file.member)))
        else:
            yield stack.enter_context(Image.open(file))


def _raw_mode(tile: Any) -> str:
    """How Pillow unpacks a part of the file, such as ``L;4`` or ``RGB;16B``."""
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _low_bytes(file: ImageFile) -> NDArray:
    """Pillow keeps the high bytes of 16-bit colour. In the other byte order it gives the low."""
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    with open_image(file) as image:
        for index, tile in enumerate(image.tile):
            mode = (mode := _raw_mode(tile))[:-1] + other[mode[-1]]
            args = (mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode
            image.tile[index] = tile._replace(args=args)
        return np.asarray(ImageOps.exif_transpose(image))[..., :3]


def decode(image: Image.Image, file: ImageFile | None = None) -> tuple[NDArray, NDArray | None]:
    """An upright image's colour ``(H, W, C)`` at its own depth, and its 8-bit alpha or None."""
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
    if getattr(image, "is_animated", False) and image.format != "MPO":  # MPO: a camera's JPEG
        raise ValueError("it holds several frames, which should be one file each")
    raw = next(map(_raw_mode, getattr(image, "tile", [])), "")
    image = ImageOps.exif_transpose(image)
    key = image.info.pop("transparency", None) if image.mode != "P" else None  # a colour
    has_alpha = image.has_transparency_data
    if not image.mode.startswith(("I", "F")):
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image = image.convert(f"{mode}A" if has_alpha else mode)
    colour, alpha = np.atleast_3d(np.asarray(image)), None
    if has_alpha:
        colour, alpha = colour[..., :-1], colour[..., -1]
    if file and re.fullmatch(r"(R|RGB[AX]?);16[BLN]", raw):
        colour = colour.astype(np.uint16) << 8 | _low_bytes(file)
    if key is not None:
        white = {"L;2": 3, "L;4": 15}.get(raw, 255)  # Pillow stretches such pixels, but not the key
        key = key * 255 // white if white < 255 and key <= white else key
        alpha = np.where((colour == key).all(axis=2), 0, 255)
    return colour, alpha
