"""The course platforms, and what their names for files say.

To add one, give it an entry in ``PLATFORMS`` at the end of this file, and a line in
``tests/marking/submissions/test_platforms.py``.
"""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import yaml

from labkit.marking.submissions.uploads import Parts, Upload

FOLDERS = "folders"  # in place of a platform: people named the files themselves
_TIMES = ("%Y %m %d %H %M %S", "%b %d %Y %I%M %p", "%B %d %Y %I%M %p", "%d %B %Y %I%M %p")


class Sender(NamedTuple):
    """What a platform's name for a file says.

    Attributes:
        name: A student's or a group's name, or a user name.
        id: The platform's own number for them.
        file: The platform's number for the file.
        path: The file or folder that bears this name.
        members: If the platform lists who handed it in, each one's name and ID.
    """

    name: str
    id: str = ""
    late: bool = False
    when: datetime | None = None
    file: str = ""
    path: Parts = ()
    members: tuple[tuple[str, str], ...] = ()

    @property
    def label(self) -> str:
        """The name in the reports, if there is no roster."""
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id


Senders = dict[Upload, Sender]
Fit = Callable[[Sender], int]  # how well a sender fits the roster: 0 is not at all


class Platform(NamedTuple):
    """How a platform names files.

    Attributes:
        patterns: Match the start of its name for a file or folder, the likeliest first. The groups
            ``name``, ``id``, ``late``, ``when`` and ``file`` fill in a :class:`Sender`. If ``name``
            or ``id`` is on the roster, the files are that student's.
        feedback: The path in a zip at which it takes a page of feedback back, if it does.
        revise: Corrects the senders by looking at all the files together.
    """

    patterns: Sequence[str]
    feedback: str = ""
    revise: Callable[[Senders, Sequence[Upload], Fit], Senders] | None = None


def identify(
    uploads: Sequence[Upload], platform: str | None = None, fit: Fit = lambda sender: 0
) -> tuple[str, Senders]:
    """Return the platform that named most of the files, and the sender of each that it named."""
    if platform not in (None, *PLATFORMS, FOLDERS):
        choices = ", ".join([*PLATFORMS, FOLDERS])
        raise ValueError(f"--platform must be one of {choices}; got {platform!r}.")
    found = {name: _senders(uploads, name, fit) for name in PLATFORMS if platform in (None, name)}
    if not platform and not _could_be_canvas(uploads, found["canvas"], fit):
        del found["canvas"]
    best = max(found, key=lambda name: len(found[name]), default=FOLDERS)
    return (best, found[best]) if found.get(best) else (platform or FOLDERS, {})


def feedback_name(platform: str, sender: Sender) -> str:
    """Return the path in a zip of feedback from which the platform knows the sender, or ``""``."""
    form = PLATFORMS[platform].feedback if platform in PLATFORMS else ""
    if not sender.id or ("{file}" in form and not sender.file):
        return ""
    name = "".join(filter(str.isalpha, sender.name))[:60] or "student"
    path = form.format(name=name, id=sender.id, file=sender.file)
    return path.removeprefix("student_") if sender.id.startswith("anon_") else path


def own_name(name: str) -> str:
    """Return what a student called a file, before a platform renamed it."""
    matches = (match for platform in PLATFORMS for match in _matches(name, platform))
    if match := next(matches, None):
        name = match.string[match.end() :]
    return re.sub(r"(-\d+| ?\(\d+\))(?=\.py$)", "", name)  # a second upload, or download


def _matches(name: str, platform: str) -> list[re.Match[str]]:
    name = unicodedata.normalize("NFC", name[:300])
    return [match for form in PLATFORMS[platform].patterns if (match := re.match(form, name))]


def _senders(uploads: Sequence[Upload], platform: str, fit: Fit) -> Senders:
    shared = len(os.path.commonprefix([upload.parts[:-1] for upload in uploads]))
    senders = {}
    for upload in uploads:
        start = upload.given
        if platform == "canvas":  # the class's own zip or folder may be named like a Canvas file
            start = min(max(upload.given, shared) + 1, len(upload.parts))
        for path in (upload.parts[:end] for end in range(start, len(upload.parts) + 1)):
            if readings := [_sender(match, path) for match in _matches(path[-1], platform)]:
                best = max(readings, key=fit)
                if not any(fit(r) == fit(best) > 0 and r.id != best.id for r in readings):
                    senders[upload] = best
                break
    revise = PLATFORMS[platform].revise
    return revise(senders, uploads, fit) if revise and senders else senders


def _sender(match: re.Match[str], path: Parts) -> Sender:
    said = match.groupdict("")
    name, key, late, when, file = (said.get(group, "") for group in Sender._fields[:5])
    return Sender(name, key, bool(late), _time(when), file, path)


