"""Making a course's ``student`` folder from its ``solved`` one, and handing it to a student."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import nbformat
import yaml

from labkit.course.cells import Notebook, from_json, open_notebook
from labkit.course.earlier import remember
from labkit.course.linked_files import linked_files
from labkit.course.locations import BUILT_IN, MODULE, find_course, is_built_in, released_notebooks
from labkit.course.student_copies import is_untouched, require_all_points_marked, student_copy
from labkit.files import write_atomically

CHECKS = ".checks.json"


def new_course(folder: Path) -> list[Path]:
    """Write an example course into a new or empty ``folder``, and return its files."""
    if folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise FileExistsError(f"{folder} is in use. Name a new or empty folder.")
    names = [MODULE, "solved/lab1.ipynb"]
    for name in names:
        write_atomically(folder / name, (Path(__file__).with_name("example") / name).read_bytes())
    return [folder / name for name in names]


def book_address(config: Path) -> str:
    """Return where the book is published: ``html.baseurl`` in its ``_config.yml``, or ``""``."""
    try:
        settings = yaml.safe_load(config.read_bytes()) if config.exists() else None
        return (((settings or {}).get("html") or {}).get("baseurl") or "").rstrip("/")
    except (yaml.YAMLError, AttributeError) as error:
        raise ValueError(f"Cannot read html.baseurl from {config}: {error}") from None


def stale(course: Path) -> dict[Path, bytes | None]:
    """Map each file that a release would change to its new contents, or to None if it would go."""
    from labkit.course.own_exercises import checks_file, load_exercises  # `start` needs no torch

    if not (sources := sorted((course / "solved").glob("[!.]*.ipynb"))):
        raise FileNotFoundError(f"{course / 'solved'} has no notebooks.")
    patterns = ["student/[!.]*.ipynb", f"student/*{CHECKS}", f"solved/*{CHECKS}"]
    old = [path for pattern in patterns for path in course.glob(pattern)]
    own, untouched = load_exercises(course), [*_untouched(course)]
    wanted: dict[Path, bytes | None] = dict.fromkeys([*sorted(old), *untouched])
    code = "\n".join(cell.source for path in sources for cell in open_notebook(path).code)
    for source in sources:
        try:
            released, files = _student_files(source, code)
            checks = checks_file(released.code, own)
        except (ValueError, nbformat.ValidationError) as error:
            raise ValueError(f"{source}: {error}") from None
        target = course / "student" / source.name
        wanted |= {target.parent / name: data for name, data in files.items()}
        if checks:  # beside both notebooks, so that both run
            wanted |= {path.with_suffix(CHECKS): checks.encode() for path in (source, target)}
        if target in untouched:
            memory = course / "earlier" / f"{source.stem}.json"
            wanted |= remember(memory, open_notebook(target), released)
    return {path: data for path, data in wanted.items() if not _holds(path, data)}


def release(course: Path) -> dict[Path, bytes | None]:
    """Bring the student files up to date, and return what :func:`stale` found.

    Raises:
        FileExistsError: If that would lose somebody's edit. Nothing is written then.
    """
    changes, untouched = stale(course), {*_untouched(course)}
    replaced = [path for path in changes if path.exists() and course / "student" in path.parents]
    if edited := [str(p) for p in replaced if p not in untouched and not p.name.endswith(CHECKS)]:
        raise FileExistsError(
            f"{', '.join(edited)}: edited by hand, so nothing was written. Move it elsewhere to "
            "keep that work, or delete it, and release again. To work on a copy: labkit start DIR"
        )
    for path, data in changes.items():
        if data is None:
            path.unlink()
        else:
            write_atomically(path, data)
    return changes


def start(folder: Path, course: Path | None = None) -> dict[Path, bool]:
    """Copy the student files that ``folder`` lacks, and say of each whether it was written.

    A notebook's ``.checks.json`` holds no work, so it is replaced when the course's differs.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the notebooks.")
    written: dict[Path, bool] = {}
    for notebook in released_notebooks(find_course(course) if course else BUILT_IN):
        for name, data in handed_out(notebook).items():
            if (target := folder / name) not in written:
                renewed = name.endswith(CHECKS) and not _holds(target, data)
                written[target] = renewed or not (target.exists() or target.is_symlink())
                if written[target]:
                    write_atomically(target, data)
    return written


def handed_out(notebook: Path) -> dict[str, bytes]:
    """Return a released notebook and the files that go with it, by their path from its folder."""
    names = [notebook.name, notebook.stem + CHECKS, *open_notebook(notebook).files]
    paths = {name: notebook.parent / name for name in names}
    return {name: path.read_bytes() for name, path in paths.items() if path.exists()}


def _student_files(source: Path, code: str) -> tuple[Notebook, dict[str, bytes]]:
    """Return a solved notebook's copy, and its files by name. ``code`` is the whole course's."""
    course = source.parents[1]
    solved = nbformat.reads(source.read_text("utf-8-sig"), as_version=4)
    book = book_address(course.parent / "_config.yml")
    notebook = student_copy(solved, book, claims=not is_built_in(course))
    require_all_points_marked(solved)
    released = from_json(notebook)
    linked = linked_files(released.cells, source.parent, code)
    if linked:
        notebook.metadata.labkit["files"] = {name: _hash(data) for name, data in linked.items()}
    return released, linked | {source.name: f"{nbformat.writes(notebook)}\n".encode()}


def _untouched(course: Path) -> Iterator[Path]:
    """Yield the notebooks and linked files in ``student/`` that are as a release wrote them."""
    for path in sorted(course.glob("student/[!.]*.ipynb")):
        try:
            notebook = nbformat.read(path, as_version=4)
        except (ValueError, AttributeError, nbformat.ValidationError):
            continue
        if is_untouched(notebook):
            yield path
        for name, digest in from_json(notebook).files.items():
            if (file := path.parent / name).exists() and _hash(file.read_bytes()) == digest:
                yield file


def _holds(path: Path, data: bytes | None) -> bool:
    """Whether a file has these contents, even if git has changed its line endings."""
    if data is None or not path.exists():
        return False
    return path.read_bytes().replace(b"\r\n", b"\n") == data.replace(b"\r\n", b"\n")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
