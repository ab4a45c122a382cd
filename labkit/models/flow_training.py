"""Train a velocity field for a fixed number of steps. A run is repeatable, and can be resumed."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labkit.bars import progress_bar
from labkit.data.images import Images
from labkit.data.pairs import read_pairs
from labkit.data.pixels import ValueRange
from labkit.metrics.arrays import check_count
from labkit.models.calling import (
    GUIDANCE,
    apply_settings,
    as_labels,
    check_network,
    check_uses_labels,
    count_classes,
    without_labels,
)
from labkit.models.checkpoint import Checkpoint
from labkit.models.flow_matching import flow_loss
from labkit.models.optimiser import Optimiser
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


def _relative_error(net: nn.Module, x0: Tensor, x1: Tensor, t: Tensor, y: Tensor | None) -> Tensor:
    """The flow-matching loss, as a multiple of that of a network that answers 0."""
    return flow_loss(net, x0, x1, t, y) / (x1 - x0).square().mean()


def _failure(before: float, after: float, losses: list[float], lr: float) -> str | None:
    """What went wrong in a run, if anything, given its relative error ``before`` and ``after``."""
    peak = int(np.argmax(losses))
    exploded = losses[peak] > 5 * losses[0] > 0
    if after < (0.5 if exploded else 1.1):  # after an explosion, it may settle on a constant
        return None
    if exploded:
        cause = (
            f"The loss rose from {losses[0]:.3g} to {losses[peak]:.3g} at step {peak + 1}, so lr = "
            f"{lr:g} is probably too high. Build a new network, and try {min(lr / 10, 0.02):g}."
        )
    elif after < before:
        cause = f"It began at {before:.3g} times. Train for longer, or run labkit.diagnose on it."
    elif np.median(losses[len(losses) // 2 :]) < losses[0]:
        cause = "Yet the loss fell, so its target is probably not x1 − x0. Run labkit.diagnose."
    else:
        cause = f"The loss never settled, so lr = {lr:g} may be too high. Run labkit.diagnose too."
    return f"Training failed: the error ended at {after:.3g} times that of answering 0. {cause}"


def read_images(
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
    step: Callable[..., float | Tensor] | None = None,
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
    The run also sets ``net.image_shape``, ``net.class_counts``, and ``net.num_classes`` if that is
    missing. :func:`save` keeps them all.

    Args:
        net: A module with ``forward(x, t)``, or with ``forward(x, t, y=None)`` to use labels.
        images: uint8 ``(N, C, H, W)``, or any form that :func:`.ref_stats` takes. The network sees
            them in 8 bits, on [−1, 1].
        labels: Class indices ``(N,)``, for a network that uses them. A ``DataLoader`` of
            ``(images, labels)`` brings its own, which are used if the network has ``num_classes``.
        value_range: The values of black and white. It is required if the pixels are floats.
        steps: The number of updates, over which the learning rate rises and falls.
        batch_size: The number of images in each.
        lr: The peak learning rate: Muon's for the hidden matrices, and Adam's for the rest.
        seed: Fixes the batches, the noise and the times; not the initial weights.
        loss: Your own :func:`flow_loss`, with the same arguments.
        step: Your own ``training_step(net, optimiser, x1, y, p_drop)``, which then draws the noise
            and the times, hides the labels with probability ``p_drop``, and chooses the loss.
            It cannot be used with a ``checkpoint``.
        watch: Called after every step with the losses so far.
        checkpoint: A file to save the run in, and to resume from if it exists. Its weights then
            replace the network's, with a note on stderr.
        checkpoint_every: The number of steps between saves.

    Returns:
        The loss at every step.

    Warns:
        RuntimeWarning: If the network ends worse than one that answers 0. It names a likely cause.

    Example:
        >>> from labkit import UNet, load_mnist
        >>> images, labels = load_mnist("test")
        >>> len(train_flow(UNet(num_classes=10), images, labels, steps=2, batch_size=4))
        2
    """
    check_network(net)
    check_count(steps, "steps")
    check_count(batch_size, "batch_size")
    check_count(checkpoint_every, "checkpoint_every")
    check_count(seed, "seed", least=0)
    if not 0 < lr < math.inf:
        raise ValueError(f"lr must be positive and finite; got {lr}.")
    if step is not None and checkpoint is not None:
        raise ValueError(
            "A checkpoint cannot tell whether your step has changed since it was saved. Leave one "
            "of them out; a checkpoint does work with your own loss=."
        )
    images, labels = read_images(net, images, labels, value_range)
    classes, lr = _classes(net, images, labels), float(lr)
    like, optimiser = next(net.parameters()), Optimiser(net, lr)

    @contextmanager
    def batch_at(number: int) -> Iterator[tuple[Tensor, Tensor | None]]:
        """A step's images and labels, in a block whose random numbers are fixed too."""
        with seeded(int(np.random.SeedSequence([seed, number]).generate_state(1)[0])):
            batch = torch.randint(len(images), (batch_size,))
            x1 = images[batch].contiguous().to(like) / 127.5 - 1  # never channels_last on MPS
            yield x1, None if labels is None else labels[batch].to(like.device)

    def loss_at(number: int, loss: Callable[..., Tensor] = loss) -> Tensor:
        with batch_at(number) as (x1, y):
            x0, t = torch.randn(x1.shape).to(like), draw_times(batch_size).to(like)
            if y is not None and (number + 1) % HIDE_EVERY:
                return loss(net, x0, x1, t, y)
            with without_labels(net):
                return loss(net, x0, x1, t, None)

    def take_step(number: int) -> float:
        if step is not None:
            with batch_at(number) as (x1, y), without_labels(net):
                return float(step(net, optimiser, x1, y, 1 / HIDE_EVERY))
        value = loss_at(number)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        return value.item()

    def error() -> float:
        with suppress(TypeError, RuntimeError), in_mode(net, training=False), torch.no_grad():
            return loss_at(0, _relative_error).item()
        return 0  # with a loss of its own, a network need not be a velocity field at all

    def probe() -> float:
        with in_mode(net, training=False), torch.enable_grad():
            return loss_at(0).item()

    saved = None
    if checkpoint is not None:
        data = fingerprint([images] if labels is None else [images, labels])[:12]
        whole = {"steps": int(steps), "batch_size": int(batch_size), "seed": int(seed)}
        settings = whole | {"lr": lr, "data": data}
        saved = Checkpoint(Path(checkpoint).expanduser(), settings, net, optimiser.parts, probe)
    losses = saved.restore() if saved else []

    apply_settings(net, image_shape=images.shape[1:])
    if labels is not None:
        counts = labels.bincount().tolist()
        apply_settings(net, guidance=GUIDANCE, num_classes=classes, class_counts=counts)

    todo = range(len(losses), steps)
    bar = progress_bar(todo, "flow", total=steps, initial=len(losses), unit="step")
    sharing = sharing_cores(active=like.is_cpu and not saved)
    with bar, in_mode(net, training=True), torch.enable_grad(), sharing as adjust_threads:
        before = error()
        for number in bar:
            adjust_threads()
            optimiser.prepare(number, steps)
            losses.append(take_step(number))
            bar.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)
            if saved and (len(losses) % checkpoint_every == 0 or len(losses) == steps):
                saved.save(losses)
            if watch:
                watch(losses)
    if message := _failure(before, error(), losses, lr):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return losses
