"""The code on the built pages: what a reader copies must run, and the API must be readable."""

import ast
import inspect
import json
import re
import subprocess
import sys
import unicodedata
from importlib import import_module
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import labkit
from labkit.figures import show

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
STUDENT = sorted((ROOT / "notebooks" / "student").glob("*.ipynb"))


def article(path):
    return BeautifulSoup(path.read_bytes(), "html.parser").article


@pytest.fixture(scope="module")
def api(book):
    return article(book / "book" / "api.html")


@pytest.mark.parametrize("notebook", STUDENT, ids=lambda path: path.stem)
def test_a_page_shows_every_todo_and_reference_line_and_valid_calls(book, notebook):
    page = article(book / "notebooks" / "solved" / f"{notebook.stem}.html")
    unfolded = [code.text.strip() for code in page.select(".cell > .cell_input pre")]
    cells = json.loads(notebook.read_bytes())["cells"]
    sources = ["".join(cell["source"]).strip() for cell in cells if cell["cell_type"] == "code"]
    exercises = [code for code in sources if re.search(r"YOUR CODE HERE|^check\(", code, re.M)]
    assert exercises and [code for code in exercises if code not in unfolded] == []
    for node in ast.walk(
        ast.parse("\n".join(code.text for code in page.select(".cell_input pre")))
    ):
        match node:
            case ast.Call(func=ast.Name(id="show")):
                inspect.signature(show).bind(*node.args, **{k.arg: k for k in node.keywords})


def test_each_api_example_imports_what_it_uses(api, tmp_path):
    examples = api.select(".doctest pre")
    assert len(examples) > 50
    for number, example in enumerate(examples):
        lines = re.findall(r"^(?:>>>|\.\.\.) (.*)", example.text, re.MULTILINE)
        (tmp_path / f"example{number}.py").write_text("\n".join(lines), encoding="utf-8")
        exec("\n".join(line for line in lines if re.match("(from|import) ", line)), {})
    undefined = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", tmp_path]
    result = subprocess.run(undefined, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_copy_button_gives_an_example_that_runs(visit):
    page = visit("book/api")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    example = page.locator("dl:has(> [id='labkit.metrics.inception_score']) .doctest")
    example.locator(".copybtn").click()
    names = {}
    exec(page.evaluate("navigator.clipboard.readText()"), names)
    assert names["inception_score"] is labkit.inception_score


def test_the_api_shows_no_internals(api):
    assert re.findall(r"Alias for field|ndarray\[|dtype\[|<factory>", api.text) == []
    defaults = [default.text for default in api.select(".default_value")]
    assert "10000" in defaults
    assert [value for value in defaults if re.fullmatch("[A-Z_]{2,}", value)] == []


def test_every_reference_in_the_api_is_a_link(api):
    references = api.select("code.xref")
    assert references and [name.text for name in references if name.parent.name != "a"] == []


def test_the_book_does_not_name_the_folder_it_was_built_in(book):
    folders = [bytes(book.parents[1] / name) for name in ("labkit", "notebooks", "_build", ".venv")]
    files = [path for path in book.rglob("*") if path.is_file()]
    assert [path for path in files if any(map(path.read_bytes().__contains__, folders))] == []


def test_the_bibliography_has_every_paper_that_the_api_cites(api, book):
    def plain(text):
        return " ".join(unicodedata.normalize("NFC", text).split())

    entries = [plain(entry.text) for entry in article(book / "book/bibliography.html").select("li")]
    cited = re.findall(r"([A-Z]\w+) (?:et al\.|and [A-Z]\w+),? \(?(\d{4})", plain(api.text))
    assert len(cited) > 10
    assert [(a, y) for a, y in cited if not any(a in e and y in e for e in entries)] == []


def test_the_api_reference_has_every_public_name(api):
    folders = [path.parent.name for path in Path(labkit.__file__).parent.glob("*/__init__.py")]
    packages = [
        import_module(f"labkit.{folder}") for folder in folders if folder not in ("cli", "marking")
    ]
    public = {f"{package.__name__}.{name}" for package in packages for name in package.__all__}
    # These two are kept apart, as `labkit start` needs no torch.
    public |= {f"labkit.course.exporting.{name}" for name in ("export", "import_lab")}
    assert {name.split(".")[-1] for name in public} >= set(labkit.__all__)
    assert public - {tag["id"] for tag in api.select("[id]")} == set()
