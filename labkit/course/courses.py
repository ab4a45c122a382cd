"""A course as one value: its notebooks, exercises, points and rubrics."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from labkit.checks import EXERCISES, Exercise
from labkit.course.assignments import Assignment, recognise
from labkit.course.cells import Notebook, from_json, open_notebook
from labkit.course.earlier import demonstrations, read_earlier
from labkit.course.locations import MODULE, find_course, released_notebooks
from labkit.course.own_exercises import load_exercises
from labkit.course.points import exercise_points, fill_in_metadata, stamp_of
from labkit.course.written import Paper


@dataclass(frozen=True)
class Course:
    """labkit's own course or an instructor's. The dictionaries go by an assignment's name.

    Attributes:
        exercises: By name, labkit's exercises and the instructor's.
        own: The instructor's alone.
        papers: The written questions, with their rubrics.
        solved: The solved notebooks that are at hand.
        stamps: The stamp that a copy of each notebook should have.
        unstamped: The exercises that a notebook had before there were stamps.
    """

    folder: Path
    exercises: Mapping[str, Exercise]
    own: Mapping[str, Exercise]
    assignments: list[Assignment] = field(default_factory=list)
    papers: dict[str, Paper] = field(default_factory=dict)
    solved: dict[str, Notebook] = field(default_factory=dict)
    stamps: dict[str, dict[str, str]] = field(default_factory=dict)
    unstamped: dict[str, list[str]] = field(default_factory=dict)

    def named(self, name: str) -> Assignment:
        """Return the one notebook with TODOs or questions whose file name contains ``name``."""
        marked = [one for one in self.assignments if one.points or one.written]
        found = [one for one in marked if name.lower() in f"{one.name}.ipynb".lower()]
        if len(found) != 1:
            choices = ", ".join(assignment.name for assignment in marked)
            raise ValueError(f"--notebook must name one of {choices}; got {name!r}.")
        return found[0]

    def missing_rubrics(self, name: str) -> str:
        """Say why an assignment's questions have no rubrics, or return ``""``."""
        if name in self.solved or not self.papers[name].questions:
            return ""
        return (
            f"There are no rubrics or model answers for {name}: they are in the solved notebook, "
            "which is not installed. Mark in the course's checkout, or name it with --course."
        )

    def difference(self, notebook: Notebook) -> str:
        """Say how the course that released ``notebook`` differs from this one, or return ``""``.

        A notebook with no stamp shows no difference. Nor does a TODO that was added since.
        """
        found = recognise(notebook.cells, self.assignments) if notebook.stamp else None
        if not (notebook.stamp and found and found.name in self.stamps):
            return ""
        ours, theirs = self.stamps[found.name], notebook.stamp
        names = theirs.keys() | (ours.keys() - found.points.keys())
        if not (changed := sorted(name for name in names if ours.get(name) != theirs.get(name))):
            return ""
        return (
            f"The {found.name} that was handed out and the one in {self.folder} differ in the "
            f"solution or points of {', '.join(changed)}. Name the course that was handed out "
            "with --course or, if this one's checks and points suit it, pass --any-release."
        )

    def as_handed_out(self, notebooks: Iterable[Notebook], any_release: bool = False) -> "Course":
        """Return this course less the TODOs that most of a class's ``notebooks`` never had.

        With ``any_release``, it marks a notebook whichever course released it.

        Raises:
            ValueError: If most of them were released by a course that differs from this one.
        """
        course = replace(self, stamps={}) if any_release else self
        homes = [(copy, recognise(copy.cells, self.assignments)) for copy in notebooks]
        differences = [course.difference(copy) for copy, home in homes if home]
        if 2 * sum(map(bool, differences)) > len(differences):
            raise ValueError(f"Nothing was marked. {max(differences, key=differences.count)}")
        assignments = []
        for one in self.assignments:
            asked = [self.asked(one, copy) for copy, home in homes if home is one]
            kept = [n for n in one.points if 2 * sum(n in names for names in asked) >= len(asked)]
            assignments.append(replace(one, points={name: one.points[name] for name in kept}))
        return replace(course, assignments=assignments)

    def asked(self, assignment: Assignment, copy: Notebook) -> set[str]:
        """Return the exercises that one student's copy was released with."""
        before = self.unstamped.get(assignment.name, assignment.points)
        return {*(copy.stamp or before), *assignment.asked_in(copy.cells)}


def load_course(folder: Path | None = None) -> Course:
    """Load the course in ``folder``, or else that of the checkout that we are in, or labkit's."""
    folder = find_course(folder)
    own = load_exercises(folder)
    exercises = {**EXERCISES, **own}
    course = Course(folder, exercises, own)
    for path in released_notebooks(folder):
        name, released = path.stem, open_notebook(path)
        points = exercise_points(released.cells)
        if unknown := [exercise for exercise in points if exercise not in exercises]:
            raise ValueError(
                f"{path} checks {unknown[0]!r}, which is not an exercise here. Name the folder "
                f"that has the course's {MODULE}."
            )
        solved = _solved(folder / "solved" / path.name)
        if solved.cells:
            course.solved[name] = solved
        # The solved notebook changes with the exercises, even before the next release.
        course.stamps[name] = stamp_of(solved.cells) or released.stamp or {}
        earlier = read_earlier(folder / "earlier" / f"{name}.json")
        if earlier.unstamped is not None:
            course.unstamped[name] = earlier.unstamped
        old_text = "\n".join(earlier.lines)
        course.papers[name] = paper = Paper(released.cells, solved.cells, exercises, old_text)
        shown = earlier.cells + demonstrations(released)
        symbols = {exercise: exercises[exercise].symbol for exercise in points}
        files = {file: path.parent / file for file in released.files}
        course.assignments.append(
            Assignment(name, points, released.cells, shown, bool(paper.questions), symbols, files)
        )
    return course


def _solved(path: Path) -> Notebook:
    if not path.exists():
        return Notebook([])
    try:
        parsed = json.loads(path.read_bytes())
        fill_in_metadata(parsed["cells"])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return from_json(parsed)
