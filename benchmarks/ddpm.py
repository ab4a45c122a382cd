"""Run "Meeting diffusion code" with its download, and store its last section's results.

It fetches google/ddpm-cifar10-32 and facebook/dinov2-small, and takes about two minutes of one
core. Run it with `make ddpm`.
"""

import io
from pathlib import Path

import nbformat
import numpy as np
import torch

from labkit.figures.diffusion import STORED
from labkit.files import write_atomically

CHAPTER = Path(__file__).parents[1] / "notebooks" / "solved" / "07_diffusion_code.ipynb"

if __name__ == "__main__":
    scope = {}
    for cell in nbformat.read(CHAPTER, as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source.replace("DOWNLOAD = False", "DOWNLOAD = True"), scope)
    pictures = ((torch.stack(list(scope["pictures"].values())) + 1) * 127.5).round().byte()
    file = io.BytesIO()
    np.savez_compressed(file, names=list(scope["pictures"]), pictures=pictures, moves=scope["dino"])
    write_atomically(STORED, file.getvalue())
    print(f"Wrote {STORED}")
