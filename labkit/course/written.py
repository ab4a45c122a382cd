"""Written questions: reading them from a course's notebook, and finding a student's answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from labkit.marking.marks.results import TOTAL, Question
from labkit.marking.submissions.uploads import Text, texts_of

PLACEHOLDER = "YOUR ANSWER HERE"
MAX_ANSWER = 20_000  # characters

_COLUMNS = ("student", "score", "max_score", "status", "notebook", "file", "feedback", "notes")
_HEADING = re.compile(r"(?m)^#+ +(.+)")


class Paper:
    """The written questions of one notebook: nbgrader's manually graded Markdown cells.

    Args:
        released: The notebook that students were given.
        solved: The instructor's own, which has the rubrics, if it is at hand.
        taken: The names of the course's exercises, which no question can have too.
    """

    def __init__(
        self,
        released: Mapping[str, Any],
        solved: Mapping[str, Any] | None = None,
        taken: Sequence[str] = (),
    ) -> None:
        cells = texts_of(released)
        sources = {key: c.source for c in texts_of(solved or {"cells": []}) for key in c.ids}
        self.questions: dict[str, Question] = {}
        owners = [""] * len(cells)  # the question that each cell belongs to
        for place, cell in enumerate(cells):
            grading = released["cells"][place].get("metadata", {}).get("nbgrader", {})
            if cell.is_code or not grading.get("grade"):
                continue
            name = grading["grade_id"].lower()
            name += "_written" * (name in (TOTAL, *_COLUMNS, *taken))
            start = _start_of_question(cells, owners, place)
            owners[start : place + 1] = [name] * (place + 1 - start)
            prompt = "\n\n".join(c.source for c in cells[start : place + 1] if not c.is_code)
            source = sources.get(grading["grade_id"], "")
            self.questions[name] = Question(
                title=[name, *_HEADING.findall(prompt)][-1].strip(),
                points=grading.get("points", 0),
                prompt=prompt.replace(PLACEHOLDER, "").strip(),
                rubric=_region(source, "MARK[ _-]*SCHEME"),
                model=_region(source, "SOLUTION"),
            )
        # How to know the course's own text in a student's copy, and which question it belongs to.
        self._lines = {line.strip() for cell in cells for line in cell.source.splitlines()}
        self._lines.add("")
        self._by_id = {key: name for c, name in zip(cells, owners, strict=True) for key in c.ids}
        firsts = [cell.source.strip().partition("\n")[0].strip() for cell in cells]
        counts = Counter([*firsts, "", PLACEHOLDER])
        self._by_line = {f: name for f, name in zip(firsts, owners, strict=True) if counts[f] == 1}
        self._labels = {line: name for line, name in self._by_line.items() if name}

    @property
    def points(self) -> dict[str, float]:
        """What each question is worth."""
        return {name: question.points for name, question in self.questions.items()}

    def is_in(self, cells: Sequence[Text]) -> bool:
        """Whether ``cells`` hold the first line of any of these questions."""
        return any(line.strip() in self._labels for c in cells for line in c.source.splitlines())

    def answers(self, cells: Sequence[Text]) -> tuple[dict[str, str], str]:
        """Return a student's answer to each question, and the text that is under no question.

        An answer is all that the student wrote from the question down to the course's next cell.
        """
        found = defaultdict(list)
        for name, is_code, lines in self._passages(cells) if self.questions else ():
            own = [line for line in lines if line.strip() not in self._lines]
            if own and name:
                # Only the question's own words go: the student may use "$$", or quote the course.
                asked = set(re.findall(r"(?m)^\s*(.*\w.*?)\s*$", self.questions[name].prompt))
                own = [line for line in lines if line.strip() not in asked]
            if name or not is_code:
                found[name].append("\n".join(own).replace(PLACEHOLDER, "").strip())
        texts = {name: _joined(found[name]) for name in self.questions}
        return texts, _joined(found[""])

    def _passages(self, cells: Sequence[Text]) -> Iterator[tuple[str, bool, list[str]]]:
        """Yield runs of lines with the question that they stand under, or ``""``.

        A cell of the course is known by its id or, since editors lose ids, by its first line.
        """
        name = ""
        for cell in cells:
            name = next((self._by_id[key] for key in cell.ids if key in self._by_id), name)
            lines: list[str] = []
            for line in cell.source.splitlines():
                text = line.strip()
                label = next((label for label in self._labels if _begins(text, label)), text)
                if label in self._by_line and not (cell.is_code and lines):
                    yield name, cell.is_code, lines
                    name, lines = self._by_line[label], []
                    line = text.removeprefix(label)  # an answer may start on its label's line
                lines.append(line)
            yield name, cell.is_code, lines


def _start_of_question(cells: Sequence[Text], owners: Sequence[str], place: int) -> int:
    """The answer's own cell if that has a heading, and otherwise the Markdown cell above it."""
    above = max((n for n in range(place) if not cells[n].is_code), default=place)
    return place if _HEADING.search(cells[place].source) or owners[above] else above


def _region(source: str, name: str) -> str:
    between = rf"(?ims)BEGIN[ _-]*{name}[^\n]*\n(.*?)^[^\w\n]*END[ _-]*{name}"
    return "\n".join(re.findall(between, source)).strip()


def _begins(line: str, label: str) -> bool:
    """``Question 1`` begins ``Question 1 is easy``, but not ``Question 12``."""
    return line.startswith(label) and not line[len(label) - 1 : len(label) + 1].ljust(2).isalnum()


def _joined(parts: Sequence[str]) -> str:
    text = "\n\n".join(filter(None, parts))
    cut = "\n(Cut here. The rest is in the notebook.)" if len(text) > MAX_ANSWER else ""
    return text[:MAX_ANSWER] + cut
