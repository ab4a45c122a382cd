"""Written questions: reading them from a course's notebook, and finding a student's answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from labkit.course.cells import Cell
from labkit.course.markers import MARK_SCHEME, SOLUTION, TEXT_PLACEHOLDER, text_in

MAX_ANSWER = 20_000  # characters

# A question's name heads a column of grades.csv and rows of adjust.csv, so it cannot be these.
_RESERVED = {"student", "score", "max_score", "status", "notebook", "file", "feedback", "notes"}
_RESERVED |= {"group", "total", "deduction", "owner"}
_HEADING = re.compile(r"(?m)^#+ +(.+)")

Place = tuple[int, int]  # in a student's notebook: the index of a cell, and of a line in it


class Question(NamedTuple):
    """A written question. Its ``rubric`` and ``model`` answer are for the instructor alone."""

    title: str
    points: float
    prompt: str = ""
    rubric: str = ""
    model: str = ""


class Paper:
    """The written questions of one notebook: nbgrader's manually graded Markdown cells.

    Args:
        released: The cells that students were given.
        solved: The instructor's own, which have the rubrics, if they are at hand.
        taken: The names of the course's exercises, which no question can have too.
        earlier: What the notebook said in earlier releases, which is no student's answer.
    """

    def __init__(
        self,
        released: Sequence[Cell],
        solved: Sequence[Cell] = (),
        taken: Collection[str] = (),
        earlier: str = "",
    ) -> None:
        sources = {key: cell.source for cell in solved for key in cell.ids}
        self.questions: dict[str, Question] = {}
        self._released, self._earlier = released, earlier
        self._owners = [""] * len(released)  # the question that each of those cells belongs to
        for place, cell in enumerate(released):
            if cell.is_code or cell.points is None:
                continue
            name = cell.ids[0].lower()
            if name in _RESERVED or name in taken:
                name += "_written"
            # It starts in the answer's cell if that has a heading, or else in the text above.
            above = max((n for n in range(place) if not released[n].is_code), default=place)
            start = place if _HEADING.search(cell.source) or self._owners[above] else above
            self._owners[start : place + 1] = [name] * (place + 1 - start)
            prompt = "\n\n".join(c.source for c in released[start : place + 1] if not c.is_code)
            self.questions[name] = Question(
                title=[name, *_HEADING.findall(prompt)][-1].strip(),
                points=cell.points,
                prompt=prompt.replace(TEXT_PLACEHOLDER, "").strip(),
                rubric=text_in(sources.get(cell.ids[0], ""), MARK_SCHEME),
                model=text_in(sources.get(cell.ids[0], ""), SOLUTION),
            )

    @property
    def points(self) -> dict[str, float]:
        """What each question is worth."""
        return {name: question.points for name, question in self.questions.items()}

    def is_in(self, cells: Sequence[Cell]) -> bool:
        """Whether ``cells`` hold any of these questions."""
        without_ids = [cell._replace(ids=()) for cell in cells]  # other notebooks may share those
        return any(self.owners(without_ids))

    def owners(self, cells: Sequence[Cell]) -> list[str]:
        """Return, for each of a student's cells, the question that it stands under, or ``""``."""
        owners = [""] * len(cells)
        for name, index, _ in self._passages(cells):
            owners[index] = name
        return owners

    def answers(self, cells: Sequence[Cell]) -> tuple[dict[str, str], str]:
        """Return a student's answer to each question, and the text that is under no question.

        An answer is all that the student wrote from the question down to the course's next cell.
        """
        sources = [self._earlier, *(cell.source for cell in self._released)]
        given = {line.strip() for source in sources for line in source.splitlines()}
        found = defaultdict(list)
        for name, index, lines in self._passages(cells):
            own = [line for line in lines if line.strip() and line.strip() not in given]
            if name and own:
                # Only the question's own words go: the student may use "$$", or quote the course.
                prompts = f"{self.questions[name].prompt}\n{self._earlier}"
                asked = set(re.findall(r"(?m)^\s*(.*\w.*?)\s*$", prompts))
                own = [line for line in lines if line.strip() not in asked]
            if name or not cells[index].is_code:
                found[name].append("\n".join(own).replace(TEXT_PLACEHOLDER, "").strip())
        return {name: _joined(found[name]) for name in self.questions}, _joined(found[""])

    def _passages(self, cells: Sequence[Cell]) -> Iterator[tuple[str, int, list[str]]]:
        """Yield runs of lines, with the question that they stand under and their cell's index."""
        if not self.questions:
            return
        starts, name = self._starts(cells), ""
        for index, cell in enumerate(cells):
            lines: list[str] = []
            for number, line in enumerate(cell.source.splitlines() or [""]):
                if (index, number) in starts:
                    yield name, index, lines
                    (name, label), lines = starts[index, number], []
                    line = line.strip().removeprefix(label)  # an answer may start on that line
                lines.append(line)
            yield name, index, lines

    def _starts(self, cells: Sequence[Cell]) -> dict[Place, tuple[str, str]]:
        """Find where the course's cells start in a student's, with their question and first line.

        A cell is known by its id. Editors lose ids and students merge cells, so it is otherwise
        known by its text. A cell that ends an answer is found in one place only, so that an
        answer which merely starts like it is not cut short.
        """
        texts = [[line.strip() for line in cell.source.splitlines()] for cell in cells]
        by_text: dict[str, list[Place]] = defaultdict(list)
        for index, lines in enumerate(texts):
            for number, line in enumerate(lines):
                by_text[line].append((index, number))
        given = [[line.strip() for line in c.source.strip().split("\n")] for c in self._released]
        firsts = Counter(["", TEXT_PLACEHOLDER, *(lines[0] for lines in given)])

        def likeness(place: Place, lines: list[str]) -> float:
            return len(set(lines) & set(texts[place[0]][place[1] :])) / len(set(lines))

        starts: dict[Place, tuple[str, str]] = {}
        for cell, lines, owner in zip(self._released, given, self._owners, strict=True):
            label = lines[0] if firsts[lines[0]] == 1 else ""
            by_id = [(index, 0) for index, own in enumerate(cells) if set(own.ids) & set(cell.ids)]
            same = by_text.get(label, []) if label else []
            if owner:
                begun = [by_text[line][0] for line in by_text if label and _begins(line, label)]
                places = by_id + same or begun[:1]
            else:
                places = by_id or [place for place in same if likeness(place, lines) > 0.5]
                places = sorted(places, key=lambda place: likeness(place, lines))[-1:]
            starts |= dict.fromkeys(places, (owner, label))
        return starts


def _begins(line: str, label: str) -> bool:
    """``Question 1`` begins ``Question 1 is easy``, but not ``Question 12``."""
    return line.startswith(label) and not line[len(label) - 1 : len(label) + 1].ljust(2).isalnum()


def _joined(parts: Sequence[str]) -> str:
    text = "\n\n".join(filter(None, parts))
    cut = "\n(Cut here. The rest is in the notebook.)" if len(text) > MAX_ANSWER else ""
    return text[:MAX_ANSWER] + cut
