"""Finding the ``.py`` files that a student's notebook may import."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from labkit.course.cells import Cell
from labkit.marking.submissions.platforms import own_name
from labkit.marking.submissions.uploads import MAX_MODULE_MB, Parts, Upload

_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+import|import\s+(.+)|%run\s+(.+))")


def attach_modules(students: Mapping[str, list[Upload]]) -> dict[str, list[Upload]]:
    """Give each notebook its ``modules``, and return each student's other files.

    A notebook gets its student's own files in and under its folder. It also gets any file that it
    imports and that came without a notebook. Such a file is then not counted as a student.
    """
    loose: dict[Parts, dict[str, Upload]] = defaultdict(dict)
    for files in students.values():
        for file in () if any(file.is_work for file in files) else filter(_is_module, files):
            for end in range(file.given - 1, len(file.parts)):
                loose[file.parts[:end]]["/".join(file.parts[end:])] = file
    used: set[Upload] = set()
    for files in students.values():
        for upload, cells in ((file, file.notebook.code) for file in files if file.notebook):
            folder = upload.parts[:-1]
            if len(upload.parts) == upload.given:  # it was named on the command line
                upload.modules = modules_beside(upload.source, cells)
            near = {name: file.data for name, file in loose[folder].items()}
            found = {name: loose[folder][name] for name in _imported(cells, near)}
            for file in files:
                if _is_module(file) and file.parts[: len(folder)] == folder:
                    *inner, name = file.parts[len(folder) :]
                    found["/".join([*inner, own_name(name)])] = file
            upload.modules |= {name: _text(file.data) for name, file in found.items()}
            used.update(found.values())
    kept = {name: [f for f in files if f not in used] for name, files in students.items()}
    return {name: files for name, files in kept.items() if files or not students[name]}


def modules_beside(notebook: Path, cells: Sequence[Cell]) -> dict[str, str]:
    """Return the ``.py`` files that a notebook on disk imports from its folder."""
    folder = notebook.parent
    files = [*folder.glob("*.py"), *folder.glob("*/*.py")]
    small = [f for f in files if f.is_file() and f.stat().st_size <= MAX_MODULE_MB * 10**6]
    return _imported(cells, {file.relative_to(folder).as_posix(): file for file in small})


def _imported(cells: Sequence[Cell], files: Mapping[str, bytes | Path]) -> dict[str, str]:
    """Return those of ``files`` that the cells import, directly or through each other."""
    found: dict[str, str] = {}
    pending = [cell.source for cell in cells] if files else []
    while pending:
        words = set(re.findall(r"\w+", " ".join(map("".join, _IMPORT.findall(pending.pop())))))
        for name, file in files.items():
            if name not in found and re.split(r"/|\.py$", name)[0] in words:
                found[name] = _text(file.read_bytes() if isinstance(file, Path) else file)
                pending.append(found[name])
    return found


def _is_module(file: Upload) -> bool:
    return file.parts[-1].endswith(".py") and (bool(file.data) or file.parts[-1] == "__init__.py")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")  # Python decodes other bytes as the file says
