"""Turning what was handed in, and how its code ran, into the rows that the store keeps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from labkit.bars import progress_bar
from labkit.course.assignments import Assignment
from labkit.course.courses import Course
from labkit.marking.marks.class_store import Store, digest
from labkit.marking.marks.excerpts import excerpts
from labkit.marking.marks.results import WRITTEN, Answer, Result, Task, counted
from labkit.marking.marks.similarity import code_forms, text_form
from labkit.marking.runner.outcomes import Mark
from labkit.marking.submissions.batch import Submission
from labkit.marking.submissions.choosing import PROBLEM_SET, Work

_GONE = "An earlier run had their work, but it is not among these files."
_NEVER_ASKED = "Their copy of the notebook was released before this TODO was added."


def gather(
    works: Sequence[Work],
    marks: Sequence[Mapping[str, Mark]],
    course: Course,
    store: Store,
    version: str,
) -> list[Result]:
    """Return a row for each piece of work and each person who shares it.

    ``marks`` are those of each work's TODOs. ``version`` changes when labkit does.
    """
    readers = {one.name: _Reader(one, course, store) for one in course.assignments}
    rows = []
    for work, own in zip(works, marks, strict=True):
        one = work.submission
        file = work.upload or next(iter(one.files), None)
        row = Result(one.student, file.label if file else "", work.status, digest=work.digest)
        row.notes, row.late, row.withheld = list(work.notes), one.late, one.withheld
        row.question, row.key = one.question, one.key
        if work.assignment:
            readers[work.assignment.name].fill_in(row, work, own)
        rows.append(row)
    choose_versions(rows, [work.upload.when if work.upload else None for work in works])
    _add_samples(rows, works, store, version)
    results = [
        r for row, w in zip(rows, works, strict=True) for r in _per_person(row, w.submission)
    ]
    _carry_over(results, store.results)
    return results


def choose_versions(rows: Sequence[Result], times: Sequence[datetime | None]) -> None:
    """Of a student's versions of a notebook, count the latest, or the best if times are unknown."""
    versions = defaultdict(list)
    for row, when in zip(rows, times, strict=True):
        versions[row.student, row.notebook].append((row, when))
    for group in (group for group in versions.values() if len(group) > 1):
        timed = all(when for _, when in group)
        ranks = [
            (bool(row.answers), when if timed else 0, _most_possible(row), _written_length(row))
            for row, when in group
        ]
        rule = "latest" if timed else "highest-scoring"
        chosen, when = group[ranks.index(max(ranks))]
        for row, _ in group:
            row.counts = row is chosen
            which = "this one" if row.counts else "not this one"
            row.notes.append(f"The {rule} version that could be marked counts: {which}.")
        newer = [row for row, at in group if not (at and when and at < when)]
        unread = [row for row in newer if row.status in ("unreadable", "other release")]
        if unread and chosen.answers and not chosen.withheld:
            chosen.withheld = f"{unread[0].file} could not be marked, and may be the latest."
        if not timed:
            _add_rivals(chosen, [row for row, _ in group if row is not chosen])


def _add_rivals(row: Result, others: Sequence[Result]) -> None:
    """Only a reader can tell which writing is best, so a mark must be given with all in view."""
    for name in filter(row.is_written, row.answers):
        answer = row.answers[name]
        theirs = [other.answers[name] for other in others if name in other.answers]
        if rivals := {a.digest: a.text for a in theirs if a.text and a.digest != answer.digest}:
            answer.rivals = list(rivals.values())
            answer.digest = digest(sorted([answer.digest, *rivals]))
            row.notes.append(f"Another version has a different answer to {row.tasks[name].title}.")


def _most_possible(row: Result) -> float:
    """A TODO in doubt may yet earn its points, so a version must not lose by it unseen."""
    return sum(row.tasks[n].points * (1 if a.doubt else a.share) for n, a in row.answers.items())


def _written_length(row: Result) -> int:
    return sum(len(answer.text) for answer in row.answers.values() if answer.status == WRITTEN)


