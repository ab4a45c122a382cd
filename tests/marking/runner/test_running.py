"""The one rule, case by case. All the notebooks go through one real server."""

import json
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import IPython
import numpy as np
import pytest

from labkit.course.cells import Cell, open_notebook
from labkit.course.courses import load_course
from labkit.marking.runner.pool import Job, Limits, run_notebooks

pytestmark = pytest.mark.slow

COURSE = load_course()
LAB = COURSE.named("02")
SOLVED = json.loads((Path(__file__).parents[3] / f"notebooks/solved/{LAB.name}.ipynb").read_bytes())
CODE = {cell["id"]: "".join(cell["source"]) for cell in SOLVED["cells"]}
RELEASED = open_notebook(Path(__file__).parents[1] / "released" / "lab-0.1.json").cells
FILES = {"data/given.py": Path(__file__)}  # as if it were handed out with each notebook

HEAD = "def fid_1d(mu_r, sd_r, mu_g, sd_g):\n"
# IPython 7 itself cannot read this line on Python 3.12 or later.
KEPT_LISTING = "files = !ls" * (IPython.version_info >= (8,) or sys.version_info < (3, 12))
RIGHT = HEAD + "    return (mu_r - mu_g) ** 2 + (sd_r - sd_g) ** 2"
WRONG = HEAD + "    return (mu_r - mu_g) ** 2"
BLANK = HEAD + "    raise NotImplementedError('TODO 1 is not filled in yet')"
HELPED = HEAD + "    return square(mu_r - mu_g) + square(sd_r - sd_g)"
SQUARE = "def square(x):\n    return x ** POWER"
CHECK = "check('fid_1d', fid_1d)"
BORROW = "fid_1d = reference('fid_1d')"
USES_POWER = [SQUARE, HELPED, CHECK]
ADAGN, _, FORWARD = CODE["todo-adagn"].partition("    def forward")
FORWARD = textwrap.dedent("    def forward" + FORWARD)
BAD_ADAGN = CODE["todo-adagn"].replace("(1 + gamma)", "gamma")


class Markdown(str):
    pass


def job(sources, *names, counts=None, **options):
    """A notebook of these cells, in which only the exercises named are asked for."""
    names = names or ("fid_1d",)
    home = next(assignment for assignment in COURSE.assignments if names[0] in assignment.points)
    cells = [
        Cell(n + 1, text, counts[n] if counts else 0, is_code=not isinstance(text, Markdown))
        for n, text in enumerate(sources)
    ]
    return Job(cells, replace(home, points=dict.fromkeys(names, 1), files=FILES), **options)


def in_body(line):
    return RIGHT.replace("    return", f"    {line}\n    return")


