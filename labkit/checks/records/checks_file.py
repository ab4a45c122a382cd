"""A ``.checks.json`` file: exercises with their expected side as tables, and no solution."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from torch import Tensor

from labkit.checks.exercise import Exercise, Mistake
from labkit.checks.exercises import EXERCISES
from labkit.checks.judging.expected import Candidate, Candidates, candidates_of
from labkit.checks.observing.observation import Observation, draw, to_array
from labkit.checks.observing.student_code import Crash, isolated
from labkit.checks.records.encoding import decode, decode_observation, encode_observation
from labkit.checks.records.shipping import pack, pack_case, unpack, unpack_case

FORMAT = 2
SUFFIX = ".checks.json"
MAX_PAIRS_MB = 1  # combinations of mistakes are recorded until they take this much
_PLAIN = ("name", "label", "symbol", "where", "parts", "random", "is_class")
_CRASH = Crash("", "", False, False)  # an error's own text could quote the solution


def record(exercise: Exercise, secrets: Collection[Any] = ()) -> dict[str, Any]:
    """Return what a student's check needs of an exercise, with the code of none of ``secrets``."""
    cases, mistakes = draw(exercise), list(exercise.mistakes)
    tables: dict[str, list[Any]] = {kind: [] for kind in Candidates._fields}
    room = MAX_PAIRS_MB * 10**6
    with isolated():
        for kind, candidates in candidates_of(exercise)._asdict().items():
            for candidate in candidates:
                if len(candidate.mistakes) > 1 and room < 0:
                    break
                mistakes += [mistake for mistake in candidate.mistakes if mistake not in mistakes]
                seen = [encode_observation(_public(candidate.on(case))) for case in cases]
                tables[kind].append([[mistakes.index(m) for m in candidate.mistakes], seen])
                room -= len(json.dumps(seen)) if len(candidate.mistakes) > 1 else 0
    return {name: getattr(exercise, name) for name in _PLAIN} | {
        "uses": exercise.uses,
        "reference": pack(exercise.reference, secrets) if exercise.ship else None,
        "prepare": pack(exercise.prepare, secrets),
        "cases": [pack_case(case, secrets) for case in cases],
        "mistakes": [[mistake.title, mistake.message, mistake.error] for mistake in mistakes],
        "tables": tables,
    }


def from_records(records: Sequence[Mapping[str, Any]]) -> dict[str, Exercise]:
    """Return the exercises that :func:`record` described, by name."""
    by_name, found = {saved["name"]: saved for saved in records}, dict[str, Exercise]()

    def load(name: str) -> Exercise | None:
        if name in by_name and name not in found:
            found[name] = _from_record(by_name[name], load(by_name[name]["uses"]))
        return found.get(name, EXERCISES.get(name))

    return {name: exercise for name in by_name if (exercise := load(name))}


def to_json(records: Sequence[Mapping[str, Any]]) -> str:
    """Return the text of a notebook's ``.checks.json`` file."""
    return json.dumps({"labkit_checks": FORMAT, "exercises": records}) + "\n"


def read_records(folder: Path) -> list[dict[str, Any]]:
    """Return the records in a folder's ``.checks.json`` files."""
    paths = sorted(folder.glob(f"[!.]*{SUFFIX}"))
    return [saved for path in paths for saved in _read(path, path.read_bytes())[0]]


def read_exercises(folder: Path) -> dict[str, Exercise]:
    """Return the exercises in a folder's ``.checks.json`` files, by name."""
    paths = sorted(folder.glob(f"[!.]*{SUFFIX}"))
    return {k: v for path in paths for k, v in _read(path, path.read_bytes())[1].items()}


@lru_cache(maxsize=32)
def _read(path: Path, data: bytes) -> tuple[list[dict[str, Any]], dict[str, Exercise]]:
    try:
        saved = json.loads(data)
        if (version := saved["labkit_checks"]) not in (1, FORMAT):
            raise ValueError(f"it has format {version}, so upgrade labkit")
        records = [_from_format_1(one) if version == 1 else one for one in saved["exercises"]]
        return records, from_records(records)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"Cannot read {path} ({error}). Ask for a new copy.") from None


def _public(seen: Observation) -> Observation:
    layers = [["", kind, "", settings] for _, kind, _, settings in seen.layers]
    return replace(seen, crash=_CRASH if seen.crash else None, layers=layers)


def _from_record(saved: Mapping[str, Any], earlier: Exercise | None) -> Exercise:
    mistakes = [Mistake(*words) for words in saved["mistakes"]]
    titled = {mistake.title: mistake for mistake in mistakes}
    cases = [unpack_case(case) for case in saved["cases"]]
    for place, case in enumerate(cases):  # one object for each title, as in the exercise itself
        if case.exposes:
            exposes = titled.setdefault(case.exposes.title, case.exposes)
            cases[place] = replace(case, exposes=exposes)

    def candidate(places: list[int], table: list[Any]) -> Candidate:
        seen = [decode_observation(row) for row in table]  # the first draw's seeds are 0, 1, 2...
        return Candidate(tuple(mistakes[place] for place in places), lambda case: seen[case.seed])

    tables = {kind: [candidate(*row) for row in rows] for kind, rows in saved["tables"].items()}
    return Exercise(
        **{name: saved[name] for name in _PLAIN},
        reference=unpack(saved["reference"]),
        cases=lambda rng: cases,
        mistakes=mistakes,
        earlier=earlier,
        prepare=unpack(saved["prepare"]),
        recorded=Candidates(**tables),
    )


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held functions only, and of each candidate only its results."""

    def observation(data: Any) -> Observation:
        if (result := decode(data)) is None:
            return Observation(crash=_CRASH)
        things = result if isinstance(result, tuple) else [result]
        kinds = [str(x.dtype) if isinstance(x, Tensor) else "ndarray" for x in things]
        return Observation(tuple(map(to_array, things)), kinds)

    def table(results: list[Any]) -> list[Any]:
        return [encode_observation(observation(data)) for data in results]

    mistakes, count = old["mistakes"] + old["slips"], len(old["mistakes"])
    rows = [[[place], table(form)] for place, m in enumerate(mistakes) for form in m["results"]]
    for case in old["cases"]:
        case["exposes"] = case["exposes"] and pack(Mistake(*case["exposes"]))
    return old | dict.fromkeys(["uses", "reference", "prepare", "random", "is_class"]) | {
        "symbol": old["name"],
        "mistakes": [[m["title"], m["message"], m["error"]] for m in mistakes],
        "tables": dict.fromkeys(Candidates._fields, []) | {
            "right": [[[], table(old["results"])]],
            "known": [row for row in rows if row[0][0] < count],
            "mixed_arguments": [row for row in rows if row[0][0] >= count],
        },
    }  # fmt: skip
