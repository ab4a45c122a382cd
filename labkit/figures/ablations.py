"""The stored results of ``labkit ablate``, and their figure."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from labkit.figures.markup import table
from labkit.figures.style import BLUE, new_figure, styled
from labkit.models.recipes.studies import FORMAT

STORED = Path(__file__).with_suffix(".json")


def load(path: str | Path = STORED) -> dict[str, Any]:
    """The ``method``, the FID ``protocol`` and the ``runs`` that ``labkit ablate`` wrote."""
    record = json.loads(Path(path).read_bytes())
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is not in format {FORMAT}. Write it again with `labkit ablate`.")
    return record


def stored(study: str) -> dict[str, Any]:
    """The results that come with labkit, for ``"ablations"``, ``"dit"`` or ``"zeros"``."""
    return load(STORED.with_stem(study))


def report(study: str) -> dict[str, dict[str, np.ndarray]]:
    """Show a table of a stored study's means. Return each variant's scores, one for each seed."""
    record, scores, rows = stored(study), {}, []
    for name, runs in record["runs"].items():
        scores[name] = {key: np.array([run[key] for run in runs]) for key in runs[0]}
        loss, fid, right = (scores[name][key].mean() for key in ("loss", "fid", "accuracy"))
        rows.append([name, f"{loss:.3f}", f"{fid:.1f}", f"{right:.0%}"])
    caption = f"Means over seeds: {record['method']}."
    table(["variant", "loss", "FID", "right digit"], rows, caption=caption)
    return scores


@styled
def dots(runs: dict[str, list[dict[str, float]]]) -> Figure:
    """Each variant's held-out loss and FID, one dot to a seed."""
    figure = new_figure(0.9 + 0.35 * len(runs))
    panels = figure.subplots(1, 2, sharey=True)
    for ax, key, label in zip(panels, ["loss", "fid"], ["held-out loss", "FID"], strict=True):
        for name, seeds in runs.items():
            values = [run[key] for run in seeds]
            ax.plot(values, [name] * len(values), "o", color=BLUE, markerfacecolor="none")
        ax.set(xlabel=f"{label} (lower is better)", xlim=(0, 1.05 * ax.get_xlim()[1]))
        ax.set_ylim(len(runs) - 0.5, -0.5)
        ax.grid(axis="y", linewidth=0.4)
    return figure
