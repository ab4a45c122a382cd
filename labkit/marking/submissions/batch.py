"""From the paths that an instructor gives to one submission for each student or group.

A doubt about who handed in what becomes a question, and withholds every mark that it could change.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from labkit.marking.submissions.matching import Owners, owners_by_name, owners_by_sender
from labkit.marking.submissions.platforms import FOLDERS, Sender, feedback_name, identify
from labkit.marking.submissions.python_files import attach_modules
from labkit.marking.submissions.roster import Person, Roster
from labkit.marking.submissions.students import by_student, stock_names
from labkit.marking.submissions.uploads import NOTHING, Upload, find_uploads, stem


@dataclass(eq=False)
class Submission:
    """The files of one student or group. An absent student has one with no files.

    Attributes:
        student: Its name in the reports.
        people: Those on the roster who get its mark.
        senders: What the platform's names for its files say.
        question: What the instructor is asked about it, if anything.
        key: Where the answer goes in :func:`read_batch`'s ``owners``.
        withheld: Why its people can have no mark yet, if that is so.
        feedback_names: The paths in a zip at which the platform takes its feedback back.
    """

    student: str
    files: list[Upload] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    senders: list[Sender] = field(default_factory=list)
    question: str = ""
    key: str = ""
    withheld: str = ""
    feedback_names: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        """Whether it has no files, or only empty folders."""
        return all(file.parts[-1] == NOTHING for file in self.files)

    @property
    def late(self) -> bool:
        """Whether the platform says that it is late."""
        in_status = any(re.search(r"\blate\b", person.status) for person in self.people)
        return bool(self.files) and (in_status or any(sender.late for sender in self.senders))


Answers = Mapping[str, Sequence[str]]
Claims = dict[Submission, Owners]


@dataclass(frozen=True)
class Batch:
    """The submissions of everybody on the roster, in its order, and then those with no owner."""

    platform: str
    roster: Roster | None
    submissions: list[Submission]


def read_batch(
    paths: Sequence[Path],
    notebooks: Sequence[str],
    *,
    skip: Sequence[Path] = (),
    roster: Roster | None = None,
    platform: str | None = None,
    student: str | None = None,
    owners: Answers | None = None,
) -> Batch:
    """Read notebooks, folders and zips, and say whose each file is.

    Args:
        notebooks: The names of the course's notebooks, which are no student's.
        skip: Files and folders under ``paths`` that are the instructor's.
        student: Count every file as this one student's.
        owners: The instructor's answers: for a submission's ``key``, the labels or IDs of its
            owners or, with no roster, any names. If there are none, it is left out.
    """
    uploads, owners = find_uploads(paths, skip), owners or {}
    if not student and all(upload.parts[upload.given :] == (NOTHING,) for upload in uploads):
        raise ValueError(f"There is nothing to mark in {', '.join(map(str, paths))}.")
    fit = roster.fit if roster else lambda sender: 0
    platform, senders = identify(uploads, FOLDERS if student else platform, fit)
    for upload, sender in senders.items():
        upload.when = sender.when
    students = {student: uploads} if student else by_student(uploads, notebooks, senders, roster)
    found = []
    for name, files in attach_modules(students).items():
        files.sort(key=lambda file: not file.is_work)
        key = f"{files[0].label} {files[0].digest[:12]}" if files else ""
        if named := owners.get(key, [name]):
            label = name if roster else "; ".join(named)
            said = [senders[file] for file in files if file in senders]
            found.append(Submission(label, files, senders=said, key=key))
    if roster:
        found = _enrol(found, roster, platform, owners)
    elif not student:
        _ask_about_unnamed([one for one in found if one.files], notebooks, owners)
    for submission in found:
        submission.feedback_names = _feedback_names(submission, roster, platform)
    return Batch(platform, roster, found)


def _ask_about_unnamed(found: list[Submission], notebooks: Sequence[str], answers: Answers) -> None:
    """Ask about a file that has the course's name for it, and no folder of its own."""
    neighbours = Counter(one.files[0].parts[:-1] for one in found)
    for one in found:
        *folder, name = one.files[0].parts
        name = stem(name) if neighbours[tuple(folder)] > 1 else one.student.rpartition("/")[2]
        if stock_names(notebooks).fullmatch(name) and one.key not in answers:
            one.question = f"{_whose(one)} Its name does not say."


