"""The folder of reports, where a new run replaces the last one's files and no others."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock, Timeout

from labkit.files import write_atomically
from labkit.sheets import read_sheet

FORMAT = 1
RECORD = ".labkit-grade.json"
LOCK = ".labkit-grade.lock"
STARTER = "adjust.csv"  # the instructor is meant to edit it, and it is theirs from then on

_MAIN = ("grades.csv", "summary.html", "results.json")
_FIXED = (*_MAIN, "gradebook.csv", "feedback.zip", "written.html", "samples.csv", "samples.html")
_PER_STUDENT = ("feedback/*.html", "gradescope/*/results.json")
_SPARE = tuple(name.replace(".", ".new*.") for name in _FIXED)


def is_report(name: str) -> bool:
    """Say whether ``labkit grade`` writes a file of this path inside its output folder."""
    name = "feedback.zip" if name.startswith("feedback.zip/") else name  # a zip's members
    return any(fnmatch(name, p) for p in (RECORD, LOCK, STARTER, *_FIXED, *_PER_STUDENT, *_SPARE))


@contextmanager
def reserved(path: Path) -> Iterator["OutputFolder"]:
    """Hold a folder for one run, having made sure that the reports can be written there."""
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file. Give --out a folder.")
    lock = FileLock(path / LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        for folder in (path, path / "feedback", path / "gradescope"):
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


class OutputFolder:
    """A folder of reports. A record of hashes tells labkit's own files from the instructor's.

    Attributes:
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
                "marked. Move it away, or give another --out."
            )
        path.mkdir(parents=True, exist_ok=True)

    def look(self) -> None:
        """See which files are here now, and which of them are as labkit wrote them."""
        recorded = self._recorded()
        present = {
            file.relative_to(self.path).as_posix(): _digest(file.read_bytes())
            for pattern in (STARTER, *_FIXED, *_PER_STUDENT, *_SPARE)
            for file in self.path.glob(pattern)
        }
        self.ours = {name: digest for name, digest in present.items() if digest in recorded}
        self.foreign = present.keys() - self.ours.keys()

    def notebooks(self) -> set[str]:
        """The notebooks that the last run here marked."""
        if "grades.csv" not in self.ours:
            return set()
        header, rows = read_sheet(self.path / "grades.csv", lambda row: "notebook" in row)
        return {row[header.index("notebook")] for row in rows.values()} - {""}

    def replace(self, files: dict[str, bytes]) -> None:
        """Write ``files``, and remove the last run's that are not among them.

        Raises:
            FileExistsError: If one of the class's reports was edited meanwhile. It is kept, and
                the new one is written beside it first.
        """
        self.look()
        spares = {name: self._spare(name) for name in _FIXED if name in self.foreign & files.keys()}
        files = {spares.get(name, name): data for name, data in files.items()}
        if STARTER in self.foreign:
            files.pop(STARTER, None)
        digests = {*self.ours.values(), *map(_digest, files.values())}
        # Old and new are both recorded first, so that a run cut short can be repeated.
        record = {"format": FORMAT, "sha256": sorted(digests)}
        write_atomically(self.path / RECORD, json.dumps(record))
        for name in self.ours.keys() - files.keys():
            (self.path / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.path / folder).rmdir()
        for name, data in files.items():
            write_atomically(self.path / name, data)
        if spares:
            raise FileExistsError(
                f"{', '.join(spares)} in {self.path}: edited, and kept. The new "
                f"marks are in {', '.join(spares.values())}."
            )

    def _spare(self, name: str) -> str:
        names = (name.replace(".", f".new{n or ''}.") for n in range(len(self.foreign) + 1))
        return next(spare for spare in names if spare not in self.foreign)

    def _recorded(self) -> set[str]:
        file = self.path / RECORD
        if not file.exists():
            return set()
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(file.read_bytes())
            if record["format"] == FORMAT:
                return set(record["sha256"])
        raise ValueError(f"{file} is damaged, or from a newer labkit. Give another --out.")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
