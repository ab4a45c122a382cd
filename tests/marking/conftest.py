"""A small class to mark, whose code is not really run."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from labkit.cli import main
from labkit.marking.runner.outcomes import Mark, Outcome

SECOND_QUESTION = """### Question 2 (3 points)

And then?

### BEGIN SOLUTION
The model's words.
### END SOLUTION

### BEGIN MARK SCHEME
- 1 point: the secret cause.
- 2 points for the secret cure.
- Be kind.
### END MARK SCHEME"""
VERDICTS = {
    "slip": Mark("wrong", "You divide by `n`.", ["divisor n"], slips=1),
    "wild": Mark("wrong", "No."),
    "einops": Mark("wrong", "No.", doubt="It needs the module <einops>."),
}


@pytest.fixture(scope="session")
def small_course(tmp_path_factory):
    """The example course, with `variance` worth 2, `question_1` 1 and `question_2` 3."""
    folder = tmp_path_factory.mktemp("small") / "course"
    assert main(["new-course", str(folder)]) == 0
    notebook = nbformat.read(path := folder / "solved/lab1.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell(SECOND_QUESTION, id="question-2"))
    nbformat.write(notebook, path)
    assert main(["release", "--course", str(folder)]) == 0
    return folder


class Office:
    """Hands in notebooks, runs `labkit grade --out out`, and reads what that wrote.

    A TODO passes unless its code returns one of the words in VERDICTS.
    """

    def __init__(self, course, capsys):
        self.course, self.capsys, self.ran, self.printed = course, capsys, [], ""
        self.meanwhile = lambda: None

    def hand_in(self, path, code="right", answers=("First.", "Second.")):
        text = (self.course / "student/lab1.ipynb").read_text("utf-8")
        text = re.sub(r"raise NotImplementedError(\(.*?\))?", f"return {code}", text)
        for answer in answers:
            text = text.replace("YOUR ANSWER HERE", json.dumps(answer)[1:-1], 1)
        (path := Path("in", f"{path}.ipynb")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def enrol(self, *names):
        Path("roster.csv").write_text("name,id\n" + "".join(f"{n},{n[0]}1\n" for n in names))

    def start(self, *options):
        roster = ["--roster", "roster.csv"] if Path("roster.csv").exists() else []
        return self.grade("in", "--course", str(self.course), *roster, *options)

    def grade(self, *arguments, out="out"):
        self.ran = []
        status = main(["grade", *arguments, "--out", out])
        self.printed = "".join(self.capsys.readouterr())
        return status

    def adjust(self, *rows, path="out/adjust.csv", header="student,exercise,points,comment"):
        Path(path).write_text("\n".join([header, *rows]), "utf-8")

    def sheet(self, name="grades.csv"):
        with open(Path("out", name), encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def column(self, title, name="grades.csv"):
        """One column, by the first word of each student's name."""
        return {next(iter(row.values())).split()[0]: row[title] for row in self.sheet(name)}

    def gradebook(self):
        return self.column("score", "gradebook.csv")

    def page(self, name):
        return Path("out", name).read_text("utf-8")

    def run_notebooks(self, jobs, course, **_):
        for job in jobs:
            self.meanwhile()
            self.ran.append(job)
            code = "\n".join(cell.source for cell in job.cells if cell.is_code)
            word = (re.findall(r"return (\w+)", code) or [""])[0]
            fields = vars(VERDICTS.get(word, Mark("passed"))) | {"source": f"return {word}"}
            yield job, Outcome(dict.fromkeys(job.assignment.points, Mark(**fields)))


@pytest.fixture
def office(tmp_path, monkeypatch, capsys, small_course):
    office = Office(small_course, capsys)
    monkeypatch.setattr("labkit.marking.runner.pool.run_notebooks", office.run_notebooks)
    monkeypatch.setattr("labkit.marking.runner.sandbox.isolation", lambda trusted: "Not run.")
    monkeypatch.chdir(tmp_path)
    return office


@pytest.fixture
def in_ascii(tmp_path):
    """Runs Python in `tmp_path`, with file names in ASCII, and returns all that it prints."""

    def run(*arguments):
        env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        ran = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        return (ran.stdout + ran.stderr).strip()

    return run
