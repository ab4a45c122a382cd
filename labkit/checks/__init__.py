"""Checks that judge an answer by its behaviour, and name the mistake in it.

An :class:`Exercise` is a right answer, some cases, and the mistakes that people make. Every check
has the same three steps, which ``verdicts`` puts together: ``observing`` calls the answer on the
cases, ``judging`` compares what it did with the reference and with each mistake, and ``hints``
looks further into what is still unnamed. ``records`` carries observations between processes.
"""

from labkit.checks.exercise import Case, Exercise, Mistake, Subject
from labkit.checks.faults import CheckFailed
from labkit.checks.making import function_exercise, module_exercise
from labkit.checks.observing.layers import build, in_running_order, set_parameters
from labkit.checks.observing.stand_ins import Field
from labkit.checks.session import EXERCISES, check, latest, progress, reference, verdict
from labkit.checks.verdicts import Verdict

__all__ = [
    "EXERCISES",
    "Case",
    "CheckFailed",
    "Exercise",
    "Field",
    "Mistake",
    "Subject",
    "Verdict",
    "build",
    "check",
    "function_exercise",
    "in_running_order",
    "latest",
    "module_exercise",
    "progress",
    "reference",
    "set_parameters",
    "verdict",
]
