"""Say whether two observations agree, and how they differ."""

from collections.abc import Sequence

import numpy as np

from labkit.checks.exercise import Case, Mistake
from labkit.checks.faults import Fault
from labkit.checks.observing.layers import SETTINGS
from labkit.checks.observing.observation import Arrays, Observation


def wrong_type(yours: Observation, expected: Observation) -> Fault | None:
    """Return a fault if a result is None, is not numbers, or has the wrong type or dtype."""
    wanted = expected.kinds[0] if expected.kinds else ""
    if "NoneType" in yours.kinds:
        text = "Your code returns None instead of a result. Is a `return` missing?"
        return Fault(text, "nothing returned")
    wanted_kinds = [*expected.kinds, *[wanted] * len(yours.kinds)]
    for kind, wanted in zip(yours.kinds, wanted_kinds, strict=False):
        if wanted.startswith("torch.") and not kind.startswith("torch."):
            text = f"returns a value of type {kind} where the network needs a torch tensor"
            return Fault(f"Your code {text}.", "wrong type")
        if wanted.startswith("torch.") and kind != wanted and kind not in expected.kinds:
            return Fault(
                f"Given {wanted}, your code returns {kind}, which the next layer would refuse. "
                "Keep the dtype of the input; NumPy's arrays are float64.",
                "wrong dtype",
            )
    if yours.kinds and not yours.results:
        text = f"Your code returns a value of type {yours.kinds[0]} in place of numbers."
        return Fault(text, "wrong type")
    return None


def gradients_agree(yours: Arrays | None, expected: Arrays | None) -> bool:
    """Whether the gradients match, to 2%, for each result through which the reference sends any."""
    if not expected or not yours:
        return not expected
    ends = np.cumsum([gradient.shape[1] for gradient in expected])[:-1]
    ours, theirs = np.hstack(expected), np.hstack(yours)  # one of ours may be two of theirs
    if ours.shape != theirs.shape:
        return False
    return all(
        np.linalg.norm(a - b) <= 0.02 * np.linalg.norm(b) + 1e-4 * np.linalg.norm(wanted)
        for sent, wanted in zip(theirs, ours, strict=True)
        for a, b in zip(np.split(sent, ends), np.split(wanted, ends), strict=True)
        if wanted.any()
    )


def odd_layer(yours: Observation, expected: Sequence[Observation]) -> Fault | None:
    """Return a fault if a module has a kind of layer, or a setting, that the reference lacks."""
    for name, kind, description, settings in yours.layers:
        peers = [layer[3] for seen in expected for layer in seen.layers if layer[1] == kind]
        evidence = f"{name}: {description}"
        if not peers and kind not in ("SiLU", "Identity"):
            text = f"`{name}` is a {kind} layer, and this piece has no such layer."
            return Fault(text, "layer that does not belong", evidence)
        for setting, value, *usual in zip(SETTINGS, settings, *peers, strict=True):
            harmless = setting == "eps" and value != "None" and float(value) <= 1e-4
            if usual and value not in usual and not harmless:
                text = f"`{name}` is built with `{setting}={value}`, where the default is right."
                return Fault(text, "wrong layer setting", evidence)
    return None


def agree(yours: Arrays, expected: Arrays, case: Case) -> bool:
    """Whether two results are the same, within the tolerance of ``case``."""
    return len(yours) == len(expected) and all(
        _close(a, b, case) for a, b in zip(yours, expected, strict=True)
    )


def _close(yours: np.ndarray, expected: np.ndarray, case: Case) -> bool:
    if yours.shape != expected.shape or np.iscomplexobj(yours) != np.iscomplexobj(expected):
        return False
    size = np.abs(expected).max(initial=0)
    allowed = case.tolerance * (max(size, case.scale or 0) or 1)
    return bool(np.isfinite(size) and np.abs(yours - expected).max(initial=0) <= allowed)


