"""The output folder, where a new run replaces the last one's reports and no other files.

A file is labkit's only if labkit wrote those bytes under that name. Any other is foreign.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from labkit.files import write_atomically
from labkit.marking.submissions.uploads import RECORD
from labkit.sheets import read_sheet

FORMAT = 2
LOCK = ".labkit-grade.lock"
STARTER = "adjust.csv"

_SHEETS = (STARTER, "adjust.new*.csv", "adjust.xlsx", "adjust.*.xlsx")
_MAIN = ("grades.csv", "summary.html", "results.json")
_FIXED = (*_MAIN, STARTER, "gradebook.csv", "feedback.zip", "samples.csv", "samples.html")
_PATTERNS = (
    *(*_FIXED, "written.html", "feedback/*.html", "gradescope/*/results.json"),
    *(name.replace(".", ".new*.") for name in _FIXED),
)


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Hold a folder for one run, having made sure that the reports can be written there."""
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file. Give --out a folder.")
    lock = FileLock(path / LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        for folder in (path, path / "feedback", path / "gradescope", path / "record"):
            if folder.exists():
                tempfile.TemporaryFile(dir=folder).close()
        lock.acquire()
    except Timeout:
        raise FileExistsError(
            f"Another labkit grade is writing to {path}. Wait for it, or give another --out."
        ) from None
    except OSError as error:
        raise OSError(
            f"Cannot write to {path} ({error.strerror}), so nothing was marked. Give another --out."
        ) from None
    try:
        _, foreign = survey(path, _MAIN)
        if foreign:
            raise FileExistsError(
                f"{', '.join(str(path / name) for name in foreign)}: edited, or not written by "
                "labkit grade, so nothing was written. Move it away, or give another --out."
            )
        if not (path / RECORD).exists():  # it tells a later run that these are not submissions
            write_atomically(path / RECORD, json.dumps({"format": FORMAT, "files": {}}))
        yield
    finally:
        lock.release()


def survey(path: Path, patterns: Sequence[str] = _PATTERNS) -> tuple[dict[str, str], list[str]]:
    """Return the hash of each report that is as labkit wrote it, and the names of the others."""
    present = {
        file.relative_to(path).as_posix(): sha256(file.read_bytes()).hexdigest()
        for pattern in patterns
        for file in sorted(path.glob(pattern))
    }
    recorded = _recorded(path)
    ours = {name: now for name, now in present.items() if now in recorded.get(name, ())}
    return ours, [name for name in present if name not in ours]


def edited_sheets(path: Path) -> list[str]:
    """Return the names of the folder's sheets that a marker has filled in."""
    _, foreign = survey(path, _SHEETS)
    return foreign


def withdraw_gradebook(path: Path) -> None:
    """Remove a gradebook that a new mark has outdated, so that it is not imported by mistake."""
    with suppress(OSError, ValueError):  # Excel has it open, or the folder's record is damaged
        ours, _ = survey(path, ["gradebook.csv"])
        for name in ours:
            (path / name).unlink()


def last_column(path: Path, title: str) -> set[str]:
    """Return what the last run's ``grades.csv`` has in one column."""
    if not (file := path / "grades.csv").exists():
        return set()
    header, rows = read_sheet(file, lambda row: title in row)
    return {row[header.index(title)] for row in rows.values() if title in header} - {""}


def replace_reports(path: Path, files: dict[str, bytes]) -> dict[str, str]:
    """Write ``files``, and remove the last run's that are not among them.

    Returns:
        For each file that was edited and is kept, the name of the new one beside it.
    """
    ours, foreign = survey(path)
    spares = {name: _spare(name, foreign) for name in _FIXED if name in foreign and name in files}
    files = {spares.get(name, name): data for name, data in files.items()}
    files = {name: data for name, data in files.items() if name not in foreign}
    new = {name: sha256(data).hexdigest() for name, data in files.items()}
    # Old and new are both recorded first, so that a run cut short can be repeated.
    both = {name: [ours.get(name), new.get(name)] for name in ours | new}
    write_atomically(path / RECORD, json.dumps({"format": FORMAT, "files": both}))
    for name in ours.keys() - files.keys():
        (path / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (path / folder).rmdir()
    for name, data in files.items():
        if new[name] != ours.get(name):
            write_atomically(path / name, data)
    return spares


def _spare(name: str, foreign: Sequence[str]) -> str:
    names = (name.replace(".", f".new{n or ''}.") for n in range(len(foreign) + 1))
    return next(spare for spare in names if spare not in foreign)


def _recorded(path: Path) -> dict[str, list[str]]:
    if not (file := path / RECORD).exists():
        return {}
    with suppress(ValueError, KeyError, TypeError):
        record = json.loads(file.read_bytes())
        if record["format"] == FORMAT:
            return record["files"]
        if record["format"] == 1:  # it has hashes without names, but grades.csv has the names
            pages = last_column(path, "feedback")
            results = [f"gradescope/{Path(page).stem}/results.json" for page in pages]
            return dict.fromkeys([*_FIXED, "written.html", *pages, *results], record["sha256"])
    raise ValueError(f"{file} is damaged, or from a newer labkit. Give another --out.")
