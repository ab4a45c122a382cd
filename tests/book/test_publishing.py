"""What is published: the term edition, an instructor's own chapter, and the wheel."""

import base64
import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup
from sphinx_labkit.installing import build_wheel

from labkit.cli import main
from labkit.course.cells import open_notebook
from labkit.course.markers import REGIONS, text_in

ROOT = Path(__file__).parents[2]
ADDRESS = "https://example.org/course"
CONTENTS = """
format: jb-book
root: book/intro
parts:
  - caption: The course
    chapters: [file: stats/solved/lab1]
  - caption: For instructors
    chapters: [{file: staff, sections: [file: scheme]}]
"""


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """A term edition of the front page's links and commands, an own chapter and staff pages."""
    root = tmp_path_factory.mktemp("book")
    shutil.copytree(ROOT / "book", root / "book", ignore=shutil.ignore_patterns("*.md"))
    for name in ("_config.yml", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, root)
    (root / "labkit").mkdir()
    (root / "labkit/__init__.py").write_text('__version__ = "1.0"')
    (root / "_toc.yml").write_text(CONTENTS)
    intro = (ROOT / "book/intro.md").read_text("utf-8")
    lines = [line for line in intro.splitlines() if "@WHEEL@" in line or "@PACKAGE@" in line]
    (root / "book/intro.md").write_text("\n\n".join(["# Front", *lines, "[A guide](../staff.md)"]))
    for name in ("staff", "scheme"):
        (root / f"{name}.md").write_text("# Aardvark")
    assert main(["new-course", str(root / "stats")]) == 0
    assert main(["release", "--course", str(root / "stats")]) == 0
    command = [Path(sys.executable).with_name("jupyter-book"), "build", root, "--warningiserror"]
    settings = os.environ | {"SOLUTIONS": "no", "BOOK_URL": ADDRESS}
    built = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return root / "_build/html"


def article(path):
    return BeautifulSoup(path.read_bytes(), "html.parser").article


def test_the_workflow_publishes_the_term_edition_unless_told_otherwise():
    workflow = yaml.safe_load((ROOT / ".github/workflows/book.yml").read_bytes())
    (step,) = [step for step in workflow["jobs"]["test"]["steps"] if step.get("run") == "make book"]
    assert step["env"]["SOLUTIONS"] == "${{ vars.SOLUTIONS || 'no' }}"


@pytest.mark.slow
def test_the_term_edition_has_no_staff_page_and_no_link_to_one(book):
    files = [path for path in book.rglob("*") if path.suffix in (".html", ".js", ".md")]
    assert not [
        path for path in files if re.search(rb"(?i)aardvark|staff\.html", path.read_bytes())
    ]
    assert "A guide" in article(book / "book/intro.html").text


@pytest.mark.slow
def test_an_own_chapter_runs_and_is_offered_with_its_checks(book):
    page = book / "stats/solved/lab1.html"
    assert "✓" in article(page).text
    assert not re.search("own mean|same samples|np.sum", article(page).text)
    (encoded,) = re.findall(r'data:application/zip;base64,(.*?)"', page.read_text("utf-8"))
    names = zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded))).namelist()
    assert names == ["lab1.ipynb", "lab1.checks.json"]


@pytest.mark.slow
def test_pip_finds_the_wheel_from_the_front_page_as_colab_does(book, tmp_path):
    page, wheel = book / "book/intro.html", "labkit-1.0-py3-none-any.whl"
    assert f"labkit[lab] @ {ADDRESS}/_downloads/{wheel}" in article(page).text
    options = ["--no-index", "--no-deps", "-f", page, "--dest", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "download", "labkit", *options], check=True)
    assert os.listdir(tmp_path) == [wheel]


@pytest.mark.browser
def test_the_built_front_page_links_to_its_wheel():
    folder = ROOT / "_build/html/book"
    page = article(folder / "intro.html")
    wheel = folder / page.select_one("a[download]")["href"]
    assert wheel.is_file() and wheel.name in re.search(r'pip install "(.*)"', page.text)[1]


@pytest.mark.slow
def test_the_wheel_has_student_notebooks_and_no_solution_rubric_or_exam(tmp_path):
    with zipfile.ZipFile(build_wheel(ROOT, tmp_path)) as wheel:
        binary = (".gz", ".npz", ".safetensors")
        names = [name for name in wheel.namelist() if not name.endswith(binary)]
        texts = {name: wheel.read(name).decode() for name in names}
    notebooks = {
        Path(name).name: texts[name] for name in names if re.search(r"notebooks/.*ipynb", name)
    }
    student = ROOT / "notebooks/student"
    assert notebooks == {path.name: path.read_bytes().decode() for path in student.glob("*.ipynb")}
    cells = [c for path in ROOT.glob("notebooks/solved/*.ipynb") for c in open_notebook(path).cells]
    prose = [text_in(cell.source, name) for cell in cells if not cell.is_code for name in REGIONS]
    secrets = re.findall(r"[A-Za-z ,]{50,}", "\n".join(prose))
    secrets += re.findall(r"(?m)^### (.{20,})", (ROOT / "book/exam.md").read_text("utf-8"))
    everything = "\n".join(texts.values())
    assert len(secrets) > 20 and not [secret for secret in secrets if secret in everything]
