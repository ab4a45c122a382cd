"""The commands and the Python on the pages about scoring and training run as they stand."""

import re
import shlex

import pytest

from labkit.cli import main


@pytest.mark.slow
@pytest.mark.parametrize("page", ["harness", "images", "own-data"])
def test_a_pages_examples_run_in_order(page, checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (checkout / "docs" / f"{page}.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            assert [line for line in code.splitlines() if main(shlex.split(line)[1:])] == []
