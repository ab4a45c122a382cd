"""The exam page: its numbers are computed as it is read."""

import re
from typing import Any

from sphinx.application import Sphinx

PAGE = "book/exam"
_CODE_OR_NUMBER = re.compile(r"^```python\n(.*?)^```$|<<([^\n]+?)>>", re.MULTILINE | re.DOTALL)


def setup(app: Sphinx) -> None:
    """Connect this module's handler."""
    app.connect("source-read", _read_exam)


def computed(text: str) -> str:
    """Run and remove each Python block, and fill in each ``<<value:.2f>>`` as an f-string would."""
    names: dict[str, Any] = {}

    def run(match: re.Match[str]) -> str:
        code, number = match.groups()
        above = "\n" * text.count("\n", 0, match.start(1 if code else 2))  # for an error's line
        if code:
            exec(compile(above + code, f"{PAGE}.md", "exec"), names)
            return ""
        return eval(compile(f"{above}f'''{{{number}}}'''", f"{PAGE}.md", "eval"), names)

    return _CODE_OR_NUMBER.sub(run, text)


def _read_exam(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname == PAGE:
        source[0] = computed(source[0])
