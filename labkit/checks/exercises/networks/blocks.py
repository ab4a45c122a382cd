"""What the exercises on blocks share: their inputs, and the wrong norms and activations."""

import torch
from torch import Tensor

from labkit.checks import Case, Mistake

NOT_SILU = ["F.relu", "F.gelu", "F.leaky_relu", "F.elu", "F.selu", "F.mish", "F.sigmoid", "F.tanh"]


def feature_maps(*shape: int) -> Tensor:
    """Random ``(B, C, H, W)`` whose mean and spread vary with the example and the channel."""
    each = (*shape[:2], 1, 1)
    return torch.randn(shape) * (1 + 2 * torch.rand(each)) + 2 * torch.randn(each)


def block_case(symbol: str, init: tuple[int, ...], shape: tuple[int, ...], cond_dim: int) -> Case:
    """Return a case for a block that takes feature maps ``h`` of this shape, and a vector ``c``."""
    args = feature_maps(*shape), torch.randn(shape[0], cond_dim)
    return Case(f"{symbol}{init} and h of shape {shape}", args, 5e-4, init=init, gradients=[0, 1])


def wrong_activation(*places: str) -> Mistake:
    """Return the mistake of another activation in all these ``places``, which hold a ``silu``."""
    return Mistake(
        "activation is not SiLU",
        "Your activation is not SiLU. Another might train too, but weights learnt with one "
        "activation are of no use with another, and the course uses SiLU.",
        edit=[{place: place.replace("silu", other) for place in places} for other in NOT_SILU],
    )


def wrong_norms(norm: str, channels: str) -> list[Mistake]:
    """Return the mistakes in a layer ``norm`` that is built as ``GroupNorm(groups, channels)``."""
    per_pixel = "F.layer_norm(h.movedim(1, -1), h.shape[1:2]).movedim(-1, 1)"
    unbiased = f"{norm}(h) * (1 - {norm}.num_groups / h[0].numel()) ** 0.5"
    return [
        Mistake("GroupNorm's arguments swapped",
                "You give GroupNorm the channels where it wants the groups. The groups come first.",
                error=r"num_channels \(2\) must be divisible by num_groups \(16\)"),
        Mistake("BatchNorm for GroupNorm",
                "You normalise across the batch, as BatchNorm does. An image's output would then "
                "depend on the other images in its batch, and on their noise levels.",
                edit=("GroupNorm(groups, ", "BatchNorm2d(")),
        Mistake("LayerNorm for GroupNorm",
                "You normalise all the channels together, as LayerNorm or a single group does. "
                "Each of the `groups` groups of channels needs its own mean and variance.",
                edit=[("(groups,", "(1,"), (f"{norm}(h)", per_pixel)]),
        Mistake("InstanceNorm for GroupNorm",
                "You normalise each channel on its own, as InstanceNorm does. That erases how the "
                "channels of a group compare, which GroupNorm keeps.",
                edit=("(groups,", f"({channels},")),
        Mistake("groups argument ignored",
                "Your normalisation uses a fixed number of groups, whatever `groups` is. The "
                "network chooses that number to suit its widths, so pass it on.",
                error=r"num_channels.* divisible by num_groups",
                edit=("(groups,", ["(2,", "(4,", "(8,", "(16,"])),
        Mistake("group size for group count",
                "Your groups hold `groups` channels each. That argument is how many groups there "
                "are.",
                edit=("(groups,", f"({channels} // groups,")),
        Mistake("unbiased variance in the norm",
                "Your normalisation divides the sum of squares by n − 1, which is torch's default "
                "for `var` and `std`. GroupNorm rescales the values it has, so it divides by n.",
                edit=(f"{norm}(h)", unbiased)),
    ]  # fmt: skip
