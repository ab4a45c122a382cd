"""Train a velocity field for a fixed number of steps. A run is repeatable, and can be resumed."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labkit.bars import progress_bar
from labkit.data.images import Images
from labkit.data.pairs import read_pairs
from labkit.data.pixels import ValueRange
from labkit.models.calling import (
    as_labels,
    check_network,
    check_uses_labels,
    count_classes,
    without_labels,
)
from labkit.models.checkpoint import Checkpoint
from labkit.models.flow_matching import check_integers, flow_loss
from labkit.models.muon import optimisers
from labkit.models.saving import GUIDANCE
from labkit.models.thread_count import sharing_cores
from labkit.models.training import seeded
from labkit.nets.inputs import check_labels
from labkit.nets.module_tools import fingerprint, in_mode

HIDE_EVERY = 8  # one step in this many goes without its labels, to make guidance possible


def draw_times(n: int) -> Tensor:
    """``n`` times :math:`t = u^2`, with one uniform :math:`u` from each ``n``-th of [0, 1].

    Squaring puts half of them below 1/4, where an image's shape is decided.
    """
    return ((torch.arange(n) + torch.rand(n)) / n).square()


def _rate(progress: float) -> float:
    """The share of the peak learning rate: a short climb, a plateau, then straight down to 0."""
    return min(progress / 0.03, 1, (1 - progress) / 0.7)


def _read(
    net: nn.Module, images: Images, labels: Tensor | None, value_range: ValueRange
) -> tuple[Tensor, Tensor | None]:
    """``images`` as uint8 ``(N, C, H, W)``, read and checked as the harness does, and labels."""
    labels = None if labels is None else as_labels(labels)
    ready = isinstance(images, Tensor) and images.dtype == torch.uint8 and images.ndim == 4
    channels_last = ready and (images.shape[3] in (1, 3) or images.shape[3] == 4 < images.shape[1])
    if not ready or channels_last or not len(images):
        conditional = getattr(net, "num_classes", None) is not None
        images, labels = read_pairs(images, labels, value_range, need_labels=conditional)
    if images.max() <= 1:
        raise ValueError(
            "These 8-bit images hold only 0 and 1, so they are almost black. If 1 is meant as "
            "white, multiply by 255, or pass floats with value_range=(0, 1)."
        )
    return images, None if labels is None else as_labels(labels)


def _classes(net: nn.Module, images: Tensor, labels: Tensor | None) -> int | None:
    """Check that ``labels`` suit the images and the network, and return the number of classes."""
    if labels is None:
        if getattr(net, "num_classes", None) is not None:
            raise ValueError("This network has num_classes. Pass labels, or build it without.")
        return None
    check_labels(labels, len(images), classes := count_classes(net, labels))
    if classes != 1:
        check_uses_labels(net, images[:1].to(next(net.parameters())) / 127.5 - 1)
    return classes


def train_flow(
    net: nn.Module,
    images: Images,
    labels: Tensor | None = None,
    *,
    value_range: ValueRange = None,
    steps: int = 900,
    batch_size: int = 32,
    lr: float = 0.02,
    seed: int = 0,
    loss: Callable[..., Tensor] = flow_loss,
    watch: Callable[[list[float]], object] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int = 200,
) -> list[float]:
    """Train ``net`` in place, on its own device, to carry noise to ``images``.

    Each step's batch, noise and times depend only on ``seed`` and the step's number. While other
    programs keep cores busy it uses fewer threads, which is faster but rounds differently. A run
    with a ``checkpoint`` never does, so on one CPU it repeats exactly, whether resumed or not.
    The network's mode and torch's global random state are left as they were.

    With labels, every eighth step hides them, so the network also learns the velocity of all the
    classes together. ``net.guidance`` is then set to 2, which :func:`sample` takes as its default.
    The run also sets ``net.image_shape``, and ``net.num_classes`` if that is missing.
    :func:`save` keeps all three.

    Args:
        net: A module with ``forward(x, t)``, or with ``forward(x, t, y=None)`` to use labels.
        images: uint8 ``(N, C, H, W)``, or any form that :func:`ref_stats` takes. The network sees
            them in 8 bits, on [−1, 1].
        labels: Class indices ``(N,)``, for a network that uses them. A ``DataLoader`` of
            ``(images, labels)`` brings its own, which are used if the network has ``num_classes``.
        value_range: The values of black and white. It is required if the pixels are floats.
        steps: The number of updates, over which the learning rate rises and falls.
        batch_size: The number of images in each.
        lr: The peak learning rate: Muon's for the hidden matrices, and Adam's for the rest.
        seed: Fixes the batches, the noise and the times; not the initial weights.
        loss: Your own :func:`flow_loss`, with the same arguments.
        watch: Called after every step with the losses so far.
        checkpoint: A file to save the run in, and to resume from if it exists.
        checkpoint_every: The number of steps between saves.

    Returns:
        The loss at every step.

    Example:
        >>> from labkit import UNet, load_mnist
        >>> images, labels = load_mnist("test")
        >>> len(train_flow(UNet(num_classes=10), images, labels, steps=2, batch_size=4))
        2
    """
    check_network(net)
    check_integers(1, steps=steps, batch_size=batch_size, checkpoint_every=checkpoint_every)
    check_integers(0, seed=seed)
    if not 0 < lr < math.inf:
        raise ValueError(f"lr must be positive and finite; got {lr}.")
    images, labels = _read(net, images, labels, value_range)
    classes, lr = _classes(net, images, labels), float(lr)
    like, updaters = next(net.parameters()), optimisers(net, lr)

    def loss_at(step: int) -> Tensor:
        with seeded(int(np.random.SeedSequence([seed, step]).generate_state(1)[0])):
            batch = torch.randint(len(images), (batch_size,))
            x1 = images[batch].contiguous().to(like) / 127.5 - 1  # never channels_last on MPS
            x0, t = torch.randn(x1.shape).to(like), draw_times(batch_size).to(like)
            if labels is not None and (step + 1) % HIDE_EVERY:
                return loss(net, x0, x1, t, labels[batch].to(like.device))
            with without_labels(net):
                return loss(net, x0, x1, t, None)

    def probe() -> float:
        with in_mode(net, training=False), torch.enable_grad():
            return loss_at(0).item()

    saved = None
    if checkpoint is not None:
        data = fingerprint([images] if labels is None else [images, labels])[:12]
        whole = {"steps": int(steps), "batch_size": int(batch_size), "seed": int(seed)}
        settings = whole | {"lr": lr, "data": data}
        saved = Checkpoint(Path(checkpoint).expanduser(), settings, net, updaters, probe)
    losses = saved.restore() if saved else []

    net.image_shape = tuple(images.shape[1:])  # type: ignore[assignment]
    if labels is not None:
        net.guidance = GUIDANCE  # type: ignore[assignment]
        if not hasattr(net, "num_classes"):
            net.num_classes = classes  # type: ignore[assignment]
            if not (counts := labels.bincount()).all():  # so that `sample` skips unseen classes
                net.class_counts = counts.tolist()  # type: ignore[assignment]

    todo = range(len(losses), steps)
    bar = progress_bar(todo, "flow", total=steps, initial=len(losses), unit="step")
    sharing = sharing_cores(active=like.is_cpu and not saved)
    with bar, in_mode(net, training=True), torch.enable_grad(), sharing as adjust_threads:
        for step in bar:
            adjust_threads()
            value = loss_at(step)
            net.zero_grad()
            value.backward()
            if not (value + nn.utils.clip_grad_norm_(net.parameters(), 1.0)).isfinite():
                raise ValueError(
                    f"The loss or its gradient is not finite at step {step + 1}. Check the "
                    f"network and the loss, or start again with an lr below {lr}."
                )
            for updater in updaters:
                updater.param_groups[0]["lr"] = lr * _rate((step + 0.5) / steps)
                updater.step()
            losses.append(value.item())
            bar.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)
            if saved and (len(losses) % checkpoint_every == 0 or len(losses) == steps):
                saved.save(losses)
            if watch:
                watch(losses)
    return losses
