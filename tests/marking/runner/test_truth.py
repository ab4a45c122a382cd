"""Edited labs, each run cell by cell in plain IPython and by the marker: the verdicts must agree.

``LABKIT_LABS=300 pytest tests/marking/runner/test_truth.py`` tries more of them.
"""

import json
import os
import random
import re
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from labkit.checks import EXERCISES
from labkit.course.cells import Cell
from labkit.course.courses import load_course
from labkit.marking.runner.pool import Job, run_notebooks

# Shares no code with the marker. As the lab advises, it goes on past a failed check with the
# reference piece, and it runs that check again at the end.
PLAIN = """
import gc, json, os, sys, tempfile
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
from labkit.checks import EXERCISES, latest, verdict

def run(lab):
    os.chdir(tempfile.mkdtemp(dir="."))
    sys.path.insert(0, "")
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("xmode", "Minimal")
    passed = set()
    def check(name, source):
        shell.run_cell(source, store_history=True)
        if name in latest and latest[name].state == "passed":
            passed.add(name)
        return name in passed
    for name in lab["deleted"]:
        shell.user_ns[EXERCISES[name].symbol] = EXERCISES[name].reference
    for kind, source in lab["cells"]:
        if kind in EXERCISES and not check(kind, source):
            shell.user_ns[EXERCISES[kind].symbol] = EXERCISES[kind].reference
        elif kind == "student":
            shell.run_cell(source, store_history=True)
    for kind, source in lab["cells"]:
        if kind in EXERCISES and kind not in passed:
            check(kind, source)
    return sorted(passed)

exec(sys.argv[1], {})  # the slow imports, once for all the labs
for name in sys.argv[2:]:
    verdict(name, EXERCISES[name].reference)  # and the expected results
gc.freeze()
results = open("results", "w", buffering=1)
for lab in json.load(open("labs.json")):
    if not os.fork():
        print(json.dumps(run(lab)), file=results)
        os._exit(0)
    os.wait()
"""

# Ways to end up with K = V, where a V of 1 keeps the answer right. The last few define no K.
CONSTANTS = [
    ["K = V"],
    ["def set_K():\n    global K\n    K = V", "set_K()"],
    ["W_K = np.zeros((2, 2)); np.fill_diagonal(W_K, V)", "K = int(W_K[0, 0])"],
    ['K = 0\nif __name__ == "__main__": K = V'],
    ["%%writefile helper_K.py\nK = V", "from helper_K import *"],
    ["%%writefile helper_K.py\nK = V", "%run helper_K.py"],
    ["%%time\nK = V"],
    ["%%capture\nK = V"],
    ["%time K = V"],
    ["exec('K = V')"],
    ["globals().update(K=V)"],
    ["print(K := V)"],
    ["[(K := k) for k in range(V + 1)];"],
    ["for K in range(V + 1): pass"],
    ["K = 0\nwhile K < V: K += 1"],
    ["try:\n    import absent_K\nexcept ImportError:\n    K = V"],
    ["import contextlib\nwith contextlib.nullcontext(V) as K: pass"],
    ["match [V]:\n    case [K]: pass"],
    ["T_K = []\nalias_K = T_K\nalias_K.append(V)", "K, = T_K"],
    ["class C_K:\n    value = 0", "setattr(C_K, 'value', V)", "K = C_K.value"],
    ["0 + V", "K = _"],
    ["import asyncio\nK = await asyncio.sleep(0, V)"],
    ["%env K=V", "import os\nK = int(os.environ['K'])"],
    ["K = 5", "K = V\nraise ValueError"],
    ["K = V", "K = later_K()", "def later_K(): return 4 - V"],
    ["K = V", "1 / 0\nK = 4 - V"],
    ["K = 4 - V", "assert K\nK = V"],
    ["def progress():\n    globals()['K'] = V", "progress()"],
    ["def show():\n    global K\n    K = V", "K = 4 - V", "show()"],
    ["K = later_K()", "def later_K(): return V"],
    ["%%timeit -n1 -r1\nK = V"],
    ["K = V", "del K"],
    ["def set_K():\n    K = V", "set_K()"],
    ["K = V\nprint('unclosed"],
    ["if False: K = V"],
]
QUICK = """import labkit.checks.verdicts as verdicts  # no search for a mistake's name
verdicts._examine = lambda e, a, search, m, f=verdicts._examine: f(e, a, False, m)"""
NOISE = [
    "!echo hello",
    "%pwd",
    "np.cov?",
    "1 / 0",
    "oops(",
    "import seaborn_absent",
    "torch.manual_seed(3)",
    "torch.set_grad_enabled(False)",
    "torch.set_default_dtype(torch.float64)",
    "t = x = h = dim = None",
    "raise SystemExit",
    "w = torch.ones(1, requires_grad=True)\nfor step in range(3): w.sum().backward()",
]
LAST = ["for len in [100, 200]: print(len)", "np = torch = nn = None", "sum = max = 0", "%reset -f"]


