"""Find the faults in an answer's observations. The notebook and the marker both use this."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor

from labkit.checks import faults
from labkit.checks.exercise import Case, Exercise, Mistake
from labkit.checks.faults import Fault, made
from labkit.checks.judging import differences
from labkit.checks.judging.expected import (
    OF_ANY_RESULT,
    Candidate,
    candidates_of,
    right_answers,
    rounds,
)
from labkit.checks.observing.observation import Observation, to_array


def judge(exercise: Exercise, seen: Mapping[Case, Observation], search: bool = True) -> list[Fault]:
    """Return what is wrong, or an empty list. Without ``search``, try no known mistake."""
    return Comparison(exercise, seen, search).faults()


class Comparison:
    """An answer's observations, beside those of the right answer that it is closest to."""

    def __init__(self, exercise: Exercise, seen: Mapping[Case, Observation], search: bool) -> None:
        self.exercise, self.seen, self.search = exercise, seen, search
        self.titled = {mistake.title: mistake for mistake in (*faults.FACTS, *exercise.mistakes)}
        self.ran = [c for c, got in seen.items() if (got.kinds or got.crash) and not c.refused]
        self.deciding = [case for case in self.ran if case.decides]
        self.right = max(
            right_answers(exercise), key=lambda s: sum(self.fits(s, c) for c in self.deciding)
        )

    def faults(self) -> list[Fault]:
        """Return one fault for each title, in the order of the cases that show them."""
        found = list(self._in_facts())
        if all(fault.slip for fault in found):  # else some case had no result to compare
            found += [*self._in_results(), *self._in_refusals()]
        places = {case: place for place, case in enumerate(self.seen)}
        found.sort(key=lambda fault: places.get(fault.case, 0))  # type: ignore[arg-type]
        distinct: dict[str | None, Fault] = {}
        for fault in found or self._in_gradients():
            # A crash that follows another fault is most likely its consequence.
            if fault.title or not (distinct and fault.case and self.seen[fault.case].crash):
                distinct.setdefault(fault.title, fault)
        return list(distinct.values())

    def fits(self, candidate: Candidate, case: Case) -> bool:
        """Whether a candidate does on a case what the answer did."""
        yours, theirs = self.seen[case], candidate.on(case)
        if yours.crash or theirs.crash:
            return bool(yours.crash and theirs.crash)
        if self._plain_facts(yours) != self._plain_facts(theirs):
            return False
        both_spoilt = yours.results and theirs.results and not (yours.finite or theirs.finite)
        return bool(both_spoilt) or differences.agree(yours.results, theirs.results, case)

    def _plain_facts(self, seen: Observation) -> dict[str, object]:
        return {name: value for name, value in seen.facts.items() if name not in self.titled}

    def _in_facts(self) -> Iterator[Fault]:
        for case, got in self.seen.items():
            expected = self.right.on(case) if case.decides else got
            for title, value in got.facts.items():
                if title in self.titled and value and not expected.facts.get(title):
                    evidence = value if isinstance(value, str) else ""
                    ran = bool(got.kinds or got.crash or not expected.kinds)
                    yield made(self.titled[title], evidence, slip=ran, case=case)
            silent = not (got.kinds or got.crash or any(map(got.facts.get, self.titled)))
            if silent and expected.kinds:
                yield Fault(f"For {case.about}, your code gives no result.", case=case)

    def _in_refusals(self) -> Iterator[Fault]:
        anyway = {crash.summary for case in self.deciding if (crash := self.seen[case].crash)}
        for case, got in self.seen.items():
            if case.refused and not (got.crash and (got.crash.refusal or anyway)):
                text = f"Your code must refuse {case.about}, with a ValueError or an `assert`."
                mistake = case.exposes or Mistake("bad input accepted", text)
                yield made(mistake, got.crash.evidence if got.crash else "", slip=True, case=case)

    def _in_gradients(self) -> Iterator[Fault]:
        for case in self.deciding:
            yours, expected = self.seen[case].gradients, self.right.on(case).gradients
            if not differences.gradients_agree(yours, expected):
                alike = [
                    candidate
                    for candidate in (candidates_of(self.exercise).known if self.search else [])
                    if (theirs := candidate.on(case).gradients)
                    and differences.gradients_agree(yours, theirs)
                ]
                known = self._only(alike, self.deciding)
                yield made(known.mistakes[0] if known else faults.NO_GRADIENT, slip=True, case=case)
                return

    def _in_results(self) -> list[Fault]:
        for case in self.deciding:
            if fault := differences.wrong_type(self.seen[case], self.right.on(case)):
                slip = fault.title == "wrong dtype" and self._right_on(self.deciding)
                return [replace(fault, case=case, slip=slip)]
        if self._right_on(self.deciding):
            return []
        case = next(c for c in self.deciding if not self.fits(self.right, c))
        trivial = self._trivial()
        if self.search and trivial is not faults.CONSTANT and (candidate := self._recognise()):
            return self._accuse(candidate, case, earns=not trivial)
        if trivial:
            return [made(trivial, case=case)]
        fault = self._explain(case)
        if case.exposes:
            others = [c for c in self.deciding if not c.exposes]
            slip = bool(others) and self._right_on(others)
            return [made(case.exposes, fault.evidence, slip=slip, case=case)]
        if fault.title or self.seen[case].crash or not fault.vague:
            return [fault]
        return [replace(self._unlisted(fault) or self._first_wrong(), vague=True, case=case)]

    def _right_on(self, cases: list[Case]) -> bool:
        return all(self.fits(self.right, case) for case in cases)

    def _trivial(self) -> Mistake | None:
        """Return a mistake if the answer ignores its arguments, or hands one of them back."""
        results = {c: self.seen[c].results for c in self.deciding if self.seen[c].results}

        def values(seen: list[tuple[np.ndarray, ...]]) -> set[bytes]:
            return {b"".join(np.unique(part).tobytes() for part in parts) for parts in seen}

        expected = [self.right.on(case).results for case in results]
        if len(values([*results.values()])) == 1 and len(values(expected)) > 1:
            return faults.CONSTANT
        for place in range(min((len(case.args) for case in results), default=0)):
            numbers = Tensor | np.ndarray | float | int
            given = {c: to_array(x) for c in results if isinstance(x := c.args[place], numbers)}
            if given and all(np.array_equal(results[c][0], x) for c, x in given.items()):
                return faults.UNCHANGED
        return None

    def _recognise(self) -> Candidate | None:
        """Return the fewest mistakes that explain the results; None if none do, or in a tie."""
        telling = [case for case in self.ran if not (case.simple or case.exposes)]
        # Clues and failed cases go first, because they rule a candidate out soonest.
        telling.sort(key=lambda case: (not case.clue, self.fits(self.right, case)))
        numbers = [case for case in telling if self.seen[case].finite]
        crashes = [case for case in telling if self.seen[case].crash]
        # Errors and NaN have too many causes, so name a mistake only if some number is wrong.
        if self._right_on(numbers):
            return self._by_crashes(telling) if numbers and crashes else None
        for candidates in rounds(self.exercise):
            if fitting := [s for s in candidates if all(self.fits(s, case) for case in numbers)]:
                # A second mistake may account for the crashes too.
                pairs = candidates_of(self.exercise).pairs if crashes else []
                more = [s for s in pairs if set(s.mistakes) > set(fitting[0].mistakes)]
                whole = (self._only(group, telling) for group in (fitting, more))
                return next(filter(None, whole), None) or self._only(fitting, numbers)
        for case in (case for case in self.ran if case.clue and case.exposes):
            candidate = self._only([self.right, *candidates_of(self.exercise).known], [case])
            if candidate and candidate.mistakes == (case.exposes,):
                return candidate
        return None

    def _only(self, candidates: list[Candidate], cases: list[Case]) -> Candidate | None:
        """Return a candidate that fits all the cases, unless one with other mistakes does too."""
        fitting = [s for s in candidates if all(self.fits(s, case) for case in cases)]
        return fitting[0] if len({s.mistakes for s in fitting}) == 1 else None

    def _by_crashes(self, telling: list[Case]) -> Candidate | None:
        """Return the one mistake that is right where the answer is, and crashes where it does."""
        if any(self._explain(case).title for case in telling if self.seen[case].crash):
            return None  # its exception names it
        return self._only(candidates_of(self.exercise).known, telling)

    def _accuse(self, candidate: Candidate, case: Case, earns: bool) -> list[Fault]:
        """Return the candidate's mistakes, and any crash or NaN that they don't explain."""
        crash = next((got.evidence for c in self.deciding if (got := self.seen[c].crash)), "")
        vague = len(candidate.mistakes) > 1 and candidate.mistakes[-1] in OF_ANY_RESULT
        found = [made(m, crash, slip=earns, case=case, vague=vague) for m in candidate.mistakes]
        broken = [c for c in self.deciding if not (self.seen[c].finite or self.fits(candidate, c))]
        found += [self._explain(c) for c in broken if self.seen[c].crash and not c.exposes]
        # One NaN may be rounding, so report an exposed mistake only if half of its cases break.
        exposing = Counter(c.exposes for c in self.deciding)
        for mistake, count in Counter(c.exposes for c in broken).items():
            if mistake and 2 * count >= exposing[mistake]:
                found.append(made(mistake, slip=True, case=case))
        return found

    def _explain(self, case: Case) -> Fault:
        """Say what goes wrong on one case."""
        yours, expected = self.seen[case], self.right.on(case)
        if crash := yours.crash:
            for mistake in (*faults.CRASHES, *self.exercise.mistakes):
                if mistake.error and re.search(mistake.error, crash.summary):
                    return made(mistake, crash.evidence, case=case)
            text = f"For {case.about}, your code stops with an error."
            return Fault(text, evidence=crash.evidence, case=case, vague=True)
        for name, value in self._plain_facts(expected).items():
            if yours.facts.get(name) != value:
                evidence = f"yours:    {yours.facts.get(name)}\nexpected: {value}"
                return Fault(f"For {case.about}, your {name} differ.", None, evidence, case=case)
        if differences.agree(yours.results, expected.results, case):
            return Fault(f"For {case.about}, your code does more than it should.", case=case)
        fault = differences.describe(case, yours.results, expected.results, self.exercise.parts)
        return replace(fault, case=case, vague=True)

    def _unlisted(self, fault: Fault) -> Fault | None:
        """Look for a layer that does not belong, or for a constant factor or offset."""
        cases = [c for c in self.deciding if self.seen[c].results and not c.exposes]
        expected = [self.right.on(case) for case in cases]
        for case in cases:
            if odd := differences.odd_layer(self.seen[case], expected):
                return odd
        pairs = [(self.seen[case].results, self.right.on(case).results) for case in cases]
        pattern = differences.find_pattern(pairs)
        return made(pattern, fault.evidence, slip=True) if pattern else None

    def _first_wrong(self) -> Fault:
        """Say which of the simpler cases are right, and what happens in the first that is not."""
        cases = sorted((c for c in self.ran if not c.clue), key=lambda case: not case.simple)
        place = next(i for i, case in enumerate(cases) if not self.fits(self.right, case))
        yours, expected = self.seen[cases[place]], self.right.on(cases[place])
        fault = differences.wrong_type(yours, expected) or self._explain(cases[place])
        lead, listed = "", []
        if cases[0].simple:
            lead = "Even the simplest case goes wrong, so work it by hand. "
        if place:
            lead = "Simpler cases are right: what is new in the wrong one? "
            listed = [*(f"right: {c.about}" for c in cases[:place]), f"wrong: {cases[place].about}"]
        text, evidence = f"No known mistake fits. {lead}{fault.text}", [*listed, fault.evidence]
        return replace(fault, text=text, title=None, evidence="\n".join(evidence))
