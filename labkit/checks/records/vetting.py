"""Check an exercise itself: that its cases pass the reference, and tell its mistakes apart."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from labkit.checks.exercise import Exercise, Mistake, replacements
from labkit.checks.faults import summarise
from labkit.checks.judging.compare import Comparison, judge
from labkit.checks.judging.differences import agree
from labkit.checks.judging.editing import source_of
from labkit.checks.judging.expected import candidates_of, mistaken
from labkit.checks.observing.observation import draw, observe, prepare, run
from labkit.checks.observing.student_code import isolated
from labkit.checks.records.checks_file import from_records, record
from labkit.checks.records.encoding import encode, encode_observation
from labkit.checks.records.evidence import further_cases
from labkit.checks.records.shipping import pack_case

MAX_RECORD_MB = 1  # of one exercise's public inputs, and of its right results


def vet(exercise: Exercise, secrets: Collection[Any] = ()) -> None:
    """Raise ``ValueError`` or ``TypeError``, saying what to change, unless it can be handed out."""
    if not any(case.decides for case in draw(exercise)):
        raise ValueError("it has no cases.")
    inputs = [pack_case(case, secrets) for case in draw(exercise)]
    if len(json.dumps(inputs)) > MAX_RECORD_MB * 10**6:
        raise ValueError(f"its inputs take over {MAX_RECORD_MB} MB. Use smaller arrays.")
    with isolated():
        _vet_edits(exercise)
        _vet_reference(exercise)
        problems = (problem_with(exercise, mistake) for mistake in exercise.mistakes)
        if problem := next(filter(None, problems), None):
            raise ValueError(problem)


def vetted_record(exercise: Exercise, secrets: Collection[Any]) -> dict[str, Any]:
    """Return an exercise's record, or raise ``ValueError`` if the reference would fail it."""
    saved = json.loads(json.dumps(record(exercise, secrets)))
    theirs = from_records([saved])[exercise.name]
    with isolated():
        seen = {case: observe(theirs, exercise.reference, case) for case in draw(theirs)}
        if faults := judge(theirs, seen, search=False):
            said = summarise(faults)
            raise ValueError(
                f"{exercise.symbol} fails the students' copy of its check. {said.text}\n"
                f"{said.evidence}"
            )
    return saved


def problem_with(exercise: Exercise, mistake: Mistake) -> str | None:
    """Hand each form of a mistake to the check, which must name it. Say where it does not."""
    cases, start = draw(exercise), f"the mistake {mistake.title!r}"
    exposed = any(case.exposes is mistake for case in cases)
    if not (mistake.forms or mistake.error or exposed or exercise.prepare):
        return f"{start} needs like=, a function, or edit=, a change to the reference."
    for form in mistake.forms:
        make = mistaken(exercise, [form])
        assert make
        seen = {case: observe(exercise, make(), case) for case in cases}
        faults, which = judge(exercise, seen), f" Its edit is {form[0]}." if form[0] else ""
        if not faults:
            return f"{start} cannot be told from the reference. Add a case that does.{which}"
        if [fault.title for fault in faults] == [mistake.title]:
            continue
        comparison = Comparison(exercise, seen, search=True)
        for other in candidates_of(exercise).known:
            alike = all(comparison.fits(other, case) for case in comparison.deciding)
            if alike and other.mistakes != (mistake,) and any(o.results for o in seen.values()):
                title = other.mistakes[0].title
                return f"{start} cannot be told from {title!r}. Add a case, or drop one.{which}"
        said = summarise(faults)
        return f"{start} is not recognised.{which} The check says: {said.text}\n{said.evidence}"
    return None


def _vet_edits(exercise: Exercise) -> None:
    edits = [(f"the mistake {m.title!r}", edit) for m in exercise.mistakes for edit, _ in m.forms]
    edits += [("also_right", edit) for edit in replacements(list(exercise.also_right))]
    for owner, edit in (pair for pair in edits if pair[1]):
        source = source_of(exercise.formula or exercise.reference)
        for old, new in edit.items():
            if (count := source.count(old)) != 1:
                raise ValueError(f"{owner} edits {old!r}, which occurs {count} times, not once.")
            source = source.replace(old, new)
        try:
            compile(source, "", "exec")
        except SyntaxError as error:
            raise ValueError(f"{owner} makes a syntax error: {error.text}".strip()) from None


def _vet_reference(exercise: Exercise) -> None:
    results = []
    for cases in (draw(exercise), further_cases(exercise)):
        seen = {case: observe(exercise, exercise.reference, case) for case in cases if case.decides}
        for case, got in seen.items():
            if got.crash and not case.refused:
                raise ValueError(f"the reference fails on {case.about}.\n{got.crash.evidence}")
            if got.results and not got.finite:
                raise ValueError("the reference returns NaN or infinity, which cannot be compared.")
        if faults := judge(exercise, seen, search=False):
            said, one = summarise(faults), len(exercise.parts) == 1
            hint = " If it returns several things, name them in parts=." if one else ""
            raise ValueError(f"the reference fails its own check. {said.text}{hint}")
        if len(json.dumps([*map(encode_observation, seen.values())])) > MAX_RECORD_MB * 10**6:
            raise ValueError(f"its results take over {MAX_RECORD_MB} MB. Use smaller arrays.")
        results.append([encode(got.results) for got in seen.values()])
    if results[0] == results[1] and any(got.results for got in seen.values()):
        raise ValueError(
            "every draw of its cases has the same results, so a look-up table would earn full "
            "marks. Draw the inputs from `rng`."
        )
    for case in (case for case in draw(exercise) if case.decides and not exercise.random):
        subject = prepare(exercise, exercise.reference, case)
        first, second = (run(exercise, subject, replace(case, seed=k)).results for k in (0, 1))
        if not agree(first, second, case):
            raise ValueError("the reference draws random numbers. Pass random=True; use torch's.")
