"""The code, saved outputs and pictures that a marker sees beside each written answer."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from labkit.course.cells import Cell
from labkit.marking.marks.class_store import Store, digest

MAX_TEXT = 20_000  # characters of one cell, or of its output
PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}

_PASTED = re.compile(r"data:(image/\w+);base64,([\w+/=]+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def excerpts(
    store: Store, data: bytes, cells: Sequence[Cell], owners: Sequence[str], given: Collection[str]
) -> dict[str, dict[str, list[Any]]]:
    """Return each question's ``pasted`` pictures and the ``cells`` of code since the last question.

    Args:
        store: Keeps the pictures, which the excerpts name.
        data: The student's notebook.
        cells: Its cells.
        owners: The question that each cell stands under, or ``""``.
        given: The code that students were given, which is left out unless it has output.
    """
    notebook = json.loads(data)
    raw = [cell for sheet in notebook.get("worksheets") or [notebook] for cell in sheet["cells"]]
    found: dict[str, dict[str, list[Any]]] = {}
    code = []
    for cell, saved, question in zip(cells, raw, owners, strict=False):
        text, pictures = "", []
        with suppress(AttributeError, TypeError, ValueError):  # it is not as Jupyter saves it
            for bundle in _bundles(saved, cell.is_code):
                if kept := _keep_picture(store, bundle):
                    pictures.append(kept)
                else:
                    text += "".join(bundle.get("text/plain", "")).rstrip("\n") + "\n"
        text = _COLOUR.sub("", text).strip("\n")[-MAX_TEXT:]
        own = cell.source.strip() not in given
        if cell.is_code and (own or text or pictures):
            source = cell.source[:MAX_TEXT]
            code.append({"source": source, "own": own, "output": text, "pictures": pictures})
        if question:
            part = found.setdefault(question, {"pasted": [], "cells": []})
            part["pasted"] += [] if cell.is_code else pictures
            part["cells"] += code
            code = []
    return found


def _bundles(cell: dict[str, Any], is_code: bool) -> Iterator[dict[str, Any]]:
    """Yield each output or pasted picture, as a mapping from media types to contents."""
    if not is_code:
        yield from cell.get("attachments", {}).values()
        yield from ({kind: data} for kind, data in _PASTED.findall("".join(cell.get("source", ""))))
    for output in cell.get("outputs", ()):
        error = f"{output.get('ename')}: {output.get('evalue')}" if "ename" in output else ""
        yield output.get("data") or {"text/plain": output.get("text", error)}


def _keep_picture(store: Store, bundle: dict[str, Any]) -> str:
    for kind, ending in PICTURES.items():
        if kind in bundle:
            picture = base64.b64decode("".join(bundle[kind]))
            return store.keep(f"{digest(picture)}.{ending}", picture)
    if drawing := "".join(bundle.get("image/svg+xml", "")).encode():
        drawing = drawing if b"<" in drawing else base64.b64decode(drawing)  # as an attachment
        return store.keep(f"{digest(drawing)}.svg", drawing)
    return ""
