"""Real builds: what stops them, and what the term edition gives away."""

import base64
import html
import io
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from pypdf import PdfReader
from teaching_pack.handouts import pdf_files

from labkit.course import student_copy

ROOT = Path(__file__).parents[2]
SOLUTION = re.compile(r"### BEGIN SOLUTION(.*?)### END SOLUTION", re.DOTALL)
WRITTEN = re.compile(r"<!-- BEGIN .*? -->(.*?)<!-- END ", re.DOTALL)  # model answers and rubrics
LESSON = Path("notebooks/solved/lesson.ipynb")
TODO = """def double(x):
    ### BEGIN SOLUTION
    aardvark = 2 * x if x < 100 else float("inf")
    return aardvark
    ### END SOLUTION"""
RUN = """import os, uuid
print("answer", double(21), os.environ["LABKIT_BOOK"], "run", uuid.uuid4().hex)"""


def run_build(root, solutions="yes", output=None):
    command = [Path(sys.executable).with_name("jupyter-book"), "build", root, "--warningiserror"]
    return subprocess.run(
        [*command, "--path-output", output or root],
        env=os.environ | {"SOLUTIONS": solutions},
        capture_output=True,
        text=True,
    )


def build(root, solutions="yes", output=None):
    result = run_build(root, solutions, output)
    assert result.returncode == 0, result.stderr
    return (output or root) / "_build" / "html"


def squeezed(text):
    return "".join(text.split())


def readable(path):
    """A published file's text, with neither highlighting nor escapes to hide a line in."""
    text = path.read_text(encoding="utf-8", errors="ignore")
    if path.suffix == ".html":
        for notebook in re.findall(r'ipynb\+json;base64,(.*?)"', text):  # the Notebook button
            text += base64.b64decode(notebook).decode().replace('\\"', '"')
        return html.unescape(re.sub(r"</?span[^>]*>", "", text))
    return text.replace('\\"', '"')


def leaks(root, book):
    """Map each published file to what it holds of the solutions, model answers and rubrics."""
    lines = set()
    for path in (root / "notebooks" / "solved").glob("*.ipynb"):
        solved = nbformat.read(path, as_version=4)
        source = "\n".join(cell.source for cell in solved.cells)
        code = "\n".join(SOLUTION.findall(source)).splitlines()
        clauses = re.findall(r"[\w ,]{50,}", "\n".join(WRITTEN.findall(source)))  # free of markup
        given = squeezed("".join(cell.source for cell in student_copy(solved).cells))
        # A line as short as `return h` could stand anywhere.
        long = {line for line in map(squeezed, code + clauses) if len(line) >= 25}
        lines |= {line for line in long if line not in given}

    found = {}
    for path in filter(Path.is_file, book.rglob("*")):
        text = squeezed(readable(path))
        found[path.relative_to(book).as_posix()] = {line for line in lines if line in text}
    return {name: secrets for name, secrets in found.items() if secrets}


def write_lesson(root, prose="# Lesson", run=RUN):
    heading = new_markdown_cell("## TODO 1", metadata={"label": "cite-me"})
    cells = [new_markdown_cell(prose), heading, new_code_cell(TODO), new_code_cell(run)]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, root / LESSON)


def lesson_page(book):
    return readable(book / LESSON.with_suffix(".html"))


def run_id(book):
    return re.search(r"answer 42 1 run (\w+)", lesson_page(book))[1]


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    """The book's machinery around one small lesson."""
    root = tmp_path_factory.mktemp("course")
    shutil.copytree(ROOT / "book", root / "book")
    shutil.copy(ROOT / "_config.yml", root)
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: {LESSON.with_suffix('').as_posix()}")
    (root / LESSON).parent.mkdir(parents=True)
    write_lesson(root)
    (root / ".pytest_cache").mkdir()
    (root / ".pytest_cache" / "README.md").write_text("# A test run left this here")
    build(root)
    return root


@pytest.fixture
def course(built_once, tmp_path):
    return shutil.copytree(built_once, tmp_path / "course")