def describe(case: Case, yours: Arrays, expected: Arrays, parts: Sequence[str]) -> Fault:
    """Say how ``yours`` differs: in being finite, count, shape, being real, symmetry, or value."""
    if not all(np.isfinite(array).all() for array in yours):
        return Fault(
            f"For {case.about}, your result holds NaN or infinity. Look for a division by zero, an "
            "overflow, or the root or logarithm of a number that is not positive.",
            evidence=side_by_side(yours[0], expected[0]),
        )
    if len(yours) != len(expected):
        return Fault(
            f"Your code must return {len(parts)} things, ({', '.join(parts)}); "
            f"it returns {len(yours)}.",
            "wrong number of results",
        )
    part, a, b = next(
        row for row in zip(parts, yours, expected, strict=True) if not _close(*row[1:], case)
    )
    start = f"For {case.about}, your {part}"
    if a.shape != b.shape:
        hint = " It is the transpose of the expected one." if _close(a.T, b, case) else ""
        return Fault(f"{start} has the wrong shape.{hint}", evidence=_beside(_shape(a), _shape(b)))
    if np.iscomplexobj(a):
        return Fault(
            f"{start} is complex, and it must be real.", "complex result", side_by_side(a, b)
        )
    lopsided = b.ndim == 2 and _close(b.T, b, case) and not _close(a.T, a, case)
    fault = "should be symmetric, and is not" if lopsided else "came out as shown below"
    picture = (a, b) if a.ndim > 1 else None
    return Fault(f"{start} {fault}.", evidence=side_by_side(a, b), arrays=picture)


def find_pattern(pairs: Sequence[tuple[Arrays, Arrays]]) -> Mistake | None:
    """Return a mistake if every result is off by the same sign, factor or offset."""
    if any([a.shape for a in yours] != [b.shape for b in expected] for yours, expected in pairs):
        return None
    for part in range(len(pairs[0][1])):
        a, b = (np.concatenate([pair[i][part].ravel().real for pair in pairs]) for i in (0, 1))
        slack = 1e-3 * np.abs(a - b).max()
        if len(a) < 3 or not np.isfinite(slack) or np.allclose(a, b, rtol=1e-4, atol=1e-5):
            continue
        factor, offset = a @ b / (b @ b), (a - b).mean()
        if np.abs(a + b).max() <= slack:
            return Mistake("wrong sign", "Your result has the right size and the wrong sign.")
        if np.abs(a - factor * b).max() < min(slack, 1e-3 * np.abs(a).max()):
            text = f"is {factor:.4g} times the right one: a factor is missing, or one too many"
            return Mistake("wrong factor", f"On every input, your result {text}.")
        if np.abs(a - b - offset).max() < min(slack, 1e-3 * np.ptp(b)):
            text = f"is off by {offset:.4g}: a constant term is missing, or one too many"
            return Mistake("constant offset", f"On every input, your result {text}.")
    return None


def side_by_side(yours: np.ndarray, expected: np.ndarray) -> str:
    """Show a few numbers of both arrays, from the first place where they differ much."""
    if yours.shape != expected.shape:
        return _beside(_shape(yours), _shape(expected))
    if not yours.ndim:
        return _beside(f"{yours.item():.7g}", f"{expected.item():.7g}")
    gap = np.nan_to_num(np.abs(yours - expected), nan=np.inf)
    *row, column = (int(i) for i in np.argwhere(gap >= gap.max() / 10)[0])
    start = max(0, min(column, yours.shape[-1] - 4))
    window = slice(start, min(start + 4, yours.shape[-1]))
    shown = (
        "".join(f"{x:>12.5g}" for x in array[tuple(row)][window]) for array in (yours, expected)
    )
    index = ", ".join([*map(str, row), f"{window.start}:{window.stop}"])
    return f"at [{index}]\n{_beside(*shown)}"


def _shape(array: np.ndarray) -> str:
    return f"shape {array.shape}" if array.ndim else "a single number"


def _beside(yours: str, expected: str) -> str:
    return f"yours:    {yours}\nexpected: {expected}"
