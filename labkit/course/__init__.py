"""A course's notebooks: loading them, and releasing the students' copies."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labkit.course.student_copies import student_copy

__all__ = ["student_copy"]


def __getattr__(name: str) -> Any:
    """Import on first use: nbformat takes seconds to load, and marking does not need it."""
    if name not in __all__:
        raise AttributeError(f"module 'labkit.course' has no attribute {name!r}")
    from labkit.course import student_copies

    return getattr(student_copies, name)
