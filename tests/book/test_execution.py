"""When a notebook runs again. The kernel is real, and the package that is hashed is a stand-in."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook
from sphinx.errors import SphinxError
from sphinx_labkit import execution

from labkit.files import write_atomically

pytestmark = pytest.mark.slow

UNUSED = ["marking/grading.py", "marking/gradescope/setup.sh", "cli/lab.py"]
USED = ["bars.py", "assets/manifest.json"]


def test_a_notebook_runs_again_only_when_something_that_it_used_changes(tmp_path, monkeypatch):
    package = tmp_path / "labkit"
    monkeypatch.setattr(execution, "PACKAGE", package)
    notebook = new_notebook(cells=[new_code_cell("import uuid, labkit.bars; print(uuid.uuid4())")])

    def build_after_changing(*names):
        for name in names:
            write_atomically(package / name, str(names))
        monkeypatch.setattr(execution, "_runs", {})
        execution._hash.cache_clear()
        return execution.outputs(notebook, tmp_path / "cache")[0][0].text

    first = build_after_changing(*UNUSED, *USED)
    assert build_after_changing(*UNUSED) == first
    assert len({first, *map(build_after_changing, USED)}) == 3


def test_a_false_claim_stops_the_build(tmp_path):
    notebook = new_notebook(cells=[new_code_cell("assert 2 + 2 == 5, 'a false claim'")])
    with pytest.raises(SphinxError, match="a false claim"):
        execution.outputs(notebook, tmp_path)
