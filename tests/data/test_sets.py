"""A data set has the same images and classes, however it is laid out."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from labkit import DataSet, features, load_mnist

pytestmark = pytest.mark.filterwarnings("error")


def pairs(images, labels, classes):
    return sorted((x.numpy().tobytes(), classes[y]) for x, y in zip(images, labels, strict=True))


def write(folder, images, names):
    for image, name in zip(images, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).convert("RGB").save(folder / name)


def classes(folder, x, y):
    write(folder, x, [f"{label}/{i}.png" for i, label in enumerate(y.tolist())])
    return folder


def stylegan(folder, x, y):
    names = [f"{i // 50:05}/img{i:08}.png" for i in range(len(x))]
    write(folder, x, names)
    (folder / "dataset.json").write_text(
        json.dumps({"labels": [*zip(names, y.tolist(), strict=True)]})
    )
    return folder


def arrays(folder, x, y):
    np.savez(folder / "0.npz", x[:50], y[:50, None].float())
    np.save(folder / "1_images.npy", x[50:])
    np.save(folder / "1_labels.npy", y[50:])
    return folder


def zipped(lay_out, enclosed):
    def make(folder, x, y):
        where = (folder.parent, folder.name) if enclosed else (folder,)
        return shutil.make_archive(lay_out(folder, x, y), "zip", *where)

    return make


@pytest.mark.parametrize(
    "lay_out",
    [classes, stylegan, arrays, *(zipped(f, e) for f in (classes, stylegan) for e in (0, 1))],
)
def test_every_layout_gives_the_same_pairs(lay_out, mnist, tmp_path):
    (folder := tmp_path / "set").mkdir()
    data = DataSet.load(lay_out(folder, *mnist))
    assert pairs(data.images, data.labels, data.classes) == pairs(*mnist, "0123456789")
    assert data.test is None and data.shape == (1, 28, 28)


def test_idx_files_keep_their_split_and_their_class_numbers(mnist, tmp_path, write_idx):
    x, y = mnist
    for name, part in [("train", slice(70)), ("t10k", slice(70, 80))]:
        for suffix in ["", ".gz"]:  # torchvision keeps both
            write_idx(tmp_path / f"{name}-images-idx3-ubyte{suffix}", x[part, 0])
            write_idx(tmp_path / f"{name}-labels-idx1-ubyte{suffix}", y[part] + 1)
    data = DataSet.load(tmp_path)
    assert data.classes == tuple(map(str, range(1, 11)))
    assert all(
        map(torch.equal, [data.images, data.labels, *data.test], [x[:70], y[:70], x[70:], y[70:]])
    )
    alone = DataSet.load(tmp_path / "train-images-idx3-ubyte.gz")
    assert torch.equal(alone.labels, y[:70]) and alone.test is None
    write_idx(tmp_path / "train-labels-idx1-ubyte.gz", y)
    with pytest.raises(ValueError, match=r"shape \(80,\), for 70 images"):
        DataSet.load(tmp_path)


def test_every_idx_file_marked_test_is_held_out_even_under_a_pattern(mnist, tmp_path, write_idx):
    x, y = mnist
    for name, part in [("train", slice(70)), ("a-test", slice(70, 75)), ("b-test", slice(75, 80))]:
        write_idx(tmp_path / f"{name}-images-idx3-ubyte", x[part, 0])
        write_idx(tmp_path / f"{name}-labels-idx1-ubyte", y[part])
    for path in [tmp_path, tmp_path / "*-ubyte"]:
        data = DataSet.load(path)
        assert all(map(torch.equal, [data.images, *data.test], [x[:70], x[70:], y[70:]]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [(3, r"shape \(\), for 80"), ([], r"shape \(0,\), for 80"), ([0.5] * 80, "not whole numbers")],
)
def test_labels_that_are_not_a_class_for_each_image_are_named(labels, message, digits, tmp_path):
    np.savez(tmp_path / "x.npz", images=digits, label=labels)
    with pytest.raises(ValueError, match=f"Cannot read .*x.npz.*{message}"):
        DataSet.load(tmp_path / "x.npz")


def test_train_and_test_folders_are_not_classes(mnist, tmp_path):
    x, y = mnist
    classes(tmp_path / "Train", x[:70], y[:70])
    classes(tmp_path / "val", x[70:], y[70:])
    data = DataSet.load(tmp_path)
    assert len(data.images) == 70 and len(data.classes) == 10
    assert pairs(*data.test, data.classes) == pairs(x[70:], y[70:], "0123456789")


def test_a_file_marked_test_is_not_trained_on_even_in_the_training_folder(mnist, tmp_path):
    x, y = mnist
    parts = {"train/a": slice(70), "train/test_a": slice(70, 75), "val/a": slice(75, 80)}
    for name, part in parts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.savez(tmp_path / name, x[part], y[part])
    data = DataSet.load(tmp_path)
    assert all(map(torch.equal, [data.images, *data.test], [x[:70], x[70:], y[70:]]))


def test_sets_without_labels(folder, mnist, tmp_path):
    assert DataSet.load(folder).labels is None
    np.savez(tmp_path / "x.npz", images=mnist[0], seeds=np.arange(80))
    assert DataSet.load(tmp_path / "x.npz").labels is None
    (stylegan(tmp_path / "set", *mnist) / "dataset.json").write_text('{"labels": null}')
    assert "without labels" in repr(DataSet.load(tmp_path / "set"))


def test_an_image_beside_the_class_folders_is_refused(mnist, tmp_path):
    write(classes(tmp_path, *mnist), mnist[0][:1], ["preview.png"])
    with pytest.raises(ValueError, match="preview.png lies beside the class folders"):
        DataSet.load(tmp_path)


def test_photographs_of_any_size_and_colour_become_one_shape(tmp_path):
    Image.new("L", (300, 200), 50).save(tmp_path / "a.png")
    Image.new("RGB", (32, 32), (9, 99, 199)).save(tmp_path / "b.png")
    with pytest.warns(UserWarning, match="Resized 1 of 2 images to 32×32"):
        data = DataSet.load(tmp_path)
    assert data.images[..., 0, 0].tolist() == [[50, 50, 50], [9, 99, 199]]
    assert DataSet.load(tmp_path, size=12).shape == (3, 12, 12)
    with pytest.raises(ValueError, match="multiple of 4"):
        DataSet.load(tmp_path, size=30)


def test_labels_may_be_a_column_as_keras_gives_them(mnist, tmp_path):
    np.save(tmp_path / "images.npy", mnist[0].numpy())
    np.save(tmp_path / "labels.npy", mnist[1].numpy()[:, None])
    assert torch.equal(DataSet.load(tmp_path).labels, mnist[1])


def test_an_array_file_marked_test_is_held_out_and_the_set_can_be_scored(tmp_path):
    images, labels = load_mnist("test")
    for name, part in {"train": slice(0, 80), "test": slice(80, 100)}.items():
        np.save(tmp_path / f"{name}_images.npy", images[part].numpy())
        np.save(tmp_path / f"{name}_labels.npy", labels[part].numpy())
    data = DataSet.load(tmp_path)
    assert torch.equal(data.images, images[:80]) and torch.equal(data.test[0], images[80:100])
    assert np.array_equal(features(data), features(images[:80]))


@pytest.mark.parametrize(("train", "test"), [("train", "dev"), ("seg_train", "seg_test")])
def test_splits_are_known_by_other_names(train, test, mnist, tmp_path):
    x, y = mnist
    classes(tmp_path / train, x[:70], y[:70])
    classes(tmp_path / test, x[70:], y[70:])
    data = DataSet.load(tmp_path)
    assert pairs(data.images, data.labels, data.classes) == pairs(x[:70], y[:70], "0123456789")
    assert pairs(*data.test, data.classes) == pairs(x[70:], y[70:], "0123456789")


@pytest.mark.parametrize(
    ("layout", "pattern"), [("{part}/{y}/{i}.png", "train"), ("{y}/{part}/{i}.png", "*/train")]
)
def test_folders_that_share_subfolders_are_never_taken_for_classes(
    layout, pattern, mnist, tmp_path
):
    x, y = mnist
    parts = ["train"] * 70 + ["monday"] * 10
    write(tmp_path, x, [layout.format(part=parts[i], y=y[i], i=i) for i in range(80)])
    with pytest.raises(ValueError, match="both have a subfolder"):
        DataSet.load(tmp_path)
    data = DataSet.load(tmp_path / pattern)
    assert pairs(data.images, data.labels, data.classes) == pairs(x[:70], y[:70], "0123456789")
    assert len(DataSet.load(tmp_path / "*").images) == 80


@pytest.mark.parametrize("names", [("car", "train"), ("fake", "real")])
def test_classes_may_have_the_names_of_splits_or_roles(names, digits, tmp_path):
    write(tmp_path, digits[:8], [f"{name}/{i}.png" for name in names for i in range(4)])
    assert DataSet.load(tmp_path).classes == names


@pytest.mark.parametrize(
    "folders",
    [
        "seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a seg_pred/seg_pred",
        "train/cat train/dog pred",
        "train test pred",
        "one/one/cat one/one/dog two/two/cat two/two/dog",
    ],
)
def test_splits_beside_other_folders_are_never_taken_for_classes(folders, digits, tmp_path):
    names = [f"{folder}/{i}.png" for i, folder in enumerate(folders.split() * 2)]
    write(tmp_path, digits[: len(names)], names)
    with pytest.raises(ValueError, match="not clear which folders are the classes"):
        DataSet.load(tmp_path)
    assert len(DataSet.load(tmp_path / "*").images) == len(names)
