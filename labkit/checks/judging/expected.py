"""The expected side of a check: the right answers, and the mistakes that might explain a wrong one.

Each is a :class:`Candidate`, which can say what it does on a case. It runs the instructor's code,
or looks in the tables of a ``.checks.json`` file.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from labkit.checks.exercise import Case, Exercise, Mistake, replacements
from labkit.checks.judging.differences import agree
from labkit.checks.judging.editing import apply, define, scope_of, source_of
from labkit.checks.observing.observation import Observation, observe

FORMS_IN_PAIRS = 2  # how many forms of each mistake are paired, where the search would be slow


class Candidate(NamedTuple):
    """An answer that makes exactly these ``mistakes``, and what it does ``on`` a case."""

    mistakes: tuple[Mistake, ...]
    on: Callable[[Case], Observation]


class Candidates(NamedTuple):
    """What an answer is compared with: the right answers, then from the fewest mistakes up."""

    right: list[Candidate]
    known: list[Candidate]
    mixed_arguments: list[Candidate]
    pairs: list[Candidate]
    triples: list[Candidate]


def _whole(title: str, what: str) -> Mistake:
    return Mistake(title, f"On every input, your result is {what}.")


NATURAL = "times the right one: use the natural logarithm"
#: Mistakes that change the whole result. Every function exercise recognises these.
OF_ANY_RESULT: dict[Mistake, Callable[[np.ndarray], Any]] = {
    _whole("wrong sign", "the right size with the wrong sign"): np.negative,
    _whole("sign dropped", "the absolute value of the right one, which can be negative"): np.abs,
    _whole("result exponentiated", "the exponential of the right one"): np.exp,
    _whole("result left as a logarithm", "the logarithm of the right one"): np.log,
    _whole("root of the result", "the square root of the right one"): lambda x: np.abs(x) ** 0.5,
    _whole("result squared", "the square of the right one"): np.square,
    _whole("result upside down", "1 divided by the right one"): lambda x: 1 / x,
    _whole("result transposed", "the transpose of the right one"): np.transpose,
    _whole("bits, not nats", f"1/ln 2 {NATURAL}"): lambda x: x / np.log(2),
    _whole("base 10, not nats", f"1/ln 10 {NATURAL}"): lambda x: x / np.log(10),
}


def rounds(exercise: Exercise) -> Iterator[Iterable[Candidate]]:
    """Yield the explanations to try, in rounds: single mistakes first, then combinations."""
    candidates = candidates_of(exercise)
    slips = {} if exercise.is_class else OF_ANY_RESULT
    yield candidates.known
    yield [_changed(candidates.right[0], slip) for slip in slips] + candidates.mixed_arguments
    yield candidates.pairs
    yield candidates.triples
    yield (_changed(candidate, slip) for candidate in candidates.known for slip in slips)


@cache
def right_answers(exercise: Exercise) -> list[Candidate]:
    """Return the reference, and its other right forms. A pass needs no other candidate."""
    return exercise.recorded.right if exercise.recorded else _committing(exercise, [], 0)


@cache
def candidates_of(exercise: Exercise) -> Candidates:
    """Return an exercise's candidates. None of them is compiled or run until it is asked."""
    if exercise.recorded:
        return exercise.recorded
    known = [mistake for mistake in exercise.mistakes if mistake.forms]
    composable = [m for m in known if not any("like" in options for _, options in m.forms)]
    simple = [mistake for mistake in composable if len(mistake.forms) == 1]
    return Candidates(
        right_answers(exercise),
        _committing(exercise, known, 1),
        [] if exercise.is_class else list(_mixed_arguments(exercise)),
        _committing(exercise, composable, 2, FORMS_IN_PAIRS if exercise.is_class else None),
        _committing(exercise, simple, 3) if exercise.at_once > 2 else [],
    )


def _committing(
    exercise: Exercise, mistakes: list[Mistake], count: int, most_forms: int | None = None
) -> list[Candidate]:
    found = (
        _candidate(exercise, group, [(base, {}), *choice])
        for base in [{}, *replacements(list(exercise.also_right))]
        for group in combinations(mistakes, count)
        for choice in product(*(mistake.forms[:most_forms] for mistake in group))
    )
    return [candidate for candidate in found if candidate]


def mistaken(exercise: Exercise, forms: Sequence[Any]) -> Callable[[], Any] | None:
    """Return a way to make the answer that has all these ``forms``; ``None`` if they clash."""
    options = {key: value for _, settings in forms for key, value in settings.items()}
    if len(options) < sum(len(settings) for _, settings in forms):
        return None
    formula = options.pop("like", exercise.formula or exercise.reference)
    edits = [edit for edit, _ in forms if edit]
    source = apply(source_of(formula), edits) if edits else ""
    if source is None:
        return None

    @cache
    def make() -> Any:
        answer = define(source, formula.__name__, scope_of(formula)) if source else formula
        return partial(answer, **options) if options else answer

    return make


def _candidate(
    exercise: Exercise, group: tuple[Mistake, ...], forms: list[Any]
) -> Candidate | None:
    if not (make := mistaken(exercise, forms)):
        return None

    @cache
    def on(case: Case) -> Observation:
        try:
            seen = observe(exercise, make(), case, brief=bool(group))
        except SyntaxError:  # two edits that each apply, but make no sense together
            return Observation()
        if len(group) == 1 and case.gradients is not None and seen.results:
            right = right_answers(exercise)[0].on(case)
            if agree(seen.results, right.results, case):  # only its gradients can tell it apart
                return observe(exercise, make(), case)
        return seen

    return Candidate(group, on)


def _changed(candidate: Candidate, slip: Mistake) -> Candidate:
    def on(case: Case) -> Observation:
        seen = candidate.on(case)
        changed = (np.asarray(OF_ANY_RESULT[slip](array)) for array in seen.results)
        return replace(seen, results=tuple(changed))

    return Candidate((*candidate.mistakes, slip), on)


def _mixed_arguments(exercise: Exercise) -> Iterator[Candidate]:
    """Yield the mistakes of swapping two arguments, and of using one in place of another."""
    formula = exercise.formula or exercise.reference

    def candidate(title: str, text: str, sources: dict[int, int]) -> Candidate:
        def answer(*args: Any) -> Any:
            return formula(*(args[sources.get(place, place)] for place in range(len(args))))

        on = cache(partial(observe, exercise, answer, brief=True))
        return Candidate((Mistake(title, text),), on)

    names = enumerate(inspect.signature(exercise.reference).parameters)
    for (i, a), (j, b) in product(names, repeat=2):
        if i < j:
            text = f"You have `{a}` and `{b}` in each other's places."
            yield candidate("arguments swapped", text, {i: j, j: i})
        if i != j:
            text = f"You use `{a}` where `{b}` belongs, so `{b}` has no effect on your result."
            yield candidate("argument unused", text, {j: i})
