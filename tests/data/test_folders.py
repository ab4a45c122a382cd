"""A folder that mixes several sets is refused, and a pattern chooses one of them."""

import shutil

import numpy as np
import pytest
from PIL import Image

from labkit.data.images import ImageSet

pytestmark = pytest.mark.filterwarnings("error")


def read(images):
    return np.concatenate(list(ImageSet(images, None).batches()))


def write(folder, images, name):
    for index, image in enumerate(images):
        (path := folder / name.format(index)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(path)


@pytest.mark.parametrize(
    ("wanted", "other", "pattern"),
    [
        ("{}.png", "{}.JPG", "*.png"),
        ("png/{}.png", "jpg/{}.jpg", "**/*.png"),
        ("{}_out.png", "{}_in.png", "*_out.png"),
        ("output_{}.png", "input_{}.png", "output_*"),
        ("{}.png", "{}_gt.png", "?.png"),
        ("run/sr/{}.png", "run/lr/{}.png", "*/sr"),
        ("img{}_E.png", "img{}_L.png", "*E.png"),
        ("{}_fake_B.png", "{}_real_A.png", "*fake_B*"),
    ],
)
def test_versions_of_one_picture_are_named_and_can_be_chosen(
    wanted, other, pattern, digits, tmp_path
):
    write(folder := tmp_path / "set", digits[:5], wanted)
    write(folder, digits[:5] // 2, other)
    for path in [folder, shutil.make_archive(folder, "zip", folder)]:
        with pytest.raises(ValueError, match="several formats or versions") as refusal:
            read(path)
        assert wanted.format(0) in str(refusal.value) and other.format(0) in str(refusal.value)
        np.testing.assert_array_equal(read(f"{path}/{pattern}"), digits[:5])
        assert len(read(f"{path}/*")) == 10


@pytest.mark.parametrize(
    "names",
    [
        ("cat/{}.png", "dog/{}.png"),
        ("cat_{}.png", "dog_{}.png"),
        ("seed{}_0.png", "seed{}_1.png"),
        ("{}_class3.png", "{}_class4.png"),
        ("{}_cat.png", "1{}_dog.png"),
        ("input/{}.png", "input/1{}.png"),
    ],
)
def test_ordinary_names_are_one_set(names, digits, tmp_path):
    for name in names:
        write(tmp_path, digits[:5], name)
    assert len(read(tmp_path)) == 10


def test_a_pattern_is_checked_too_and_a_real_name_is_no_pattern(digits, tmp_path):
    write(folder := tmp_path / "run [1]", digits[:5], "{}_in.png")
    assert len(read(folder)) == len(read([folder / "*.png"])) == 5
    with pytest.raises(ValueError, match="No images in .*jpg"):
        read(folder / "*.jpg")
    write(folder, digits[:5], "{}_out.png")
    with pytest.raises(ValueError, match="several formats or versions"):
        read(folder / "*.png")


@pytest.mark.parametrize(
    ("pattern", "wanted", "other"),
    [
        ("**/real/*.png", "run/a/real/{}.png", "run/a/unreal/{}.png"),
        ("**/sample_*.png", "sample_{}.png", "old/resample_{}.png"),
        ("**/sample_*.png", "a/b/sample_{}.png", "sample_grids/{}.png"),
        ("**/ema/*.png", "run/ema/{}.png", "run/ema/old/{}.png"),
        ("**/ema", "run/ema/{}.png", "run/schema/{}.png"),
        ("run/**", "run/a/{}.png", "runs/{}.png"),
    ],
)
def test_two_stars_stand_for_whole_folders(pattern, wanted, other, digits, tmp_path):
    write(tmp_path, digits[:5], wanted)
    write(tmp_path, digits[:5] // 2, other)
    np.testing.assert_array_equal(read(tmp_path / pattern), digits[:5])
