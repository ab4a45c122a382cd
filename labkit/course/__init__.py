"""A course's notebooks: loading them, and releasing the students' copies."""

from labkit.course.student_copies import student_copy

__all__ = ["student_copy"]
