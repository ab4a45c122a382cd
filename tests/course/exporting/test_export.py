"""Export from a live shell: what is written, what is said, and what is never replaced."""

import importlib.util
import inspect
import re
import shutil
import sys
from textwrap import indent

import numpy as np
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import labkit
from labkit.checks import latest, verdict
from labkit.course.exporting import draft, export
from labkit.course.exporting.pieces import LAB, NETWORK

IMPORTS = """
import math
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
import labkit
from labkit import UNetSkeleton, check, reference
"""
CHECK = 'check("bpd", bpd)'
WRONG = "def bpd(log_prob, dim, bin_width=1.0):\n    return -np.mean(log_prob) / dim"


def bpd_with(two, name="bpd", above=""):
    """A right answer, as long as the expression `two` is 2."""
    return (
        f"{above}def {name}(log_prob, dim, bin_width=1.0):\n"
        "    nats = -sum(log_prob) / len(log_prob) / dim - math.log(bin_width)\n"
        f"    return nats / math.log({two})\n"
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run cells in a new IPython shell, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path / ".ipython"))
    latest.clear()

    def run(*cells):
        for cell in cells:
            importlib.invalidate_caches()
            shell.run_cell(cell, store_history=True)

    run(IMPORTS)
    yield run
    InteractiveShell.clear_instance()
    latest.clear()
    sys.modules.pop("helpers", None)


@pytest.fixture
def todo(open_lab):
    lab = open_lab()
    return lambda *names: [lab[f"{kind}-{n}"].source for n in names for kind in ("todo", "check")]


def load(path):
    spec = importlib.util.spec_from_file_location("mine", path)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "mine", module)
        patch.setitem(sys.modules, "helpers", None)  # the module must not need it
        spec.loader.exec_module(module)
    return module


@pytest.fixture
def drafted(tmp_path, capsys):
    """Import the shell's draft here, which is quicker than in a fresh process."""

    def drafted():
        capsys.readouterr()
        code = draft()["code"]
        (tmp_path / "draft.py").write_text(code, encoding="utf-8")
        module = load(tmp_path / "draft.py")
        assert capsys.readouterr().out == ""
        return module, code

    return drafted


