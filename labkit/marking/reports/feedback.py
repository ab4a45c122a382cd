"""What a student is shown: their page, or Gradescope's JSON. Rubrics and matches stay out."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace

from labkit.marking.marks.results import TOTAL, Result
from labkit.marking.reports.pages import encoded, render


def feedback_page(result: Result) -> str:
    """Return the page with a student's marks, their answers and what was said of each."""
    return render("feedback.html", result=result)


def feedback_zip(pages: Mapping[str, Result]) -> bytes:
    """Return the pages that count, named as the platform takes them back or else by their paths."""
    chosen: dict[str, Result] = {}
    for page, result in pages.items():
        if not (result.counts and result.file) or (result.withheld and result.doubt(TOTAL)):
            continue
        if result.group and result.returned_as:  # the platform shows one page to every member
            shared = {task: given for task, given in result.given.items() if task != TOTAL}
            result = replace(result, student=result.group, given=shared)
        for name in result.returned_as or [page]:
            if chosen.setdefault(name, result).notebook != result.notebook:
                chosen[f"{name.removesuffix('.html')}-{result.notebook}.html"] = result
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, result in chosen.items():
            text = encoded(feedback_page(result))
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def gradescope_results(result: Result) -> str:
    """Return ``results.json``. What has no points yet is no test in it, or it would show as 0."""
    tests = [
        {
            "name": task.title,
            "score": earned,
            "max_score": task.points,
            "output": result.answers[name].message if name in result.answers else "Not marked.",
            "output_format": "text",
        }
        for name, task in result.tasks.items()
        if (earned := result.earned(name)) is not None
        and (name in result.answers or not task.prompt)
    ]
    lines = [f"File: {result.file}", *result.notes]
    if result.score is None:
        lines.insert(0, "The score shown is not your mark: your instructor will look at this.")
    for name in (name for name in result.answers if name in result.waiting):
        answer = result.answers[name]
        found = "Your instructor marks this." if answer.text else "No answer was found."
        lines.append(f"{result.tasks[name].title}: unmarked. {answer.doubt or found}")
    report: dict[str, object] = {"output": "\n".join(lines), "output_format": "text"}
    # Gradescope refuses a file with neither a score nor tests; given tests alone, it adds them up.
    if result.score is not None or not tests or TOTAL in result.given:
        report = {"score": result.score or 0} | report
    return json.dumps(report | {"tests": tests}, indent=2) + "\n"