@pytest.mark.slow
def test_a_page_has_its_label_and_no_markers(built_once):
    page = built_once / "_build" / "html" / LESSON.with_suffix(".html")
    assert b'id="cite-me"' in page.read_bytes()
    assert "SOLUTION" not in readable(page)


@pytest.mark.slow
def test_a_change_of_edition_or_prose_keeps_outputs_and_nothing_else(course):
    book = course / "_build" / "html"
    first = run_id(book)
    assert set(leaks(course, book)) == {"notebooks/solved/lesson.html"}
    shutil.copy(course / LESSON, book / "stale.ipynb")
    assert "stale.ipynb" in leaks(course, book)

    write_lesson(course, prose="# Lesson, with better prose")
    build(course, solutions="no")
    assert leaks(course, book) == {}
    assert run_id(book) == first
    assert "better prose" in lesson_page(book) and "TODO 1 is not filled in" in lesson_page(book)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "solutions", "message"),
    [
        ("import warnings; warnings.warn('untidy')", "yes", "stderr was found"),
        (RUN, "false", "SOLUTIONS must be yes or no"),
    ],
    ids=["warning", "mistyped switch"],
)
def test_the_build_stops(course, run, solutions, message):
    write_lesson(course, run=run)
    result = run_build(course, solutions)
    assert result.returncode != 0 and message in result.stderr


@pytest.fixture(scope="module")
def editions(tmp_path_factory):
    """The course's full edition and its term edition."""
    books = [ROOT / "_build" / "html"]  # `make browser` has built one edition already
    is_term = b"Term edition" in (books[0] / "search.html").read_bytes()
    books.append(
        build(ROOT, solutions="yes" if is_term else "no", output=tmp_path_factory.mktemp("edition"))
    )
    return books[::-1] if is_term else books


@pytest.mark.browser
def test_no_solution_of_the_course_leaks_into_the_term_edition(editions):
    full, term = editions
    solved = (ROOT / "notebooks" / "solved").glob("*.ipynb")
    chapters = {path.stem for path in solved if b"BEGIN SOLUTION" in path.read_bytes()}
    assert chapters <= {Path(name).stem for name in leaks(ROOT, full)}
    assert leaks(ROOT, term) == {}
    problem_set = leaks(ROOT, full)["notebooks/solved/06_problem_set.html"]
    assert any(text.isalpha() for text in problem_set)  # the search finds prose too


@pytest.mark.browser
def test_the_exam_is_in_the_full_edition_alone_and_the_slides_in_neither(editions):
    exam = (ROOT / "book" / "exam.md").read_text(encoding="utf-8")
    titles = "|".join(map(re.escape, re.findall(r"^### (.*)", exam, re.MULTILINE)))
    full, term = (
        {
            path.name
            for path in filter(Path.is_file, book.rglob("*"))
            if re.search(f"{titles}|Your turn: write it|Take a vote", readable(path))
        }
        for book in editions
    )
    assert (full, term) == ({"exam.html", "searchindex.js"}, set())


@pytest.mark.browser
def test_only_the_staffs_handouts_have_solutions(editions):
    with ThreadPoolExecutor() as thread:  # this thread may have a Playwright of its own already
        files = thread.submit(pdf_files, *editions, ["04_practice"]).result()
    text = {
        name: squeezed("".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages))
        for name, pdf in files.items()
    }
    for words, holders in {
        "FID by hand": ["students/04_practice", "staff/04_practice-solutions", "staff/run-sheets"],
        "No variance appears": ["students/04_practice", "staff/04_practice-solutions"],  # a hint
        "return np.exp(kl.mean())": ["staff/04_practice-solutions"],
        "From best to worst": ["staff/04_practice-solutions"],
        "gives away the answers": ["staff/04_practice-solutions"],
        "A clock that runs backwards": ["staff/exam", "staff/exam-solutions"],
        "A check on the input cannot know": ["staff/exam-solutions"],
    }.items():
        assert [name[:-4] for name in text if squeezed(words) in text[name]] == holders, words
