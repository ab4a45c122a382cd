"""Making a course's ``student`` folder from its ``solved`` one, and handing it to a student."""

from pathlib import Path

import nbformat
import yaml

from labkit.course.assignments import CHECKOUT, MODULE, released_notebooks
from labkit.course.metadata import fill_in_metadata
from labkit.course.student_copies import is_untouched, student_copy
from labkit.files import write_atomically


def find_checkout() -> Path:
    """Return the checkout around the working directory, or else the one labkit runs from."""
    for folder in (Path.cwd(), *Path.cwd().parents, CHECKOUT):
        if (folder / "notebooks" / "solved").is_dir():
            return folder
    raise FileNotFoundError("There is no notebooks/solved here. Run this in the course's checkout.")


def new_course(folder: Path) -> list[Path]:
    """Write an example course into a new or empty ``folder``, and return its files."""
    if folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise FileExistsError(f"{folder} is in use. Name a new or empty folder.")
    names = [MODULE, "solved/lab1.ipynb"]
    for name in names:
        write_atomically(folder / name, (Path(__file__).with_name("example") / name).read_bytes())
    return [folder / name for name in names]


def stale(root: Path, own: bool = False) -> dict[Path, str | None]:
    """Map each out-of-date student file to its right text, or to None if it has no source.

    ``root`` is labkit's checkout or, with ``own``, an instructor's folder.
    """
    folder = root if own else root / "notebooks"
    student, repository = folder / "student", _repository(root / "_config.yml")
    old = [*student.glob("[!.]*.ipynb"), *student.glob("[!.]*.checks.json")]
    wanted: dict[Path, str | None] = dict.fromkeys(sorted(old))
    if own:
        from labkit.course.own_exercises import checks_file, load_exercises  # these import torch

        secrets = load_exercises(root)
    if not (sources := sorted((folder / "solved").glob("[!.]*.ipynb"))):
        raise FileNotFoundError(f"{folder / 'solved'} has no notebooks.")
    for source in sources:
        try:
            solved = nbformat.read(source, as_version=4)
            if own:
                fill_in_metadata(solved.cells)
            notebook = student_copy(solved, repository)
            if own and (checks := checks_file(notebook.cells, secrets)):
                wanted[student / f"{source.stem}.checks.json"] = checks
        except (ValueError, nbformat.ValidationError) as error:
            raise ValueError(f"{source}: {error}") from None
        wanted[student / source.name] = nbformat.writes(notebook) + "\n"
    return {
        path: text
        for path, text in wanted.items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }


def release(root: Path, own: bool = False) -> dict[Path, str | None]:
    """Bring the student files up to date, and return what :func:`stale` found.

    Raises:
        FileExistsError: If somebody has typed in a student notebook. Nothing is written then.
    """
    changes = stale(root, own)
    notebooks = [path for path in changes if path.suffix == ".ipynb" and path.exists()]
    if edited := [str(path) for path in notebooks if _holds_work(path)]:
        raise FileExistsError(
            f"{', '.join(edited)}: edited by hand, so nothing was written. Move it elsewhere to "
            "keep that work, or delete it, and release again. To work on a copy: labkit start DIR"
        )
    for path, text in changes.items():
        if text is None:
            path.unlink()
        else:
            write_atomically(path, text)
    return changes


def start(folder: Path, course: Path | None = None) -> dict[Path, bool]:
    """Copy the student notebooks that ``folder`` lacks, and say of each whether it was written.

    A notebook's ``.checks.json`` holds no work, so it is replaced when the course's differs.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the notebooks.")
    written = {}
    for source in released_notebooks(course):
        target = folder / source.name
        written[target] = not (target.exists() or target.is_symlink())
        if written[target]:
            write_atomically(target, source.read_bytes())
        if (checks := source.with_suffix(".checks.json")).exists():
            target, data = folder / checks.name, checks.read_bytes()
            written[target] = not target.exists() or target.read_bytes() != data
            if written[target]:
                write_atomically(target, data)
    return written


def _holds_work(path: Path) -> bool:
    try:
        return not is_untouched(nbformat.read(path, as_version=4))
    except (ValueError, AttributeError, nbformat.ValidationError):
        return True


def _repository(config: Path) -> str:
    if not config.exists():
        return ""
    try:
        settings = yaml.safe_load(config.read_bytes())
        return ((settings or {}).get("repository") or {}).get("url") or ""
    except (yaml.YAMLError, AttributeError) as error:
        raise ValueError(f"Cannot read repository.url from {config}: {error}") from None
