import json
import linecache
import math
import textwrap
from functools import cache

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import torch
from torch import nn

from labkit import nets
from labkit.checks import EXERCISES
from labkit.checks.records.evidence import Witness, confirm, request


@cache
def witness():
    return Witness(json.loads(json.dumps([request(one) for one in EXERCISES.values()])))


@pytest.fixture
def marked():
    """The marker's verdict on an answer, with the evidence passed through JSON."""

    def run(name, answer):
        local, evidence = witness().examine(name, answer)
        return confirm(EXERCISES[name], local, json.loads(json.dumps(evidence)))

    return run


@pytest.fixture
def cell():
    """Run source as a notebook cell, after some edits to it, and return the exercise's answer."""

    def run(name, source, *edits):
        source = textwrap.dedent(source)
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in source
            source = source.replace(old, new)
        scope = {"math": math, "np": np, "torch": torch, "nn": nn, "F": nn.functional}
        scope |= {"scipy": scipy, "AdaGN": nets.AdaGN, "UNetSkeleton": nets.UNetSkeleton}
        scope["sinusoidal_embedding"] = nets.sinusoidal_embedding
        linecache.cache["cell"] = len(source), None, source.splitlines(keepends=True), "cell"
        exec(compile(source, "cell", "exec"), scope)
        return scope[EXERCISES[name].symbol]

    return run


@pytest.fixture
def verdict(cell, marked):
    """Mark an edited answer: "right", the title of its mistake, or None if it has no name."""

    def run(name, source, *edits):
        result = marked(name, cell(name, source, *edits))
        print(result.message)
        return "right" if result.state == "passed" else result.mistake

    return run
