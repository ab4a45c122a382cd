import pytest

from labkit import load_mnist


@pytest.fixture(scope="session")
def few_digits():
    """A stand-in for ``load_mnist``, with which a recipe is quick to run."""
    splits = {"train": 2000, "test": 300}
    parts = {split: tuple(x[:n] for x in load_mnist(split)) for split, n in splits.items()}
    return parts.__getitem__