def _enrol(
    found: list[Submission], roster: Roster, platform: str, answers: Answers
) -> list[Submission]:
    """Give each submission to its people, and add one for each absent student."""
    claims = _claims(found, roster, platform, answers)
    if claims and not any(claim.people for claim in claims.values()):
        raise ValueError(
            f"No submission, such as {found[0].student!r}, is from anybody on the roster. "
            "Check that both are of this assignment, and that names are not hidden. If the files "
            f"were wrongly read as those of {platform!r}, pass --platform."
        )
    enrolled = {person: Submission(person.label, people=[person]) for person in roster.people}
    for one, (people, certain) in claims.items():
        if certain:
            whole = enrolled[min(people)]
            whole.people = sorted(people)
            whole.files += one.files
            whole.senders += one.senders
            whole.key = whole.key or one.key
            enrolled |= dict.fromkeys(people, whole)
            if one.senders and one.key not in answers and platform == roster.kind:
                _confirm(one, whole, roster)
    strays = [one for one, claim in claims.items() if not claim.certain]
    for stray in strays:
        suspects = sorted(claims[stray].people)
        choice = " or ".join(person.label for person in suspects[:5])
        reason = f"It could be from {choice}." if suspects else "It fits nobody on the roster."
        stray.question = f"{_whose(stray)} {reason}"
        stray.student += " (not on the roster)"
        for person in suspects:
            enrolled[person].withheld = f"{stray.files[0].label} may be theirs."
    submissions = list(dict.fromkeys(enrolled.values()))
    has_groups = roster.kind == "canvas" and any(one.question for one in submissions)
    for one in submissions:
        first = one.people[0]
        if len(one.people) > 1:
            members = {person for person in roster.people if person.group == first.group}
            name = first.group if members == set(one.people) else ""
            one.student = f"{name or ', '.join(person.label for person in one.people)} (group)"
        if has_groups and not one.senders:
            one.withheld = "They may be in a group, whose mark Canvas gives to every member."
        elif one.is_empty:
            if strays:
                one.withheld = "Nothing is under their name, but some files have no owner yet."
            elif not re.fullmatch(r"|No submission(?!.*Extension).*", first.status):
                one.withheld = f"Nothing is under their name, but Moodle says: {first.status}."
    return submissions + strays


def _claims(found: list[Submission], roster: Roster, platform: str, answers: Answers) -> Claims:
    """Say whose each submission is, so that nobody is certain of two that disagree."""
    claims = {}
    folders = Counter(sender.path[:-1] for one in found for sender in one.senders)
    for one in found:
        if one.key in answers:
            claims[one] = Owners({_person(roster, who) for who in answers[one.key]}, True)
        elif one.senders:
            claims[one] = owners_by_sender(roster, sender := one.senders[0], platform)
            # Outside the main download, lab_4_2025_bo is likelier Bo's name for it than a group's.
            is_apart = folders[sender.path[:-1]] < max(folders.values())
            if platform == "canvas" and is_apart and roster.fit(sender) == 1:
                claims[one] = claims[one]._replace(certain=False)
        else:
            claims[one] = owners_by_name(roster, one.student, one.files)
    return _without_rivals(_without_leftovers(claims, roster), answers)


def _without_leftovers(claims: Claims, roster: Roster) -> Claims:
    """Drop the unowned that are empty, or that the instructor has copied under their owner's ID."""
    renamed = [f for one in claims for f in one.files if roster.with_id(stem(f.parts[-1]))]
    copies = {file.digest: file.parts[: file.given] for file in renamed}

    def is_copied(file: Upload) -> bool:
        home = file.parts[: file.given]  # beside it, the same notebook is another student's
        return copies.pop(file.digest, home) != home

    def is_leftover(one: Submission) -> bool:
        work = [file for file in one.files if file.is_work]
        return all(map(is_copied, work)) if work else one.is_empty

    return {one: claim for one, claim in claims.items() if claim.certain or not is_leftover(one)}


def _without_rivals(claims: Claims, answers: Answers) -> Claims:
    """Put in doubt the claims that cannot both be true of one student."""

    def yields(one: Submission, other: Submission) -> bool:
        if claims[one].people != claims[other].people:  # only a whole group's claim can stand
            return not claims[other].people < claims[one].people
        # A student may have files on the platform and others by email. Two from the same source
        # are more likely from two people.
        is_answered = one.key in answers or other.key in answers
        return not is_answered and bool(one.senders) == bool(other.senders)

    rivals = defaultdict(list)
    for one, claim in claims.items():
        for person in claim.people if claim.certain else ():
            rivals[person].append(one)
    pairs = [pair for group in rivals.values() for pair in permutations(group, 2)]
    doubted = {one: Owners(claims[one].people, False) for one, other in pairs if yields(one, other)}
    return claims | doubted


def _confirm(one: Submission, whole: Submission, roster: Roster) -> None:
    """Ask about a draft in Moodle, and about a group in Canvas whose members are not known."""
    label, first = one.files[0].label, whole.people[0]
    if unsent := [p.status for p in whole.people if not re.match("Submitted|$", p.status)]:
        whole.withheld = f"Moodle says: {unsent[0]}."
        whole.question = f"Does {label!r} count for {first.label}? {whole.withheld}"
    elif roster.kind == "canvas" and len(whole.people) == 1 and roster.fit(one.senders[0]) < 2:
        whole.question = f"Who handed in {label!r} with {first.label}? It seems to be a group's."
    if whole.question:
        whole.key = one.key


def _feedback_names(submission: Submission, roster: Roster | None, platform: str) -> list[str]:
    senders = submission.senders
    # In a group assignment, Moodle would read a participant's number as some group's.
    if roster and roster.kind == "moodle" and "group" not in roster.titles and submission.people:
        platform, senders = "moodle", [Sender(p.name, p.id) for p in submission.people]
    names: dict[str, str] = {}
    for sender in senders:
        names[sender.id] = names.get(sender.id) or feedback_name(platform, sender)
    return list(filter(None, names.values()))


def _person(roster: Roster, who: str) -> Person:
    found = {person for person in roster.people if person.label == who} or roster.with_id(who)
    if len(found) != 1:
        raise ValueError(
            f"{who!r} was named as a file's owner, but is no one student on the roster."
        )
    return min(found)


def _whose(submission: Submission) -> str:
    return f"Whose is {submission.files[0].label!r}?"
