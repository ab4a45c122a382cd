"""Folds: each gets a name of its own, since a screen reader lists them out of their context."""

import re
from collections import Counter
from functools import partial

from docutils import nodes
from markupsafe import Markup
from myst_nb.sphinx_ import HideCodeCellNode
from sphinx.application import Sphinx

from sphinx_labkit.cells import SOLUTION_TAG

_SUMMARY = re.compile(r"<summary>(.*?)</summary>")
_START = Markup('<details class="labkit-{}"><summary>{}</summary>')
_NAMED = Markup('<summary>{}<span class="visually-hidden">, in {}{}</span></summary>')


def setup(app: Sphinx) -> None:
    """Connect this module's handler."""
    app.connect("doctree-resolved", _name_folds, priority=950)  # once the page has been indexed


def _name_folds(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    # MyST-NB's own markup would call every fold "Toggle hidden content".
    for fold in list(doctree.findall(HideCodeCellNode)):
        if f"tag_{SOLUTION_TAG}" in fold.parent["classes"]:
            start = _START.format("solution", fold["prompt_show"])
        elif "tag_hide-output" in fold.parent["classes"]:
            start = _START.format("code", fold["prompt_show"])
        else:
            start = _START.format("code", "Code for what follows")
        opening, closing = (nodes.raw("", str(tag), format="html") for tag in (start, "</details>"))
        fold.parent.replace(fold, [opening, *fold.children, closing])

    seen: Counter[tuple[str, str]] = Counter()

    def named(section: str, summary: re.Match[str]) -> str:
        seen[summary[1], section] += 1
        count = seen[summary[1], section]
        return _NAMED.format(Markup(summary[1]), section, f" ({count})" if count > 1 else "")

    for raw in doctree.findall(nodes.raw):
        if "<summary>" in raw.astext():
            raw[:] = [nodes.Text(_SUMMARY.sub(partial(named, _section(raw)), raw.astext()))]


def _section(node: nodes.Element) -> str:
    """The title of the section that holds ``node``, less any TeX."""
    while not isinstance(node, nodes.section):
        node = node.parent
    return re.sub(r"\\\w+|[{}]", "", node[0].astext())
