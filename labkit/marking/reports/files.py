"""Gathering the files that a run writes: the spreadsheet, the pages and the zip of feedback."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Sequence

from labkit.checks import EXERCISES
from labkit.marking.marks.credit import starter
from labkit.marking.marks.results import UNMARKED, Result
from labkit.marking.reports.feedback import feedback_page, gradescope_results
from labkit.marking.reports.folder import STARTER
from labkit.marking.reports.summary import remarks, summary_page, written_page
from labkit.sheets import as_text


def reports(
    results: Sequence[Result],
    gradescope: bool,
    taken: Collection[str],
    gradebook: str = "",
    samples: bool = False,
) -> dict[str, bytes]:
    """Return every report by its path in the output folder, avoiding the paths in ``taken``.

    ``samples`` says that there is a class table of sample files, for the summary to link to.
    """
    names = _file_names(results, taken)
    pages = [f"feedback/{name}.html" for name in names]
    files = {page: feedback_page(result) for page, result in zip(pages, results, strict=True)}
    files["summary.html"] = summary_page(results, pages, samples)
    if any(result.answers for result in results):
        files["written.html"] = written_page(results, pages)
    files["grades.csv"] = _spreadsheet(results, pages)
    files[STARTER] = starter(results)
    if gradebook:
        files["gradebook.csv"] = gradebook
    if gradescope:
        if len({result.student for result in results if result.status != "no notebook"}) <= 1:
            best = max(results, key=lambda result: (result.counts, result.score, len(result.marks)))
            files["results.json"] = gradescope_results(best)
        else:
            for name, result in zip(names, results, strict=True):
                files[f"gradescope/{name}/results.json"] = gradescope_results(result)
    encoded = {
        path: re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", "\ufffd", text).encode()
        for path, text in files.items()
    }
    handed_back: dict[str, bytes] = {}
    for result, page in zip(results, pages, strict=True):
        if result.counts and result.file:
            name = result.returned_as or page
            if name in handed_back:  # the same student's other notebook
                name = f"{name.removesuffix('.html')}-{result.notebook}.html"
            handed_back[name] = encoded[page]
    return encoded | {"feedback.zip": _zipped(handed_back)}


def _zipped(files: dict[str, bytes]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _file_names(results: Sequence[Result], taken: Collection[str]) -> list[str]:
    """Give each result a name that is safe and distinct on any file system."""
    used = {path.split("/")[1].removesuffix(".html").casefold() for path in taken if "/" in path}
    used |= {"con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}
    names = []
    for result in results:
        name = base = "-".join(re.findall(r"\w+", result.student))[:60] or "student"
        copy = 1
        while name.casefold() in used:
            name = f"{base}-{(copy := copy + 1)}"
        used.add(name.casefold())
        names.append(name)
    return names


def _spreadsheet(results: Sequence[Result], pages: Sequence[str]) -> str:
    def text(value: str) -> str:
        return as_text(re.sub(r"[\t\r\n]", " ", value))

    def points(result: Result, name: str) -> float | str:
        if name not in result.points:
            return ""
        return result.earned(name) if result.is_marked(name) else UNMARKED

    exercises = [name for name in EXERCISES if any(name in result.points for result in results)]
    exercises += dict.fromkeys(name for result in results for name in result.questions)
    file = io.StringIO()
    file.write("\ufeff")  # tells Excel that this is UTF-8
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    columns = ["student", "score", "max_score", "status", *exercises]
    csv.writer(file).writerow([*columns, "notebook", "file", "feedback", "notes"])
    for result, page in zip(results, pages, strict=True):
        earned = [points(result, name) for name in exercises]
        writer.writerow(
            [text(result.student), result.score, result.max_score or "", result.status, *earned]
            + [result.notebook, text(result.file), page, text(" ".join(remarks(result)))]
        )
    return file.getvalue()
