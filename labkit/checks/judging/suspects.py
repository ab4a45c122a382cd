"""The expected side of a check: the right answers, and the mistakes that might explain a wrong one.

Each is a :class:`Suspect`, which can say what it does on a case. It runs the instructor's code, or
looks in the tables of a ``.checks.json`` file.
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
from labkit.checks.judging.sources import apply, define, scope_of, source_of
from labkit.checks.observing.observation import Observation, observe

FORMS_IN_PAIRS = 2  # how many forms of each mistake are paired, where the search would be slow


class Suspect(NamedTuple):
    """An answer that makes exactly these ``mistakes``, and what it does ``on`` a case."""

    mistakes: tuple[Mistake, ...]
    on: Callable[[Case], Observation]


class Lineup(NamedTuple):
    """An exercise's suspects: the right answers, and then the rest, from the fewest mistakes up."""

    right: list[Suspect]
    known: list[Suspect]
    mixed_arguments: list[Suspect]
    pairs: list[Suspect]
    triples: list[Suspect]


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


def rounds(exercise: Exercise) -> Iterator[Iterable[Suspect]]:
    """Yield the explanations to try, in rounds: single mistakes first, then combinations."""
    suspects = lineup(exercise)
    slips = {} if exercise.is_class else OF_ANY_RESULT
    yield suspects.known
    yield [_changed(suspects.right[0], slip) for slip in slips] + suspects.mixed_arguments
    yield suspects.pairs
    yield suspects.triples
    yield (_changed(suspect, slip) for suspect in suspects.known for slip in slips)


@cache
def lineup(exercise: Exercise) -> Lineup:
    """Return an exercise's suspects. None of them is compiled or run until it is asked."""
    if exercise.recorded:
        return exercise.recorded
    bases = [{}, *replacements(list(exercise.also_right))]
    known = [mistake for mistake in exercise.mistakes if mistake.forms]
    composable = [m for m in known if not any("like" in options for _, options in m.forms)]
    simple = [mistake for mistake in composable if len(mistake.forms) == 1]
    forms = FORMS_IN_PAIRS if exercise.is_class else None

    def committing(mistakes: list[Mistake], count: int, most: int | None = None) -> list[Suspect]:
        found = (
            _suspect(exercise, group, [(base, {}), *choice])
            for base in bases
            for group in combinations(mistakes, count)
            for choice in product(*(mistake.forms[:most] for mistake in group))
        )
        return [suspect for suspect in found if suspect]

    return Lineup(
        committing([], 0),
        committing(known, 1),
        [] if exercise.is_class else list(_mixed_arguments(exercise)),
        committing(composable, 2, forms),
        committing(simple, 3) if exercise.at_once > 2 else [],
    )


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


def _suspect(exercise: Exercise, group: tuple[Mistake, ...], forms: list[Any]) -> Suspect | None:
    if not (make := mistaken(exercise, forms)):
        return None

    @cache
    def on(case: Case) -> Observation:
        try:
            seen = observe(exercise, make(), case, brief=bool(group))
        except SyntaxError:  # two edits that each apply, but make no sense together
            return Observation()
        if len(group) == 1 and case.gradients is not None and seen.results:
            right = lineup(exercise).right[0].on(case)
            if agree(seen.results, right.results, case):  # only its gradients can tell it apart
                return observe(exercise, make(), case)
        return seen

    return Suspect(group, on)


def _changed(suspect: Suspect, slip: Mistake) -> Suspect:
    def on(case: Case) -> Observation:
        seen = suspect.on(case)
        changed = (np.asarray(OF_ANY_RESULT[slip](array)) for array in seen.results)
        return replace(seen, results=tuple(changed))

    return Suspect((*suspect.mistakes, slip), on)


def _mixed_arguments(exercise: Exercise) -> Iterator[Suspect]:
    """Yield the mistakes of swapping two arguments, and of using one in place of another."""
    formula = exercise.formula or exercise.reference

    def suspect(title: str, text: str, sources: dict[int, int]) -> Suspect:
        def answer(*args: Any) -> Any:
            return formula(*(args[sources.get(place, place)] for place in range(len(args))))

        on = cache(partial(observe, exercise, answer, brief=True))
        return Suspect((Mistake(title, text),), on)

    names = enumerate(inspect.signature(exercise.reference).parameters)
    for (i, a), (j, b) in product(names, repeat=2):
        if i < j:
            text = f"You have `{a}` and `{b}` in each other's places."
            yield suspect("arguments swapped", text, {i: j, j: i})
        if i != j:
            text = f"You use `{a}` where `{b}` belongs, so `{b}` has no effect on your result."
            yield suspect("argument unused", text, {j: i})
