"""The networks. The U-Net and the DiT map ``x`` ``(B, C, H, W)`` and ``t`` to ``(B, C, H, W)``.

Read them in this order: ``embedding``, ``adagn``, ``resblock``, ``attention``, ``unet``, ``dit``.
Equation numbers are the lecture's.
"""

from labkit.nets.adagn import AdaGN, zeroed
from labkit.nets.attention import MultiHeadAttention, attention
from labkit.nets.classifier import DigitClassifier
from labkit.nets.dit import DiT, DiTBlock
from labkit.nets.embedding import Conditioning, sinusoidal_embedding
from labkit.nets.module_tools import fastest_layout
from labkit.nets.resblock import ResBlock
from labkit.nets.unet import UNet, UNetSkeleton

__all__ = [
    "AdaGN",
    "Conditioning",
    "DiT",
    "DiTBlock",
    "DigitClassifier",
    "MultiHeadAttention",
    "ResBlock",
    "UNet",
    "UNetSkeleton",
    "attention",
    "fastest_layout",
    "sinusoidal_embedding",
    "zeroed",
]
