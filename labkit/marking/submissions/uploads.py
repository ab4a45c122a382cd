"""Reading the files that students hand in. Zips are read in place, and never extracted."""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from labkit.course.cells import MAX_NOTEBOOK_MB, Notebook, read_notebook

MAX_MODULE_MB = 2
MAX_SAMPLES_MB = 10
MAX_INNER_ZIP_MB = 200
MAX_ZIP_DEPTH = 3
MAX_ZIP_MEMBERS = 20_000
MAX_UNPACKED_MB = 5_000

NOTHING = "(empty)"  # the name of the stand-in for an empty folder or zip
RECORD = ".labkit-grade.json"  # a folder that holds this is the output of `labkit grade`

_NOTEBOOK = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)  # browsers add these endings
_CLUTTER = re.compile(
    r"(\._|~\$|\.~lock\.).*|\.DS_Store|Thumbs\.db|desktop\.ini|__MACOSX|__pycache__"
    r"|\.(ipynb_checkpoints|git|venv)"
)
_REPORT = re.compile(r"record/.*|feedback\.zip/.*|.*\.(csv|html|json|lock)")
_OTHER_LIMITS_MB = {".py": MAX_MODULE_MB, ".npz": MAX_SAMPLES_MB, ".yml": 20}

Parts = tuple[str, ...]


@dataclass(eq=False)
class Upload:
    """One file that was handed in.

    Attributes:
        parts: Its absolute path, going through zips as through folders. Whatever the locale,
            names are read as UTF-8, and other bytes on disk are shown as escapes.
        given: How many of ``parts`` make the path that the instructor gave.
        source: The file on disk that it is, or is inside.
        data: Its contents, if it is of a kind that marking reads and within the limit for it.
        problem: Why a notebook or zip could not be read.
        modules: The ``.py`` files that a notebook can import, by their path from its folder.
        when: When it was handed in, if the platform's name for it says.
    """

    parts: Parts
    given: int
    source: Path = Path()
    data: bytes = field(default=b"", repr=False)
    notebook: Notebook | None = field(default=None, repr=False)
    problem: str = ""
    modules: dict[str, str] = field(default_factory=dict, repr=False)
    when: datetime | None = None

    @property
    def is_work(self) -> bool:
        """Whether it is, or was meant to be, something to mark."""
        return self.notebook is not None or bool(self.problem)

    @property
    def label(self) -> str:
        """Its path, starting from the file or folder that the instructor gave."""
        return "/".join(self.parts[self.given - 1 :])

    @property
    def samples(self) -> bytes | None:
        """A ``.npz`` file's contents, which are empty if it is too large or cannot be read."""
        return self.data if self.parts[-1].lower().endswith(".npz") else None

    @property
    def digest(self) -> str:
        """A hash of its contents and its ``modules``."""
        return hashlib.sha256(self.data + ascii(sorted(self.modules.items())).encode()).hexdigest()


def find_uploads(paths: Sequence[Path], skip: Sequence[Path] = ()) -> list[Upload]:
    """Read each file at or under ``paths`` once, less ``skip`` and any earlier reports."""
    givens: dict[Path, int] = {}
    for path in paths:
        for file in files_under([path], skip):
            givens.setdefault(file, len(Path(os.path.abspath(path)).parts))
    uploads = [upload for file, given in givens.items() for upload in _Reader(file, given).read()]
    for folder in [upload.parts[:-1] for upload in uploads if upload.parts[-1] == RECORD]:
        inside = [upload for upload in uploads if upload.parts[: len(folder)] == folder]
        others = [u for u in inside if not _REPORT.fullmatch("/".join(u.parts[len(folder) :]))]
        dropped = set(inside) - set(others if any(u.notebook for u in others) else ())
        uploads = [upload for upload in uploads if upload not in dropped]
    return uploads


