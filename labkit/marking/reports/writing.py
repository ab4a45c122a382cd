"""Writing the reports: the spreadsheets, the pages and the zip of feedback."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from labkit.marking.marks.adjustments import Listed, blank_rows
from labkit.marking.marks.class_store import Store
from labkit.marking.marks.output_folder import STARTER, replace_reports, survey
from labkit.marking.marks.results import Result, counted
from labkit.marking.reports.feedback import feedback_page, feedback_zip, gradescope_results
from labkit.marking.reports.gradebook import gradebook
from labkit.marking.reports.pages import encoded
from labkit.marking.reports.summary import Matches, class_table, find_matches, remarks, summary_page
from labkit.marking.submissions.roster import Roster
from labkit.sheets import to_csv


def write_reports(store: Store, listed: Listed, say: Callable[[str], object]) -> None:
    """Write every report afresh from the store. ``listed`` have a row in a sheet already.

    Raises:
        FileExistsError: If a report was edited. It is kept, and the new one written beside it.
    """
    _, foreign = survey(store.out)
    files = reports(store.results, store.options.gradescope, foreign)
    if rows := blank_rows(store.results, listed):
        files[STARTER] = encoded(rows)
    if store.about["roster"]:
        files["gradebook.csv"] = _gradebook(store).encode()
    spares = replace_reports(store.out, files)
    if spare := spares.pop(STARTER, None):
        say(f"{spare} has a row for each thing to mark that your {STARTER} lacks.")
    if spares:
        raise FileExistsError(
            f"{', '.join(spares)} in {store.out}: edited, and kept. The new marks are in "
            f"{', '.join(spares.values())}."
        )
    written = "gradebook.csv, " if "gradebook.csv" in files else ""
    say(f"Wrote {written}grades.csv, summary.html, feedback.zip and feedback/ in {store.out}")


def for_the_gradebook(store: Store) -> list[Result]:
    """Return each student's row for the notebook that was set, or for one sent in its place."""
    rows = sorted(counted(store.results), key=lambda r: r.notebook == store.about["notebook"])
    return list({result.student: result for result in rows}.values())


def reports(
    results: Sequence[Result], gradescope: bool, taken: Collection[str]
) -> dict[str, bytes]:
    """Return the views of the results by their paths, avoiding the paths in ``taken``."""
    named, matches = _by_file_name(results, taken), find_matches(results)
    pages = {f"feedback/{name}.html": result for name, result in named.items()}
    files = {page: feedback_page(result) for page, result in pages.items()}
    files["summary.html"] = summary_page(pages, matches)
    files["grades.csv"] = _spreadsheet(pages, matches)
    files |= class_table(results)
    if gradescope and len({r.student for r in results if r.status != "no notebook"}) <= 1:
        best = max(results, key=lambda r: (r.counts, r.score or 0, len(r.answers)))
        files["results.json"] = gradescope_results(best)
    elif gradescope:
        for name, result in named.items():
            files[f"gradescope/{name}/results.json"] = gradescope_results(result)
    written = {path: encoded(text) for path, text in files.items()}
    return written | {"feedback.zip": feedback_zip(pages)}


def _gradebook(store: Store) -> str:
    roster = Roster(store.path / "cache" / store.about["roster"], store.options.column)
    rows = for_the_gradebook(store)
    out_of = next(r.max_score for r in rows if r.notebook == store.about["notebook"])
    scores = {
        r.student: None if r.waiting or r.score is None else r.score * out_of / (r.max_score or 1)
        for r in rows
    }
    by_hand = {r.student for r in rows if any(g.points is not None for g in r.given.values())}
    return gradebook(roster, scores, out_of, {r.student for r in rows if not r.file} - by_hand)


def _spreadsheet(pages: Mapping[str, Result], matches: Matches) -> str:
    tasks = list(dict.fromkeys(name for result in pages.values() for name in result.tasks))
    columns = ["student", "score", "max_score", "status", *tasks]
    rows: list[list[object]] = [[*columns, "notebook", "file", "feedback", "notes"]]
    for page, result in pages.items():
        earned = defaultdict[str, object](str, {n: result.earned(n) for n in result.tasks})
        earned |= {name: why for name, why in result.waiting.items() if why == "unmarked"}
        row: list[object] = [result.student, result.score, result.max_score or "", result.progress]
        row += [*(earned[name] for name in tasks), result.notebook, result.file, page]
        rows.append([_cell(cell) for cell in (*row, " | ".join(remarks(result, matches)))])
    return to_csv(rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 6)
    return re.sub(r"[\t\r\n]", " ", value) if isinstance(value, str) else value


def _by_file_name(results: Sequence[Result], taken: Collection[str]) -> dict[str, Result]:
    """Give each result a name that is safe and distinct on any file system."""
    used = {path.split("/")[1].removesuffix(".html").casefold() for path in taken if "/" in path}
    used |= {"con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}
    named = {}
    for result in results:
        name = base = "-".join(re.findall(r"\w+", result.student))[:60] or "student"
        try:
            os.fsencode(name)
        except UnicodeEncodeError as error:
            raise ValueError(
                f"No page can be named after {result.student!r}, because this locale makes Python "
                f"write file names in {error.encoding}. Set PYTHONUTF8=1, and try again."
            ) from None
        copy = 1
        while name.casefold() in used:
            name = f"{base}-{(copy := copy + 1)}"
        used.add(name.casefold())
        named[name] = result
    return named