def _time(text: str) -> datetime | None:
    text = re.sub(r"(?<=\d)[_:](?=\d\d [AP]M)", "", text)
    text = re.sub(r"\b(?=\d{3} [AP]M)", "0", " ".join(re.findall(r"\w+", text)))
    for form in _TIMES if text else ():
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None


def _could_be_canvas(uploads: Sequence[Upload], senders: Senders, fit: Fit) -> bool:
    """Tell Canvas's names from people's own, such as ``lab_4_2025_ana``, by the whole batch."""
    work = [upload for upload in uploads if upload.is_work]
    shares = Counter(senders[upload].label for upload in work if upload in senders)
    people = {(sender.id, sender.name) for sender in senders.values()}
    files = {(s.file, s.path[-1].partition(f"_{s.file}_")[2]) for s in senders.values() if s.file}
    fits_roster = sum(fit(Sender(name, key)) for key, name in people) >= 2
    return (
        (fits_roster or 2 * shares.total() >= len(work))  # or it names half of the notebooks
        and (shares.total() <= 1 or len(shares) > 1)  # and they are not all one student's
        and len(dict(people)) == len(people)  # an ID has one name
        and len(dict(files)) == len(files)  # and so has a file's number
    )


def _without_title(senders: Senders, uploads: Sequence[Upload], fit: Fit) -> Senders:
    """Remove the assignment's title, which Blackboard puts before each user name with a ``_``.

    Both may contain ``_``, so the title is taken to be the words that all the names start with.
    """
    words = {upload: sender.name.split("_") for upload, sender in senders.items()}
    longest = len(os.path.commonprefix([name[:-1] for name in words.values()]))
    choices = (
        {
            upload: senders[upload]._replace(name="_".join(name[n:]))
            for upload, name in words.items()
        }
        for n in range(longest, -1, -1)
    )
    return max(choices, key=lambda choice: sum(map(fit, choice.values())))


def _with_submitters(senders: Senders, uploads: Sequence[Upload], fit: Fit) -> Senders:
    """Keep the folders that lie beside Gradescope's list of submitters, and name them from it."""
    members: dict[Parts, tuple[tuple[str, str], ...]] = {}
    lists = [upload for upload in uploads if upload.parts[-1] == SUBMITTERS]
    for file in lists:
        with suppress(yaml.YAMLError, AttributeError, KeyError, TypeError, RecursionError):
            # BaseLoader builds only text, lists and dicts, so an ID keeps its leading zeros.
            for folder, entry in yaml.load(file.data, yaml.BaseLoader).items():
                members[(*file.parts[:-1], folder)] = tuple(
                    (who[":name"] + "", who.get(":sid") or who.get(":email", ""))
                    for who in entry[":submitters"]
                )
    named = {}
    for upload, sender in senders.items():
        if any(file.parts[:-1] == sender.path[:-1] for file in lists):
            team = members.get(sender.path, ())
            name = ", ".join(Sender(*member).label for member in team) or sender.name
            named[upload] = sender._replace(name=name, members=team)
    return named


SUBMITTERS = "submission_metadata.yml"
# Canvas keeps combining marks, which \w does not match. A backslash starts an escaped byte.
_LETTER = r"[-\w\\\x80-\U0010ffff]"
_IDS = (
    r"(?P<late>(?i:late)_)?(?P<id>\d+|anon_[A-Za-z\d]{5})_"
    r"((?P<file>\d{3,})_|(?=(link|text)\.html$))"
)

PLATFORMS = {
    # From mod/assign/classes/downloader.php and mod/assign/feedback/file/importziplib.php.
    "moodle": Platform(
        [r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_([a-z]+_?)?"],
        feedback="{name}_{id}_assignsubmission_file_/feedback.html",
    ),
    # These three rest on second-hand reports.
    "blackboard": Platform(
        [r"(?P<name>.+?_.+?)_attempt_(?P<when>\d{4}(-\d\d){5})_?"], revise=_without_title
    ),
    "brightspace": Platform(
        [r"(?P<id>\d+)-\d+ ?- (?P<name>.+?) - (?P<when>[^-]*\d{4}[^-]*)( - |$)"]
    ),
    "gradescope": Platform([r"(?P<name>submission_\d+)$"], revise=_with_submitters),
    # From lib/content_zipper.rb and app/models/abstract_assignment.rb.
    "canvas": Platform(
        [
            rf"(?=(LATE_)?anon_){_IDS}",
            rf"(?P<name>{_LETTER}+?_\d\d?)_{_IDS}",  # a name may end in a number, as team_1 does
            rf"(?P<name>{_LETTER}*?)_{_IDS}",
            rf"(?P<name>{_LETTER}+?_\d+)_{_IDS}",
        ],
        feedback="{name}_{id}_{file}_feedback.html",
    ),
}