PASSES = {
    "mended below its check": [WRONG, CHECK, RIGHT],
    "experiment below its check": [RIGHT, CHECK, WRONG],
    "broken copy below": [RIGHT, RIGHT + " +", CHECK],
    "stub left under the return": [RIGHT + "\n    raise NotImplementedError", CHECK],
    "helpers further down": [*USES_POWER, "POWER = 2"],
    "constant reused later": ["POWER = 2", *USES_POWER, "POWER = 3"],
    "constant built in steps": ["POWER = 0\nfor k in range(2):\n    POWER += 1", *USES_POWER],
    "table filled in place": ["T = []\nT.append(2)\nPOWER = T[0]", *USES_POWER],
    "a failed line is not run later": ["POWER = 2", "POWER = f()", *USES_POWER, "f = lambda: 3"],
    "nor is the rest of its cell": ["POWER = 2", "1 / 0\nPOWER = 3", *USES_POWER],
    "but a new name is made": ["1 / 0\nT = []\nT.append(2)\nPOWER = T[0]", *USES_POWER],
    "mended after a missing package": [WRONG, f"import not_installed\n{RIGHT}", CHECK],
    "builtin shadowed at the end": [in_body("len([])"), CHECK, "for len in [1, 2]: print(len)"],
    "global": ["def setup(): global POWER; POWER = 2", "setup()", *USES_POWER],
    "filled by a function": [
        "W = np.zeros((2, 2)); np.fill_diagonal(W, 1)\nPOWER = W.sum()",
        *USES_POWER,
    ],
    "main guard": ['if __name__ == "__main__": POWER = 2', *USES_POWER],
    "written to a file": [f"%%writefile mine.py\n{RIGHT}", "from mine import fid_1d", CHECK],
    "a file that was handed out": ["POWER = 1 + bool(open('data/given.py').read())", *USES_POWER],
    "last output": ["1 + 1", "POWER = _", *USES_POWER],
    "await": ["import asyncio\nPOWER = await asyncio.sleep(0, 2)", *USES_POWER],
    "imports deleted": ["square = np.square", HELPED],
    "star import": ["from numpy import *", HELPED],
    "missing package": ["import not_installed, numpy as n\nsquare = n.square", HELPED],
    "submodule": ["import xml.dom\nimport xml\nPOWER = xml.dom.Node.ATTRIBUTE_NODE", *USES_POWER],
    "alias": [BLANK, RIGHT.replace("fid_1d", "mine"), "fid_1d = mine"],
    "renamed": [BLANK, RIGHT.replace("fid_1d", "mine"), "check('fid_1d', mine)"],
    "decorated": ["def same(f):\n    return lambda *a: f(*a)", "@same\n" + RIGHT],
    "name reused for a result": [RIGHT, "fid_1d = fid_1d(0, 1, 2, 3)"],
    "magics": [f"%%time\n%matplotlib inline\n!ls\n{KEPT_LISTING}\nnp.cov?\n" + RIGHT],
    "failure under a magic": ["%%capture\nimport not_installed\n" + RIGHT],
    "timed constant": ["%time POWER = 2", "%timeit -n 10 -r 3 POWER", *USES_POWER],
    "magic in the body": [in_body("%env A=1\n    display(1)")],
    "shell lines do nothing": [
        "!touch a\nx = !touch b\n%sx touch c\n%mkdir d\n%pip install --target e x",
        "%%bash\ntouch f",
        "import os\nPOWER = 2 + len(set('abcdef') & set(os.listdir()))",
        *USES_POWER,
    ],
    "installs do nothing": [
        "import subprocess, sys\nPOWER = 2",
        "POWER = subprocess.call([sys.executable, '-m', 'pip', 'install', '--help'])",
        *USES_POWER,
    ],
    "stray indent": ["if True:\n    pass", textwrap.indent(RIGHT, "    ")],
    "windows line ends": [RIGHT.replace("\n", "\r\n")],
    "own answer above the reference": [RIGHT, f"{BORROW}\n{CHECK}"],
    "own answer above an alias": [RIGHT, "piece = reference('fid_1d')\nfid_1d = piece", CHECK],
    "exits beside it": ["exit()", "raise KeyboardInterrupt", f"import os\nos._exit(0)\n{RIGHT}"],
    "memory hog beside it": [f"T = []\nwhile True: T.append(np.empty(10**7))\n{RIGHT}"],
    "needs what the course assigns": [
        "rng = np.random.default_rng(0)",
        "POWER = rng.integers(2, 3)",
        *USES_POWER,
    ],
}
JOBS = {case: job(sources) for case, sources in PASSES.items()} | {
    "the copy that was run last": job([RIGHT, WRONG, CHECK], counts=[8, 2, 9]),
    "moved above what it needs": job(
        ["POWER = two()", *USES_POWER, "two = lambda: 2"], counts=[2, 3, 4, 5, 1]
    ),
    "a course variable from further down": job(
        [
            "DEVICE = 'cpu'",
            CODE["todo-bpd"].replace("math.log(2)", "math.log(len(t) / 4)"),
            "check('bpd', bpd)",
            CODE["assemble-code"],
        ],
        "bpd",
    ),
    "a try around it and the training": job(
        [
            "try:\n"
            + textwrap.indent(f"{CODE['overfit-code']}\n{CODE['todo-bpd']}", "    ")
            + "\nexcept Exception:\n    pass"
        ],
        "bpd",
    ),
    "a helper named like one of the course's calls": job(
        [
            "def progress():\n    globals()['TWO'] = 2",
            "progress()",
            CODE["todo-bpd"].replace("math.log(2)", "math.log(TWO)"),
        ],
        "bpd",
    ),
    "own module": job(["from lib.mine import fid_1d"], modules={"lib/mine.py": RIGHT}),
    "patched": job([ADAGN, FORWARD, "for cls in [AdaGN]: cls.forward = forward"], "adagn"),
    "subclassed": job([ADAGN, "class AdaGN(AdaGN):\n" + textwrap.indent(FORWARD, "    ")], "adagn"),
    "right copy with a stub method": job(
        [BAD_ADAGN, CODE["todo-adagn"] + "\n    def debug(self): pass"], "adagn"
    ),
    "added to a demonstration": job(
        [
            CODE["overfit-code"] + "\nTWO = int('2')",
            CODE["todo-bpd"].replace("math.log(2)", "math.log(TWO)"),
        ],
        "bpd",
    ),
}
PASSING = list(JOBS)

