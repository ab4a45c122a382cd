"""What a student is shown: their page, or Gradescope's JSON. Rubrics and matches stay out."""

import json
import textwrap

from labkit.checks import EXERCISES
from labkit.marking.marks.results import TOTAL, UNMARKED, Result
from labkit.marking.reports.pages import bullets, page, prose, table, tag

NO_ANSWER = "No answer was found under this question."


def title(result: Result, name: str) -> str:
    """What the notebook calls a TODO or a written question."""
    if name in result.questions:
        return result.questions[name].title
    return f"{EXERCISES[name].label} ({EXERCISES[name].symbol})"


def score(result: Result) -> str:
    """The score out of the maximum, as text."""
    text = f"{result.score:g}\u00a0/\u00a0{result.max_score:g}" if result.points else "0"
    return text + " so far" * bool(result.unmarked)


def feedback_page(result: Result) -> str:
    """Return the page with a student's marks, their answers and what was said of each."""
    body = [
        tag("p", tag("strong", f"Points: {score(result)}"), *_still_to_mark(result)),
        tag("p", f"File: {result.file or 'none'}"),
        *_adjustment(result, TOTAL),
        *(tag("p", note) for note in result.notes),
    ]
    if result.doubts:
        lead = (
            "If a check passed for you and not here, this may be why. Show it to your instructor."
        )
        body += [tag("p", tag("strong", lead)), bullets(result.doubts)]
    statuses = {name: mark.status for name, mark in result.marks.items()}
    statuses |= {name: "marked" if result.is_marked(name) else UNMARKED for name in result.answers}
    if statuses:
        rows = [(title(result, name), statuses[name], _points(result, name)) for name in statuses]
        body.append(table(("Task", "Result", "Points"), rows))
    for name in result.points:
        mark, section = result.marks.get(name), _adjustment(result, name)
        if result.shares.get(name):
            rule = "Each named slip halves a TODO's points, which leaves"
            section.append(tag("p", f"{rule} {result.shares[name] * result.points[name]:g}."))
        if mark and not mark.passed:
            message = mark.message.removeprefix(f"{title(result, name)}: ")
            words, _, evidence = message.partition("\n")
            section.append(tag("p", prose(words)))
            section += [tag("pre", prose(textwrap.dedent(evidence)))] if evidence else []
        if answer := mark.source if mark else result.answers.get(name):
            section += [tag("p", "Your answer:"), tag("pre", answer)]
        elif name in result.answers:
            section.append(tag("p", NO_ANSWER))
        body += [tag("h2", title(result, name)), *section] if section else []
    return page(f"Feedback for {result.student}", body)


def gradescope_results(result: Result) -> str:
    """Return ``results.json``. An unmarked answer is no test in it, or it would show as failed."""
    messages = dict.fromkeys(result.answers, "") | {n: m.message for n, m in result.marks.items()}
    tests = [
        {
            "name": title(result, name),
            "score": result.earned(name),
            "max_score": points,
            "output": messages.get(name, "Not marked."),
            "output_format": "text",
        }
        for name, points in result.points.items()
        if name not in result.questions or (result.answers and result.is_marked(name))
    ]
    lines = [f"File: {result.file}", *result.notes, *result.doubts]
    lines += [
        f"{title(result, name)}: {UNMARKED}. "
        + ("Your instructor marks this." if result.answers[name] else NO_ANSWER)
        for name in result.unmarked
    ]
    report = {"score": result.score, "output": "\n".join(lines), "output_format": "text"}
    return json.dumps(report | {"tests": tests}, indent=2) + "\n"


def _points(result: Result, name: str) -> str:
    earned = f"{result.earned(name):g}" if result.is_marked(name) else "–"
    return f"{earned}\u00a0/\u00a0{result.points[name]:g}"


def _still_to_mark(result: Result) -> list[str]:
    points = sum(result.points[name] for name in result.unmarked)
    return [f". Written answers worth {points:g} are not marked yet."] if result.unmarked else []


def _adjustment(result: Result, name: str) -> list[str]:
    if name not in result.adjusted:
        return []
    points, comment = result.adjusted[name]
    if points is None or name in result.questions:  # there, the points replace no mark
        lead = "Your instructor says:" if comment else ""
    else:
        what = "the total" if name == TOTAL else "this mark"
        lead = f"Your instructor set {what} to {points:g}."
    return [tag("p", tag("strong", lead), f" {comment}")] if lead else []