# Each: the cells before `check("bpd", bpd)`, and the cells after it.
# fmt: off
NOTEBOOKS = {
    "builtin shadowed later": ([bpd_with("2")], ["for len in [100, 200]: print(len)"]),
    "constant changed later": (["B = 2", bpd_with("B")], ["B = 10"]),
    "name reused for a result": ([bpd_with("2")], ["bpd = bpd(np.ones(2), 1)"]),
    "wrong, then right": ([WRONG, bpd_with("2")], []),
    "wrong and right in one cell": ([f"{WRONG}\n{bpd_with('2')}"], []),
    "right only after the check": ([WRONG], [bpd_with("2")]),
    "right, then wrong": ([bpd_with("2")], [WRONG]),
    "helper further down": ([bpd_with("two()")], ["def two(): return 2"]),
    "reference taken to compare": ([bpd_with("2")], ['bpd = reference("bpd")']),
    "global set in a function": (
        ["B = 0\ndef setup():\n    global B\n    print('set')\n    B = 2\nsetup()", bpd_with("B")],
        [],
    ),
    "array changed in place": (
        ["W = np.zeros((2, 2)); np.fill_diagonal(W, 1)", bpd_with("W.sum()")], []),
    "tensor, dtype and device": (
        ["T, D, V = torch.ones(2), torch.float64, torch.device('cpu')",
         bpd_with("T.to(V, D).sum()")], []),
    "main guard": (['if __name__ == "__main__":\n    B = 2', bpd_with("B")], []),
    "defined in a branch": (
        ["if True:\n    def two(): return 2\nelse:\n    def two(): return 3", bpd_with("two()")],
        []),
    "prints and training in the cell": (
        ["print('start')\nB = 0\nfor step in range(2): B += 1; print(step)\n" + bpd_with("B")], []),
    "own file": (
        ["%%writefile helpers.py\nimport math\nprint('hi')\nB = 2\n" + bpd_with("B"),
         "from helpers import bpd\nB = 3"], []),
    "own file, same name": (
        ["%%writefile helpers.py\nimport math\n" + bpd_with("2"),
         "import helpers\ndef bpd(*args, **more):\n    return helpers.bpd(*args, **more)"], []),
    "under %%time": (["%%time\n" + bpd_with("2")], []),
    "wrong one under %%timeit": (["%%time\n" + bpd_with("2"), "%%timeit -n1 -r1\n" + WRONG], []),
    "under %%capture": (["%%capture\n" + bpd_with("2")], []),
    "beside a magic": (["%env A=1\n" + bpd_with("2") + "%time 1"], []),
    "lambdas": (["one, two = (lambda: 1), (lambda: 2)", bpd_with("two() * one()")], []),
    "lambda as the answer": (
        ["bpd = (lambda p, d, bin_width=1:\n  -(p.mean() / d + np.log(bin_width)) / np.log(2)"
         " if d else 0)"], []),
    "cells that did not parse": (["if 1:\n    a\n  b", "f(", "'''", bpd_with("2")], []),
    "closure": (
        ["def make(b):\n    def get(): return b\n    return get\nb = 7\nx, y = make(1), make(2)",
         bpd_with("x() * y()")], []),
    "library decorator": ([bpd_with("2", above="@torch.no_grad()\n")], []),
    "wrapped by a call": ([bpd_with("2"), "bpd = torch.no_grad()(bpd)"], []),
    "own decorator": (
        ["def double(f):\n    print('wrapping')\n    return lambda: 2 * f()",
         "@double\ndef two(): return 1", bpd_with("two()")], []),
    "cached helper": (
        ["from functools import cache\n@cache\ndef two(): return 2", bpd_with("two()")], []),
    "partial": (["from functools import partial\ntwo = partial(max, 2)", bpd_with("two(1)")], []),
    "default read earlier": (["B = 2\ndef two(b=B): return b\nB = 3", bpd_with("two()")], []),
    "layer as a constant": (["act = nn.ReLU()", bpd_with("act(torch.tensor(2.0))")], []),
    "dataclass": (
        ["from dataclasses import dataclass\n@dataclass\nclass C:\n    b: int = 3\nc = C(2)",
         bpd_with("c.b")], []),
    "named tuples": (
        ["from collections import namedtuple\nfrom typing import NamedTuple\n"
         "P = namedtuple('P', 'b')\nclass Q(NamedTuple):\n    b: int = 1",
         bpd_with("P(2).b * Q().b")],
        []),
    "class of every kind of member": (
        ["class C:\n\tclass D: b = 2\n\t@staticmethod\n\tdef s(): return C.D.b\n"
         "\t@property\n\tdef p(self): return self.s()", bpd_with("C().p")], []),
    "cache filled by the check": (
        ["SEEN = {}\ndef two():\n    global SEEN\n    return SEEN.setdefault((1, torch.int8), 2)",
         bpd_with("two()")], []),
    "helpers that call each other": (
        ["def a(n): return b(n - 1) if n else 2\ndef b(n): return a(n)", bpd_with("a(3)")], []),
    "Windows line ends": ([bpd_with("2", above="# mine\n").replace("\n", "\r\n")], []),
    "table of functions": (["def two(): return 2\nT = {'b': two}", bpd_with("T['b']()")], []),
    "imports of every kind": (
        ["import xml.dom\nfrom numpy import sqrt as root\nfrom math import *",
         bpd_with("root(4) * floor(pi / 3) * xml.dom.Node.ELEMENT_NODE")], []),
    "names that the module needs": (
        ["labkit, π = 1, np.ones(2)\ndel np", bpd_with("len('é') * π.sum() * labkit")], []),
}
# fmt: on


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_an_answer_that_passes_in_the_notebook_passes_in_the_module(name, run, drafted):
    before, after = NOTEBOOKS[name]
    run(*before, CHECK, *after)
    module, code = drafted()
    assert verdict("bpd", module.bpd).state == "passed", code


