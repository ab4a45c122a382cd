"""What a student calls: ``check``, ``reference`` and ``progress``."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from labkit.checks.exercise import Exercise
from labkit.checks.exercises import EXERCISES
from labkit.checks.faults import CheckFailed
from labkit.checks.notebook import in_notebook, say, shell
from labkit.checks.observing.student_code import silenced
from labkit.checks.records.checks_file import read_exercises
from labkit.checks.verdicts import Verdict, decide

#: Each exercise's latest verdict since the kernel started, with the answer that was judged.
latest: dict[str, Verdict] = {}
_ADVICE = {
    "not checked": "its check has not run since the kernel last started. Your code is not lost: "
    "run the notebook from the top, then this cell again.",
    "changed": "its cell has run again since its check. Run the check again.",
}


def check(name: str, answer: Any) -> None:
    """Judge an answer by its behaviour. Print one line if it is right; else say what is wrong.

    Random states, the default dtype and the gradient mode are left as they were.

    Args:
        name: The exercise: a key of ``labkit.checks.EXERCISES``, or an instructor's own from a
            ``.checks.json`` file in the working folder.
        answer: The function or class itself, not the result of calling it.

    Raises:
        CheckFailed: If the answer is not right.

    Example:
        >>> check("fid_1d", lambda mu_r, sd_r, mu_g, sd_g: (mu_r - mu_g) ** 2 + (sd_r - sd_g) ** 2)
        ✓ TODO 1 (fid_1d) passed.
    """
    __tracebackhide__ = True
    exercise = _find(name)
    if answer is exercise.reference and _state(exercise) == "passed":
        say(f"✓ {exercise.heading}: Your own has passed, and still counts. This is the reference.")
        return
    result = decide(exercise, answer)
    latest[name] = replace(result, scope=dict(_variables()))
    if result.state == "not yet":
        if in_notebook() and _explain_error not in shell().events.callbacks["post_run_cell"]:
            shell().events.register("post_run_cell", _explain_error)
        if result.arrays and in_notebook():
            from labkit.checks.hints.picture import show_difference  # Matplotlib loads slowly

            show_difference(*result.arrays)
        raise CheckFailed(result.message, result.mistake)
    say(f"{'✓' if result.state == 'passed' else '○'} {result.message}")


def verdict(name: str | Exercise, answer: Any) -> Verdict:
    """Judge an answer as :func:`check` does, but print nothing and remember nothing.

    Args:
        name: An exercise, or its name.
        answer: The function or class itself.

    Example:
        >>> import labkit
        >>> verdict("bpd", lambda *args: labkit.bpd(*args)).state
        'reference piece'
    """
    with silenced():
        return decide(name if isinstance(name, Exercise) else _find(name), answer)


def reference(name: str) -> Any:
    """Return the course's own answer to an exercise, so that a student who is stuck can go on.

    Example:
        >>> AdaGN = reference("adagn")
        TODO 3 (AdaGN): going on with the reference piece. It earns no marks, so come back to this.
    """
    exercise = _find(name)
    heading, own = exercise.heading, _variables().get(exercise.symbol)
    if exercise.reference is None:
        raise ValueError(f"{heading} has no reference piece: your instructor keeps the solution.")
    if own not in (None, exercise.reference) and _state(exercise) != "passed":
        with silenced():  # the marker judges the code that this call replaces, so do the same
            latest[name] = replace(decide(exercise, own, search=False), scope=dict(_variables()))
    if _state(exercise) == "passed":
        say(f"{heading}: here is the reference piece. Your own has passed, and still counts.")
    else:
        text = "going on with the reference piece. It earns no marks, so come back to this."
        latest[name] = Verdict("reference piece", f"{heading}: {text}", answer=exercise.reference)
        say(latest[name].message)
    return exercise.reference


def progress(*names: str) -> None:
    """Print how the latest check of each exercise went; with no names, of all of them.

    An exercise is ``passed``, ``not yet``, ``reference piece`` or ``not checked``. It is
    ``changed`` if its cell has run again since the check. It ``waits for`` an earlier TODO if its
    own code is right, but calls that TODO's wrong answer.

    Example:
        >>> _ = reference("bpd")  # doctest: +ELLIPSIS
        TODO 8 ...
        >>> progress("bpd")
        TODO 8  bpd  reference piece
        0 of 1 passed.
    """
    exercises = [_find(name) for name in names or read_exercises(Path()) or EXERCISES]
    states = [_state(exercise) for exercise in exercises]
    labels = max(len(exercise.label) for exercise in exercises)
    symbols = max(len(exercise.symbol) for exercise in exercises)
    for exercise, state in zip(exercises, states, strict=True):
        print(f"{exercise.label:<{labels}}  {exercise.symbol:<{symbols}}  {state}")
    print(f"{states.count('passed')} of {len(states)} passed.")
    for state in dict.fromkeys(states):
        if state in _ADVICE:
            say(f'"{state}": {_ADVICE[state]}')


def _known() -> Mapping[str, Exercise]:
    """Return labkit's exercises, and those of the working folder's ``.checks.json`` files."""
    return {**EXERCISES, **read_exercises(Path())}


def _find(name: str) -> Exercise:
    known = _known()
    if not isinstance(name, str) or name not in known:
        raise ValueError(
            f"Pass an exercise's name first: {', '.join(known)}. Got {name!r}. If it is your "
            "instructor's own, put the .checks.json file that came with the notebook beside it."
        )
    return known[name]


def _variables() -> dict[str, Any]:
    return getattr(shell(), "user_ns", {})


def _state(exercise: Exercise) -> str:
    if not (result := latest.get(exercise.name)):
        return "not checked"
    now = _variables().get(exercise.symbol)
    replaced = now is not result.answer and (now is None or now is not exercise.reference)
    if result.scope.get(exercise.symbol, False) is result.answer and replaced:
        return "changed"
    if exercise.earlier and result.mistake == f"fault in {exercise.earlier.label}":
        waits = f"waits for {exercise.earlier.label}"
        return f"right, but {waits}" if exercise.earlier.reference else waits
    return result.state


def _explain_error(cell: Any) -> None:
    """After a cell's NameError or NotImplementedError, list the TODOs that have not passed."""
    if not isinstance(getattr(cell, "error_in_exec", None), NameError | NotImplementedError):
        return
    waiting = [e for e in _known().values() if _state(e) == "not yet"]
    if waiting:
        names = ", ".join(exercise.heading for exercise in waiting)
        secret = all(exercise.reference is None for exercise in waiting)
        way_out = "" if secret else ", or uncomment the `reference` line above its check"
        say(
            f"Still to pass: {names}. This cell may need that work, or a cell above that failed "
            f"without it. Finish the TODO{way_out}. Then run the cells from there down."
        )