class _Reader:
    """Reads the answers to one assignment."""

    def __init__(self, assignment: Assignment, course: Course, store: Store) -> None:
        self.name, self.paper, self.store = assignment.name, course.papers[assignment.name], store
        self.asked = partial(course.asked, assignment)
        self.given = {cell.source.strip() for cell in assignment.cells if cell.is_code}
        solved = course.solved[self.name].code if self.name in course.solved else []
        self.tasks, self.forms = {}, {}
        for name, points in assignment.points.items():
            exercise = course.exercises[name]
            self.tasks[name] = Task(f"{exercise.label} ({exercise.symbol})", points)
            self.forms[name] = code_forms(
                exercise.symbol, [*self.given], [c.source for c in solved], exercise.reference
            )
        for name, (title, points, prompt, rubric, model) in self.paper.questions.items():
            rubric = rubric or course.missing_rubrics(self.name)
            self.tasks[name] = Task(title, points, prompt or title, rubric, model)

    def fill_in(self, row: Result, work: Work, marks: Mapping[str, Mark]) -> None:
        row.notebook, row.tasks = self.name, self.tasks
        if not (work.runs and work.upload and work.upload.notebook):
            return
        cells, asked = work.upload.notebook.cells, self.asked(work.upload.notebook)
        row.digest = digest([cell.source for cell in cells])
        for name in self.forms:
            mark = marks[name]
            row.answers[name] = Answer(
                *(mark.status, mark.source, digest(mark.source, mark.passed), mark.message),
                mistakes=mark.mistakes,
                slips=mark.slips if self.store.options.partial else 0,
                doubt=mark.doubt if name in asked or mark.passed else _NEVER_ASKED,
                form=self.forms[name](mark.source),
            )
        if not self.paper.questions:
            return
        parts = excerpts(self.store, work.upload.data, cells, self.paper.owners(cells), self.given)
        row.excerpts = self.store.keep(f"{digest(parts)}.json", parts)
        texts, row.other_text = self.paper.answers(cells)
        for name, text in texts.items():
            pasted = parts[name]["pasted"] if name in parts else []
            # With no answer here, the marker reads the text that is under no question.
            read = digest(text or row.other_text, pasted)
            row.answers[name] = Answer(
                WRITTEN, text, read, form=text_form(text, self.tasks[name].model)
            )


def _add_samples(rows: Sequence[Result], works: Sequence[Work], store: Store, version: str) -> None:
    """Score the problem set's sample files that are new, and say where there is none."""
    if (notebooks := {row.notebook for row in rows} - {""}) and PROBLEM_SET not in notebooks:
        return
    from labkit.marking.marks import samples  # it loads the harness

    due = [
        (row, file.label, file.samples)
        for row, work in zip(rows, works, strict=True)
        for file in work.submission.files
        if row.counts and row.notebook in (PROBLEM_SET, "") and file.samples is not None
    ]
    for row, label, data in progress_bar(due, "samples") if due else ():
        if (score := store.cached(name := f"{digest(digest(data), version)}.json")) is None:
            store.keep(name, score := samples.score_samples(data))
        row.samples.append(score | {"file": label})
    samples.note_shared([(row.student, score) for row in rows for score in row.samples])
    for row in rows:
        if row.notebook == PROBLEM_SET and row.answers and row.counts:
            row.samples = row.samples or [samples.NONE_HANDED_IN]
            last = [*row.answers.values()][-1]  # its rubric gives points for the medal
            last.digest = digest(last.digest, [score["medal"] for score in row.samples])


def _per_person(row: Result, submission: Submission) -> list[Result]:
    row.returned_as, people = submission.feedback_names, submission.people
    if len(people) > 1:
        row.group, row.members = row.student, [person.label for person in people]
    return [replace(row, student=p.label, ids=sorted(p.ids)) for p in people] or [row]


def _carry_over(results: Sequence[Result], earlier: Sequence[Result]) -> None:
    """Keep from the last run each student's other names, replaced answers and vanished work."""
    names = {name for result in results for name in (result.student, result.author)}
    digests = {result.digest for result in results}
    by_file = {(old.file, old.digest): old for old in earlier if old.file}
    by_name = defaultdict(list)  # a new download has the same files, in a zip of another name
    for (file, contents), old in by_file.items():
        by_name[file.rpartition("/")[2], contents].append(old)
    by_student = {(old.student, old.notebook): old for old in counted(earlier)}
    for result in results:
        alike = by_name[result.file.rpartition("/")[2], result.digest]
        same = by_file.get((result.file, result.digest), alike[0] if len(alike) == 1 else result)
        old = by_student.get((result.student, result.notebook), same)
        known = [*old.known_as, *same.known_as, same.author]
        result.known_as = [name for name in dict.fromkeys(known) if name not in names]
        for name in result.answers.keys() & old.answers.keys() if result.counts else ():
            now, before = result.answers[name], old.answers[name]
            now.earlier = before.earlier if now.digest == before.digest else before.text
        if not result.file and (old.withheld == _GONE or old.digest not in digests):
            result.withheld = _GONE