def scaled(source, factor):
    """The answer, with the last thing that it returns multiplied by ``factor``."""
    top, _, last = source.rpartition("return ")
    value, _, rest = last.partition("\n")
    value = f"{value} * {factor}" if value.startswith("centre,") else f"({value}) * {factor}"
    return f"{top}return {value}\n{rest}"


def answer_cells(rng, name, right, training):
    """Return the cells above an answer's check, and those below it."""
    symbol, constant = EXERCISES[name].symbol, f"K{len(name)}{name[0]}"
    wrong = scaled(right, 3)
    blank = re.sub(r"(?s)### BEGIN.*?END SOLUTION", "raise NotImplementedError", right)
    if rng.random() < 0.1:  # the course assigns its eight times, t, further down or further up
        factor = f"(len(globals_t()) - {rng.choice('7775')})"
        return ["def globals_t(): return t", scaled(right, factor)], []
    if rng.random() < 0.1:  # plain IPython need not train, so there the training fails at once
        body = textwrap.indent(f"{rng.choice([right, wrong])}\n{training}", "    ")
        return [f"try:\n{body}\nexcept Exception:\n    pass"], []
    if rng.random() < 0.55:
        value = rng.choice("1113")
        cells = [
            re.sub(r"\bV\b", value, re.sub(r"K\b", constant, c)) for c in rng.choice(CONSTANTS)
        ]
        answer = scaled(right, constant)
        return rng.choice([[*cells, answer], [answer, *cells]]), []
    first, second = rng.choice([(right, wrong), (wrong, right)])
    choices = [
        ([first], []),
        ([first, second], []),
        ([first], [second]),
        ([first, blank], []),
        ([blank, first], []),
        ([first, second + "\noops("], []),
        ([f"%%time\n{first}"], []),
        ([f"%%timeit -n1 -r1\n{first}"], []),
        ([first.replace(f" {symbol}(", " Mine(", 1), f"{symbol} = Mine"], []),
        ([blank, f"{symbol} = reference({name!r})"], []),
    ]
    if "def forward" in right:
        forward = f"forward_{name} = {symbol}.forward"
        choices += [
            ([first, second + "\n    def debug(self): pass"], []),
            ([first, forward, second, f"for cls in [{symbol}]: cls.forward = forward_{name}"], []),
            ([first, f"class {symbol}({symbol}): pass"], []),
        ]
    return rng.choice(choices)


def edited_lab(seed, lab):
    """The lab with three of its TODOs answered in odd ways, and the others deleted."""
    rng = random.Random(seed)
    code = [cell for cell in lab.cells if cell.cell_type == "code"]
    names = [cell.id.removeprefix("todo-") for cell in code if cell.id.startswith("todo-")]
    kept, cells, below = rng.sample(names, 3), [("student", QUICK)], []
    for cell in code:
        kind, _, name = cell.id.partition("-")
        if kind == "todo" and name in kept:
            above, below = answer_cells(rng, name, cell.source, lab["overfit-code"].source)
            cells += [("student", source) for source in [rng.choice(NOISE), *above]]
        elif kind == "check" and name in kept:
            cells += [(name, cell.source), *(("student", source) for source in below)]
        elif kind == "imports":  # plain IPython need not load the digits
            cells.append(("student", cell.source.partition("train_images")[0]))
        elif kind == "assemble":
            times = next(line for line in cell.source.splitlines() if line.startswith("t = "))
            cells.append(("student", times))
        elif kind not in ("todo", "check"):
            cells.append(("demonstration", cell.source))
    cells.append(("student", rng.choice(LAST)))
    return {"cells": cells, "kept": kept, "deleted": [n for n in names if n not in kept]}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_the_marker_agrees_with_plain_ipython(tmp_path, open_lab):
    labs = [edited_lab(seed, open_lab()) for seed in range(int(os.getenv("LABKIT_LABS", "12")))]
    (tmp_path / "labs.json").write_text(json.dumps(labs))
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "OMP_NUM_THREADS": "1"}
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    course = load_course()
    assignment = course.named("02")
    command = [sys.executable, "-W", "ignore", "-c", PLAIN, "\n".join(assignment.imports)]
    jobs = [
        Job([Cell(n, source) for n, (_, source) in enumerate(lab["cells"], 1)], assignment)
        for lab in labs
    ]
    with subprocess.Popen([*command, *assignment.points], cwd=tmp_path, env=environment, **quiet):
        outcomes = dict(run_notebooks(jobs, course, trusted=True))
    truth = [json.loads(line) for line in (tmp_path / "results").read_text().splitlines()]
    marks = [outcomes[job].marks for job in jobs]
    marked = [sorted(name for name, mark in one.items() if mark.passed) for one in marks]
    kept = [one[name] for one, lab in zip(marks, labs, strict=True) for name in lab["kept"]]
    tally = Counter("doubt" if mark.doubt else mark.status for mark in kept)
    print(f"{len(labs)} labs: {dict(tally)}")
    pairs = enumerate(zip(truth, marked, strict=True))
    assert {seed: pair for seed, pair in pairs if pair[0] != pair[1]} == {}
    assert 0.2 < tally["passed"] / tally.total() < 0.8