def files_under(paths: Sequence[Path], skip: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield the files at or under ``paths``, and a stand-in for each folder that has none."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise FileNotFoundError(f"No such notebook, folder or zip: {', '.join(missing)}")
    for path in paths:
        yield from _walk(Path(os.path.abspath(path)), {other.resolve() for other in skip})


def stem(name: str) -> str:
    """Return a file's name without its extension."""
    return _NOTEBOOK.sub("", name) if _NOTEBOOK.search(name) else Path(name).stem


def _walk(path: Path, skip: set[Path]) -> Iterator[Path]:
    if path.resolve() in skip:
        return
    try:
        entries = [entry for entry in sorted(path.iterdir()) if not _CLUTTER.fullmatch(entry.name)]
    except OSError:
        yield path / "(unreadable folder)" if path.is_dir() else path
        return
    if not entries:
        yield path / NOTHING
    for entry in entries:
        yield from _walk(entry, skip | {path.resolve()})  # so that a link cannot loop


class _Reader:
    """Reads one file on disk, and counts what it unpacks."""

    def __init__(self, path: Path, given: int) -> None:
        self.path, self.given, self.unpacked = path, given, 0

    def read(self) -> list[Upload]:
        parts = (os.fsencode(part).decode(errors="backslashreplace") for part in self.path.parts)
        return self._upload(tuple(parts), self._load, depth=0)

    def _upload(self, parts: Parts, read: Callable[[int], bytes], depth: int) -> list[Upload]:
        upload, name = Upload(parts, self.given, self.path), parts[-1].lower()
        try:
            if _NOTEBOOK.search(name):
                upload.data = read(MAX_NOTEBOOK_MB)
                upload.notebook = read_notebook(upload.data)
            elif name.endswith(".zip"):
                if depth == MAX_ZIP_DEPTH:
                    raise ValueError(f"zips are nested more than {MAX_ZIP_DEPTH} deep")
                with _open_zip(read(MAX_INNER_ZIP_MB) if depth else self.path) as archive:
                    return self._members(parts, archive, depth + 1)
            elif limit_mb := _OTHER_LIMITS_MB.get(Path(name).suffix):
                with suppress(Exception):  # it is then listed like any other file
                    upload.data = read(limit_mb)
        except Exception as error:  # zipfile and its codecs raise a dozen kinds on damaged data
            upload.problem = f"{parts[-1]} cannot be read: {error}."
        return [upload]

    def _members(self, parts: Parts, archive: zipfile.ZipFile, depth: int) -> list[Upload]:
        if len(archive.infolist()) > MAX_ZIP_MEMBERS:
            raise ValueError(f"it has over {MAX_ZIP_MEMBERS:,} members; unzip it first")
        uploads, folders = [], {parts}
        for member in archive.infolist():
            inner = _member_path(member)
            if not inner or any(_CLUTTER.fullmatch(part) for part in inner):
                continue
            if member.filename.endswith(("/", "\\")):
                folders.add(parts + inner)
            else:
                read = partial(self._unpack, archive, member)
                uploads += self._upload(parts + inner, read, depth)
        paths = {upload.parts for upload in uploads} | folders
        filled = {path[:end] for path in paths for end in range(len(parts), len(path))}
        empty = [(*folder, NOTHING) for folder in sorted(folders - filled)]
        return uploads + [Upload(path, self.given, self.path) for path in empty]

    def _load(self, limit_mb: int) -> bytes:
        if not self.path.is_file():
            raise ValueError("it is not an ordinary file")
        _refuse_over(limit_mb, self.path.stat().st_size)
        return self.path.read_bytes()

    def _unpack(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit_mb: int) -> bytes:
        _refuse_over(limit_mb, member.file_size)
        self.unpacked += member.file_size
        if self.unpacked > MAX_UNPACKED_MB * 10**6:
            raise ValueError(f"its zip unpacks to over {MAX_UNPACKED_MB} MB; unzip it first")
        if member.flag_bits & 0x1:
            raise ValueError("its zip needs a password; unzip it first")
        with archive.open(member) as file:
            return file.read(member.file_size)


def _refuse_over(limit_mb: int, size: int) -> None:
    if size > limit_mb * 10**6:
        raise ValueError(f"it is larger than {limit_mb} MB")


def _open_zip(source: Path | bytes) -> zipfile.ZipFile:
    """Open a zip, even one that flags a name as UTF-8 when it is not, which ``zipfile`` refuses."""
    with suppress(UnicodeDecodeError):
        return zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source))
    data = bytearray(source.read_bytes() if isinstance(source, Path) else source)
    # Both of a member's headers: its signature, and the offsets of its flags, name length and name.
    for signature, flags, length, start in (b"PK\1\2..", 8, 28, 46), (b"PK\3\4", 6, 26, 30):
        for at in [found.start() for found in re.finditer(signature + b".\0", data, re.DOTALL)]:
            size = int.from_bytes(data[at + length : at + length + 2], "little")
            if "\ufffd" in data[at + start : at + start + size].decode(errors="replace"):
                data[at + flags + 1] &= ~0x08
    return zipfile.ZipFile(io.BytesIO(data))


def _member_path(member: zipfile.ZipInfo) -> Parts:
    name = member.filename
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without setting this flag
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))
