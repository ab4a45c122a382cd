import copy
from pathlib import Path

import nbformat
import pytest


class Lab:
    """A notebook to spoil the way that a student might."""

    def __init__(self, notebook):
        self.notebook = copy.deepcopy(notebook)
        self.cells = self.notebook.cells

    def __getitem__(self, cell_id):
        return next(cell for cell in self.cells if cell.id == cell_id)

    def add(self, source, after):
        place = self.cells.index(self[after]) + 1
        self.cells.insert(place, nbformat.v4.new_code_cell(source))

    def edit(self, cell_id, old, new):
        assert old in self[cell_id].source
        self[cell_id].source = self[cell_id].source.replace(old, new, 1)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(self.notebook, path)
        return path


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def open_lab(checkout):
    notebooks = {
        kind: nbformat.read(checkout / "notebooks" / kind / "02_lab_U0L4.ipynb", 4)
        for kind in ("solved", "student")
    }
    return lambda kind="solved": Lab(notebooks[kind])
