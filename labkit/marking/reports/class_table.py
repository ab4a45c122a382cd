"""The class's sample files, scored under the open task's protocol, as a page and a CSV file."""

import hashlib
import io
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labkit.bars import progress_bar
from labkit.course import open_task
from labkit.data.pixels import Pixels
from labkit.harness import Score
from labkit.harness.protocol import cause
from labkit.marking.reports.pages import PAGE, bullets, table, tag
from labkit.sheets import as_text, to_csv

MAX_UNPACKED_MB = 20
COLUMNS = ["place", "student", "file", "fid", "fid_infinity", "low", "high", "medal", "notes"]


@dataclass
class _Entry:
    student: str
    file: str
    score: Score | None = None
    warnings: list[str] = field(default_factory=list)  # any of these costs the place
    notes: list[str] = field(default_factory=list)  # for the instructor alone
    place: str = ""

    @property
    def medal(self) -> str:
        return open_task.medal(self.score) if self.score else "not scored"

    def numbers(self) -> list[str]:
        if self.score is None or self.score.interval is None:
            return [""] * 4
        return [f"{x:.3f}" for x in (self.score.value, self.score.infinity, *self.score.interval)]


def class_table(
    files: Mapping[str, Sequence[tuple[str, bytes]]],
) -> tuple[dict[str, bytes], dict[str, list[str]]]:
    """Score each student's ``(name, contents)`` pairs. A bad file gets a row that says why.

    Returns:
        The reports by their file names, and the lines to tell each student.
    """
    entries = []
    holders: dict[bytes, set[int]] = defaultdict(set)  # the entries that hold each image
    handed_in = [(student, *file) for student, own in files.items() for file in own]
    for number, (student, name, data) in enumerate(progress_bar(handed_in, "samples")):
        entries.append(entry := _Entry(student, name))
        if len(files[student]) > 1:
            entry.notes.append(f"One of {len(files[student])} files from this student.")
        try:
            pixels = _read(data)
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged data
            reason = str(error)[:300].rstrip(".")
            entry.warnings = [f"It cannot be scored: {reason}. Write it with open_task.save."]
            continue
        entry.score = open_task.score(pixels)
        entry.warnings = list(entry.score.warnings)
        for image in pixels:
            holders[hashlib.sha256(image.tobytes()).digest()].add(number)
    _note_shared(entries, Counter(map(frozenset, holders.values())))

    entries.sort(key=lambda e: (bool(e.warnings), e.score.value if e.score else float("inf")))
    placed = [entry for entry in entries if not entry.warnings]
    for entry in placed:  # equal scores share a place
        entry.place = str(1 + [e.numbers()[0] for e in placed].index(entry.numbers()[0]))

    told = defaultdict(list)
    for e in entries:
        result = f"FID {e.numbers()[0]}, {e.medal}." if e.score else ""
        told[e.student].append(" ".join(filter(None, [f"{e.file}:", result, *e.warnings])))
    return {"samples.csv": _csv(entries).encode(), "samples.html": _page(entries).encode()}, told


def _read(data: bytes) -> Pixels:
    if not data:
        raise ValueError("it is empty, damaged or far too large")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 10**6:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_MB} MB")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "samples.npz")).write_bytes(data)
        try:
            return open_task.read(path)
        except ValueError as error:
            raise ValueError(cause(str(error).replace(f"Cannot read {path}: ", ""))) from None


def _note_shared(entries: Sequence[_Entry], groups: Counter[frozenset[int]]) -> None:
    """Name the students with the same images. ``groups`` counts the images of each set of files."""
    for number, entry in enumerate(entries):
        own = {group: count for group, count in groups.items() if number in group}
        shared = Counter[int]()
        for group, count in own.items():
            shared.update(dict.fromkeys(group, count))
        names = {
            entries[i].student for i, n in shared.items() if n > open_task.COPIES * open_task.N
        }
        if others := sorted(names - {entry.student}):
            entry.notes.append(f"Shares images with {', '.join(others)}.")


def _csv(entries: Sequence[_Entry]) -> str:
    rows = (
        [e.place, e.student, e.file, *e.numbers(), e.medal, " ".join(e.warnings + e.notes)]
        for e in entries
    )
    return to_csv([COLUMNS, *([as_text(cell) for cell in row] for row in rows)])


def _page(entries: Sequence[_Entry]) -> str:
    def row(e: _Entry) -> list[str]:
        fid, infinity, low, high = e.numbers()
        interval = f"{infinity} ({low} to {high})" if fid else ""
        notes = [*(f"{cause(warning)}." for warning in e.warnings), *e.notes]
        return [e.place or "none", e.student, fid, interval, e.medal, " ".join(notes)]

    header = ["Place", "Student", "FID", "FID∞ (95% interval)", "Medal", "Warnings and notes"]
    medals = ", ".join(f"{name} {most:g}" for name, most in open_task.MEDALS.items())
    scores = [entry.score for entry in entries if entry.score]
    protocol = scores[0].protocol.rows() if scores else []
    body = [
        tag(
            "p",
            f"Places and medals go by FID, at most: {medals}. A file with a warning gets neither. "
            "Where two intervals overlap, fresh samples could well reverse the order.",
        ),
        table(header, map(row, entries)),
        tag("h2", "Protocol"),
        bullets(f"{label}: {text}" for label, text in protocol),
    ]
    return PAGE.format(title="The open task", body="\n".join(body))
