"""The glossary's terms: a page's first mention of each is a link to its definition."""

import re
from typing import NamedTuple

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from sphinx_labkit import maths

LINKED_PAGES = ("book/intro", "notebooks/")
EVERYDAY = {"mode"}  # too often meant in another sense


class Term(NamedTuple):
    """Where a term's glossary entry is, and the number of the first equation that it cites."""

    page: str
    anchor: str
    equation: str


glossary: dict[str, Term] = {}


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.connect("doctree-read", _note_terms)
    app.connect("doctree-resolved", _link_first_mentions)


def _note_terms(app: Sphinx, doctree: nodes.document) -> None:
    for section in doctree.findall(addnodes.glossary):
        for term in section.findall(nodes.term):
            cited = re.search(rf"Equations?\s+({maths.NUMBER})", term.parent.astext())
            entry = Term(app.env.docname, term["ids"][0], cited[1] if cited else "")
            glossary.update(dict.fromkeys(term.astext().split(", "), entry))


def _link_first_mentions(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Link every term but those that this page defines itself, with an equation."""
    if not docname.startswith(LINKED_PAGES):
        return
    for name in sorted(glossary.keys() - EVERYDAY, key=lambda name: (-len(name), name)):
        term = glossary[name]
        if maths.pages.get(term.equation) == docname:
            continue
        mention = re.compile(
            rf"(?<![\w-])(?i:{re.escape(name[0])}){re.escape(name[1:])}s?(?![\w∞-])"
        )
        for text in doctree.findall(nodes.Text):
            if isinstance(text.parent, nodes.paragraph) and (found := mention.search(text)):
                link = make_refnode(
                    app.builder, docname, term.page, term.anchor, nodes.Text(found[0])
                )
                link["classes"].append("labkit-term")
                before, after = nodes.Text(text[: found.start()]), nodes.Text(text[found.end() :])
                text.parent.replace(text, [before, link, after])
                break
