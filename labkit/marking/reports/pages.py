"""The templates of the reports, in which text stays text."""

import re
from textwrap import dedent

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def prose(text: str) -> Markup:
    """Return text in which what stands between backticks is code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def points(value: float | None) -> str:
    """Return points as text, and a dash for none."""
    return "–" if value is None else f"{value:g}"


TEMPLATES = Environment(
    loader=PackageLoader("labkit.marking.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {"prose": prose, "points": points, "dedent": dedent}


def encoded(text: str) -> bytes:
    """Return text as UTF-8, with a replacement mark for what no page or sheet should hold."""
    return _NOT_TEXT.sub("\ufffd", text).encode()


def render(template: str, **values: object) -> str:
    """Return a page."""
    return TEMPLATES.get_template(template).render(values)
