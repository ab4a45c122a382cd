"""Files of any bit depth, with or without a transparent colour, give the picture that they hold."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from labkit import DataSet, ref_stats
from labkit.cli import main
from labkit.data.images import ImageSet


def read(images, value_range=None):
    return np.concatenate(list(ImageSet(images, value_range).batches()))


def write_png(path, pixels, bits=16, transparent=None):
    """From the PNG specification, since Pillow writes neither 4-bit grey nor 16-bit colour."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, channels = pixels.shape
    digits = (pixels.reshape(height, -1, 1).astype(int) >> np.arange(bits)[::-1]) & 1
    rows = b"".join(b"\0" + np.packbits(row.ravel()).tobytes() for row in digits)
    header = struct.pack(">IIBBBBB", width, height, bits, {1: 0, 3: 2}[channels], 0, 0, 0)
    key = b"" if transparent is None else chunk(b"tRNS", np.array(transparent, ">u2").tobytes())
    chunks = chunk(b"IHDR", header), key, chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def write_tiff(path, pixels, deflate):
    """16-bit RGB in one strip. Pillow reads a compressed one through libtiff."""
    data = pixels.astype("<u2").tobytes()
    data = zlib.compress(data) if deflate else data
    tags = {256: pixels.shape[1], 257: len(pixels), 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {273: 8, 277: 3, 278: len(pixels), 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = b"II*\0" + struct.pack("<I", 8 + len(data))
    path.write_bytes(start + data + struct.pack("<H", len(tags)) + entries + bytes(4))


WRITERS = {
    "grey.tif": lambda path, x: Image.fromarray(x[..., 0]).save(path),
    "big-endian.tif": lambda path, x: Image.fromarray(x[..., 0].astype(">u2")).save(path),
    "grey.png": write_png,
    "colour.png": lambda path, x: write_png(path, x.repeat(3, 2)),
    "colour.tif": lambda path, x: write_tiff(path, x.repeat(3, 2), False),
    "deflated.tif": lambda path, x: write_tiff(path, x.repeat(3, 2), True),
}


def write_set(folder, name, digits, white):
    for index, digit in enumerate(digits.permute(0, 2, 3, 1).numpy()):
        WRITERS[name](folder / f"{index}-{name}", np.rint(digit / 255 * white).astype(np.uint16))


@pytest.mark.parametrize("white", [1023, 4095, 16383])
@pytest.mark.parametrize("name", WRITERS)
def test_shallow_data_in_16_bit_files_needs_its_range_and_then_is_exact(
    name, white, digits, tmp_path
):
    write_set(tmp_path, name, digits[:5], white)
    with pytest.raises(ValueError, match=f"4-{name}.*--value-range 0 4095"):
        read(tmp_path)
    assert (read(tmp_path, (0, white)) == digits[:5].numpy()).all()


@pytest.mark.parametrize("name", WRITERS)
def test_full_16_bit_files_need_no_range_and_ignore_one_meant_for_floats(name, digits, tmp_path):
    write_set(tmp_path, name, digits[:5], 65535)
    for value_range in [None, (-1, 1), (0, 65535)]:
        assert (read(tmp_path, value_range) == digits[:5].numpy()).all()
    with pytest.raises(ValueError, match="pixels run from 0 to 6"):
        read(tmp_path, (0, 4095))


def test_the_range_reaches_the_commands_and_data_sets(digits, tmp_path, capsys):
    write_set(tmp_path, "grey.tif", digits[:9], 4095)
    assert DataSet.load(tmp_path, value_range=(0, 4095)).images.equal(digits[:9])
    command = ["stats", str(tmp_path), "-o", str(tmp_path / ".ref.npz"), "--value-range", "0"]
    assert main([*command, "65535"]) == 2 and "(0, 4095) for 12" in capsys.readouterr().err
    assert main([*command, "4095"]) == 0
    assert ref_stats(digits[:9]).protocol.reference[:12] in capsys.readouterr().out


@pytest.mark.parametrize(("bits", "channels"), [(2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_exactly_the_transparent_colour_becomes_black(bits, channels, tmp_path):
    white = 2**bits - 1
    levels = np.array([[0, 1, white - 1, white]] * 2)[..., None].repeat(channels, 2)
    write_png(tmp_path / "a.png", levels, bits, transparent=[white - 1] * channels)
    expected = [0, 255 // white, 0, 255]
    assert read(tmp_path)[0].tolist() == [[expected] * 2] * channels
