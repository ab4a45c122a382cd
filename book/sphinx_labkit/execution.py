"""Running notebooks, two at a time, and again only when something that they use has changed.

Jupyter Book's own cache looks at the notebook alone, so a change to labkit would leave stale
numbers on the page.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from sphinx.errors import SphinxError
from sphinx.util import logging

import labkit
from labkit.files import write_atomically

CELL_TIMEOUT = 1200  # seconds: a slow laptop's longest cell, with room to spare
LIBRARIES = ["torch", "numpy", "scipy", "matplotlib", "pillow"]
AT_ONCE = 2  # small networks gain less from a second thread than from a second notebook
SLOWEST = ("03_", "05_", "06_")  # these start first, so that no core waits at the end
# glibc would hand every large tensor back to the system, which slows training by about a fifth.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
PACKAGE = Path(labkit.__file__).parent

_LIST_IMPORTS = "import sys; print(*(name for name in sys.modules if name.startswith('labkit')))"
_runs: dict[Path, NotebookNode] = {}  # this build's, by the path of their cache


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the cells that run."""
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def run_all(notebooks: Mapping[Path, NotebookNode]) -> None:
    """Call :func:`outputs` for each cache folder and its notebook, ``AT_ONCE`` at a time."""
    folders = sorted(notebooks, key=lambda folder: not folder.name.startswith(SLOWEST))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda folder: outputs(notebooks[folder], folder), folders))


def outputs(notebook: NotebookNode, folder: Path) -> list[list[NotebookNode]]:
    """Return the outputs of each code cell, from the run cached in ``folder`` if it is current."""
    sources = [cell.source for cell in code_cells(notebook)]
    beside = _files_beside(notebook)
    code_and_data = [_hash(path) for path in (Path(__file__), *beside.values())]
    key = json.dumps([sources, [version(name) for name in LIBRARIES], code_and_data])
    cached = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.ipynb"
    if cached not in _runs:
        _runs[cached] = _current(cached) or _run(sources, beside, cached)
    return [cell.outputs for cell in _runs[cached].cells]


def all_outputs() -> Iterator[NotebookNode]:
    """Every output of the notebooks that this build has run or read from the cache."""
    return (output for run in _runs.values() for cell in run.cells for output in cell.outputs)


def _current(cached: Path) -> NotebookNode | None:
    """The cached run, unless there is none or a file that it used has changed."""
    if not cached.exists():
        return None
    run = nbformat.read(cached, as_version=4)
    return run if run.metadata.files == _fingerprint(run.metadata.modules) else None


def _run(sources: list[str], beside: Mapping[Path, Path], cached: Path) -> NotebookNode:
    logging.getLogger(__name__).info("Executing %s", cached.parent.name)
    cells = [nbformat.v4.new_code_cell(code) for code in [*sources, _LIST_IMPORTS]]
    run = nbformat.v4.new_notebook(cells=cells)
    try:
        _execute(run, beside)
    except CellExecutionError as error:
        raise SphinxError(f"{cached.parent.name}: {error}") from None
    run.metadata.modules = "".join(output.text for output in run.cells.pop().outputs).split()
    run.metadata.files = _fingerprint(run.metadata.modules)
    # Anything on stderr fails the build, and its cause may be gone by the next one.
    if not any(output.get("name") == "stderr" for cell in run.cells for output in cell.outputs):
        for old in cached.parent.glob("*.ipynb"):
            old.unlink()
        write_atomically(cached, nbformat.writes(run))
    return run


def _files_beside(notebook: NotebookNode) -> dict[Path, Path]:
    """The checks and data that a chapter of an instructor's course runs with, by relative path."""
    if not (folder := notebook.metadata.get("labkit_folder")):
        return {}
    paths = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return {path.relative_to(folder): path for path in paths if path.suffix != ".ipynb"}


def _fingerprint(modules: list[str]) -> dict[str, str]:
    """The hash of each file of labkit that a run may have used, given the modules it imported.

    Those are the modules, all data but the marker's, and export's code: it runs in a subprocess.
    """

    def used(path: Path) -> bool:
        module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        if path.suffix != ".py":
            return path.parts[1] not in ("course", "marking") and "__pycache__" not in path.parts
        return module in modules or path.parent.name == "exporting" and exports

    exports = "labkit.course.exporting" in modules
    files = (path.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("*") if path.is_file())
    return {path.as_posix(): _hash(PACKAGE.parent / path) for path in files if used(path)}


@cache
def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _execute(notebook: NotebookNode, beside: Mapping[Path, Path]) -> None:
    import_module("matplotlib.font_manager")  # or its first-run notice would land in a page
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // AT_ONCE))}
    book = {"LABKIT_BOOK": "1", "TQDM_DISABLE": "1", "LABKIT_FIGURES": ""}
    client = NotebookClient(notebook, timeout=CELL_TIMEOUT, kernel_name="python3")
    client.km = client.create_kernel_manager()
    client.km.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # this Python, no other
    with tempfile.TemporaryDirectory() as scratch:
        for name, path in beside.items():
            write_atomically(scratch / name, path.read_bytes())
        if os.name == "posix":  # ipykernel warns about plain TCP
            client.km.transport, client.km.ip = "ipc", f"{scratch}/kernel"
        client.execute(env={**threads, **KEEP_MEMORY, **os.environ, **book}, cwd=scratch)
