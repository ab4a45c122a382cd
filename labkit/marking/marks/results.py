"""What one student handed in, and the points that it has earned so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

# In place of a task's name, these mean the whole notebook.
TOTAL = "total"
DEDUCTION = "deduction"

WRITTEN = "written"
KEPT_PER_SLIP = 0.5

Key = tuple[str, str, str]  # student, notebook, task


class Task(NamedTuple):
    """A TODO or a written question. Its ``rubric`` and ``model`` answer are not for students."""

    title: str
    points: float
    prompt: str = ""
    rubric: str = ""
    model: str = ""


@dataclass
class Answer:
    """A student's answer to one task.

    Attributes:
        status: ``WRITTEN``, or how the TODO's check went, such as ``passed`` or ``wrong``.
        text: The writing, or the cell that defined the TODO.
        digest: Changes when the answer does. A mark given by hand holds for one digest.
        message: What the check told the student.
        mistakes: The titles of the mistakes that the check recognised.
        slips: With partial credit, how many named slips it has, if they are its only faults.
        doubt: Why the check's verdict may be the marking machine's fault, with the remedy.
        form: Equal for answers that are the same but for names and layout; see ``similarity``.
        earlier: The text that a resubmission replaced.
        rivals: What the student's other versions say, if none is known to be the latest.
    """

    status: str
    text: str = ""
    digest: str = ""
    message: str = ""
    mistakes: list[str] = field(default_factory=list)
    slips: int = 0
    doubt: str = ""
    form: str = ""
    earlier: str = ""
    rivals: list[str] = field(default_factory=list)

    @property
    def share(self) -> float:
        """The part of a TODO's points that its check awards."""
        return 1 if self.status == "passed" else KEPT_PER_SLIP**self.slips if self.slips else 0


class Given(NamedTuple):
    """What the markers gave one answer. If there is a ``doubt``, there are no ``points``."""

    points: float | None = None
    comment: str = ""
    doubt: str = ""


