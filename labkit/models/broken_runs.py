"""The runs that "A first flow" asks you to diagnose. Reading this file gives their faults away."""

from torch import Tensor, nn

from labkit.assets import load_mnist
from labkit.models.training import seeded
from labkit.nets import Conditioning, UNet


class FirstLabelForAll(Conditioning):
    """Gives the whole batch the label of its first example."""

    def forward(self, t: Tensor, y: Tensor | None = None) -> Tensor:
        """Map times ``(B,)`` and labels ``(B,)`` to ``(B, dim)``."""
        return super().forward(t, None if y is None else y[0].expand_as(y))


def _unet(conditioning: type[Conditioning] = Conditioning) -> UNet:
    with seeded(0):
        return UNet(num_classes=10, widths=(16, 32), patch_size=2, conditioning=conditioning)


def broken_runs() -> dict[str, tuple[UNet, Tensor, Tensor]]:
    """A new network, ten digits and their labels, for a sound run and for A, B and C."""
    images, labels = load_mnist("train")
    first = [int((labels == digit).nonzero()[0]) for digit in range(10)]
    images, labels = images[first], labels[first]
    squashed = _unet()
    squashed.head.append(nn.Tanh())
    return {
        "sound": (_unet(), images, labels),
        "A": (squashed, images, labels),
        "B": (_unet(), 128 + images // 2, labels),  # the network sees these on [0, 1]
        "C": (_unet(FirstLabelForAll), images, labels),
    }
