"""Which course platform a batch of files came from, and what its file names say.

Canvas's names are those of its ``lib/content_zipper.rb``, and Moodle's those of its
``mod/assign/classes/downloader.php``. The other patterns rest on second-hand reports.
"""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from labkit.marking.submissions.uploads import Parts, Upload

_ID = r"(?P<late>(?i:late)_)?(?P<id>\d+|anon_[A-Za-z\d]{5})_"
_FILE = r"((?P<file>\d{3,})_|(?=(link|text)\.html$))"
# The ways in which each platform names a file or a folder, the likeliest first.
_PATTERNS = {
    "moodle": [r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_([a-z]+_?)?"],
    "blackboard": [r"(?P<name>.+?_.+?)_attempt_(?P<when>\d{4}(-\d\d){5})_?"],
    "brightspace": [r"(?P<id>\d+)-\d+ ?- (?P<name>.+?) - (?P<when>[^-]*\d{4}[^-]*)( - |$)"],
    "gradescope": [r"(?P<name>submission_\d+)$"],
    "canvas": [
        rf"(?=(LATE_)?anon_){_ID}{_FILE}",
        rf"(?P<name>[\w-]+?_\d\d?)_{_ID}{_FILE}",  # a name may end in a number, as team_1 does
        rf"(?P<name>[\w-]+?)_{_ID}{_FILE}",
        rf"(?P<name>[\w-]+?_\d+)_{_ID}{_FILE}",
    ],
}
PLATFORMS = (*_PATTERNS, "folders")
_TIMES = ("%Y %m %d %H %M %S", "%b %d %Y %I%M %p", "%B %d %Y %I%M %p", "%d %B %Y %I%M %p")


class Sender(NamedTuple):
    """What a platform's name for a file says. ``file`` is Canvas's number for the file."""

    name: str
    id: str = ""
    late: bool = False
    when: datetime | None = None
    file: str = ""

    @property
    def label(self) -> str:
        """The student's name in the reports."""
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id


def identify(
    uploads: Sequence[Upload], platform: str | None = None, ids: Collection[str] = ()
) -> tuple[str, dict[Parts, Sender]]:
    """Return the batch's platform, and the sender of each file that the platform named.

    Where a name can be read in two ways, the one that gives one of ``ids`` is taken.
    """
    if platform not in (None, *PLATFORMS):
        raise ValueError(f"--platform must be one of {', '.join(PLATFORMS)}; got {platform!r}.")
    if platform:
        return platform, _senders(uploads, platform, ids) if platform in _PATTERNS else {}
    found = {name: _senders(uploads, name, ids) for name in _PATTERNS}
    if not _could_be_canvas(uploads, found["canvas"]):
        del found["canvas"]
    best = max(found, key=lambda name: len(found[name]))
    return (best, found[best]) if found[best] else ("folders", {})


def feedback_name(platform: str, sender: Sender) -> str:
    """Return the path in a zip of feedback from which the platform knows the student, or ``""``."""
    name = "".join(filter(str.isalpha, sender.name))[:60] or "student"
    if platform == "moodle":
        return f"{name}_{sender.id}_assignsubmission_file_/feedback.html"
    if platform == "canvas" and sender.file:  # Canvas goes by the first two numbers
        return f"{name}_{sender.id}_{sender.file}_feedback.html"
    return ""


def own_name(name: str) -> str:
    """Return what a student called a file, before a platform renamed it."""
    matches = (match for platform in _PATTERNS for match in _readings(name, platform))
    if match := next(matches, None):
        name = match.string[match.end() :]
    return re.sub(r"(-\d+| ?\(\d+\))(?=\.py$)", "", name)  # a second upload, or download


def _readings(name: str, platform: str) -> list[re.Match[str]]:
    name = unicodedata.normalize("NFC", name[:300])
    return [match for pattern in _PATTERNS[platform] if (match := re.match(pattern, name))]


def _senders(uploads: Sequence[Upload], platform: str, ids: Collection[str]) -> dict[Parts, Sender]:
    shared = len(os.path.commonprefix([upload.parts[:-1] for upload in uploads]))
    names = {key: name for upload in uploads for key, name in (upload.roster or {}).items()}
    senders = {}
    for upload in uploads:
        start = upload.given - 1
        if platform == "canvas":  # the class's own zip or folder may be named like a Canvas file
            start = min(max(upload.given, shared), len(upload.parts) - 1)
        for part in upload.parts[start:]:
            if platform == "gradescope" and names.get(part):
                senders[upload.parts] = Sender(names[part])
                break
            if readings := [match.groupdict("") for match in _readings(part, platform)]:
                said = next((r for r in readings if r.get("id") in ids), readings[0])
                name, number, file = (said.get(key, "") for key in ("name", "id", "file"))
                late, when = bool(said.get("late")), _time(said.get("when", ""))
                senders[upload.parts] = Sender(name, number, late, when, file)
                break
    return _without_title(senders, ids) if platform == "blackboard" else senders


def _without_title(senders: dict[Parts, Sender], ids: Collection[str]) -> dict[Parts, Sender]:
    """Remove the assignment's title, which Blackboard puts before each user name with a ``_``.

    Both may contain ``_``, so the title is taken to be the words that all the names start with.
    """
    words = {parts: sender.name.split("_") for parts, sender in senders.items()}
    longest = len(os.path.commonprefix([name[:-1] for name in words.values()]))

    def known(title: int) -> int:
        return sum("_".join(name[title:]).casefold() in ids for name in words.values())

    title = max(range(longest, -1, -1), key=known)
    return {p: sender._replace(name="_".join(words[p][title:])) for p, sender in senders.items()}


def _could_be_canvas(uploads: Sequence[Upload], senders: dict[Parts, Sender]) -> bool:
    """Tell Canvas's names from people's own, such as ``lab_4_2025_ana``, by the whole batch."""
    work = [upload.parts for upload in uploads if upload.is_work]
    shares = Counter(senders[parts].label for parts in work if parts in senders)
    most = max(shares.values(), default=0)
    people = {(sender.id, sender.name) for sender in senders.values()}
    files = {
        (sender.file, next(part for part in parts if f"{sender.id}_{sender.file}_" in part))
        for parts, sender in senders.items()
        if sender.file
    }
    return (
        2 * shares.total() >= len(work)  # it names at least half of the notebooks
        and (most <= 1 or len(shares) > 1)  # and they are not all one student's
        and len(dict(people)) == len(people)  # an ID has one name
        and len(dict(files)) == len(files)  # and no two files share a number
    )


def _time(text: str) -> datetime | None:
    text = re.sub(r"(?<=\d)[_:](?=\d\d [AP]M)", "", text)
    text = re.sub(r"\b(?=\d{3} [AP]M)", "0", " ".join(re.findall(r"\w+", text)))
    for form in _TIMES if text else ():
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None
