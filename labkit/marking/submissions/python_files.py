"""Finding the ``.py`` files that a student's notebook may import."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from labkit.marking.submissions.platforms import own_name
from labkit.marking.submissions.uploads import MAX_MODULE_MB, Cell, Parts, Upload, read_module

_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+import|import\s+(.+)|%run\s+(.+))")


def attach_modules(students: Mapping[str, list[Upload]]) -> dict[str, list[Upload]]:
    """Give each notebook its ``modules``, and return each student's other files.

    A notebook gets its student's own files in and under its folder. It also gets any file that it
    imports and that came without a notebook. Such a file is then not counted as a student.
    """
    loose: dict[Parts, dict[str, Upload]] = defaultdict(dict)
    for files in students.values():
        if not any(file.is_work for file in files):
            for file in files:
                if file.text is not None:
                    for end in range(file.given - 1, len(file.parts)):
                        loose[file.parts[:end]]["/".join(file.parts[end:])] = file
    used = set()
    for files in students.values():
        for notebook in (file for file in files if file.cells):
            folder, cells = notebook.parts[:-1], notebook.cells or []
            if len(notebook.parts) == notebook.given:  # it was named on the command line
                notebook.modules = modules_beside(Path(*notebook.parts), cells)
            near = loose[folder]
            found = {name: near[name] for name in _imported(cells, near, _reader(near))}
            for file in files:
                if file.text is not None and file.parts[: len(folder)] == folder:
                    *inner, name = file.parts[len(folder) :]
                    found["/".join([*inner, own_name(name)])] = file
            notebook.modules |= {name: file.text or "" for name, file in found.items()}
            used |= set(map(id, found.values()))
    kept = {name: [f for f in files if id(f) not in used] for name, files in students.items()}
    return {name: files for name, files in kept.items() if files or not students[name]}


def modules_beside(notebook: Path, cells: Sequence[Cell]) -> dict[str, str]:
    """Return the ``.py`` files that a notebook on disk imports from its folder."""
    folder = notebook.parent

    def read(name: str) -> str:
        return read_module((folder / name).read_bytes())

    files = [*folder.glob("*.py"), *folder.glob("*/*.py")]
    small = [f for f in files if f.is_file() and f.stat().st_size <= MAX_MODULE_MB * 10**6]
    names = [file.relative_to(folder).as_posix() for file in small]
    return {name: read(name) for name in _imported(cells, names, read)}


def _reader(files: Mapping[str, Upload]) -> Callable[[str], str]:
    return lambda name: files[name].text or ""


def _imported(
    cells: Sequence[Cell], names: Collection[str], read: Callable[[str], str]
) -> set[str]:
    """Those of ``names`` that the cells import, directly or through each other."""
    found: set[str] = set()
    pending = [cell.source for cell in cells] if names else []
    while pending:
        words = set(re.findall(r"\w+", " ".join(map("".join, _IMPORT.findall(pending.pop())))))
        new = {name for name in names if re.split(r"/|\.py$", name)[0] in words} - found
        found |= new
        pending += map(read, new)
    return found
