import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from labkit import fid, ref_stats
from labkit.data import image_files
from labkit.data.images import ImageSet


def read(images, value_range=None):
    return np.concatenate(list(ImageSet(images, value_range).batches()))


def labelled(x):
    return TensorDataset(x, torch.arange(len(x)))


FORMS = {
    "channels last": lambda x: x.numpy().transpose(0, 2, 3, 1),
    "no channel axis": lambda x: x[:, 0],
    "a spare axis": lambda x: x.permute(0, 2, 3, 1)[None],
    "a spare axis and no channels": lambda x: x[None, :, 0],
    "a stack of batches of one": lambda x: x[:, None],
    "uneven batches": lambda x: iter(x.split(7)),
    "batches without channels": lambda x: x[:, 0].split(11),
    "with labels": lambda x: (x, torch.arange(len(x))),
    "dataset": labelled,
    "loader": lambda x: DataLoader(labelled(x), batch_size=3),
    "loader without labels": lambda x: DataLoader(TensorDataset(x), batch_size=32),
    "list of images": list,
    "pillow": lambda x: [Image.fromarray(image[0].numpy()) for image in x],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(form, digits):
    np.testing.assert_array_equal(read(FORMS[form](digits)), digits)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255)])
def test_floats_are_quantised_and_slight_overshoot_is_clipped(low, high, digits):
    levels = digits + 0.3 + 12.0 * (digits == 255) - 12.0 * (digits == 0)
    floats = (low + levels / 255 * (high - low)).requires_grad_()
    np.testing.assert_array_equal(read(floats, (low, high)), digits)


@pytest.mark.parametrize(
    ("make", "value_range", "message"),
    [
        (lambda x: x / 255, None, "value_range="),
        (lambda x: x.long(), None, "value_range="),
        (lambda x: x / 127.5 - 1, (0, 1), "pixels run from -1 to 1"),
        (lambda x: x.float(), (0, 1), "pixels run from 0 to 255"),
        (lambda x: x / 255, (0, 255), r"from 0 to 1.*looks like value_range=\(0, 1\)"),
        (lambda x: x / 255, (-1, 1), r"from 0 to 1.*looks like value_range=\(0, 1\)"),
        (lambda x: x / 255, (1, 0), "black, white"),
        (lambda x: x / x, (0, 1), "NaN"),
        (lambda x: x[:1], None, "Got 1 image,"),
        (lambda x: iter([x[:1]]), None, "Got 1 image,"),
        (lambda x: x[:0], None, "Got 0 images"),
        (lambda x: iter([]), None, "Got 0 images"),
        (lambda x: x[0, 0], None, "One image is not a set"),
        (lambda x: x.flatten(1), None, "reshap"),
        (lambda x: x.flatten(1).split(40), None, "reshap"),
        (lambda x: x.view(2, 40, 1, 28, 28), None, "got shape"),
        (lambda x: x[:3, 0], None, "one colour image or 3 grey"),
    ],
)
def test_bad_images_are_explained(make, value_range, message, digits, ref):
    with pytest.raises(ValueError, match=message):
        fid(make(digits), ref, value_range)


def noise(shape, sd):
    return sd * torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("sd", [0.01, 0.03, 0.1, 0.3])
def test_noise_does_not_hide_a_wrong_range_or_spoil_a_right_one(sd, digits):
    unit = digits / 255 + noise(digits.shape, sd)
    for wrong in [(-1, 1), (0, 255)]:
        with pytest.raises(ValueError, match=r"looks like value_range=\("):
            read(unit, wrong)
    with warnings.catch_warnings(action="ignore"):
        assert np.abs(read(unit, (0, 1)) - 255 * unit.clamp(0, 1).numpy()).max() < 0.501
        assert np.abs(read(2 * unit - 1, (-1, 1)) - 255 * unit.clamp(0, 1).numpy()).max() < 0.501


def test_bright_images_on_the_signed_range_do_not_pass_for_unit_ones(digits):
    with pytest.raises(ValueError, match=r"looks like value_range=\(-1, 1\)"):
        read(1 - (digits / 127.5) * (torch.arange(28) < 14), (0, 1))


@pytest.mark.parametrize(("level", "sd"), [(-1, 0), (0, 0), (1, 0), (0, 0.1), (0, 0.4), (0, 1)])
def test_what_a_failed_generator_draws_is_still_read(level, sd):
    drawn = level + noise((20, 1, 28, 28), sd)
    with warnings.catch_warnings(action="ignore"):
        assert np.abs(read(drawn, (-1, 1)) - 127.5 * (drawn.clamp(-1, 1).numpy() + 1)).max() < 0.501


def test_clipping_is_reported_and_binary_bytes_are_refused(digits):
    with pytest.warns(UserWarning, match="clipped"):
        read(1.5 * (digits / 127.5 - 1), (-1, 1))
    with pytest.raises(ValueError, match="multiply by 255"):
        read((digits > 127).byte())


def save_turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    image.rotate(90).save(path, exif=exif)


def save_as_alpha(image, path):
    Image.merge("LA", [Image.new("L", image.size, 255), image]).save(path)