HALF = """
class AdaGN(nn.Module):
    one = 0

    def __init__(self, channels, cond_dim, groups=8):
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels, affine=False)
        self.proj = nn.Linear(cond_dim, 2 * channels)
        for p in self.proj.parameters():
            nn.init.zeros_(p)
"""
FORWARD = """
def forward(self, h, c):
    gamma, beta = self.proj(c)[..., None, None].chunk(2, dim=1)
    return (self.one + gamma) * self.norm(h) + beta
"""
ATTACH = "for cls in [AdaGN]: cls.forward, cls.one = forward, 1"
STUB = "\n    def forward(self, h, c): pass\n"
CLASSES = {
    "attached in a loop": [HALF, FORWARD, ATTACH],
    "method replaced": [HALF + STUB, FORWARD, ATTACH],
    "under %%time": [
        "%%time" + HALF,
        HALF.replace("AdaGN", "B").replace("2 *", "2 +"),
        FORWARD,
        ATTACH,
    ],
    "method given a second name": [
        HALF + STUB + indent(FORWARD.replace("forward", "later"), "    "),
        "AdaGN.forward, AdaGN.one = AdaGN.later, 1",
    ],
    "extends itself": [HALF, FORWARD, "class AdaGN(AdaGN):\n    one, forward = 1, forward"],
    "right one has more methods": [
        HALF + STUB,
        HALF + "    def debug(self): pass",
        FORWARD,
        ATTACH,
    ],
    "another name": [HALF.replace("AdaGN", "Mine"), "AdaGN = Mine", FORWARD, ATTACH],
}


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_is_exported_as_it_stands(name, run, drafted):
    run(*CLASSES[name], 'check("adagn", AdaGN)')
    module, code = drafted()
    assert verdict("adagn", module.AdaGN).state == "passed", code


def test_two_pieces_keep_their_own_meaning_of_one_name(run, drafted, todo):
    ladder, check = todo("sinusoidal_embedding")
    run("B = 1000", ladder.replace("1000 *", "B *"), check, "B = 2", bpd_with("B"), CHECK)
    module, _ = drafted()
    assert verdict("sinusoidal_embedding", module.sinusoidal_embedding).state == "passed"
    assert verdict("bpd", module.bpd).state == "passed"


def test_comments_are_kept_and_the_rest_of_the_cell_is_not(run, drafted):
    constants = "# bits, not nats\nB = 2  # the base\nONE = math.exp(0)  # for show\nUNUSED = 5"
    answer = bpd_with("B * ONE", above="# Equation 14\n") + "    # my second try\n"
    run(constants, f"{answer}print(bpd([1], 1))", CHECK)
    _, code = drafted()
    assert "# bits, not nats\nB = 2  # the base\n" in code
    assert "#     ONE = math.exp(0)  # for show\nONE = 1.0\n" in code
    assert code.endswith(answer)
    assert "UNUSED" not in code


def test_values_are_exact(run, drafted):
    values = "V = [np.float32(0.1), np.array([1 / 3, np.inf]), torch.full((40, 2), 1 / 3), {(1,)}]"
    run(values, bpd_with("2 if V else 0"), CHECK)
    scalar, array, tensor, rest = drafted()[0].V
    assert type(scalar) is np.float32 and scalar == np.float32(0.1)
    assert array.tolist() == [1 / 3, np.inf] and rest == {(1,)}
    assert torch.equal(tensor, torch.full((40, 2), 1 / 3))


