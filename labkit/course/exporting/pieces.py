"""Which version of each answer is exported, and what stands in for a missing one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import labkit
from labkit.checks import Exercise, latest, verdict

NETWORK = ["sinusoidal_embedding", "conditioning", "adagn", "resblock", "unet"]
LAB = [*NETWORK, "feature_stats", "frechet_distance", "bpd"]

SKELETON = '''class UNetSkeleton(labkit.UNetSkeleton):
    """The layers that labkit provides, with the ResBlock and Conditioning above."""

    def __init__(self, in_channels=1, num_classes=None, widths=(16, 32, 64), cond_dim=64,
                 heads=4, groups=8, block=ResBlock, conditioning=Conditioning, patch_size=1):
        super().__init__(in_channels, num_classes, widths, cond_dim,
                         heads, groups, block, conditioning, patch_size)'''
_CONDITIONING = """class Conditioning(labkit.Conditioning):
    def forward(self, t, y=None):
        c = self.mlp(sinusoidal_embedding(t, self.dim))  # your ladder
        return c if y is None else c + self.label(y)"""
_RESBLOCK = """class ResBlock(labkit.ResBlock):
    def __init__(self, in_channels, out_channels, cond_dim, groups=8):
        super().__init__(in_channels, out_channels, cond_dim, groups)
        self.norm2 = AdaGN(out_channels, cond_dim, groups)  # your AdaGN"""


@dataclass
class Piece:
    """The answer to export for one TODO."""

    exercise: Exercise
    answer: Any = None  # the student's function or class, or None for the reference piece
    passed: bool = False
    scope: Mapping[str, Any] = field(default_factory=dict)  # the notebook's variables at its check
    notes: list[str] = field(default_factory=list)  # what the student should know of this choice
    lost: bool = False  # whether they wrote an answer that could not be exported


def choose(exercise: Exercise, variables: Mapping[str, Any]) -> Piece:
    """Return the newest answer that passes, else the student's attempt, else no answer."""
    checked, answer = latest.get(exercise.name), variables.get(exercise.symbol)
    if checked and (not callable(answer) or answer is exercise.reference):
        answer = checked.answer
    passed = checked if checked and checked.state == "passed" else None
    if passed and passed.answer is answer:
        return Piece(exercise, answer, True, passed.scope)
    if not callable(answer):
        return Piece(exercise, notes=["Its cell has not run, or stopped with an error."])
    now = verdict(exercise.name, answer)
    if passed and now.state != "passed":
        note = f"This is the version that passed its check; your latest {exercise.symbol} does not."
        return Piece(exercise, passed.answer, True, passed.scope, [note])
    if now.empty or answer in (exercise.reference, getattr(labkit, exercise.symbol)):
        return Piece(exercise, notes=["You skipped it."])
    return Piece(exercise, answer, now.state == "passed")


def stand_in(symbol: str, passed: list[str]) -> str:
    """Return code that defines labkit's piece. It calls the student's pieces that ``passed``."""
    if symbol == "Conditioning" and "sinusoidal_embedding" in passed:
        return _CONDITIONING
    if symbol == "ResBlock" and "AdaGN" in passed:
        return _RESBLOCK
    return f"{symbol} = labkit.{symbol}"
