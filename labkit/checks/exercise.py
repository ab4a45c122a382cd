"""The parts of an exercise: its cases, its known mistakes, and how an answer is called."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

Replacements = Mapping[str, str]
Edit = tuple[str, str | list[str]] | Replacements


class Mistake:
    """A mistake that people make.

    A mistake with only a title and a message is reported by a case that ``exposes`` it, or by a
    :class:`Subject`'s fact of that title.

    Args:
        title: A few words, for an instructor's summary.
        message: What the answer does, and why that is wrong. Never the solution.
        error: A regular expression, for a mistake known by the exception that it causes. If it is
            ``"result changes between calls"``, the mistake is reported in place of that one.
        edit: What a student would change in the right answer's source: ``(old, new)``, where
            ``old`` occurs exactly once, or ``{old: new, ...}`` for several changes together. A list
            of edits, or of ``new`` texts, means any one of them.
        options: Where an edit would be awkward, keywords that make the exercise's ``formula``
            commit the mistake; a list means any one of its values. Or ``like=``, a whole function
            that makes the mistake, which is never recognised together with another.

    Example:
        >>> Mistake("divisor n", "That is too small on average.", edit=("n - 1", "n")).title
        'divisor n'
    """

    def __init__(
        self,
        title: str,
        message: str,
        error: str | None = None,
        edit: Edit | Sequence[Edit] | None = None,
        **options: Any,
    ) -> None:
        self.title, self.message, self.error = title, message, error
        choices = [_listed(value) for value in options.values()]
        settings = [dict(zip(options, row, strict=True)) for row in product(*choices)]
        edits = replacements(edit) if edit else [{}]
        # Each way to make the mistake: the changes to the source, and the formula's keywords.
        self.forms = [form for form in product(edits, settings) if any(form)]


def replacements(edits: Edit | Sequence[Edit]) -> list[Replacements]:
    """Spell out each alternative of a mistake's ``edit`` as a mapping from old text to new."""
    found: list[Replacements] = []
    for edit in _listed(edits):
        found += [edit] if isinstance(edit, Mapping) else [{edit[0]: x} for x in _listed(edit[1])]
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True, eq=False)
class Case:
    """One input to try.

    Attributes:
        about: The input in words, to follow "For", such as ``"t = 0"``.
        args: The arguments; for a module, those of ``forward``.
        tolerance: The error allowed, as a fraction of ``scale``.
        scale: The size of the numbers involved; by default, of the largest expected one.
        exposes: The mistake to report if this is the first case that an answer fails.
        simple: If true, the case never decides whether an answer passes. It is used to tell the
            student which easy inputs work, so list such cases from the simplest up.
        init: For a module, the constructor's arguments.
        gradients: The positions of the arguments whose gradients are compared. That of a network
            stands for its parameters. A module exercise always compares its own parameters' too.
        refused: If true, the answer must raise a ``ValueError`` or a ``TypeError``, or fail an
            ``assert``. If it does not, it has made the mistake that the case ``exposes``.
        clue: If true, the case never decides whether an answer passes, but helps to tell mistakes
            apart. If it ``exposes`` a mistake, it is enough to recognise that one.
        seed: For parameters and random draws. The check sets it.

    Example:
        >>> Case("three numbers", ([1.0, 2.0, 6.0],)).tolerance
        0.0001
    """

    about: str
    args: tuple[Any, ...]
    tolerance: float = 1e-4
    scale: float | None = None
    exposes: Mistake | None = None
    simple: bool = False
    _: KW_ONLY
    init: tuple[Any, ...] = ()
    gradients: Sequence[int] | None = None
    refused: bool = False
    clue: bool = False
    seed: int = 0

    @property
    def decides(self) -> bool:
        """Whether an answer must be right on this case to pass."""
        return not (self.simple or self.clue)


class Subject(NamedTuple):
    """An answer made ready for one case: what an exercise's ``prepare(answer, case)`` returns.

    Attributes:
        call: What is called on the case's arguments; ``None`` if the facts leave nothing to call.
        parameters: The tensors whose gradients are compared, in an order that any answer shares.
        facts: Plain values that must equal the reference's. One that is named by a mistake's
            title reports that mistake if it is true; if it is a string, it is shown as evidence.

    Example:
        >>> def prepare(answer, case):
        ...     module = build(answer, case)
        ...     return Subject(module, facts={"not zeroed": bool(module.weight.any())})
    """

    call: Callable[..., Any] | None
    parameters: Sequence[Tensor] = ()
    facts: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Exercise:
    """One TODO. :func:`function_exercise` and :func:`module_exercise` make one.

    Attributes:
        name: What to pass to :func:`check`.
        label: What the notebook calls it, such as ``"TODO 3"``.
        symbol: The function or class that the student defines.
        reference: The right answer; ``None`` on a student's machine if the instructor keeps it.
        where: What to reread after a failure, such as ``"Equation 7 of the lecture"``.
        cases: Makes the inputs to try, from a seeded generator.
        mistakes: The known mistakes.
        formula: What the mistakes' edits and options apply to, if that is not ``reference``.
        parts: The names of the things returned.
        at_once: How many known mistakes to look for in one answer, 2 or 3.
        also_right: Edits that give other right answers, whose results differ from the reference's.
        earlier: An earlier exercise whose answer this one calls.
        random: Whether the answer draws random numbers from torch. It then gets the reference's
            draws of each kind (uniform, normal and so on), whichever kind it asks for first.
        ship: Whether an instructor's students get the reference's code, as a piece to go on with.
        prepare: Turns an answer and a case into a :class:`Subject`. A function needs none.
        is_class: Whether the answer is a class.
        recorded: For an exercise read from a ``.checks.json`` file, the expected observations.

    Example:
        >>> from labkit.checks import EXERCISES
        >>> EXERCISES["adagn"].heading, EXERCISES["resblock"].uses
        ('TODO 3 (AdaGN)', 'adagn')
    """

    name: str
    label: str
    symbol: str
    reference: Any
    where: str
    cases: Callable[[np.random.Generator], Iterable[Case]]
    mistakes: Sequence[Mistake] = ()
    formula: Any = None
    parts: Sequence[str] = ("result",)
    at_once: int = 2
    also_right: Sequence[Edit] = ()
    earlier: "Exercise | None" = None
    random: bool = False
    ship: bool = False
    prepare: Callable[[Any, Case], Subject] | None = None
    is_class: bool = False
    recorded: Any = None

    @property
    def heading(self) -> str:
        """How messages refer to it."""
        return f"{self.label} ({self.symbol})"

    @property
    def uses(self) -> str | None:
        """The name of the earlier exercise whose answer this one calls."""
        return self.earlier.name if self.earlier else None