@pytest.mark.parametrize("skipped", [None, "unet", "adagn", "conditioning", "resblock"])
def test_the_unet_is_built_from_their_pieces(skipped, run, drafted, todo):
    run(*todo(*(name for name in NETWORK if name != skipped))[::2])
    mine, code = drafted()
    assert ("TODO 5 is the reference piece" in code) == (skipped == "unet")
    ours, theirs = (inspect.signature(net).parameters for net in (labkit.UNet, mine.UNet))
    assert list(theirs) == list(ours)
    assert [n for n in ours if ours[n].default != theirs[n].default] == ["block", "conditioning"]
    assert type(mine.UNet(block=labkit.ResBlock).encoder[0]) is labkit.ResBlock

    net, widths = mine.UNet(3, 10, (8, 16), cond_dim=32), []
    assert type(net.conditioning) is mine.Conditioning is not labkit.Conditioning
    assert type(net.decoder[0]) is mine.ResBlock is not labkit.ResBlock
    assert (type(net.decoder[0].norm2) is labkit.AdaGN) == (skipped == "adagn")
    ladder = mine.sinusoidal_embedding
    mine.sinusoidal_embedding = lambda t, dim: widths.append(dim) or ladder(t, dim)
    assert net(torch.randn(2, 3, 8, 8), torch.rand(2), torch.tensor([0, 9])).shape == (2, 3, 8, 8)
    assert widths == [32]


def test_a_stand_in_does_not_call_a_piece_that_fails(run, drafted, todo):
    run(todo("adagn")[0].replace("(1 + gamma)", "gamma"))
    mine, _ = drafted()
    assert mine.AdaGN is not labkit.AdaGN and mine.ResBlock is labkit.ResBlock


def test_a_unet_may_name_the_skeleton_in_full_and_have_its_own_constructor(run, drafted, todo):
    *blocks, unet, check = todo(*NETWORK)
    header = (
        "(labkit.UNetSkeleton):\n    def __init__(self, *args, **more):\n"
        "        super(UNet, self).__init__(*args, **more)\n"
    )
    run(*blocks, unet.replace("(UNetSkeleton):", header), check)
    mine, _ = drafted()
    assert type(mine.UNet().encoder[0]) is mine.ResBlock


@pytest.mark.parametrize(
    "cell",
    [
        "net = nn.Linear(1, 1)",
        "net = torch.zeros(10**6).add_(1) * labkit.bpd(np.ones(1), 1)",
        "def train():\n    return object()\nnet = train()",
    ],
)
def test_weights_and_training_never_reach_the_module(cell, run, drafted):
    run(cell, bpd_with("0 if net is None else 2"), CHECK)
    module, code = drafted()
    assert module.bpd is labkit.bpd
    assert "TODO 8 is the reference piece." in code
    assert "could not be exported: it needs `net`" in draft()["pieces"]["bpd"]["notes"][0]


def test_each_result_is_printed_and_written(run, quick_trial, todo, open_lab, capsys, tmp_path):
    cells = todo(*LAB[:5])
    cells[2] = cells[2].replace("from_time =", "assert y is None\n        from_time =")
    cells[2] = cells[2].replace("if num_classes is not None:", "if False:")
    cells[4] = cells[4].replace("(nn.Module):", "(nn.Module):\n    print('hello')")
    stats, check = todo("feature_stats")
    run(*cells, "from types import SimpleNamespace\nc = SimpleNamespace(lost=0)\nc.lost = 1")
    run(stats.replace("- 1)", "- c.lost)"), check)
    run(open_lab("student")["todo-frechet_distance"].source, WRONG, CHECK)
    capsys.readouterr()
    export("mine.py")
    printed, text = capsys.readouterr().out, (tmp_path / "mine.py").read_text(encoding="utf-8")
    for line in [
        "✓ TODO 1 (sinusoidal_embedding) passed.",
        "✓ TODO 5 (UNet) passed.",
        "✗ TODO 6 (feature_stats)",
        "It passed in the notebook",
        "Only the assignment to `c` is exported",
        "○ TODO 7 (frechet_distance) is the reference piece. You skipped it.",
        "✗ TODO 8 (bpd)",
        "✓ UNet() runs",
        "✗ Importing it prints 'hello\\n'",
    ]:
        assert line in printed and line in text


