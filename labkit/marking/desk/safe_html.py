"""A student's Markdown, maths and code as HTML that holds no tag, link or address of theirs."""

import html
import re
from typing import Any
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

# The attributes of MathML that only lay a formula out. \href and \style would add others.
_LAYOUT = {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent"}
_LAYOUT |= {"columnalign", "linethickness", "movablelimits", "minsize", "maxsize", "width"}
_TABLE_ROW = re.compile(r"(?m)^ {0,3}\|.*")
_FORMULA = re.compile(r"(?<!\\)\$[^$]+\$(?!\d)")


def _maths(latex: str, options: dict[str, Any] | None = None) -> str:
    block = options is None or options["display_mode"]
    # The converter knows this environment by one name, and changes a letter's font only in braces.
    known = re.sub(r"\{(aligned|align|gather|gathered)\*?\}", "{align*}", latex)
    known = re.sub(r"(\\math[a-z]+) +(\w)", r"\1{\2}", known)
    try:
        tree = convert_to_element(known, display="block" if block else "inline")
    except Exception:  # the converter has a class of error for each fault in a formula
        return f"<code>{html.escape(latex)}</code>"
    for element in tree.iter():
        element.attrib = {key: value for key, value in element.items() if key in _LAYOUT}
        element.text = html.unescape(element.text or "")  # it holds entities, and is escaped below
    return ElementTree.tostring(tree, encoding="unicode")


_MARKDOWN = MarkdownIt("js-default").disable(["link", "autolink", "reference"])  # and no raw HTML
_MARKDOWN.use(dollarmath_plugin, renderer=_maths, allow_labels=False, double_inline=True)
_MARKDOWN.use(amsmath_plugin, renderer=_maths)
_MARKDOWN.add_render_rule("image", lambda *_: "<em>(picture)</em>")


def markdown(text: str) -> Markup:
    """Render Markdown with LaTeX between dollars. HTML and links are shown as they were typed."""
    return Markup(_MARKDOWN.render(_TABLE_ROW.sub(_without_bars_in_maths, text)))


def _without_bars_in_maths(row: re.Match[str]) -> str:
    """A bar in a formula would end the table's cell, and the rest of the row would be dropped."""
    return _FORMULA.sub(lambda f: f[0].replace(r"\|", r"\Vert ").replace("|", r"\vert "), row[0])


def inline(text: str) -> Markup:
    """Render one line of Markdown."""
    return Markup(_MARKDOWN.renderInline(text))


def python(source: str) -> Markup:
    """Render code in colour."""
    return Markup(highlight(source, PythonLexer(), HtmlFormatter()))
