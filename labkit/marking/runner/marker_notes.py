"""Notes on what fails on the marker's machine, and may well have worked on the student's."""

import re
import sys
from collections.abc import Mapping

from labkit.checks import EXERCISES, CheckFailed
from labkit.marking.marks.results import Mark
from labkit.marking.runner.shell import Shell

_MOST = 6
_PYTHON = "{}.{}".format(*sys.version_info)

# An error's last line, and what it may mean.
_CAUSES = {
    r"No module named '(google)(\.colab)?'": (
        "needs {}.colab, which only Colab has. If an answer uses what it loads, put that in the "
        "notebook"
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
    r"(Read-only file system)": (
        "writes outside its own folder ({}), which the marker forbids. Use a relative path"
    ),
    r"^(URLError|gaierror|Connection\w*Error)": (
        "needs the network ({}), which the marker does not offer. Put what it fetches in the "
        "notebook"
    ),
    r"^(EOFError)": "waits for keyboard input ({}). Put the value in the notebook",
}
# A line that does not parse here, and the Python that might accept it.
_NEWER_SYNTAX = {
    r"""(?i)\b(f|rf|fr)["']|^\s*type \w+.*=|^\s*(def|class) \w+\[""": (3, 12),
    r"""(?i)\b(t|rt|tr)["']|^\s*except\*? [\w.]+,""": (3, 14),
}


def describe(error: BaseException) -> str:
    """Return an exception's kind and the start of its message, on one line."""
    return " ".join(f"{type(error).__name__}: {str(error)[:300]}".split()).removesuffix(":")


def syntax_error(cell: int, error: BaseException) -> str:
    """Say where a cell does not parse, and quote the line."""
    if not isinstance(error, SyntaxError):
        return f"Cell {cell} cannot be read: {describe(error)}"
    line = (error.text or "").strip()[:200]
    return f"Cell {cell}, line {error.lineno}, has a syntax error: {error.msg}\n    {line}"


def doubts(shell: Shell, marks: Mapping[str, Mark], stopped: Mapping[str, Mark]) -> list[str]:
    """Return a note for each cause, with its remedy, however often the cause came up."""
    errors = [
        (EXERCISES[name].label, line.strip())
        for name, mark in marks.items()
        for line in mark.message.splitlines()
        if re.match(r"\s*\w*(Error|error|Exception): ", line)
    ]
    errors += [
        (f"Cell {statement.cell}", describe(statement.error))
        for statement in shell.statements.values()
        if statement.error and not isinstance(statement.error, CheckFailed)
    ]
    found: dict[str, str] = {}
    failed = [(statement.cell, statement.error) for statement in shell.statements.values()]
    for number, error in [*shell.unparsed.items(), *failed]:  # `failed` covers imported files
        if version := _needs_python(error):
            cause = (
                f"may use syntax of Python {version}, and the marker has {_PYTHON}. Use a newer "
                "Python, or reword the line"
            )
            found.setdefault(cause, f"Cell {number}")
    for place, text in errors:
        for pattern, cause in _CAUSES.items():
            if match := re.search(pattern, text):
                found.setdefault(cause.format(match[1].replace("`", "")), place)
                break
    for key, mark in stopped.items():
        if key.startswith("Cell") and mark.status != "crashed":
            option = "--timeout" if mark.status == "time limit" else "--memory"
            cause = f"was stopped at the {mark.status}. If an answer needs it, raise {option}"
            found.setdefault(cause, key.partition(",")[0])
    return [f"{place} {cause}, and mark again." for cause, place in found.items()][:_MOST]


def _needs_python(error: BaseException | None) -> str | None:
    if isinstance(error, SyntaxError):
        line = 'f"' if "f-string" in error.msg else error.text or ""
        for pattern, version in _NEWER_SYNTAX.items():
            if sys.version_info < version and re.search(pattern, line):
                return "{}.{}".format(*version)
    return None