@pytest.mark.slow
def test_a_piece_that_ends_python_is_reported(run, capsys):
    run("import os\nPID = os.getpid()", bpd_with("2 if os.getpid() == PID else os._exit(1)"), CHECK)
    export("mine.py")
    assert "✗ TODO 8 (bpd) was not checked" in capsys.readouterr().out


def test_a_module_that_cannot_be_imported_is_not_written(run, quick_trial, tmp_path):
    (tmp_path / "base.txt").write_text("2")
    run("class C:\n    from pathlib import Path\n    b = int(Path('base.txt').read_text())")
    run(bpd_with("C.b"), CHECK)
    with pytest.raises(ValueError, match="not written.*FileNotFoundError.*base.txt"):
        export("mine.py")
    assert not (tmp_path / "mine.py").exists()


@pytest.mark.parametrize("later", [[], [WRONG], ['bpd = reference("bpd")']])
def test_a_passed_piece_is_never_dropped_after_a_restart(later, run, quick_trial, todo, tmp_path):
    run(*todo("feature_stats"), bpd_with("2"), CHECK)
    export("mine.py")
    before = (tmp_path / "mine.py").read_bytes()
    latest.clear()
    run("del bpd", *later)
    with pytest.raises(FileExistsError, match=r"passed there: TODO 8 \(bpd\)\. Get"):
        export("mine.py")
    assert (tmp_path / "mine.py").read_bytes() == before
    run(bpd_with("1 + 1"))
    export("mine.py")
    assert b"1 + 1" in (tmp_path / "mine.py").read_bytes()


@pytest.mark.parametrize("restarted", [False, True])
def test_a_pass_counts_after_the_reference_line(restarted, run, quick_trial, todo, capsys):
    """For the marker and the command, see the half-done lab of test_export_command.py."""
    answer, check = todo("adagn")
    run(answer, *([] if restarted else [check]), check.replace("# AdaGN =", "AdaGN ="))
    run('labkit.progress("adagn")', "labkit.export()")
    shown = capsys.readouterr().out
    assert "still counts" in shown and "no marks" not in shown and "1 of 1 passed" in shown
    assert "✓ TODO 3 (AdaGN) passed." in shown.split("Wrote mine.py")[1]
    assert labkit.import_lab().AdaGN.__module__ == "mine"


def test_an_export_of_version_0_1_is_protected_too(run, quick_trial, checkout, tmp_path):
    shutil.copy(checkout / "tests/course/released/mine-0.1.txt", tmp_path / "mine.py")
    run(bpd_with("2"))
    with pytest.raises(FileExistsError, match="passed there: TODO 1") as refusal:
        export("mine.py")
    assert re.findall(r"TODO (\d)", str(refusal.value)) == list("123567")


def test_only_an_untouched_export_is_replaced(run, quick_trial, tmp_path):
    path = tmp_path / "mine.py"
    run(WRONG)
    export(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))  # no edit
    run(bpd_with("1 + 1"))
    export(path)
    assert b"1 + 1" in path.read_bytes()
    for contents, how in [(path.read_bytes() + b"# mine\n", "edited"), (b"# \xe9\n", "written")]:
        path.write_bytes(contents)
        with pytest.raises(FileExistsError, match=f"{how} by hand"):
            export(path)
        assert path.read_bytes() == contents


@pytest.mark.parametrize("name", ["my-lab.py", "mine.ipynb", "class.py", "torch.py", "random.py"])
def test_a_name_that_could_not_be_imported_is_refused(name, run):
    with pytest.raises(ValueError, match="Choose"):
        export(name)


def test_exporting_too_early_gives_a_message_and_no_traceback(run, capsys):
    with pytest.raises(ValueError, match="run the cells from the top"):
        export("mine.py")
    run("labkit.export()")
    shown = capsys.readouterr().out
    assert shown.startswith("✗ No TODO cell") and "Traceback" not in shown
