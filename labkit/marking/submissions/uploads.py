"""Reading the files that students hand in. Zips are read in place, and never extracted."""

import io
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from labkit.course.cells import Cell
from labkit.marking.reports.folder import RECORD, is_report

MAX_NOTEBOOK_MB = 100
MAX_MODULE_MB = 2
MAX_SAMPLES_MB = 10
MAX_CODE_CHARACTERS = 2_000_000
MAX_INNER_ZIP_MB = 200
MAX_ZIP_DEPTH = 3
MAX_ZIP_MEMBERS = 20_000
MAX_UNPACKED_MB = 5_000

_NOTEBOOK = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)  # browsers add these endings
_CLUTTER = re.compile(
    r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|__MACOSX|__pycache__|\.(ipynb_checkpoints|git|venv)"
)
_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]*")
NOTHING = "(empty)"  # the name of the stand-in for an empty folder or zip

Parts = tuple[str, ...]


class Text(NamedTuple):
    """A cell of any kind, with the ids that Jupyter, Colab and nbgrader gave it."""

    source: str
    is_code: bool = False
    ids: tuple[str, ...] = ()


@dataclass
class Upload:
    """One file that was handed in. Which attributes are filled in depends on its kind.

    Attributes:
        parts: Its absolute path, going through zips as through folders.
        given: How many of ``parts`` make the path that the instructor gave.
        cells: A notebook's code.
        problem: Why a notebook or zip could not be read.
        roster: From Gradescope's ``submission_metadata.yml``, the students of each folder.
        text: A ``.py`` file's contents.
        modules: The ``.py`` files that a notebook can import, by their path from its folder.
        texts: All of a notebook's cells, in which to find the written answers.
        samples: A ``.npz`` file's contents: empty if it is too large or cannot be read.
    """

    parts: Parts
    given: int
    cells: list[Cell] | None = None
    problem: str = ""
    roster: dict[str, str] | None = field(default=None, repr=False)
    text: str | None = field(default=None, repr=False)
    modules: dict[str, str] = field(default_factory=dict, repr=False)
    texts: list[Text] = field(default_factory=list, repr=False)
    samples: bytes | None = field(default=None, repr=False)

    @property
    def is_work(self) -> bool:
        """Whether it is, or was meant to be, something to mark."""
        return self.cells is not None or bool(self.problem)

    @property
    def label(self) -> str:
        """Its path, starting from the file or folder that the instructor gave."""
        return "/".join(self.parts[self.given - 1 :])


def find_uploads(paths: Sequence[Path], skip: Path) -> list[Upload]:
    """Return each file at or under ``paths`` once, less ``skip`` and any earlier reports."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise FileNotFoundError(f"No such notebook, folder or zip: {', '.join(missing)}")
    uploads: list[Upload] = []
    seen: set[Path] = set()
    for path in (Path(os.path.abspath(path)) for path in paths):
        for file in _walk(path, {skip.resolve()}) if path.is_dir() else [path]:
            if file not in seen:
                seen.add(file)
                uploads += _Reader(len(path.parts)).file(file)
    return _without_reports(uploads)


def read_cells(data: bytes) -> list[Cell]:
    """Return the code cells of a notebook in format 3 or 4, whatever its metadata lacks."""
    return _read_notebook(data)[0]


def texts_of(notebook: Mapping[str, Any]) -> list[Text]:
    """Return every cell of a parsed notebook, less the pictures that Colab pastes into text."""
    texts = []
    for cell in _all_cells(notebook):
        source = "".join(cell.get("source") or cell.get("input") or "")
        is_code, ids = cell.get("cell_type") == "code", [cell.get("id")]
        with suppress(AttributeError, KeyError):  # its metadata is missing, or of another shape
            ids.insert(0, cell["metadata"].get("id"))
            ids.insert(0, cell["metadata"]["nbgrader"].get("grade_id"))
        if not is_code:
            source = _PICTURE.sub("a picture: see the notebook", source).replace("\xa0", " ")
        texts.append(Text(source, is_code, tuple(key for key in ids if isinstance(key, str))))
    return texts


def _all_cells(notebook: Mapping[str, Any]) -> list[Any]:
    sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
    return [cell for sheet in sheets for cell in sheet["cells"]]


def _read_notebook(data: bytes) -> tuple[list[Cell], list[Text]]:
    if not data.strip():
        raise ValueError("the file is empty")
    try:
        notebook = json.loads(data)
        texts = texts_of(notebook)
        counts = [cell.get("execution_count") for cell in _all_cells(notebook)]
    except ValueError as error:
        raise ValueError(f"it is damaged, or not a notebook: {error}") from None
    except (TypeError, KeyError, AttributeError, RecursionError):
        raise ValueError("it is JSON, but has no list of notebook cells") from None
    cells = [
        Cell(number, text.source, ran if isinstance(ran, int) else 0)
        for number, (text, ran) in enumerate(zip(texts, counts, strict=True), start=1)
        if text.is_code
    ]
    if sum(len(cell.source) for cell in cells) > MAX_CODE_CHARACTERS:
        raise ValueError(f"it holds over {MAX_CODE_CHARACTERS:,} characters of code")
    return cells, texts


def stem(name: str) -> str:
    """Return a file's name without its extension."""
    return _NOTEBOOK.sub("", name) if _NOTEBOOK.search(name) else Path(name).stem