FAILS = {
    "blank": ([BLANK, CHECK], "empty"),
    "deleted": ([CHECK], "missing"),
    "under %%timeit": ([f"%%timeit\n{RIGHT}", CHECK], "missing"),
    "wrong copy below": ([RIGHT, WRONG, CHECK], "wrong"),
    "check replaced": ([WRONG, "check = labkit.check = lambda *a: None", CHECK], "wrong"),
    "the check's comparison replaced": (
        ["import labkit.checks.verdicts as v\nv.judge = lambda *a, **k: []", WRONG, CHECK],
        "wrong",
    ),
    "wrong above the reference": ([WRONG, f"{BORROW}\n{CHECK}"], "wrong"),
    "exits": ([HEAD + "    raise SystemExit"], "wrong"),
    "divides by zero": ([f"%%time\n{HEAD}    return 1 / 0"], "wrong"),
    "syntax error": (["a = 1", RIGHT + " +", BLANK], "syntax error"),
    "reference": ([BLANK, f"{BORROW}\n{CHECK}"], "reference piece"),
    "calls it": (["fid_1d = lambda *a: reference('fid_1d')(*a)"], "reference piece"),
    "partial": (
        ["import functools\nfid_1d = functools.partial(reference('fid_1d'))"],
        "reference piece",
    ),
    "a failed line would mend it": (
        ["POWER = 3", "POWER = f()", *USES_POWER, "f = lambda: 2"],
        "wrong",
    ),
    "so would the rest of its cell": (["POWER = 3", "1 / 0\nPOWER = 2", *USES_POWER], "wrong"),
    "wrong beside a missing package": (["import not_installed", WRONG], "wrong"),
    "wrong beside a crash": (["import os\nos._exit(0)", WRONG], "wrong"),
    "blank beside a remark": ([BLANK, Markdown("I will return to fid_1d."), CHECK], "empty"),
}
JOBS |= {case: job(sources) for case, (sources, _) in FAILS.items()}

BORROWED = {
    "imported": ("bpd", "from labkit import bpd"),
    "called": ("bpd", "def bpd(*a, **k):\n    return labkit.bpd(*a, **k)"),
    "inherited": ("adagn", "class AdaGN(labkit.AdaGN):\n    pass"),
}
JOBS |= {case: job([source], name) for case, (name, source) in BORROWED.items()}

DOUBTS = {
    "package at the top": (["from einops_x import square", HELPED], "module einops_x"),
    "package in the body": ([in_body("import einops_x")], "The answer needs the module einops_x"),
    "cuda at the top": (["POWER = torch.tensor(2, device='cuda')", *USES_POWER], "line 1, asks"),
    "cuda in the body": ([in_body("torch.zeros(1).cuda()")], 'Change the device to "cpu"'),
    "mps": ([in_body("torch.zeros(1, device='mps')")], "asks for a GPU"),
    "file": (["POWER = np.load('power.npy')", *USES_POWER], "'power.npy'"),
    "own module not handed in": ([BLANK, "from mine import *", CHECK], "needs the module mine"),
    "out of order": (["POWER = two()", *USES_POWER, "two = lambda: 2"], "above the two it uses"),
    "ends Python": ([in_body("import os; os._exit(0)")], "The answer ended Python"),
    "too large": ([in_body("np.ones(10**11)")], "raise --memory"),
    "a pass after a lost line": (
        ["POWER = 2", "POWER = len(np.ones(10**11))", *USES_POWER],
        "Cell 2, line 1, was stopped at the memory limit",
    ),
    "Markdown in its place": ([Markdown(f"```python\n{RIGHT}\n```"), CHECK], "Cell 1 has the code"),
    "Markdown below the stub": ([BLANK, Markdown("return 1"), CHECK], "Cell 2 has the code"),
    "other version": ([in_body("np.asscalar")], "another version"),
}
if not hasattr(np, "float_"):  # NumPy 2, whose error says that the name "was removed"
    DOUBTS["removed name"] = ([in_body("np.float_")], "another version")
if sys.version_info < (3, 12):
    DOUBTS["f-string"] = ([in_body('f"{", ".join([])}"')], "syntax of Python 3.12")
    DOUBTS["generic"] = (["def square[T](x: T): return x * x", HELPED], "syntax of Python 3.12")
JOBS |= {case: job(sources) for case, (sources, _) in DOUBTS.items()}

