"""Import an exported module, and replace its missing or wrong pieces with labkit's."""

import os
from contextlib import redirect_stdout, suppress
from functools import partial
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

import labkit
from labkit.checks import EXERCISES, Verdict, verdict
from labkit.checks.notebook import say
from labkit.checks.observing.student_code import isolated
from labkit.course.exporting.pieces import LAB, stand_in
from labkit.models import saving


def import_lab(path: str | os.PathLike[str] = "mine.py") -> Any:
    """Import the module that :func:`export` wrote, and say in one line whose pieces are used.

    The file is read afresh, and each piece is checked. labkit's stands in for one that is missing
    or wrong, and for a ``Conditioning`` that takes no labels. It calls your pieces that passed.

    Returns:
        A module with the lab's eight pieces, whose ``UNet(...)`` builds a network from the others.
        Its ``load(path)`` rebuilds such a network from a file that :func:`.save` wrote.

    Example:
        >>> mine = import_lab("absent.py")
        Using labkit's reference pieces: there is no absent.py here. The lab's last cell writes it.
        >>> mine.UNet(num_classes=10).num_classes
        10
    """
    path, trouble = Path(path).expanduser(), ""
    module: Any = ModuleType(path.stem)
    if not path.exists():
        trouble = f"there is no {path} here. The lab's last cell writes it."
    else:
        try:  # `import` would return the version that this kernel saw first
            exec(compile(path.read_bytes(), path.absolute(), "exec"), vars(module))
        except (Exception, SystemExit) as error:
            trouble = f"{path} stops with {type(error).__name__}: {error}. Export it again."
            module = ModuleType(path.stem)

    module.labkit, gaps, passed = labkit, [], list[str]()
    for name in LAB:  # in order, so that the pieces which this one calls are already replaced
        symbol = EXERCISES[name].symbol
        if why := _gap(name, getattr(module, symbol, None)):
            gaps.append(f"{symbol} ({why})")
            exec(stand_in(symbol, passed), vars(module))
        else:
            passed.append(symbol)
    # Return a copy. Inside the student's own code, the name UNet must still mean their class.
    mine: Any = ModuleType(path.stem)
    vars(mine).update(vars(module), load=partial(_load, module, passed))
    mine.UNet = partial(module.UNet, block=module.ResBlock, conditioning=module.Conditioning)

    if trouble:
        say(f"Using labkit's reference pieces: {trouble}")
    elif gaps:
        say(f"Using your pieces from {path}, but labkit's for {', '.join(gaps)}.")
    else:
        say(f"Using your own pieces from {path}: all eight pass their checks.")
    return mine


def judge(name: str, piece: Any) -> Verdict:
    """Judge a piece of a module. As in the notebook, the U-Net is built from labkit's blocks."""
    if name == "unet" and callable(piece):
        piece = partial(piece, block=labkit.ResBlock, conditioning=labkit.Conditioning)
    return verdict(name, piece)


def _gap(name: str, piece: Any) -> str:
    """Say why ``piece`` cannot be used. If it can, return an empty string."""
    if piece is None:
        return "missing"
    if (state := judge(name, piece).state) != "passed":
        return "skipped" if state == "reference piece" else "fails its check"
    if name != "conditioning":
        return ""
    with isolated(), redirect_stdout(None), suppress(Exception):  # it may refuse labels in any way
        two_labels = piece(8, 2).eval()
        for parameter in two_labels.parameters():  # its table of labels may start at zero
            torch.nn.init.normal_(parameter)
        if not torch.allclose(*two_labels(torch.zeros(2), torch.arange(2))):
            return ""
    return "no label extension"


def _load(module: Any, passed: list[str], path: str | os.PathLike[str]) -> Any:
    """Load the U-Net at ``path``. It may have been trained with stand-ins, so try those too."""
    with suppress(saving.Unusable):  # which saving.load explains, below
        model = saving.read(Path(path).expanduser(), saving.FORMAT)[1]["model"]
        if model["class"] is None and "widths" in (model["config"] or {}):
            stand_ins = vars(module).copy()
            exec(f"{stand_in('ResBlock', passed)}\n{stand_in('Conditioning', passed)}", stand_ins)
            blocks = module.ResBlock, stand_ins["ResBlock"], labkit.ResBlock
            for block, c in product(blocks, [module.Conditioning, stand_ins["Conditioning"]]):
                with isolated(), suppress(ValueError):
                    net = module.UNet(**model["config"], block=block, conditioning=c)
                    return saving.load(path, net)
            raise ValueError(
                f"{path} was trained with other pieces than those now in use. Put back the "
                f"{module.__name__}.py that you had then, or train and save the flow again."
            )
    return saving.load(path)
