"""Labels stay with their images, or the call is refused."""

from collections import deque

import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset

from labkit.data.pairs import read_pairs


def test_a_fixed_order_that_is_not_the_labels_order_is_refused(mnist):
    images, labels = mnist
    turned = Subset(TensorDataset(images, labels), range(79, -1, -1))
    for source in [
        turned,
        DataLoader(turned, batch_size=8),
        list(DataLoader(turned, batch_size=8)),
        deque(turned),  # neither a list nor a Dataset
    ]:
        with pytest.raises(ValueError, match="cannot be paired"):
            read_pairs(source, labels, None, need_labels=True)
        for given in [None, labels.flip(0)]:
            x, y = read_pairs(source, given, None, need_labels=True)
            assert torch.equal(x, images.flip(0)) and torch.equal(y, labels.flip(0))
        assert read_pairs(source, labels.flip(0) % 2, None, need_labels=True)[1].max() == 1


def test_files_whose_names_and_numbers_sort_differently_take_no_separate_labels(mnist, tmp_path):
    images, labels = (part[:12] for part in mnist)
    for folder, name in [("plain", "{}.png"), ("padded", "{:02}.png")]:
        (tmp_path / folder).mkdir()
        for index, image in enumerate(images):
            Image.fromarray(image[0].numpy()).save(tmp_path / folder / name.format(index))
    with pytest.raises(ValueError, match=r"11\.png comes before .*2\.png"):
        read_pairs(tmp_path / "plain", labels, None, need_labels=True)
    for source in [tmp_path / "padded", [tmp_path / f"plain/{n}.png" for n in range(12)]]:
        x, y = read_pairs(source, labels, None, need_labels=True)
        assert torch.equal(x, images) and torch.equal(y, labels)
    assert len(read_pairs(tmp_path / "plain", None, None, need_labels=False)[0]) == 12
