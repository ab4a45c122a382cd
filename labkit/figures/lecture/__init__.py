"""The figures of the lecture."""