@dataclass
class Result:
    """One row of the reports: a student's notebook, or a student who handed in none.

    Attributes:
        status: ``marked``, ``wrong notebook``, ``other release``, ``unreadable`` or
            ``no notebook``.
        notebook: The released notebook that it is marked against, and that has the ``tasks``.
        group: The group whose work this is. Its members share every mark but a ``TOTAL``.
        members: The group's members.
        ids: The student's IDs on the roster.
        known_as: Earlier runs' names for the student, under which marks may have been given.
        notes: For the instructor and the student.
        withheld: Why this student must stay blank, whatever the notebook earned.
        question: What to ask about the file's owner. The answer is kept under ``key``.
        counts: False if another version by the same student counts in its place.
        returned_as: The names under which the platform takes the feedback back.
        digest: Changes when the text of any cell does.
        excerpts: The name of the stored code, outputs and pictures that go with the writing.
        other_text: What they wrote under no question, which may be an answer out of place.
        samples: The scores of the problem set's sample files.
        given: The marks given by hand, by task, ``TOTAL`` or ``DEDUCTION``.
    """

    student: str
    file: str
    status: str
    notebook: str = ""
    tasks: dict[str, Task] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    group: str = ""
    members: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    known_as: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    withheld: str = ""
    question: str = ""
    key: str = ""
    late: bool = False
    counts: bool = True
    returned_as: list[str] = field(default_factory=list)
    digest: str = ""
    excerpts: str = ""
    other_text: str = ""
    samples: list[dict] = field(default_factory=list)
    given: dict[str, Given] = field(default_factory=dict)

    @property
    def author(self) -> str:
        """The group, or else the student."""
        return self.group or self.student

    @property
    def names(self) -> set[str]:
        """Every name under which it can have marks."""
        return {self.student, self.author, *self.known_as, *self.members}

    @property
    def max_score(self) -> float:
        """The points on offer."""
        return sum(task.points for task in self.tasks.values())

    def task(self, name: str) -> Task:
        """Return a task. ``TOTAL`` and ``DEDUCTION`` are tasks worth the whole notebook."""
        return self.tasks.get(name) or Task(name.capitalize(), self.max_score)

    def keys_of(self, name: str) -> list[Key]:
        """Return each key under which a task may have been marked, the present one last."""
        authors = [self.student] if name == TOTAL else [*self.members, self.author]
        return [(who, self.notebook, name) for who in (*self.known_as, *authors)]

    def by_hand(self, name: str) -> Given:
        """Return what the markers gave, which may be nothing."""
        return self.given.get(name) or Given()

    def digest_of(self, name: str) -> str:
        """Identify what a marker reads to give this mark. A deduction depends on no answer."""
        if name in self.answers:
            return self.answers[name].digest
        return "" if name == DEDUCTION else self.digest

    def is_written(self, name: str) -> bool:
        """Whether the student's answer to this task is one that only a person can mark."""
        return name in self.answers and self.answers[name].status == WRITTEN

    def doubt(self, name: str) -> str:
        """Say why a task can have no points until a marker decides, or return ``""``."""
        given, answer = self.by_hand(name), self.answers.get(name)
        if given.doubt or given.points is not None or name == DEDUCTION:
            return given.doubt
        if name == TOTAL:
            all_by_hand = {self.by_hand(task).points is not None for task in self.tasks} == {True}
            unread = self.file and self.status != "marked"
            if all_by_hand and not self.answers:  # it was marked elsewhere, perhaps on paper
                return ""
            return self.withheld or (self.status if unread else "")
        return answer.doubt if answer else self.doubt(TOTAL)

    def earned(self, name: str) -> float | None:
        """The points for one task, or ``None`` if it is unmarked or in doubt."""
        if (points := self.by_hand(name).points) is not None:
            return points
        if self.doubt(name) or self.is_written(name):
            return None
        return self.tasks[name].points * self.answers[name].share if name in self.answers else 0

    @property
    def waiting(self) -> dict[str, str]:
        """What keeps this student's mark blank: the reason, by task, ``TOTAL`` or ``DEDUCTION``."""
        total_is_set = self.by_hand(TOTAL).points is not None
        reasons = {
            name: self.doubt(name) or "unmarked"
            for name in self.tasks
            if (name in self.answers or name in self.given) and self.earned(name) is None
        }
        whole = {name: why for name in (TOTAL, DEDUCTION) if (why := self.doubt(name))}
        return whole if total_is_set else reasons | whole

    @property
    def subtotal(self) -> float:
        """The sum of the tasks' points so far, whatever is in doubt."""
        return sum(self.earned(name) or 0 for name in self.tasks)

    @property
    def score(self) -> float | None:
        """The points so far, to which unmarked answers may add, or ``None`` if any is in doubt."""
        if any(self.doubt(name) for name in self.waiting):
            return None
        if (points := self.by_hand(TOTAL).points) is None:
            points = self.subtotal
        return round(max(points - (self.by_hand(DEDUCTION).points or 0), 0), 6)

    @property
    def progress(self) -> str:
        """The ``status``, but ``partly marked`` while a marked notebook waits for something."""
        return "partly marked" if self.status == "marked" and self.waiting else self.status

    def sample_notes(self, advice: bool = False) -> list[str]:
        """Give each sample file's score, medal and warnings, with the ``advice`` for a student."""
        return [
            " ".join([f"Samples: {sample['said']}.", *sample["warnings" if advice else "causes"]])
            for sample in self.samples
        ]

    def needs_a_look(self, name: str) -> str:
        """Say why a marker might change what stands, whether or not one has, or return ``""``."""
        answer = self.answers.get(name)
        if name == DEDUCTION and self.late:
            return "late"
        if not answer or answer.share or answer.status in (WRITTEN, "empty", "reference piece"):
            return ""
        unnamed = "not a known mistake" if answer.status == "wrong" else answer.status
        return "; ".join(answer.mistakes) or unnamed


def counted(results: Iterable[Result]) -> list[Result]:
    """Leave out the versions that another replaces."""
    return [result for result in results if result.counts]


def one_per_author(results: Iterable[Result]) -> list[Result]:
    """Of the versions that count, keep one row for each group's notebook."""
    return list({(r.author, r.notebook): r for r in counted(results)}.values())
