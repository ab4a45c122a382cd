"""The folder of reports, where a new run replaces the last one's files and no others."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from labkit.files import write_atomically
from labkit.marking.marks.adjustments import STARTER
from labkit.marking.submissions.uploads import RECORD
from labkit.sheets import read_sheet

FORMAT = 2
LOCK = ".labkit-grade.lock"

_MAIN = ("grades.csv", "summary.html", "results.json")
_FIXED = (*_MAIN, STARTER, "gradebook.csv", "feedback.zip", "samples.csv", "samples.html")
_PATTERNS = (
    *(*_FIXED, "adjust*.xlsx", "written.html", "feedback/*.html", "gradescope/*/results.json"),
    *(name.replace(".", ".new*.") for name in _FIXED),
)


@contextmanager
def reserved(path: Path) -> Iterator["OutputFolder"]:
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
        yield OutputFolder(path)
    finally:
        lock.release()


def withdraw_gradebook(path: Path) -> None:
    """Remove a gradebook that a new mark has outdated, so that it is not imported by mistake."""
    with suppress(OSError, ValueError, LookupError):  # there is none, or Excel has it open
        file, recorded = path / "gradebook.csv", json.loads((path / RECORD).read_bytes())["files"]
        if sha256(file.read_bytes()).hexdigest() in recorded[file.name]:  # nobody has edited it
            file.unlink()


class OutputFolder:
    """A folder of reports. A file is labkit's only if labkit wrote those bytes under that name.

    Attributes:
        ours: The hash of each report that is as labkit wrote it.
        foreign: The reports here that labkit did not write, or that were edited since.

    Raises:
        FileExistsError: If one of the class's reports would replace such a file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.look()
        if clashes := [str(path / name) for name in _MAIN if name in self.foreign]:
            raise FileExistsError(
                f"{', '.join(clashes)}: edited, or not written by labkit grade, so nothing was "
                "written. Move it away, or give another --out."
            )
        if not (path / RECORD).exists():  # it tells a later run that these are not submissions
            write_atomically(path / RECORD, json.dumps({"format": FORMAT, "files": {}}))

    def look(self) -> None:
        """See which files are here now, and which of them are as labkit wrote them."""
        present = {
            file.relative_to(self.path).as_posix(): sha256(file.read_bytes()).hexdigest()
            for pattern in _PATTERNS
            for file in self.path.glob(pattern)
        }
        recorded = self._recorded()
        self.ours = {name: now for name, now in present.items() if now in recorded.get(name, ())}
        self.foreign = present.keys() - self.ours.keys()

    def column(self, title: str) -> set[str]:
        """Return what the last run's ``grades.csv`` has in one column."""
        if not (file := self.path / "grades.csv").exists():
            return set()
        header, rows = read_sheet(file, lambda row: title in row)
        return {row[header.index(title)] for row in rows.values() if title in header} - {""}

    def replace(self, files: dict[str, bytes]) -> dict[str, str]:
        """Write ``files``, and remove the last run's that are not among them.

        Returns:
            For each file that was edited and is kept, the name of the new one beside it.
        """
        self.look()
        spares = {name: self._spare(name) for name in _FIXED if name in self.foreign & files.keys()}
        files = {spares.get(name, name): data for name, data in files.items()}
        files = {name: data for name, data in files.items() if name not in self.foreign}
        new = {name: sha256(data).hexdigest() for name, data in files.items()}
        # Old and new are both recorded first, so that a run cut short can be repeated.
        both = {name: [self.ours.get(name), new.get(name)] for name in self.ours | new}
        write_atomically(self.path / RECORD, json.dumps({"format": FORMAT, "files": both}))
        for name in self.ours.keys() - files.keys():
            (self.path / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.path / folder).rmdir()
        for name, data in files.items():
            if new[name] != self.ours.get(name):
                write_atomically(self.path / name, data)
        return spares

    def _spare(self, name: str) -> str:
        names = (name.replace(".", f".new{n or ''}.") for n in range(len(self.foreign) + 1))
        return next(spare for spare in names if spare not in self.foreign)

    def _recorded(self) -> dict[str, list[str]]:
        if not (file := self.path / RECORD).exists():
            return {}
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(file.read_bytes())
            if record["format"] == FORMAT:
                return record["files"]
            if record["format"] == 1:  # it has hashes without names, but grades.csv has the names
                pages = self.column("feedback")
                results = [f"gradescope/{Path(page).stem}/results.json" for page in pages]
                return dict.fromkeys([*_FIXED, "written.html", *pages, *results], record["sha256"])
        raise ValueError(f"{file} is damaged, or from a newer labkit. Give another --out.")