def save_with_reversed_palette(image, path):
    indexed = Image.fromarray(255 - np.asarray(image))
    indexed.putpalette([255 - i for i in range(256) for _ in "RGB"])
    indexed.save(path)


SAVERS = [
    ("a.PNG", lambda image, path: image.convert("RGB").save(path)),
    ("nested/deeper/é b.png", lambda image, path: image.convert("RGBA").save(path)),
    ("c.png", lambda image, path: Image.fromarray(np.uint16(image) * 257).save(path)),
    ("d.TIF", lambda image, path: Image.fromarray(np.uint16(image) << 8).save(path)),
    ("e.bmp", lambda image, path: image.resize((84, 56), Image.Resampling.NEAREST).save(path)),
    ("f.webp", lambda image, path: image.save(path, lossless=True)),
    ("g.png", save_turned),
    ("h.png", save_as_alpha),
    ("i.png", save_with_reversed_palette),
]
LITTER = [
    ".DS_Store",
    "._a.png",
    "Thumbs.db",
    "__MACOSX/a.png",
    ".ipynb_checkpoints/a.png",
    "a.csv",
]


@pytest.mark.filterwarnings("error")
def test_files_as_people_save_them_equal_the_tensor(digits, tmp_path):
    for index, digit in enumerate(digits):
        name, save = SAVERS[index % len(SAVERS)]
        (path := tmp_path / str(index) / name).parent.mkdir(parents=True)
        save(Image.fromarray(digit[0].numpy()), path)
    for name in LITTER:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("litter")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert ref_stats(tmp_path).protocol == ref_stats(digits).protocol


def test_array_files(digits, tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(digits / 255))
    np.savez_compressed(tmp_path / "x.npz", labels=np.arange(80), images=digits)
    np.testing.assert_array_equal(read(tmp_path / "x.npy", (0, 1)), digits)
    np.testing.assert_array_equal(read(tmp_path / "x.npz"), digits)
    np.savez(tmp_path / "two.npz", train=digits, test=digits)
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    (tmp_path / "text.npy").write_text("1 2 3")
    for name in ["two.npz", "pickled.npy", "text.npy"]:
        with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
            read(tmp_path / name)


SPOILERS = {
    "cut.png": lambda path: path.write_bytes(path.with_name("00.png").read_bytes()[:100]),
    "phone.heic": lambda path: path.write_bytes(b"not decodable"),
    "dark.png": lambda path: Image.fromarray(np.full((28, 28), 255, np.uint16)).save(path),
    "ink.png": lambda path: Image.fromarray(np.uint8(np.eye(28)[..., None] * [0, 255])).save(path),
    "film.gif": lambda path: Image.new("L", (9, 9)).save(
        path, save_all=True, append_images=[Image.new("L", (9, 9), 255)]
    ),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_an_unreadable_image_is_named(name, folder):
    SPOILERS[name](folder / name)
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read(folder)


def test_wrong_paths_and_sizes_are_explained(folder, monkeypatch):
    (folder / "empty").mkdir()
    for name, message in [("00.png", "one image"), ("empty", "No images"), ("no", "not exist")]:
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            read(folder / name)
    (folder / "download").write_bytes(b"")
    monkeypatch.setattr(image_files, "MAX_PIXELS", 100)
    with pytest.warns(match="Left out 1 file"), pytest.raises(ValueError, match="100 pixels"):
        read(folder)


@pytest.mark.parametrize("peak", [0.3, 0.85])
def test_dim_images_whose_black_is_zero_are_not_read_as_signed(peak, digits):
    for dim in [peak * digits / 255, peak * (digits / 20 - 8).sigmoid()]:
        with pytest.raises(ValueError, match=r"looks like value_range=\(0, 1\)"):
            read(dim, (-1, 1))
    with pytest.warns(UserWarning, match="darker than mid-grey"):
        read(peak * digits / 255 + noise(digits.shape, 0.01), (-1, 1))


def test_pale_and_collapsed_images_on_the_signed_range_are_read(digits):
    pale = 128 + digits // 3
    with pytest.warns(UserWarning, match="darker than mid-grey"):
        np.testing.assert_array_equal(read(pale / 127.5 - 1, (-1, 1)), pale)
    with warnings.catch_warnings(action="error"):
        for faint in [0.0 * digits, 0.3 * (digits / 127.5 - 1), noise(digits.shape, 0.1)]:
            read(faint, (-1, 1))


def test_more_images_beside_a_batch_are_not_taken_for_its_labels(digits, tmp_path):
    first, rest = digits[:10], digits[10:15]
    files = [tmp_path / f"{i}.png" for i in range(5)]
    for image, file in zip(rest, files, strict=True):
        Image.fromarray(image[0].numpy()).save(file)
    for path in [tmp_path, str(tmp_path)]:
        np.testing.assert_array_equal(read([first, path]), digits[:15])
    for more in [files, list(first), iter([rest]), DataLoader(rest)]:
        with pytest.raises(TypeError, match="Expected batches"):
            read([first, more])
    named = [(image, str(tmp_path)) for image in first]
    loader = DataLoader(named, batch_size=10)
    for images in [named, loader, next(iter(loader))]:
        np.testing.assert_array_equal(read(images), first)
