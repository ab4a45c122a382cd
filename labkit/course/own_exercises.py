"""An instructor's own exercises: loading them, vetting them, and marking on further cases.

The module runs only in the marker's process. A student's process gets the recorded public cases
and the further cases' inputs, and sends back what the answer returned.
"""

import json
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from labkit.checks import EXERCISES, Case, Exercise, patience
from labkit.checks.calling import isolated
from labkit.checks.exercise import Fault
from labkit.checks.functions import FunctionJudge
from labkit.checks.recorded import Table, from_record, record, to_json
from labkit.checks.results import finite, to_arrays
from labkit.checks.suspects import bend
from labkit.checks.values import encode
from labkit.course.locations import MODULE
from labkit.course.points import CHECK
from labkit.marking.marks.credit import share
from labkit.marking.marks.results import Mark

DRAWS = 4  # how often an exercise's cases are drawn; students see only the first draw
MAX_RECORD_MB = 1  # of one exercise's public inputs and right results


class SecretExercise:
    """One exercise of the module. Making it raises ``ValueError`` if its cases are too weak.

    Attributes:
        record: What students get.
        cases: The public cases, and then the further ones.
    """

    def __init__(self, exercise: Exercise) -> None:
        if not isinstance(exercise.judge, FunctionJudge) or isinstance(exercise.reference, type):
            raise ValueError("only a function can be recorded. Make it with function_exercise.")
        self.exercise, self.formula_check = exercise, exercise.judge.formula_check
        draws = [exercise.judge.draw(seed) for seed in range(DRAWS)]
        self.cases = [case for draw in draws for case in draw if not case.simple]
        self.cases.sort(key=lambda case: bool(case.exposes))
        self.inputs = [encode(list(case.args)) for case in self.cases]
        if not self.cases:
            raise ValueError("it has no cases.")
        if len(json.dumps(self.inputs)) > DRAWS * MAX_RECORD_MB * 10**6:
            raise ValueError(f"its inputs take over {MAX_RECORD_MB} MB. Use smaller arrays.")
        with isolated(), patience.lasting(0):
            self._vet_reference(draws)
            self.record = record(exercise)
            if len(json.dumps(self.record["results"])) > MAX_RECORD_MB * 10**6:
                raise ValueError(f"its results take over {MAX_RECORD_MB} MB. Use smaller arrays.")
            self._vet_mistakes(draws[0])

    def confirm(self, mark: Mark) -> Mark:
        """Keep a pass, or a mistake's partial credit, only if it holds on the further cases."""
        if not (mark.passed or share(self.exercise.name, mark)):
            return mark
        with isolated(), patience.lasting(patience.SECONDS):
            try:
                answer = Table(self.cases, json.loads(mark.results))
                for case in (case for case in self.cases if not case.exposes):
                    if not finite(to_arrays(answer(*case.args), len(self.formula_check.parts))):
                        raise ValueError
                self.formula_check.run(answer, self.cases)
                holds = mark.passed
            except Fault as fault:
                holds = not mark.passed and fault.mistake == mark.mistake
            except Exception:  # the results come from the student's process, and may be anything
                holds = False
        if holds or not mark.passed:
            return replace(mark, mistake=mark.mistake if holds else None, results="")
        # No expected value is shown: a student who may submit again could hard-code it.
        message = (
            f"{self.exercise.label} ({self.exercise.symbol}): Your code is right on the cases that "
            "`check` tries, but not on the marker's, which are of the same kind with other "
            f"numbers. See {self.exercise.where}."
        )
        return Mark("wrong", message, source=mark.source)

    def _vet_reference(self, draws: list[list[Case]]) -> None:
        reference, count = self.exercise.reference, len(self.formula_check.parts)
        try:
            self.formula_check.run(reference, self.cases)
        except Fault as fault:
            hint = " If it returns several things, name them in parts=." * (count == 1)
            raise ValueError(
                f"the reference fails its own check. {fault.text}{hint}\n{fault.evidence}".strip()
            ) from None
        results = [[to_arrays(reference(*case.args), count) for case in draw] for draw in draws]
        if not all(finite(result) for draw in results for result in draw):
            raise ValueError("the reference returns NaN or infinity, which cannot be compared.")
        if all(encode(further) == encode(results[0]) for further in results[1:]):
            raise ValueError(
                "every draw of its cases has the same results, so a look-up table would earn full "
                "marks. Draw the inputs from `rng`."
            )

    def _vet_mistakes(self, public: list[Case]) -> None:
        """Hand each mistake to the check that students get, which must name it."""
        recorded = from_record(self.record)
        assert isinstance(recorded.judge, FunctionJudge)
        forms = [(mistake, form) for mistake in self.exercise.mistakes for form in mistake.variants]
        for mistake, form in forms:
            answer = partial(bend, self.formula_check.formula, form)
            try:
                recorded.judge(answer)
                problem = "cannot be told from the reference. Add a case on which they differ."
            except Fault as fault:
                if mistake.error or mistake.title in (fault.mistake or "").split("; "):
                    continue
                problem = f"is not recognised. The check says: {fault.text}\n{fault.evidence}"
                for other in (m for m in recorded.mistakes if m.title != mistake.title):
                    tables = [variant["like"] for variant in other.variants]
                    whole = [t for t in tables if all(r is not None for r in t.rows.values())]
                    alike = [replace(self.formula_check, formula=table) for table in whole]
                    if any(formula_check.passes(answer, public) for formula_check in alike):
                        problem = f"cannot be told from {other.title!r}. Add a case, or drop one."
            raise ValueError(f"the mistake {mistake.title!r} {problem}".strip())
        for mistake in self.exercise.mistakes:
            if not (mistake.variants or mistake.error or mistake in [c.exposes for c in public]):
                raise ValueError(f"the mistake {mistake.title!r} needs like=, a function.")