def read_module(data: bytes) -> str:
    """Return a ``.py`` file as text, keeping any bytes that are not UTF-8 for Python to decode."""
    return data.decode(errors="surrogateescape")


def _without_reports(uploads: list[Upload]) -> list[Upload]:
    """Leave out earlier runs' output folders. If one holds notebooks too, keep those."""
    for folder in [upload.parts[:-1] for upload in uploads if upload.parts[-1] == RECORD]:
        depth = len(folder)
        shared = any(u.cells is not None and u.parts[:depth] == folder for u in uploads)
        uploads = [
            u
            for u in uploads
            if u.parts[:depth] != folder or (shared and not is_report("/".join(u.parts[depth:])))
        ]
    return uploads


def _walk(folder: Path, skip: set[Path]) -> Iterator[Path]:
    """Yield the files under ``folder``, and a stand-in for each folder that has none."""
    try:
        entries = [path for path in sorted(folder.iterdir()) if not _CLUTTER.fullmatch(path.name)]
    except OSError:
        yield folder / "(unreadable folder)"
        return
    if not entries:
        yield folder / NOTHING
    for path in entries:
        if not path.is_dir():
            yield path
        elif path.resolve() not in skip:
            yield from _walk(path, skip | {folder.resolve()})  # so that a link cannot loop


class _Reader:
    """Reads one file on disk, and counts what it unpacks."""

    def __init__(self, given: int) -> None:
        self.given, self.unpacked = given, 0

    def file(self, path: Path) -> list[Upload]:
        def read(limit_mb: int) -> bytes:
            if not path.is_file():
                raise ValueError("it is not an ordinary file")
            _refuse_over(limit_mb, path.stat().st_size)
            return path.read_bytes()

        return self._upload(path.parts, read, depth=0)

    def _upload(self, parts: Parts, read: Callable[[int], bytes], depth: int) -> list[Upload]:
        name = parts[-1]
        try:
            if _NOTEBOOK.search(name):
                cells, texts = _read_notebook(read(MAX_NOTEBOOK_MB))
                return [Upload(parts, self.given, cells, texts=texts)]
            if name.lower().endswith(".npz"):
                with suppress(Exception):  # the class table says that it cannot be read
                    return [Upload(parts, self.given, samples=read(MAX_SAMPLES_MB))]
                return [Upload(parts, self.given, samples=b"")]
            if name.endswith(".py"):
                with suppress(ValueError):  # too large to be code: it is listed like any file
                    return [Upload(parts, self.given, text=read_module(read(MAX_MODULE_MB)))]
            if name == "submission_metadata.yml":
                return [Upload(parts, self.given, roster=_roster(read(MAX_NOTEBOOK_MB)))]
            if name.lower().endswith(".zip"):
                if depth == MAX_ZIP_DEPTH:
                    raise ValueError(f"zips are nested more than {MAX_ZIP_DEPTH} deep")
                source = io.BytesIO(read(MAX_INNER_ZIP_MB)) if depth else Path(*parts)
                with zipfile.ZipFile(source) as archive:
                    return self._members(parts, archive, depth + 1)
        except Exception as error:  # zipfile and its codecs raise a dozen kinds on damaged data
            return [Upload(parts, self.given, problem=f"{name} cannot be read: {error}.")]
        return [Upload(parts, self.given)]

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
        return uploads + [Upload((*f, NOTHING), self.given) for f in sorted(folders - filled)]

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


def _member_path(member: zipfile.ZipInfo) -> Parts:
    name = member.filename
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without setting this flag
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))


def _roster(data: bytes) -> dict[str, str]:
    def person(entry: dict[str, str]) -> str:
        identifier = entry.get(":sid") or entry.get(":email")
        return f"{entry[':name']} ({identifier})" if identifier else entry[":name"]

    # BaseLoader builds only text, lists and dicts, so an identifier keeps its leading zeros.
    folders = yaml.load(data, yaml.BaseLoader)
    return {key: ", ".join(map(person, value[":submitters"])) for key, value in folders.items()}
