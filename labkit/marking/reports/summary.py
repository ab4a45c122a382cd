"""What only the instructor is shown: the class summary, and the written answers to mark."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from labkit.checks import EXERCISES
from labkit.marking.marks.credit import for_a_look
from labkit.marking.marks.results import TOTAL, UNMARKED, Result, counted
from labkit.marking.reports.feedback import NO_ANSWER, score, title
from labkit.marking.reports.folder import STARTER
from labkit.marking.reports.pages import bullets, link, page, prose, table, tag

_NAMES_IN_A_NOTE = 3


def remarks(result: Result) -> list[str]:
    """A result's notes, and the TODOs that were lost to something other than the check."""
    lists = {"Adjusted": list(result.adjusted), "Unmarked": result.unmarked}
    alike = defaultdict(list)
    for name, (students, reference) in result.matches.items():
        others = [s for s in students[: _NAMES_IN_A_NOTE + 1] if s != result.student]
        others = others[:_NAMES_IN_A_NOTE]
        more = len(students) - 1 - len(others)
        whose = (
            "the reference" if reference else ", ".join(others) + f" and {more} more" * (more > 0)
        )
        alike[f"Matches {whose}"].append(name or "every cell")
    listed = [f"{what}: {', '.join(names)}." for what, names in (lists | alike).items() if names]
    return [*result.notes, *result.doubts, *listed] + [
        f"{EXERCISES[name].label}: {mark.status}."
        for name, mark in result.marks.items()
        if mark.status not in ("passed", "wrong", "empty")
    ]


def summary_page(results: Sequence[Result], pages: Sequence[str], samples: bool = False) -> str:
    """Return the class summary. ``pages`` holds the path of each result's own page."""
    statuses = Counter(result.status for result in results)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    body: list[str] = [tag("p", f"Submissions: {counts}.")]
    if any(result.answers for result in results):
        left = sum(len(result.unmarked) for result in counted(results))
        body.append(tag("p", link("written.html", "Written answers"), f": {left} {UNMARKED}."))
    if samples:
        body.append(tag("p", link("samples.html", "The class table of sample files")))
    linked = [(r, link(path, r.student)) for r, path in zip(results, pages, strict=True)]
    body += _section(
        "Look at these first",
        "These lost marks for code that may work on the student's machine.",
        ("Student", "Score", "Cause and remedy"),
        [(who, score(result), bullets(result.doubts)) for result, who in linked if result.doubts],
    )
    body += _section(
        "For a look",
        f"To change a mark, give it a row in {STARTER} and run the marking again.",
        ("Student", "What", "Why"),
        [
            (who, name if name == TOTAL else title(result, name), prose(why))
            for result, who in linked
            for name, why in for_a_look(result).items()
        ],
    )
    body += _section(
        "Answers that match",
        "These are the same but for names, comments and layout. That changes no mark, students "
        "are not told, and it proves nothing: an answer that many share may be the obvious one.",
        ("What", "Whose"),
        [
            (
                title(result, name) if name else "Every cell, letter for letter",
                "; ".join(["the reference"] * reference + list(students)),
            )
            for result in results
            for name, (students, reference) in result.matches.items()
            if result.student == students[0]
        ],
    )
    for notebook in sorted({result.notebook for result in results if result.marks}):
        body += _outcomes([r for r in counted(results) if r.marks and r.notebook == notebook])
    rows = [(who, score(r), r.status, " ".join(remarks(r))) for r, who in linked]
    body += [tag("h2", "Students"), table(("Student", "Score", "Status", "Notes"), rows)]
    return page("Class summary", body)


def written_page(results: Sequence[Result], pages: Sequence[str]) -> str:
    """Return each written question with its rubric, and under it every student's answer."""
    linked = [(r, link(p, r.student)) for r, p in zip(results, pages, strict=True) if r.counts]
    questions = {(r.notebook, name): r.questions[name] for r in results for name in r.answers}
    how = f"Give each answer its points in {STARTER}, and run the marking again."
    body = [tag("p", f"{how} This page holds the model answers, so keep it from students.")]
    for (notebook, name), question in questions.items():
        where = f" in {STARTER}, out of {question.points:g}."
        body += [tag("h2", question.title), tag("p", "This is ", tag("code", name), where)]
        no_rubric = "None found. Rubrics are read from the course's solved notebook."
        guide = [tag("strong", "Rubric"), tag("pre", question.rubric or no_rubric)]
        for label, text in (("Model answer", question.model), ("The question", question.prompt)):
            guide += [tag("details", tag("summary", label), tag("pre", text))] if text else []
        answers = []
        for result, who in linked:
            if result.notebook == notebook and name in result.answers:
                state = f"{result.earned(name):g}" if result.is_marked(name) else UNMARKED
                answers.append(tag("h3", who, f": {state}"))
                if result.answers[name]:
                    answers.append(tag("pre", result.answers[name]))
                else:
                    advice = "Before you give 0, see their other answers and the end of this page."
                    answers.append(tag("p", f"{NO_ANSWER} {advice}"))
        body.append(tag("section", tag("aside", *guide), tag("div", *answers)))
    if strays := [(who, result.other_text) for result, who in linked if result.other_text]:
        body += [tag("h2", "Other text"), tag("p", "Students wrote this under no question.")]
        body += [tag("div", tag("h3", who), tag("pre", text)) for who, text in strays]
    return page("Written answers", body)


def _section(
    heading: str, lead: str, header: Sequence[str], rows: Sequence[Sequence[object]]
) -> list[str]:
    return [tag("h2", heading), tag("p", lead), table(header, rows)] if rows else []


def _outcomes(marked: Sequence[Result]) -> list[str]:
    """How the class did on each TODO of one notebook, and its commonest mistakes."""
    first, mean = marked[0], sum(result.score for result in marked) / len(marked)
    mistakes: Counter[tuple[str, str]] = Counter()
    outcomes = []
    for name in filter(first.marks.__contains__, first.points):
        marks = [result.marks[name] for result in marked]
        tally = Counter(mark.status for mark in marks)
        passed = tally.pop("passed", 0)
        rest = ", ".join(f"{count} {status}" for status, count in tally.most_common())
        outcomes.append((title(first, name), f"{passed} of {len(marks)}", rest))
        for mark in marks:
            if mark.status == "wrong":
                slips = (mark.mistake or "(not a known mistake)").split("; ")
                mistakes.update((title(first, name), slip) for slip in slips)
    so_far = " so far" * any(result.unmarked for result in marked)
    body: list[str] = [
        tag("h2", first.notebook),
        tag("p", f"Mean score{so_far}: {mean:.1f} out of {first.max_score:g}."),
        table(("TODO", "Passed", "The others"), outcomes),
    ]
    if mistakes:
        common = [(n, todo, prose(slip)) for (todo, slip), n in mistakes.most_common()]
        body += [tag("h3", "Commonest mistakes"), table(("Times", "TODO", "Mistake"), common)]
    return body
