"""The desk's pages and forms. A change is on the disk before its reply is sent."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, redirect, request, send_from_directory, url_for
from jinja2 import ChoiceLoader, PackageLoader

from labkit.marking.desk import safe_html
from labkit.marking.desk.piles import Pile, alias, piles
from labkit.marking.marks.adjustments import points_from
from labkit.marking.marks.class_store import Store
from labkit.marking.marks.ledger import OWNER, Entry, key_of, owner_entry
from labkit.marking.marks.results import DEDUCTION, TOTAL, Key, Result, counted
from labkit.marking.reports.pages import TEMPLATES, encoded
from labkit.marking.reports.writing import for_the_gradebook

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader(
        [PackageLoader("labkit.marking.desk"), PackageLoader("labkit.marking.reports")]
    )
)
_TEMPLATES.filters |= {
    "markdown": safe_html.markdown,
    "inline": safe_html.inline,
    "python": safe_html.python,
}

Say = Callable[[str], object]


class Desk:
    """One marker's desk. Every address starts with ``token``, which only their browser is given.

    Args:
        store: The record of the class.
        marker: The name to record with each mark.
        write: Writes a folder's reports, with the owners now known, and says what it did.
    """

    def __init__(self, store: Store, marker: str, write: Callable[[Path, Say], None]) -> None:
        self.store, self.ledger, self.marker = store, store.ledger, marker
        self._write = lambda: write(store.out, self.news.append)
        self.token, self.names_shown = secrets.token_urlsafe(16), False
        self.news: list[str] = []  # for the next page
        self._lock = threading.Lock()
        self.app = Flask(__name__, static_url_path=f"/{self.token}/static")
        self.app.after_request(_with_headers)
        answer = "answer/<notebook>/<name>/<who>"
        routes: list[tuple[str, str, Callable[..., Any]]] = [
            ("GET", "", self.overview),
            ("GET", answer, self.answer),
            ("POST", answer, self.mark),
            ("POST", f"{answer}/rubric", self.change_rubric),
            ("GET", "students", self.students),
            ("GET", "students/<who>", self.student),
            ("GET", "picture/<name>", self.picture),
            ("POST", "owner", self.give_owner),
            ("POST", "names", self.toggle_names),
            ("POST", "undo", self.undo),
            ("POST", "write", self.write),
        ]
        for method, path, view in routes:
            rule = f"/{self.token}/{path}"
            self.app.add_url_rule(rule, view.__name__, self._guarded(view), methods=[method])

    def overview(self) -> bytes:
        questions = {result.key: result for result in self.store.results if result.question}
        files = [*questions, *self.ledger.files]
        owners = {file: self.ledger.current((file, "", OWNER)) for file in files}
        every = piles(self.store.results)
        return self._page("overview.html", piles=every, questions=questions, owners=owners)

    def answer(self, notebook: str, name: str, who: str) -> bytes:
        result = self._find(notebook, name, who)
        pile = Pile(self.store.results, result, name)
        places = {key_of(other, name): n for n, other in enumerate(pile.results)}
        excerpts = self.store.cached(result.excerpts) if result.excerpts else None
        return self._page(
            "answer.html",
            result=result,
            pile=pile,
            place=places.get(key_of(result, name), -1),
            rubric=self.ledger.rubric(result, name),
            entries=self.ledger.current(*result.keys_of(name)),
            part=(excerpts or {}).get(name, {"pasted": [], "cells": []}),
        )

    def mark(self, notebook: str, name: str, who: str) -> Any:
        result, form = self._find(notebook, name, who), request.form
        worth = self.ledger.rubric(result, name).lines
        entry = Entry(
            *key_of(result, name),
            answer=form["answer"],
            points=points_from(form.get("set", form["points"]), result.task(name).points),
            lines={line: worth.get(line, 0) for line in form.getlist("line") if "set" not in form},
            comment="\n".join(form["comment"].strip().splitlines()),
        )
        if used := self.ledger.entries.get(form.get("use", "")):
            entry = replace(entry, points=used.points, lines=used.lines, comment=used.comment)
        if name == DEDUCTION and entry.points and not entry.comment:
            raise ValueError("Give the deduction's reason as its comment")
        in_dispute = result.by_hand(name).doubt and not result.is_written(name)
        if in_dispute and entry.comment and not entry.is_mark:
            raise ValueError("Give the points too (p): a comment cannot settle the marks shown")
        self._add(entry, *result.keys_of(name))
        return redirect(request.url, 303)

    def change_rubric(self, notebook: str, name: str, who: str) -> Any:
        result, lines = self._find(notebook, name, who), {}
        for line, text in zip(*map(request.form.getlist, ("line", "worth")), strict=True):
            if line := " ".join(line.split()):
                size = points_from(text.strip().removeprefix("-"), result.task(name).points) or 0
                lines[line] = -size if text.strip().startswith("-") else size
        original = self.ledger.rubric(result, name).original
        changed = {line: n for line, n in lines.items() if n != original.get(line)}
        entry = Entry("", result.notebook, name, lines=changed)
        self._add(entry, entry.key)
        return redirect(_address(result, name), 303)

    def give_owner(self) -> Any:
        entry = owner_entry(request.form["key"], request.form["who"])
        self._add(entry, entry.key)
        try:
            self._write()
        except OSError as error:
            self.news.append(str(error))
        except ValueError:  # such as a name that is not on the roster
            self.store.undo(self.marker)
            raise
        return redirect(url_for("overview"), 303)

    def students(self) -> bytes:
        return self._page("students.html", rows=for_the_gradebook(self.store))

    def student(self, who: str) -> bytes:
        results = [result for result in self.store.results if alias(result.student) == who]
        return self._page("student.html", results=results or abort(404))

    def picture(self, name: str) -> Response:
        return send_from_directory((self.store.path / "cache").resolve(), name, max_age=86_400)

    def toggle_names(self) -> str:
        self.names_shown = not self.names_shown
        return ""

    def undo(self) -> Any:
        entry = self.store.undo(self.marker)
        if entry.task == OWNER:
            self._write()
        self.news.append("Undone." if entry.student else "The change to the rubric is undone.")
        for result in counted(self.store.results):
            if key_of(result, entry.task) == entry.key:
                return redirect(_address(result, entry.task), 303)
        return ""

    def write(self) -> Any:
        self._write()
        return redirect(url_for("students"), 303)

    def _add(self, entry: Entry, *keys: Key) -> None:
        """Replace what stands under the keys, unless the page did not show all of that."""
        with self.store.locked():
            ids = [old.id for old in self.ledger.current(*keys)]
            if set(ids) != set(request.form.getlist("seen")):
                said = f" Your comment was: {entry.comment}" if entry.comment else ""
                self.news.append(f"Not saved: it was changed elsewhere, and is now as shown.{said}")
                abort(409)
            self.store.add([replace(entry, by=self.marker, replaces=ids)])

    def _find(self, notebook: str, name: str, who: str) -> Result:
        for result in counted(self.store.results):
            if (alias(result.student), result.notebook or "-") == (who, notebook):
                return result if name in (*result.tasks, TOTAL, DEDUCTION) else abort(404)
        abort(404)

    def _page(self, template: str, **values: Any) -> bytes:
        news, self.news = self.news, []
        values |= {"url_for": url_for, "address": _address, "alias": alias}
        return encoded(_TEMPLATES.get_template(template).render(values, desk=self, news=news))

    def _guarded(self, view: Callable[..., Any]) -> Callable[..., Any]:
        """Serve one request at a time, from a fresh store, and turn a refusal into a message."""

        def guarded(**arguments: str) -> Any:
            with self._lock:
                try:
                    self.store.refresh()
                    return view(**arguments)
                except (OSError, ValueError) as error:
                    return Response(str(error), 400, mimetype="text/plain")

        return guarded


def _address(result: Result, name: str) -> str:
    who = alias(result.student)
    return url_for("answer", notebook=result.notebook or "-", name=name, who=who)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
