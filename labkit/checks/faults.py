"""What is wrong with an answer, and the mistakes that any exercise can meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from labkit.checks.exercise import Case, Mistake
from labkit.checks.notebook import wrapped


class CheckFailed(AssertionError):
    """An answer is not right yet. The message says what it does, and where to look.

    Attributes:
        mistake: The short title of the recognised mistake, or ``None``. The titles of several
            mistakes made at once are joined by ``"; "``.

    Example:
        >>> from labkit import check
        >>> try:
        ...     check("fid_1d", lambda mu_r, sd_r, mu_g, sd_g: (mu_r - mu_g) ** 2)
        ... except CheckFailed as failure:
        ...     failure.mistake
        'spread term missing'
    """

    def __init__(self, message: str, mistake: str | None = None) -> None:
        super().__init__(message)
        self.mistake = mistake

    def _render_traceback_(self) -> list[str]:
        """Have IPython show the message alone: the traceback is ours, and no help to a student."""
        return wrapped(f"✗ {self}")


@dataclass(frozen=True)
class Fault:
    """One thing wrong with an answer.

    Attributes:
        text: What the answer does, and why that is wrong.
        title: The title of the recognised mistake.
        evidence: Lines shown under the text: the student's line, or numbers side by side.
        slip: Whether results show that this explains what is wrong, so that it earns partial
            credit. A crash, for one, could hide anything.
        case: The case whose result or crash showed it.
        vague: Whether an edit that mends the answer would be a better explanation.
        arrays: The student's result and the expected one, if they are worth plotting.
    """

    text: str
    title: str | None = None
    evidence: str = ""
    slip: bool = False
    case: Case | None = None
    vague: bool = False
    arrays: tuple[Any, Any] | None = None


def made(mistake: Mistake, evidence: str = "", **details: Any) -> Fault:
    """Return the fault that reports ``mistake``."""
    return Fault(mistake.message, mistake.title, evidence, **details)


def summarise(faults: Sequence[Fault]) -> Fault:
    """Return one fault whose text and evidence hold those of all the ``faults``."""
    if len(faults) == 1:
        return faults[0]
    texts = (f"({number}) {fault.text.strip()}" for number, fault in enumerate(faults, 1))
    return replace(
        next((fault for fault in faults if fault.arrays), faults[0]),
        text=f"There are {len(faults)} things to mend. {' '.join(texts)}",
        evidence="\n".join(dict.fromkeys(fault.evidence for fault in faults if fault.evidence)),
    )


IN_PLACE = Mistake(
    "input changed in place",
    "Your code changes its input, which the caller still needs. Operations such as `-=`, "
    "`*=`, `x[...] =` and those ending in `_` write into the original: make a new array.",
)
NO_GRADIENT = Mistake(
    "gradient cut",
    "Your values are right, but gradients do not flow back through all of your code, so "
    "something before the cut would never learn. Look for `detach`, `no_grad`, `.data`, `.item()`, "
    "a trip through NumPy, or an operation done in place.",
)
UNSTEADY = Mistake(
    "result changes between calls",
    "Two calls on the same input give different results. Look for dropout or other random "
    "numbers, a layer made inside `forward`, or state kept between calls.",
)
CONSTANT = Mistake(
    "arguments ignored",
    "Your code returns the same thing whatever it is given. Compute it from the arguments.",
)
UNCHANGED = Mistake(
    "argument returned unchanged",
    "Your code returns one of its arguments as it came. Is the result assigned, and returned?",
)
STUB_LEFT = Mistake(
    "raise left in",
    "Your code still reaches the `raise NotImplementedError` quoted below. If you have written "
    "that part, delete the line, and check for a missing `return`. If not, write it there.",
)
NOT_A_MODULE = Mistake("wrong type", "Your class must be a subclass of `nn.Module`.")
UNREGISTERED = Mistake(
    "layers not registered",
    "Your module owns none of the layers that it needs, so an optimiser would have nothing to "
    "train. Make them in `__init__` and store them on `self`: not inside `forward`, and not in a "
    "plain list.",
)
FROZEN = Mistake(
    "parameters frozen",
    "Some of your parameters have `requires_grad` switched off, so they would never learn. A layer "
    "may start at zero, but it must stay trainable.",
)
#: The facts that observing can find in any exercise.
FACTS = [IN_PLACE, NO_GRADIENT, NOT_A_MODULE, UNREGISTERED, FROZEN]
#: Mistakes known by their exceptions.
CRASHES = [
    Mistake("truth of a tensor",
            "You use a tensor of several entries as one true or false. Reduce it with `any` or "
            "`all`; to ask whether an argument was given, compare it with None.",
            error=r"Boolean value of Tensor"),
    Mistake("super().__init__() missing",
            "Your class stores a layer before `nn.Module` has been set up to keep track of it. The "
            "parent's `__init__` must run first.",
            error=r"before Module\.__init__|no attribute '_(modules|parameters|backward_hooks)'"),
    Mistake("name not defined",
            "Your code uses a name that does not exist here. Check its spelling, whether it needs "
            "`self.`, and that the cell which imports or defines it has been run.",
            error=r"^NameError"),
    Mistake("^ for a power",
            "Your code uses `^` on real numbers. In Python that is exclusive or; a power is `**`.",
            error=r"for \^:|bitwise_xor"),
    Mistake("torch function on a plain number",
            "Your code hands a torch function something that is not a tensor. For Python numbers "
            "use `math`, and for NumPy arrays use `np`.",
            error=r"must be Tensor, not (int|float|numpy)"),
    Mistake("function for one number",
            "You give a whole tensor to a function that takes one number, as those of `math` do. "
            "Use torch's own, which also lets gradients through.",
            error=r"only one element tensors can be converted"),
    Mistake("torch's keyword on a NumPy array",
            "You use torch's `dim=` or `keepdim=` on a NumPy array. NumPy calls them `axis=` and "
            "`keepdims=`.",
            error=r"unexpected keyword argument '(dim|keepdim)'"),
    Mistake("layer class for a layer",
            "Your code uses a layer's class where it needs a layer. `nn.SiLU` is the class. Build "
            "the layer with `nn.SiLU()`, and give your tensor to that.",
            error=r"is not a Module subclass|must be Tensor, not (SiLU|Identity)|got \(SiLU,"),
]  # fmt: skip
