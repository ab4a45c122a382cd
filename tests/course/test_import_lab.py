"""The later chapters start from an exported module, whatever state it is in."""

import re
import runpy

import nbformat
import pytest
import torch

import labkit
from labkit.checks.hints import repair
from labkit.cli import main
from labkit.marking.grading import grade

NO_LABELS = "from_time if y is None else from_time + self.label(y)", "from_time"
NO_TABLE = "nn.Embedding(num_classes, dim)", "None"


@pytest.fixture
def import_lab(open_lab, tmp_path, monkeypatch, capsys):
    """Import the lab's answers after some edits. Return the module and the printed line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(repair, "MAX_EDITS", 0)  # no mistake needs a name here
    lab = open_lab()
    imports = lab["imports"].source.split("DEVICE")[0]
    whole = "\n".join([imports, *(c.source for c in lab.cells if c.id.startswith("todo-"))])

    def run(*edits):
        source = whole
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "mine.py").write_text(source, encoding="utf-8")
        mine = labkit.import_lab()
        (line,) = capsys.readouterr().out.splitlines()
        return mine, line

    return run


def test_labkit_stands_in_for_each_gap_and_no_more(import_lab):
    edits = [*NO_LABELS, *NO_TABLE, "(1 + gamma)", "gamma", "def bpd", "def other"]
    mine, line = import_lab(*edits, "def feature_stats", "from labkit import feature_stats\ndef f")
    assert line == (
        "Using your pieces from mine.py, but labkit's for Conditioning (no label extension), "
        "AdaGN (fails its check), feature_stats (skipped), bpd (missing)."
    )
    net = mine.UNet(num_classes=10)
    assert type(net).__module__ == type(net.encoder[0]).__module__ == "mine"
    assert type(net.encoder[0].norm2) is labkit.AdaGN
    assert isinstance(net.conditioning, labkit.Conditioning)
    assert mine.frechet_distance.__module__ == "mine"


def test_a_stand_in_calls_their_pieces_and_computes_what_labkits_does(import_lab):
    count = (
        "    rung = ",
        "    CALLS.append(dim)\n    rung = ",
        "import math",
        "import math\nCALLS = []",
    )
    mine, line = import_lab(*NO_LABELS, *NO_TABLE, *count, "class ResBlock", "class Other")
    assert line.endswith("for Conditioning (no label extension), ResBlock (missing).")
    net, ours = mine.UNet(num_classes=10), labkit.UNet(num_classes=10)
    assert type(net.encoder[0].norm2) is mine.AdaGN is not labkit.AdaGN
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    net.load_state_dict(ours.state_dict())
    inputs = torch.randn(2, 1, 8, 8), torch.rand(2), torch.tensor([0, 9])
    mine.CALLS.clear()
    assert torch.allclose(net(*inputs), ours(*inputs), atol=1e-4) and mine.CALLS == [64]


def test_a_module_exported_by_version_0_1_imports_whole(checkout, capsys):
    path = checkout / "tests/course/released/mine-0.1.txt"  # it skips ResBlock
    assert runpy.run_path(path)["UNet"]()(torch.randn(1, 1, 8, 8), torch.rand(1)).shape[-1] == 8
    mine = labkit.import_lab(path)
    assert capsys.readouterr().out.endswith("but labkit's for ResBlock (skipped).\n")
    assert type(mine.UNet().encoder[0].norm2) is mine.AdaGN is not labkit.AdaGN


@pytest.mark.parametrize(
    ("text", "cause"), [("def bpd(:", "SyntaxError"), ("import gone", "ModuleNotFoundError")]
)
def test_a_module_that_cannot_be_imported_is_named_and_kept(tmp_path, capsys, text, cause):
    (path := tmp_path / "mine.py").write_text(text)
    assert type(labkit.import_lab(path).UNet()) is labkit.UNet
    assert f"reference pieces: {path} stops with {cause}" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == text


def test_a_saved_flow_outlives_a_new_export_but_not_its_own_classes(import_lab):
    own_names = "self.conv1", "self.first", "self.mlp", "self.layers"
    mine, _ = import_lab(*own_names, *NO_LABELS, *NO_TABLE)
    net = mine.UNet(num_classes=10, widths=(8, 16), patch_size=2)
    for parameter in net.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    labkit.save(net, "flow.safetensors")

    mine, line = import_lab(*own_names)  # the label extension, written after the training
    assert "all eight pass" in line
    loaded = mine.load("flow.safetensors")
    assert torch.equal(labkit.sample(loaded, 2, steps=2), labkit.sample(net, 2, steps=2))
    with pytest.raises(ValueError, match="Put back the absent.py"):
        labkit.import_lab("absent.py").load("flow.safetensors")


@pytest.mark.slow
def test_the_marker_needs_no_module_and_trains_nothing(checkout, tmp_path):
    solved = checkout / "notebooks/solved/03_first_flow.ipynb"
    (result,) = grade([solved], tmp_path / "out")
    assert (result.score, result.max_score, result.notes, result.waiting) == (7, 7, [], {})


@pytest.mark.slow
def test_from_the_lab_to_a_saved_flows_score(open_lab, checkout, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABKIT_BOOK", "1")  # no live pictures
    lab = open_lab()
    lab["todo-resblock"].source = lab["todo-resblock"].source.replace("self.conv1", "self.first")
    assert main(["export", str(lab.save(tmp_path / "lab.ipynb")), "-o", "mine.py"]) == 0

    chapter = nbformat.read(checkout / "notebooks/solved/03_first_flow.ipynb", 4)
    code, scope = {cell.id: cell.source for cell in chapter.cells}, {}
    code["train-code"] = re.sub(r"(?m)^steps = \d+", "steps = 30", code["train-code"])
    code["balance"] = code["balance"].split("def at_random")[0].replace("0_000", "000")
    code["your-fid"] = code["your-fid"].replace("1000", "260").replace("steps=10", "steps=2")
    exec(code["imports"], scope)
    scope["show"] = scope["display"] = lambda *args, **kwargs: None
    for name in ("flow_loss", "training_step", "euler", "guided_velocity"):
        exec(code[f"todo-{name}"], scope)
    for cell in ("import-lab", "train-code", "saving-code", "balance", "your-fid"):
        exec(code[cell], scope)  # these assert that the student's FID and the harness's agree
    assert "all eight pass" in capsys.readouterr().out
    assert sum(scope["losses"][-5:]) / 5 < scope["losses"][0] / 2

    saved = (path := tmp_path / "my-flow.safetensors").read_bytes()
    scope["net"] = blank = scope["mine"].UNet(**scope["layout"])
    exec(code["saving-code"], scope)
    assert "NOT saved" in capsys.readouterr().out and path.read_bytes() == saved

    def score(net):
        return labkit.fid(labkit.sample(net, 260, 2, scope["y"]), scope["ref"], (-1, 1)).value

    loaded = labkit.import_lab().load(path)
    assert type(loaded.encoder[0]).__module__ == "mine"
    assert score(loaded) == pytest.approx(scope["scored"].fid.value, rel=1e-4)
    assert scope["scored"].fid.value < score(blank)
