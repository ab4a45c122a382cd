"""The index for ``static/search.js``: the text of every section, glossary entry and API name.

Sphinx's own search finds whole pages, and shows no snippets in a book opened from disk.
"""

import json
import re
from typing import Any

from docutils import nodes
from IPython.core.latex_symbols import latex_symbols
from sphinx import addnodes
from sphinx.application import Sphinx

import labkit
from sphinx_labkit import terms
from sphinx_labkit.cells import SOLUTION_TAG

_UNREAD = (nodes.raw, nodes.comment, nodes.math_block, nodes.system_message)
_CODE = (nodes.literal_block, nodes.doctest_block)
_SYMBOLS = latex_symbols | {r"\sqrt": "√", r"\times": "×", r"\log": "log", r"\mid": "|"}

_sections: list[dict[str, Any]] = []
_homes: dict[str, dict[str, Any]] = {}  # the section that holds each equation, by its anchor


def setup(app: Sphinx) -> None:
    """Connect this module's handlers."""
    app.connect("builder-inited", lambda app: setattr(app.builder, "search", False))
    app.connect("html-collect-pages", lambda app: [("search", {}, "search.html")])
    app.connect("doctree-resolved", _index_page, priority=900)  # once equations are linked
    app.connect("build-finished", _write_index)


def _index_page(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    page = {
        "page": app.builder.get_target_uri(docname),
        "chapter": _words(app.env.titles[docname]),
        "weight": 1 if docname.startswith("notebooks/") else 0.7,  # chapters come before reference
    }
    for node in doctree.findall(nodes.Element):
        if not (head := _heading(node)):
            continue
        title = head.get("fullname") or _words(head)
        text = " ".join(" ".join(_words(part) for part in node if part is not head).split())
        anchor = (node["ids"] or head["ids"])[0]
        section: dict = page | {"anchor": anchor, "title": title, "text": text, "teaches": []}
        # Code can be found by the names in it, but a snippet is always prose.
        section["code"] = " ".join(sorted(set(re.findall(r"\w{3,}", _code(node)))))
        if isinstance(node, addnodes.desc):
            short = [f"labkit.{title}"] if title in labkit.__all__ else []
            section["paths"] = [anchor, *short]
        _sections.append(section)
        for equation in node.findall(nodes.math_block):  # a subsection comes later, and wins
            _homes.update(dict.fromkeys(equation["ids"], section))


def _heading(node: nodes.Node) -> nodes.Element | None:
    """The heading of ``node``, if it is something that a search can lead to."""
    if isinstance(node, nodes.section | nodes.definition_list_item | addnodes.desc):
        head = node[0]
        if isinstance(head, nodes.Element) and (node["ids"] or head["ids"]):
            return head
    return None


def _words(node: nodes.Node) -> str:
    """The text of ``node``, without its subsections and its code."""
    if not isinstance(node, nodes.Element):
        return node.astext()
    if _heading(node) or isinstance(node, _UNREAD + _CODE):
        return ""
    if isinstance(node, nodes.math):
        plain = re.sub(r"\\([a-zA-Z]+|.)", lambda name: _SYMBOLS.get(name[0], ""), node.astext())
        return re.sub("[{}]", "", plain)
    return ("" if isinstance(node, nodes.TextElement) else " ").join(map(_words, node.children))


def _code(node: nodes.Element) -> str:
    """The code in ``node``, without its subsections and solutions."""
    if isinstance(node, _CODE):
        return node.astext()
    parts = [part for part in node if isinstance(part, nodes.Element) and not _heading(part)]
    return " ".join(_code(part) for part in parts if f"tag_{SOLUTION_TAG}" not in part["classes"])


def _write_index(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    for name, term in terms.glossary.items():
        if home := _homes.get(f"equation-{term.equation}"):
            home["teaches"].append(name)
    for anchor, home in _homes.items():
        home.setdefault("equations", []).append(anchor.removeprefix("equation-"))
    _sections.sort(key=lambda section: section["page"])
    script = f"const SECTIONS = {json.dumps(_sections, ensure_ascii=False)};"
    (app.outdir / "searchindex.js").write_text(script, encoding="utf-8")
