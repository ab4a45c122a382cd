"""Flow matching on straight paths: the training loss, and sampling by Euler steps.

Time runs from noise at 0 to data at 1. Equation numbers are those of "A first flow".
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from labkit.bars import progress_bar
from labkit.metrics.arrays import check_count
from labkit.models.calling import (
    as_labels,
    check_network,
    check_uses_labels,
    count_classes,
    velocity,
)
from labkit.models.thread_count import sharing_cores
from labkit.models.training import generator
from labkit.nets.inputs import check_labels
from labkit.nets.module_tools import in_mode

GUIDED_UNTIL = 0.5  # by then the class is settled, and guidance would only double the cost
Labels = int | Sequence[int] | Tensor | None


def flow_loss(net: nn.Module, x0: Tensor, x1: Tensor, t: Tensor, y: Tensor | None = None) -> Tensor:
    r"""The flow-matching loss (Equation F2) of Lipman et al. (2022), per pixel.

    .. math:: \mathrm{mean}\,\big(v((1 - t)\,x_0 + t\,x_1,\ t,\ y) - (x_1 - x_0)\big)^2

    Args:
        net: The velocity field :math:`v`, with ``forward(x, t, y)`` or ``forward(x, t)``.
        x0: Noise ``(B, ...)``.
        x1: Data of the same shape, such as images ``(B, C, H, W)`` on [−1, 1].
        t: Times ``(B,)`` in [0, 1].
        y: Labels ``(B,)``, for a network that takes them.

    Example:
        >>> from labkit import UNet
        >>> x1 = torch.ones(2, 1, 8, 8)
        >>> flow_loss(UNet(), -x1, x1, torch.rand(2)).item()  # a new network answers 0
        4.0
    """
    if x0.shape != x1.shape or t.shape != x1.shape[:1]:
        raise ValueError(
            "Pass x0 and x1 in one shape (B, ...), and t as (B,); got "
            f"{tuple(x0.shape)}, {tuple(x1.shape)} and {tuple(t.shape)}."
        )
    xt = torch.lerp(x0, x1, t.reshape(-1, *[1] * (x1.ndim - 1)))  # Equation F1
    return (velocity(net, xt, t, y) - (x1 - x0)).square().mean()


def _labels(net: nn.Module, y: Labels, n: int, source: torch.Generator) -> Tensor | None:
    classes = getattr(net, "num_classes", None)
    if y is None and (counts := getattr(net, "class_counts", None)):
        return torch.tensor(counts).double().multinomial(n, replacement=True, generator=source)
    if y is None:
        return None if classes is None else torch.randint(classes, (n,), generator=source)
    labels = as_labels(y)
    labels = labels.expand(n) if labels.ndim == 0 else labels
    check_labels(labels, n, count_classes(net, labels))
    return labels


def _euler(net: nn.Module, x: Tensor, y: Tensor | None, steps: int, w: float) -> Iterator[Tensor]:
    """Yield ``x`` at t = 0, 1/steps, …, 1 (Equations F4 and F5)."""
    yield x
    for k in range(steps):
        t = x.new_full((len(x),), k / steps)
        v = velocity(net, x, t, y)
        if w != 1 and k / steps < GUIDED_UNTIL:
            v = v + (w - 1) * (v - velocity(net, x, t, None))
        x = x + v / steps
        if not x.isfinite().all():
            raise ValueError(
                "The network returned NaN or infinity. Train it again with a lower learning rate."
            )
        yield x


def sample(
    net: nn.Module,
    n: int,
    steps: int = 20,
    y: Labels = None,
    seed: int | None = 0,
    *,
    guidance: float | None = None,
    shape: Sequence[int] | None = None,
    batch_size: int = 64,
    progress: bool = False,
) -> Tensor:
    r"""Draw images by following ``net`` from noise in equal Euler steps.

    .. math:: x \leftarrow x + v(x,\ k / K,\ y) / K

    for :math:`k` from 0 to :math:`K - 1`.

    With guidance :math:`w` (Ho and Salimans 2022), the velocity before :math:`t = 1/2` is
    :math:`v_y + (w - 1)(v_y - v_\varnothing)`, where :math:`v_\varnothing` is given no label.
    The network's mode and torch's global random state are left as they were.

    Args:
        net: A velocity field, such as a trained :class:`.UNet` or :class:`.DiT`.
        n: The number of images.
        steps: The number of steps :math:`K`. A guided step takes two passes, the others one.
        y: One class for all the images, or one for each. If it is left out and the network has
            ``num_classes``, each image's class is drawn at random: uniformly, or in proportion to
            ``net.class_counts`` if it has them.
        seed: Fixes the noise and any drawn classes, whatever the batch size or device. So two
            calls with one seed draw the same images; ``None`` draws fresh ones each time.
        guidance: :math:`w`, where 1 means none. By default it is ``net.guidance``: 2 for the
            pinned U-Net and after :func:`train_flow` with labels, and otherwise 1.
        shape: ``(C, H, W)`` of one image. By default, the shape that :func:`train_flow` trained
            it on; failing that, its channels at its ``image_size``, or at 28×28.
        batch_size: How many images pass through the network at once.
        progress: Whether to show a progress bar.

    Returns:
        ``(n, C, H, W)``, clipped to [−1, 1], on the network's device.

    Example:
        >>> from labkit import pretrained
        >>> sample(pretrained("unet"), 3, y=7).shape
        torch.Size([3, 1, 28, 28])
    """
    ends = trajectory(
        net,
        n,
        steps,
        y,
        seed,
        guidance=guidance,
        shape=shape,
        batch_size=batch_size,
        progress=progress,
        last_only=True,
    )
    return ends[0].clamp(-1, 1)


@torch.no_grad()
def trajectory(
    net: nn.Module,
    n: int,
    steps: int = 20,
    y: Labels = None,
    seed: int | None = 0,
    *,
    guidance: float | None = None,
    shape: Sequence[int] | None = None,
    batch_size: int = 64,
    progress: bool = False,
    last_only: bool = False,
) -> Tensor:
    """Every state on the way from noise to images. It takes the arguments of :func:`sample`.

    Returns:
        ``(steps + 1, n, C, H, W)``, not clipped. Entry ``k`` is the state at ``t = k / steps``,
        so the first is the noise and the last, once clipped, is what :func:`sample` returns.
        With ``last_only``, that last entry is the only one kept.

    Example:
        >>> from labkit import pretrained
        >>> trajectory(pretrained("unet"), 2, steps=4, y=[3, 8]).shape
        torch.Size([5, 2, 1, 28, 28])
    """
    check_network(net)
    check_count(n, "n")
    check_count(steps, "steps")
    check_count(batch_size, "batch_size")
    if shape is None:
        side = getattr(net, "image_size", 28)
        shape = getattr(net, "image_shape", None) or (getattr(net, "in_channels", 1), side, side)
    source = generator(seed)
    noise = torch.randn(n, *shape, generator=source)
    labels = _labels(net, y, n, source)
    w = getattr(net, "guidance", None) if guidance is None else guidance
    w = 1.0 if w is None else w
    if not 0 <= w < math.inf:
        raise ValueError(f"guidance must be finite and at least 0, with 1 for none; got {w}.")
    if w != 1 and labels is None:
        raise ValueError("Guidance needs a network with num_classes. Leave guidance out.")

    like, paths = next(net.parameters(), noise), []
    if labels is not None and not hasattr(net, "num_classes"):
        check_uses_labels(net, noise[:1].to(like))
    bar = progress_bar(total=n, desc="sample", unit=" images", disable=not progress)
    with bar, in_mode(net, training=False), sharing_cores(like.is_cpu) as adjust_threads:
        for batch in torch.arange(n).split(int(batch_size)):
            adjust_threads()
            asked = None if labels is None else labels[batch].to(like.device)
            states = _euler(net, noise[batch].to(like), asked, steps, w)
            paths.append(torch.stack(list(deque(states, maxlen=1) if last_only else states)))
            bar.update(len(batch))
    return torch.cat(paths, dim=1)
