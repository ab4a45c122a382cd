"""The manual's links lead somewhere, and its examples run.

Those of the pages on scoring, of "Your own course" and of the marking guide run in the tests of
their parts.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from labkit.cli import _parser

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::labkit.Doubt")
@pytest.mark.parametrize("page", ["README.md", "docs/exercises.md"])
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(ROOT / page, "python")), encoding="utf-8")
    assert {"EXERCISE", "samples"} & set(runpy.run_path(str(tmp_path / "example.py")))


def test_every_command_and_option_exists():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("labkit ")]
    assert len(commands) > 10
    for command in commands:
        assert _parser().parse_args(command[1:]).run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor and target.suffix == ".md":
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{file}#{anchor}"
