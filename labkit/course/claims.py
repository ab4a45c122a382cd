"""Leaving out the book's claims: the ``assert`` statements that have no message."""

import ast
import re


def without_claims(code: str) -> str:
    """Remove each bare ``assert``, a block that holds nothing else, and the comments above them."""
    lines = code.split("\n")
    try:
        tree = ast.parse(re.sub(r"(?m)^( *)[%!]+\w.*", r"\1pass", code))  # magics are not Python
    except SyntaxError:
        return code
    dropped: set[int] = set()
    for node in ast.walk(tree):  # outermost first
        for part in ("body", "orelse", "finalbody"):
            body = getattr(node, part, [])
            if not isinstance(body, list) or not body or body[0].lineno - 1 in dropped:
                continue
            if node is not tree and all(map(_is_claim, body)):
                raise ValueError(f"line {body[0].lineno}: this block holds only bare asserts.")
            for claim in filter(_is_claim, body):
                if sum(other.lineno == claim.lineno for other in body) > 1:
                    raise ValueError(f"line {claim.lineno}: give this assert a line of its own.")
                first = claim.lineno - 1
                while first and lines[first - 1].lstrip().startswith("#"):
                    first -= 1
                if first and lines[first - 1 : first] == lines[claim.end_lineno :][:1] == [""]:
                    first -= 1  # or the blank lines around it would double
                dropped.update(range(first, claim.end_lineno))
    kept = "\n".join(line for number, line in enumerate(lines) if number not in dropped)
    return kept.strip("\n") if dropped else code


def _is_claim(node: ast.stmt) -> bool:
    if isinstance(node, ast.For | ast.If | ast.With):
        return all(map(_is_claim, node.body + getattr(node, "orelse", [])))
    return isinstance(node, ast.Assert) and node.msg is None
