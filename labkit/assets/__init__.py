"""What ships inside the package: MNIST, the pinned weights, and their manifest."""

from labkit.assets.mnist_digits import load_mnist
from labkit.assets.store import DamagedAsset, load_weights, manifest, save_weights

__all__ = [
    "DamagedAsset",
    "load_mnist",
    "load_weights",
    "manifest",
    "save_weights",
]
