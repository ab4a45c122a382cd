"""Building HTML pages in which text stays text."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 1rem/1.5 system-ui, sans-serif; max-width: 52rem; margin: auto; padding: 1rem; }}
h1, h2, h3, p, li, pre, td span {{ overflow-wrap: anywhere; }}
h2 {{ font-size: 1.2rem; margin-top: 2rem; }}
table {{ border-collapse: collapse; }}
th, td {{ text-align: left; vertical-align: top; padding: .3rem min(1.2rem, 3vw) .3rem 0; }}
tr {{ border-bottom: 1px solid #8886; }}
code {{ background: #8882; padding: 0 .2em; }}
h3 {{ font-size: 1rem; }}
td ul {{ margin: 0; padding-left: 1.2rem; }}
pre {{ white-space: pre-wrap; background: #8882; padding: .7rem; }}
td span {{ display: inline-block; min-width: 6rem; }}
/* A rubric stays in view beside the answers. */
@media (min-width: 40rem) {{
  section {{ display: grid; grid-template-columns: 2fr 3fr; gap: 1.5rem; align-items: start; }}
  aside {{ position: sticky; top: 0; max-height: 100vh; overflow-y: auto; padding-top: 1rem; }}
}}
/* On a phone, each row of a wide table becomes a list of its columns. */
@media (max-width: 40rem) {{
  .wide, .wide tbody, .wide tr, .wide td {{ display: block; }}
  .wide tr:first-child, .wide td:empty {{ display: none; }}
  .wide tr {{ padding: .4rem 0; }}
  .wide td {{ padding: 0; }}
  .wide td span {{ display: inline; }}
  .wide td::before {{ content: attr(data-title) ": "; font-weight: bold; }}
}}
</style>
<h1>{title}</h1>
{body}
</html>
"""


class _Html(str):
    """Markup that is escaped already."""


def tag(name: str, *children: object) -> _Html:
    """An element around its children, which are escaped unless they came from this module."""
    inner = "".join(c if isinstance(c, _Html) else escape(str(c)) for c in children)
    return _Html(f"<{name}>{inner}</{name}>")


def prose(text: str) -> _Html:
    """Text in which what stands between backticks is code."""
    return _Html(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


def bullets(items: Iterable[str]) -> _Html:
    """A list."""
    return tag("ul", *(tag("li", item) for item in items))


def link(path: str, text: str) -> _Html:
    """A link to a file."""
    return _Html(f'<a href="{quote(path)}">{escape(text)}</a>')


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> _Html:
    """A table with one row of titles, which fits a phone's screen without scrolling."""
    rows = list(rows)
    wide = len(header) > 3 or any(len(_text(value)) > 60 for row in rows for value in row)

    def cell(title: str, value: object) -> _Html:
        # Only a cell with a long word, such as a file's name, may break inside a word.
        html = tag("td", tag("span", value) if re.search(r"\S{12}", _text(value)) else value)
        return _Html(f'<td data-title="{escape(title)}"{html[3:]}') if wide else html

    lines = [tag("tr", *map(cell, header, row)) for row in rows]
    html = tag("table", tag("tr", *(tag("th", title) for title in header)), *lines)
    return _Html(f'<table class="wide"{html[6:]}') if wide else html


def page(title: str, body: Iterable[str]) -> str:
    """A whole page, from elements that this module made."""
    return PAGE.format(title=escape(title), body="\n".join(body))


def _text(value: object) -> str:
    return re.sub(r"<.*?>", " ", value) if isinstance(value, _Html) else str(value)