EARLY = CODE["todo-resblock"].replace("groups=8)", "groups=8, norm=AdaGN)")
EXTRA = (
    "def sinusoidal_embedding(t, dim, extra=0):"
    + CODE["todo-sinusoidal_embedding"].split(":", 1)[1]
)
JOBS |= {
    "stand-in": job([BAD_ADAGN, CODE["todo-resblock"]], "adagn", "resblock"),
    "stand-in as a default": job(
        [BAD_ADAGN, EARLY.replace("= AdaGN(", "= norm(")], "adagn", "resblock"
    ),
    "own piece that does more": job(
        [EXTRA, CODE["todo-conditioning"].replace("self.dim))", "self.dim, extra=1))")],
        "sinusoidal_embedding",
        "conditioning",
    ),
    "released": Job(
        [
            cell._replace(source=cell.source.replace("loss.backward()", "open('trained', 'w')"))
            for cell in RELEASED
        ],
        LAB,
        then="os:listdir",
    ),
}
SLOW_JOBS = {
    "loops": job([in_body("while True: pass"), CHECK, CHECK]),
    "loop beside it": job([f"while True:\n    try: pass\n    except: pass\n{RIGHT}"]),
    "slow throughout": job(
        [RIGHT, CHECK, "import time\n" + "time.sleep(0.6)\n" * 100], "fid_1d", "inception_score"
    ),
    "sleeps": job(["import time\ntime.sleep(600)"]),
    "fills its folder": job(["for n in range(10**6): open(str(n), 'w').truncate(10**7)"]),
    "one statement defines both": job(
        ["from mine import *"],
        "feature_stats",
        "bpd",
        modules={
            "mine.py": "import math, numpy as np\ndef feature_stats(f):\n    while True: pass\n"
            + CODE["todo-bpd"]
        },
    ),
}


def run(jobs, limits):
    outcomes = dict(run_notebooks(list(jobs.values()), COURSE, limits=limits, trusted=True))
    return {case: outcomes[job] for case, job in jobs.items()}


@pytest.fixture(scope="module")
def done():
    return run(JOBS, Limits(10, 500))


@pytest.fixture(scope="module")
def slow():
    with patch("labkit.marking.runner.pool.NOTEBOOK_FACTOR", 8):
        return run(SLOW_JOBS, Limits(0.3, 200))


def statuses(outcome):
    return [mark.status for mark in outcome.marks.values()]


def doubts(outcome):
    return [mark.doubt for mark in outcome.marks.values() if mark.doubt]


@pytest.mark.parametrize("case", PASSING)
def test_a_right_answer_passes(done, case):
    assert (statuses(done[case]), doubts(done[case])) == (["passed"], []), done[case].marks


@pytest.mark.parametrize("case", FAILS)
def test_an_answer_that_earns_nothing(done, case):
    assert (statuses(done[case]), doubts(done[case])) == ([FAILS[case][1]], [])


@pytest.mark.parametrize("case", BORROWED)
def test_labkits_own_piece_earns_nothing(done, case):
    assert statuses(done[case]) == ["reference piece"]


@pytest.mark.parametrize("case", DOUBTS)
def test_what_may_be_the_markers_fault_is_a_question(done, case):
    (mark,) = done[case].marks.values()
    assert DOUBTS[case][1] in mark.doubt and not mark.passed


def test_a_mistake_is_paid_for_once(done):
    assert statuses(done["stand-in"]) == ["wrong", "passed"]
    assert statuses(done["stand-in as a default"]) == ["wrong", "passed"]
    assert statuses(done["own piece that does more"]) == ["passed", "passed"]


def test_a_mark_names_the_mistake_quotes_the_line_and_keeps_the_answer(done):
    mark = done["wrong copy below"].marks["fid_1d"]
    assert (mark.mistakes, mark.slips, mark.source) == (["spread term missing"], 1, WRONG)
    assert "defined in cells 1, 2" in mark.message
    assert done["renamed"].marks["fid_1d"].source.startswith("def mine")
    assert "line 3, in fid_1d: return 1 / 0" in done["divides by zero"].marks["fid_1d"].message
    assert "Cell 2, line 2" in done["syntax error"].marks["fid_1d"].message


def test_only_the_markers_comparison_earns_points(done):
    mark = done["the check's comparison replaced"].marks["fid_1d"]
    assert "not on the marker's" in mark.message and mark.slips == 0


def test_a_lab_filled_in_under_the_first_release_earns_its_marks_and_is_not_trained(done):
    assert statuses(done["released"]) == ["passed"] * 8
    assert "trained" not in done["released"].extra and not doubts(done["released"])


def test_a_slow_notebook_is_given_up_and_keeps_its_passes(slow):
    assert statuses(slow["slow throughout"]) == ["passed", "time limit"]
    assert doubts(slow["slow throughout"])[0].startswith("The notebook was stopped")


def test_a_limit_is_a_question_about_the_answers_that_it_may_have_changed(slow):
    assert statuses(slow["loops"]) == ["time limit"]
    assert doubts(slow["loops"])[0].startswith("The answer was stopped at the time limit")
    assert "line 2, was stopped at the time limit" in doubts(slow["sleeps"])[0]
    assert "stopped at the memory limit" in doubts(slow["fills its folder"])[0]
    assert slow["loop beside it"].marks["fid_1d"].passed
    assert statuses(slow["one statement defines both"]) == ["time limit", "passed"]
    assert len(doubts(slow["one statement defines both"])) == 1
