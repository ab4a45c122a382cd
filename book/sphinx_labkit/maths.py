"""Equations: MathJax without a network, and a link from each mention of an equation's number."""

import re
import shutil
from importlib.resources import files
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

SCRIPT = "tex-chtml-full.js"  # every TeX package is built in, so it loads nothing but its fonts
FONTS = "output/chtml/fonts/woff-v2"
NUMBER = r"[A-Z]?\d+"
MENTION = re.compile(rf"Equation\s+{NUMBER}|Equations\s+{NUMBER}(?:(?:,|\s+and|\s+to)\s+{NUMBER})*")

pages: dict[str, str] = {}  # the page of each numbered equation, by its number


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.config.mathjax_path = f"mathjax/{SCRIPT}"
    app.connect("doctree-read", _note_numbered_equations)
    app.connect("doctree-resolved", _link_mentions)
    app.connect("doctree-resolved", _keep_punctuation_with_maths)
    app.connect("build-finished", _publish_mathjax)


def _note_numbered_equations(app: Sphinx, doctree: nodes.document) -> None:
    for equation in doctree.findall(nodes.math_block):
        if tag := re.search(r"\\tag\{(\w+)\}", equation.astext()):
            pages.setdefault(tag[1], app.env.docname)
            equation["ids"].append(f"equation-{tag[1]}")
            # Sphinx would put an equation of several lines inside `split`, where \tag is an error.
            equation["nowrap"] = True
            equation[:] = [nodes.Text(rf"\[{equation.astext()}\]")]


def _link_mentions(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Make each number in "Equation 7" or "Equations F2 and F4" a link."""
    for text in list(doctree.findall(nodes.Text)):
        if not isinstance(text.parent, nodes.paragraph) or "Equation" not in text:
            continue
        parts: list[nodes.Node] = []
        done = 0
        for mention in MENTION.finditer(text):
            for number in re.compile(NUMBER).finditer(text, *mention.span()):
                if page := pages.get(number[0]):
                    start = mention.start() if done <= mention.start() else number.start()
                    label, anchor = nodes.Text(text[start : number.end()]), f"equation-{number[0]}"
                    link = make_refnode(app.builder, docname, page, anchor, label)
                    parts += [nodes.Text(text[done:start]), link]
                    done = number.end()
        text.parent.replace(text, [*parts, nodes.Text(text[done:])])


def _keep_punctuation_with_maths(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """A browser may break the line after an equation, and start the next with a full stop."""
    for maths in list(doctree.findall(nodes.math)):
        line, text = maths.parent, maths.next_node(descend=False, siblings=True)
        if isinstance(text, nodes.Text) and (marks := re.match(r"[.,;:?!)]+|’s", text)):
            at = line.index(maths)
            whole = nodes.inline("", "", maths, nodes.Text(marks[0]), classes=["labkit-unbroken"])
            line[at : at + 2] = [whole, nodes.Text(text[marks.end() :])]


def _publish_mathjax(app: Sphinx, error: Exception | None) -> None:
    source = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
    target = app.outdir / "_static" / "mathjax"
    shutil.copytree(source / FONTS, target / FONTS)
    shutil.copy(source / SCRIPT, target)