def load_exercises(course: Path) -> dict[str, SecretExercise]:
    """Run a course's module, and return the exercises among its variables, by name."""
    module = course / MODULE
    if not module.is_file():
        raise FileNotFoundError(f"{course} has no {MODULE}. Name a folder that new-course made.")
    scope: dict[str, Any] = {"__name__": "__course__", "__file__": str(module)}
    found: dict[str, SecretExercise] = {}
    name = ""
    try:
        exec(compile(module.read_bytes(), module, "exec"), scope)
        values = [v for x in scope.values() for v in (x if isinstance(x, list | tuple) else [x])]
        for exercise in {id(v): v for v in values if isinstance(v, Exercise)}.values():
            name = f", exercise {exercise.name}"
            if exercise.name in found or not exercise.name.isidentifier():
                raise ValueError("its reference needs a `def`, with a name of its own.")
            found[exercise.name] = SecretExercise(exercise)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(module)]
        kind = f"{type(error).__name__}: " if lines or not name else ""
        raise ValueError(f"{module}{name}{''.join(lines[-1:])}: {kind}{error}") from None
    return found


def checks_file(cells: Sequence[Any], secrets: Mapping[str, SecretExercise]) -> str:
    """Return the ``.checks.json`` for a student's copy with these cells; "" if it needs none."""
    code = [cell.source for cell in cells if cell.is_code]
    names = list(dict.fromkeys(CHECK.findall("\n".join(code))))
    if unknown := [name for name in names if name not in secrets and name not in EXERCISES]:
        raise ValueError(
            f"it checks {unknown[0]!r}, but no variable of {MODULE} is a function_exercise of a "
            "function with that name."
        )
    for name in secrets:
        homes = [source for source in code if re.search(rf"(?m)^(def +{name}\b|{name} *=)", source)]
        stubs = [source for source in homes if "# YOUR CODE HERE" in source]
        if name in names and (not stubs or stubs != homes):
            raise ValueError(
                f"it needs a `def {name}` whose solution is between ### BEGIN SOLUTION and "
                "### END SOLUTION, and no other definition of it."
            )
        if stubs and name not in names:
            raise ValueError(f'add a line that starts with check("{name}", {name}).')
    records = [secrets[name].record for name in names if name in secrets]
    return to_json(records) if records else ""
