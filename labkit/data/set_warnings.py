"""Warnings that a score may mislead, called doubts. They are shown, and kept in the result."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from tqdm import tqdm

_OURS = ("labkit.harness", "labkit.data")
_collected: ContextVar[list[str] | None] = ContextVar("doubts", default=None)


class Doubt(UserWarning):
    """The category of the warnings that say why a score may mislead.

    A result keeps their texts in ``.warnings``, even when they are silenced.

    Example:
        >>> from labkit import fid, load_mnist, ref_stats
        >>> images = load_mnist("test")[0][:100]
        >>> with warnings.catch_warnings(action="ignore", category=Doubt):
        ...     score = fid(images, ref_stats(images))
        >>> score.warnings[0].split(".")[0]
        'These images are the reference itself'
    """


def doubt(*messages: str) -> None:
    """Warn, unless inside :func:`collecting`. A message's first sentence must name the cause."""
    if (collected := _collected.get()) is not None:
        collected.extend(messages)
        return
    level = 1  # the warning points at the user's own line
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, Doubt, stacklevel=level)


@contextmanager
def collecting(doubts: list[str]) -> Iterator[None]:
    """Within this block, doubts are added to ``doubts`` and not shown."""
    token = _collected.set(doubts)
    try:
        yield
    finally:
        _collected.reset(token)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """For commands: show each warning as one line, without Python's file names and source."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: tqdm.write(
            f"labkit: warning: {message}", file=sys.stderr
        )
        yield
