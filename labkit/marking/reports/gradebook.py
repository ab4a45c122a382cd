"""The gradebook that goes back to the platform.

It is read by Canvas's ``lib/gradebook_importer.rb``, or by Moodle's
``mod/assign/feedback/offline/locallib.php``. Both would put back whatever the export held, so
they are given only the columns that say who a student is, and the marks.
"""

import re
from collections.abc import Collection, Mapping

from labkit.marking.submissions.roster import ID, NAME, Roster
from labkit.sheets import to_csv

_MODIFIED = "last modified (grade)"
_ALSO_KEPT = {
    "canvas": re.compile(r"integration id|root account|section"),
    "moodle": re.compile(rf"group|maximum grade|{re.escape(_MODIFIED)}"),
    "list": re.compile(r".*"),
}


def gradebook(
    roster: Roster, scores: Mapping[str, float | None], out_of: float, absent: Collection[str] = ()
) -> str:
    """Return the roster as CSV, with the marks scaled to its own maximum if it has one.

    Args:
        scores: By each student's label. ``None`` leaves a student with no mark.
        absent: Those who handed in nothing. They get 0, unless the roster has a mark for them.
    """
    header = [*roster.header, "score"]
    kept = [
        place
        for place, title in enumerate(roster.titles)
        if any(form.fullmatch(title) for form in (NAME, ID, _ALSO_KEPT[roster.kind]))
    ]
    if roster.kind == "canvas":  # what follows the section is the instructor's own
        kept = [place for place in kept if place <= [*roster.titles, "section"].index("section")]
    kept = sorted({*kept, roster.column})
    rows = [header]
    if roster.kind == "canvas":
        rows.append(["    Points Possible", *[""] * len(roster.header)])
        rows[-1][roster.column] = f"{roster.maximum:.2f}"
    for person in roster.people:
        row, score = [*roster.rows[person.row], ""], scores.get(person.label)
        before = row[roster.column].strip()
        is_absent = person.label in absent and scores.get(person.label, 0) == 0
        if is_absent:
            score = None if before else 0
        excused = before.upper() == "EX"
        if score is not None and not excused:
            scale = roster.maximum / out_of if roster.maximum and out_of else 1
            row[roster.column] = f"{round(score * scale, 2):.10g}"
            # Moodle skips a row that is dated before its own last change, and reads "now" as the
            # time of the import. A 0 for absence keeps its date, so as to replace no later mark.
            if roster.kind == "moodle" and _MODIFIED in roster.titles and not is_absent:
                row[roster.titles.index(_MODIFIED)] = "now"
        elif roster.kind == "canvas":
            continue  # an empty cell would erase their mark, and their whole group's
        elif roster.kind == "moodle" or not (is_absent or excused):
            row[roster.column] = ""
        rows.append(row)
    return to_csv([[row[place] for place in kept] for row in rows], bom=roster.kind != "canvas")
