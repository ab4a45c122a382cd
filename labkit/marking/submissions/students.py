"""Grouping files by student: as their platform named them, or else by folder and file name."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from labkit.marking.submissions.platforms import SUBMITTERS, Senders
from labkit.marking.submissions.roster import Roster
from labkit.marking.submissions.uploads import Parts, Upload, stem

_LAB_FOLDER = "my-lab"  # what `make lab` and the guide call a student's copy


def by_student(
    uploads: Sequence[Upload],
    notebooks: Sequence[str],
    senders: Senders,
    roster: Roster | None = None,
) -> dict[str, list[Upload]]:
    """Group files by student. ``notebooks`` are the course's file names, which are no student's."""
    students: dict[str, list[Upload]] = defaultdict(list)
    rest: list[Upload] = []
    for upload in uploads:
        if upload in senders:
            students[senders[upload].label].append(upload)
        elif upload.parts[-1] != SUBMITTERS:
            rest.append(upload)
    owners = _owners(rest, notebooks, roster)
    for owner, name in _short_names(list(owners)).items():
        students[name] += owners[owner]
    return dict(sorted(students.items(), key=lambda item: item[0].casefold()))


def stock_names(notebooks: Sequence[str]) -> re.Pattern[str]:
    """Match file names with no student's name in them, such as ``Copy of 02_lab_U0L4 (1)``."""
    stock = "|".join([*map(re.escape, notebooks), "Untitled"])
    return re.compile(rf"(?i)(?:Copy[ _]of[ _])*({stock})(?:[\W\d]|_?copy|_(?=\(?\d\d?\b))*")


def _owners(
    uploads: Sequence[Upload], notebooks: Sequence[str], roster: Roster | None
) -> dict[Parts, list[Upload]]:
    """Map each student's folder, or loose file less its extension, to their files.

    A student's folder is the highest that has a name from the roster, or holds at most one
    notebook, or only notebooks side by side under their released names, or a copy of the course.
    """
    unnamed = stock_names(notebooks)
    work: dict[Parts, list[Upload]] = defaultdict(list)
    for upload in uploads:
        for end in range(upload.given, len(upload.parts)):
            work[upload.parts[:end]] += [upload] if upload.is_work else []
    copies = {files[0].parts[:-1] for files in work.values() if _is_course_copy(files, notebooks)}
    # A folder that holds every file is the whole class's, and never one student's.
    shared = len(os.path.commonprefix([upload.parts[:-1] for upload in uploads]))
    crowded = _crowded(uploads, unnamed, shared) - copies

    def is_personal(folder: Parts, files: list[Upload]) -> bool:
        if len(files) <= 1 or (roster and roster.has(folder[-1].removesuffix(".zip"))):
            return True
        home, *others = {file.parts[:-1] for file in files}
        nameless = all(unnamed.fullmatch(stem(file.parts[-1])) for file in files)
        return not others and (home in copies or (nameless and home not in crowded))

    personal = {folder for folder, files in work.items() if is_personal(folder, files)}
    owners: dict[Parts, list[Upload]] = defaultdict(list)
    for upload in uploads:
        *folder, name = upload.parts
        top = upload.given + 1 if len(uploads) == 1 else max(upload.given, shared + 1)
        folders = (upload.parts[:end] for end in range(top, len(upload.parts)))
        owner = next((f for f in folders if f in personal), None)
        owner = owner or next((f for f in copies if upload.parts[: len(f)] == f), None)
        if owner is None and unnamed.fullmatch(stem(name)) and len(folder) > 1:
            owner = None if tuple(folder) in crowded else tuple(folder)
        owner = owner or (*folder, stem(name))
        if owner[-1] == _LAB_FOLDER and len(owner) > upload.given:
            owner = owner[:-1]
        composed = (unicodedata.normalize("NFC", part) for part in owner)
        owners[tuple(re.sub(r"(?i)\.zip$", "", part) for part in composed)].append(upload)
    return owners


def _crowded(uploads: Sequence[Upload], unnamed: re.Pattern[str], shared: int) -> set[Parts]:
    """The folders with more copies of one notebook than a student is likely to hand in.

    That is two in a folder that the instructor gave, or that holds everything, and three below.
    """
    counts: Counter[tuple[Parts, str]] = Counter()
    crowded = set()
    for upload in uploads:
        if upload.is_work and (match := unnamed.fullmatch(stem(upload.parts[-1]))):
            folder, notebook = upload.parts[:-1], match[1].casefold()
            counts[folder, notebook] += 1
            at_top = len(folder) <= max(upload.given, shared)
            if counts[folder, notebook] > (1 if at_top else 2) and (
                at_top or notebook != "untitled"
            ):
                crowded.add(folder)
    return crowded


def _is_course_copy(files: Sequence[Upload], notebooks: Sequence[str]) -> bool:
    """Whether ``files`` lie side by side, and most are different notebooks of the course."""
    released = {stem(file.parts[-1]) for file in files} & set(notebooks)
    side_by_side = len({file.parts[:-1] for file in files}) == 1
    return side_by_side and len(released) >= 3 and 2 * len(released) > len(files)


def _short_names(owners: Sequence[Parts]) -> dict[Parts, str]:
    """Name each owner by as few of the last parts of its path as tell it from the others."""
    namesakes = defaultdict(list)
    for owner in owners:
        namesakes[owner[-1]].append(owner)
    names: dict[tuple[str, ...], str] = {}
    for group in namesakes.values():
        length = 1
        while len({owner[-length:] for owner in group}) < len(group):
            length += 1
        names |= {owner: "/".join(owner[-length:]) for owner in group}
    return names
