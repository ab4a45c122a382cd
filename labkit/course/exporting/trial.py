"""Import a module in a fresh Python, check each piece there, and put the results into words."""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from labkit.checks import EXERCISES
from labkit.course.exporting.loading import judge

SECONDS = 300
_MARKS = {"passed": "✓", "reference piece": "○", "not yet": "✗"}


def report(path: Path, code: str, pieces: dict[str, Any]) -> list[str]:
    """Return a line for each piece, and one for the whole U-Net. Refuse code that won't import."""
    results = _run(path.stem, code, [name for name in pieces if pieces[name]["own"]])
    if fault := results.get("import", "Python crashed, or never finished."):
        raise ValueError(f"{path} was not written, because importing it fails. {fault}")
    lines = []
    for name, piece in pieces.items():
        heading, notes = f"{EXERCISES[name].label} ({EXERCISES[name].symbol})", piece["notes"]
        if not piece["own"]:
            mark = "✗" if piece["lost"] else "○"
            lines.append(" ".join([mark, heading, "is the reference piece.", *notes]))
            continue
        line = results.get(name, f"✗ {heading} was not checked: Python crashed, or never finished.")
        if line.startswith("✗") and piece["passed"]:
            line += "\n    It passed in the notebook. What it uses has changed, or is missing here."
        lines.append("\n    ".join([line, *dict.fromkeys(notes)]).replace("\r", ""))
    return lines + [results[step] for step in ("whole", "printing") if step in results]


def _run(module: str, code: str, names: list[str]) -> dict[str, str]:
    """Run :func:`main` in an empty folder, so that the code can't use files beside the notebook."""
    with tempfile.TemporaryDirectory(prefix="labkit-", ignore_cleanup_errors=True) as scratch:
        Path(scratch, f"{module}.py").write_text(code, encoding="utf-8")
        (log := Path(scratch, "results")).touch()
        command = [sys.executable, "-c", f"from {__name__} import main; main{module, names}"]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, cwd=scratch, input=b"", capture_output=True, timeout=SECONDS)
        return dict(map(json.loads, log.read_text(encoding="utf-8").splitlines()))


def main(module_name: str, names: list[str]) -> None:
    """Import the module, and check the pieces ``names``. This runs in the fresh Python."""

    def record(step: str, result: str) -> None:  # at once, so that a later crash does not lose it
        print(json.dumps([step, result]), file=log, flush=True)

    with open("results", "w", encoding="utf-8") as log, redirect_stdout(io.StringIO()) as printed:
        try:
            module = import_module(module_name)
        except Exception as error:
            return record("import", f"{type(error).__name__}: {error}")
        record("import", "")
        if output := printed.getvalue():
            record("printing", f"✗ Importing it prints {output[:80]!r}. Take that print out.")
        for name in names:
            result = judge(name, getattr(module, EXERCISES[name].symbol))
            record(name, f"{_MARKS[result.state]} {result.message}")
        record("whole", _try_unet(module))


def _try_unet(module: Any) -> str:
    try:
        net = module.UNet()
        net(torch.randn(2, 1, 28, 28), torch.rand(2))
    except Exception as error:
        return f"✗ UNet() stops with {type(error).__name__}: {error}"
    classes = {piece for piece in (module.ResBlock, module.Conditioning) if isinstance(piece, type)}
    if not classes <= set(map(type, net.modules())):
        return "✗ UNet() is not built from this file's blocks. Let it inherit from UNetSkeleton."
    return "✓ UNet() runs, built from these pieces."
