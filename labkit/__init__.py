"""A course lab on the time-conditioned U-Net and on evaluating generative models.

Names are imported on first use, so that ``labkit --help`` and the NumPy formulas don't wait for
torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "nets": [
        "AdaGN",
        "Conditioning",
        "DiT",
        "DiTBlock",
        "MultiHeadAttention",
        "ResBlock",
        "UNet",
        "UNetSkeleton",
        "attention",
        "sinusoidal_embedding",
    ],
    "metrics": [
        "authenticity",
        "bhattacharyya_distance",
        "bpd",
        "effective_sample_size",
        "feature_stats",
        "fid_bias",
        "forward_kl",
        "frechet_distance",
        "importance_forward_kl",
        "inception_score",
        "kernel_stein_discrepancy",
        "kid",
        "precision_recall",
        "reverse_kl",
    ],
    "harness": [
        "Doubt",
        "Extractor",
        "ProtocolMismatch",
        "RefStats",
        "compare",
        "evaluate",
        "features",
        "fid",
        "rank",
        "ref_stats",
        "sample_panel",
    ],
    "models": [
        "diagnose",
        "load",
        "pretrained",
        "sample",
        "save",
        "train_flow",
        "trajectory",
    ],
    "data": ["DataSet"],
    "assets": [
        "DamagedAsset",
        "load_mnist",
    ],
    "course.exporting": ["export", "import_lab"],
    "checks": [
        "CheckFailed",
        "check",
        "progress",
        "reference",
    ],
}
_HOME = {name: package for package, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(f"labkit.{_HOME[name]}"), name)
    if name in _EXPORTS:
        return import_module(f"labkit.{name}")
    raise AttributeError(f"module 'labkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
