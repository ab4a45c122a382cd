"""An instructor's own exercises: loading them, and writing the checks that students get."""

import re
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from labkit.checks import EXERCISES, Exercise
from labkit.checks.records.checks_file import to_json
from labkit.checks.records.shipping import secrets_of
from labkit.checks.records.vetting import vet, vetted_record
from labkit.course.cells import Cell
from labkit.course.locations import MODULE
from labkit.course.markers import CODE_PLACEHOLDER
from labkit.course.points import CHECK


def load_exercises(course: Path) -> dict[str, Exercise]:
    """Run a course's module, if it has one, and return the exercises among its variables."""
    module = course / MODULE
    if not module.is_file():
        return {}
    scope: dict[str, Any] = {"__name__": "__course__", "__file__": str(module)}
    found: dict[str, Exercise] = {}
    name = ""
    try:
        exec(compile(module.read_bytes(), module, "exec"), scope)
        values = [v for x in scope.values() for v in (x if isinstance(x, list | tuple) else [x])]
        for exercise in {id(v): v for v in values if isinstance(v, Exercise)}.values():
            name = f", exercise {exercise.name}"
            if exercise.name in found or not exercise.name.isidentifier():
                raise ValueError("its reference needs a `def`, with a name of its own.")
            found[exercise.name] = exercise
        for exercise in found.values():
            name = f", exercise {exercise.name}"
            vet(exercise, secrets_of(found.values()))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(module)]
        kind = f"{type(error).__name__}: " if lines or not name else ""
        raise ValueError(f"{module}{name}{''.join(lines[-1:])}: {kind}{error}") from None
    return found


def checks_file(cells: Sequence[Cell], own: Mapping[str, Exercise]) -> str:
    """Return the ``.checks.json`` for a student's copy with these cells; "" if it needs none."""
    code = [cell.source for cell in cells if cell.is_code]
    names = list(dict.fromkeys(CHECK.findall("\n".join(code))))
    if unknown := [name for name in names if name not in own and name not in EXERCISES]:
        raise ValueError(
            f"it checks {unknown[0]!r}, but no variable of {MODULE} is an exercise with that name."
        )
    for name, exercise in own.items():
        symbol, keyword = exercise.symbol, "class" if exercise.is_class else "def"
        defines = re.compile(rf"(?m)^({keyword} +{symbol}\b|{symbol} *=(?! *reference\())")
        homes = list(filter(defines.search, code))
        stubs = [source for source in homes if CODE_PLACEHOLDER in source]
        if name in names and (not stubs or stubs != homes):
            raise ValueError(
                f"it needs a `{keyword} {symbol}` whose solution is between ### BEGIN SOLUTION and "
                "### END SOLUTION, and no other definition of it."
            )
        if stubs and name not in names:
            raise ValueError(f'add a line that starts with check("{name}", {symbol}).')
    hidden = secrets_of(own.values())
    records = [vetted_record(own[name], hidden) for name in names if name in own]
    return to_json(records) if records else ""
