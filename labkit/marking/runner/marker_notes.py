"""Errors that the marking machine may have caused, and what the instructor can do about each."""

import re
import sys

#: By status, what happened to a step that ended its worker.
STOPS = {
    "time limit": "was stopped at the time limit. Unless it never ends, raise --timeout",
    "memory limit": "was stopped at the memory limit. Unless it grows for ever, raise --memory",
    "crashed": "ended Python. If the machine ran out of memory, lower --jobs",
}
# An error's last line, and what it may mean.
_CAUSES = {
    r"No module named '(google)(\.colab)?'": (
        "needs {}.colab, which only Colab has. Put what it loads in the notebook"
    ),
    r"No module named '([\w.]+)'": (
        "needs the module {}, which the marker lacks. Install it, or put the student's .py file "
        "beside the notebook"
    ),
    r"(cannot import name '\w+'|module '[\w.]+' has no attribute '\w+'|[\w.`]+ was removed)": (
        "stops with “{}”. Unless that is misspelt, the student had another version of the "
        "package. Install that version"
    ),
    r"(?i)\b(cuda|nvidia|mps)\b": (
        'asks for a GPU ({}), and the marker has only a CPU. Change the device to "cpu"'
    ),
    r"FileNotFoundError: (?:.*directory: )?(.*)": (
        "needs a file that the marker lacks ({}). Put what it holds in the notebook"
    ),
    r"^(PermissionError|URLError|gaierror|Connection\w*Error)": (
        "needs the network or a file outside its folder ({}). Put what it fetches in the notebook"
    ),
    r"^(EOFError)": "waits for keyboard input ({}). Put the value in the notebook",
    r"(can't allocate memory|MemoryError)": STOPS["memory limit"],
}
# A line that does not parse here, and the Python that might accept it.
_NEWER_SYNTAX = {
    r"""(?i)\b(f|rf|fr)["']|^\s*type \w+.*=|^\s*(def|class) \w+\[""": (3, 12),
    r"""(?i)\b(t|rt|tr)["']|^\s*except\*? [\w.]+,""": (3, 14),
}


def describe(error: BaseException | None) -> str:
    """Return an exception's kind and the start of its message, on one line."""
    return " ".join(f"{type(error).__name__}: {str(error)[:300]}".split()).removesuffix(":")


def question(place: str, cause: str) -> str:
    """Return the doubt to put to the instructor."""
    return f"{place} {cause}, and run it again."


def cause_of(text: str) -> str:
    """If ``text`` quotes an error that the marker may have caused, say what and how to mend it."""
    for line in re.findall(r"(?m)^\s*(\w*(?:Error|error|Exception)\b.*)", text):
        for pattern, cause in _CAUSES.items():
            if match := re.search(pattern, line):
                return cause.format(match[1].replace("`", ""))
    return ""


def newer_syntax(error: BaseException | None) -> str:
    """If a newer Python might accept the line that ``error`` refused, say so."""
    if isinstance(error, SyntaxError):
        line = 'f"' if "f-string" in error.msg else error.text or ""
        for pattern, (major, minor) in _NEWER_SYNTAX.items():
            if sys.version_info < (major, minor) and re.search(pattern, line):
                return f"may use syntax of Python {major}.{minor}. Use that, or reword the line"
    return ""


def syntax_error(cell: int, error: BaseException) -> str:
    """Say where a cell does not parse, and quote the line."""
    if not isinstance(error, SyntaxError):
        return f"Cell {cell} cannot be read: {describe(error)}"
    line = (error.text or "").strip()[:200]
    return f"Cell {cell}, line {error.lineno}, has a syntax error: {error.msg}\n    {line}"
