"""Where a course's files are.

A course is a folder that holds ``solved/``, the ``student/`` that is released from it, and
``earlier/``. An instructor's also has ``exercises.py``. labkit's own is ``notebooks/`` in a
checkout; an installed labkit has a copy without ``solved/``.
"""

from pathlib import Path

MODULE = "exercises.py"
PACKAGE = Path(__file__).resolve().parents[1]

_INSTALLED = PACKAGE / "course" / "notebooks"
BUILT_IN = _INSTALLED if _INSTALLED.is_dir() else PACKAGE.parent / "notebooks"
_BEHIND_THE_CHECKS = ("checks", "nets", "metrics", "models")


def find_course(given: Path | None = None) -> Path:
    """Return the course in ``given``, or in the checkout around the working folder, or labkit's.

    Raises:
        ValueError: If it is in a checkout whose checks differ from those that are running.
    """
    for root in [given] if given else [Path.cwd(), *Path.cwd().parents]:
        if (root / "notebooks" / "solved").is_dir() and (given or (root / "labkit").is_dir()):
            _require_same_checks(root)
            return root / "notebooks"
    return given or BUILT_IN


def is_built_in(course: Path) -> bool:
    """Whether a course's folder is labkit's own, perhaps adapted, and not an instructor's."""
    return course.name == "notebooks" and not (course / MODULE).exists()


def released_notebooks(course: Path) -> list[Path]:
    """Return the student notebooks of a course, or of a ``student/`` folder on its own."""
    whole = (course / "solved").is_dir() or (course / "student").is_dir()
    folder = course / "student" if whole else course
    if paths := sorted(folder.glob("[!.]*.ipynb")):
        return paths
    advice = f" Run `labkit release --course {course}` first." if whole else ""
    raise FileNotFoundError(f"{folder} has no notebooks.{advice}")


def course_files(given: Path | None = None) -> list[Path]:
    """Return the files that define a course, apart from labkit's code."""
    course = find_course(given)
    patterns = ["*.py", "solved/*.ipynb", "student/*.ipynb", "student/*.json", "earlier/*.json"]
    return [path for pattern in patterns for path in sorted(course.glob(pattern))]


def _require_same_checks(checkout: Path) -> None:
    theirs = checkout.resolve() / "labkit"
    if theirs == PACKAGE or not theirs.is_dir():
        return
    for path in (path for part in _BEHIND_THE_CHECKS for path in (theirs / part).rglob("*.py")):
        running = PACKAGE / path.relative_to(theirs)
        if not running.exists() or running.read_text("utf-8") != path.read_text("utf-8"):
            raise ValueError(
                f"The labkit in {theirs} differs from the one that is running, {PACKAGE}, in "
                f"{path.relative_to(theirs)}. To use the first, run `python -m labkit` in "
                f"{theirs.parent}, or install it again with `pip install -e .` there."
            )
