"""What only the instructor is shown: the class summary, and the class table of sample files."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from labkit.marking.marks.results import WRITTEN, Result, one_per_author
from labkit.marking.marks.similarity import REFERENCE
from labkit.marking.reports.pages import render
from labkit.sheets import to_csv

_NAMES_IN_A_NOTE = 3

Matches = dict[tuple[str, str, str], list[str]]  # the authors, by notebook, task's title and form


def find_matches(results: Sequence[Result]) -> Matches:
    """Return the answers that are the same as the reference or as one another."""
    groups: Matches = defaultdict(list)
    for result in one_per_author(results):
        for key in _forms(result):
            groups[key].append(result.author)
    return {key: names for key, names in groups.items() if len(names) > 1 or key[2] == REFERENCE}


def remarks(result: Result, matches: Matches) -> list[str]:
    """Return all that the instructor should know about one row, in sentences."""
    titles = defaultdict(list)
    for name in result.given:
        if result.given[name].points is not None and not result.is_written(name):
            titles["Set by hand"].append(result.task(name).title)
    doubts = []
    for name, why in result.waiting.items():
        if why == "unmarked":
            titles["To mark"].append(result.task(name).title)
        else:
            doubts.append(f"{result.task(name).title} is blank: {why.rstrip('.')}.")
    for name, answer in result.answers.items():
        if answer.status not in (WRITTEN, "passed", "wrong", "empty"):
            titles[answer.status.capitalize()].append(result.task(name).title)
    for key in filter(matches.__contains__, _forms(result) if result.counts else ()):
        others = [name for name in matches[key][: _NAMES_IN_A_NOTE + 1] if name != result.author]
        whose = ", ".join(others[:_NAMES_IN_A_NOTE])
        if (more := len(matches[key]) - 1 - _NAMES_IN_A_NOTE) > 0:
            whose += f" and {more} more"
        titles[f"Matches {REFERENCE if key[2] == REFERENCE else whose}"].append(key[1])
    listed = [f"{what}: {', '.join(names)}." for what, names in titles.items()]
    return [
        *filter(None, [result.question]),
        *result.notes,
        *result.sample_notes(),
        *doubts,
        *listed,
    ]


def summary_page(pages: Mapping[str, Result], matches: Matches) -> str:
    """Return the class summary. ``pages`` holds each result under the path of its own page."""
    marked = defaultdict(list)
    for result in one_per_author(pages.values()):
        if result.answers:
            marked[result.notebook].append(result)
    return render(
        "summary.html",
        statuses=Counter(result.progress for result in pages.values()).most_common(),
        rows=[(r, page, remarks(r, matches)) for page, r in pages.items()],
        matches=matches,
        reference=REFERENCE,
        notebooks={name: _outcomes(group) for name, group in sorted(marked.items())},
    )


def class_table(results: Sequence[Result]) -> dict[str, str]:
    """Return the sample files' scores, best first, as a page and a CSV file."""
    files = {(r.author, sample["file"]): sample for r in results for sample in r.samples}
    if not (scored := [(key, sample) for key, sample in files.items() if key[1]]):
        return {}
    scored.sort(key=lambda s: (bool(s[1]["causes"]), float([*s[1]["numbers"], "inf"][0])))
    placed = [sample["numbers"][0] for _, sample in scored if not sample["causes"]]
    counts, rows = Counter(student for student, _ in files), []
    for (student, file), sample in scored:
        numbers, notes = sample["numbers"] or [""] * 4, list(sample["causes"])
        place = "" if notes else 1 + placed.index(numbers[0])  # equal scores share a place
        if counts[student] > 1:
            notes.append(f"One of {counts[student]} files from this student.")
        if sample["shared"]:
            notes.append(f"Shares images with {', '.join(sample['shared'])}.")
        rows.append([place, student, file, *numbers, sample["medal"], " ".join(notes)])
    header = ["place", "student", "file", "fid", "fid_infinity", "low", "high", "medal", "notes"]
    page = render("samples.html", rows=rows, protocol=scored[0][1].get("protocol", ()))
    return {"samples.csv": to_csv([header, *rows]), "samples.html": page}


def _forms(result: Result) -> list[tuple[str, str, str]]:
    forms = {result.tasks[name].title: answer.form for name, answer in result.answers.items()}
    tried = (
        answer.text if answer.status == WRITTEN else answer.status not in ("empty", "missing")
        for answer in result.answers.values()
    )
    forms["every cell"] = result.digest if any(tried) else ""
    return [(result.notebook, title, form) for title, form in forms.items() if form]


def _outcomes(marked: Sequence[Result]) -> dict[str, Any]:
    """Count how the class did on each TODO of one notebook, and its commonest mistakes."""
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    mistakes: Counter[tuple[str, str]] = Counter()
    for result in marked:
        for name, answer in result.answers.items():
            title = result.tasks[name].title
            if answer.status != WRITTEN:
                statuses[title]["in doubt" if answer.doubt else answer.status] += 1
            if answer.status == "wrong":
                mistakes.update(
                    (title, slip) for slip in answer.mistakes or ["not a known mistake"]
                )
    scores = [result.score for result in marked if not result.waiting]
    return {"statuses": statuses, "mistakes": mistakes, "scores": scores, "example": marked[0]}
