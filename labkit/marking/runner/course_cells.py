"""Telling the course's demonstrations from a student's own code, by the names that they use.

Numbers, text, comments, layout and metadata play no part, so a light edit changes nothing.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Literal

from IPython.core.inputtransformer2 import TransformerManager

Role = Literal["run", "later", "skip"]

_ALIKE = 0.6  # the share of their names that two versions of one statement have in common
_DISTINCTIVE = 8  # with this many names, a resemblance to the course's is not chance
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class CourseCells:
    """The statements in the course's cells, other than its TODOs and their checks."""

    def __init__(self, sources: Iterable[str]) -> None:
        nodes = [node for source in sources for node in _parse(source).body]
        self.known = {_names(node) for node in nodes if not _only_defines(node)}

    def roles(self, cell: Sequence[ast.stmt]) -> list[Role]:
        """Say what to do with each statement of one cell.

        The course's own are skipped. What a student added among them is left for later, in case
        an answer needs it. Imports, definitions and constants cost nothing, and always run.
        """
        work = {node: _names(node) for node in cell if not _only_defines(node)}
        alike = {node for node, names in work.items() if self._resembles(names)}
        ours = 2 * sum(len(work[node]) for node in alike) > sum(map(len, work.values()))

        def role(node: ast.stmt) -> Role:
            if node not in work:
                return "run"
            if node in alike and len(work[node]) >= _DISTINCTIVE:
                return "skip"
            if ours:
                return "skip" if work[node] in self.known else "later"
            return "run"

        return [role(node) for node in cell]

    def _resembles(self, names: frozenset[str]) -> bool:
        return any(len(names & known) >= _ALIKE * len(names | known) for known in self.known)


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:  # it has a magic
        return ast.parse(TransformerManager().transform_cell(source))


def _names(statement: ast.stmt) -> frozenset[str]:
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.keyword: "arg"}
    return frozenset(getattr(n, fields[type(n)]) for n in ast.walk(statement) if type(n) in fields)


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return not any(isinstance(node, ast.Name) for node in ast.walk(statement.value))
    return isinstance(statement, _DEFINITIONS)
