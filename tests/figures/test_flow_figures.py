"""Each ablation removes what it names, and the training monitor is live only in a notebook."""

import pytest
import torch
from torch import nn

from labkit import UNet
from labkit.figures import ablations, first_flow, flow
from labkit.models.recipes.studies import STUDIES, rebuild
from labkit.models.recipes.variants import VARIANTS, variant
from labkit.models.training import seeded


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_lacks_its_own_part_and_no_other(name):
    with seeded(0):
        net, x, t = variant(name), torch.randn(2, 1, 8, 8), torch.tensor([0.5, 0.501])
        assert net(x, t).any() == (name == "no zero-initialisation")
        c = net.conditioning(t)
        assert ((c[0] - c[1]).norm() < 0.01) == (name == "raw t")
        for parameter in net.parameters():
            nn.init.normal_(parameter, std=0.1)
    nn.init.zeros_(net.down[0].weight)  # now x can reach the output only by the skip
    assert torch.equal(net(x, t), net(-x, t)) == (name == "no skips")


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_stored_results_come_from_todays_networks_and_recipe(study):
    stored, settings = ablations.stored(study), STUDIES[study]
    probes = {name: setting.probe() for name, setting in settings.items()}
    stale = f"Run: labkit ablate --study {study} --out labkit/figures"
    assert list(stored["runs"]) == list(settings), stale
    assert stored["probes"] == pytest.approx(probes, rel=1e-4), stale
    for setting in settings.values():
        assert stored["method"].startswith(f"{setting.steps} training steps, 3 seeds"), stale


@pytest.mark.slow
def test_a_rebuilt_study_is_scored_as_the_stored_one_was(tmp_path, monkeypatch):
    monkeypatch.setitem(STUDIES, "dit", {"patch 7": STUDIES["dit"]["patch 7"]})
    rebuild(tmp_path / "new.json", steps=1, seeds=1, n=70, study="dit")
    new, stored = ablations.load(tmp_path / "new.json"), ablations.stored("dit")
    assert new["protocol"][:3] == stored["protocol"][:3]  # the last row is the number of samples
    (run,), first = new["runs"]["patch 7"], stored["runs"]["patch 7"][0]
    assert run.keys() == first.keys()
    assert run["first_loss"] == pytest.approx(first["first_loss"], rel=1e-4)
    assert run["fid"] > first["fid"] and run["loss"] > first["loss"]


@pytest.mark.parametrize("name", ["DiT", "plain adaLN", "in-context"])
def test_a_dit_variant_hears_the_label_its_own_way(name):
    with seeded(0):
        net, h, c = STUDIES["dit"][name].build(), torch.randn(2, 5, 64), torch.randn(2, 64)
        block = net.blocks[0]
        assert torch.equal(block(h, c), h) == (name == "DiT")  # only adaLN-zero starts idle
        for parameter in block.parameters():
            nn.init.normal_(parameter, std=0.1)
    assert not torch.allclose(block(h, c), block(h, -c))
    outputs = {layer.out_features for layer in block.modules() if isinstance(layer, nn.Linear)}
    assert (6 * 64 in outputs) == (name == "DiT")


def test_another_format_is_refused(tmp_path):
    (tmp_path / "new.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="labkit ablate"):
        ablations.load(tmp_path / "new.json")


@pytest.mark.parametrize("book", ["", "1"])
def test_the_monitor_is_live_only_outside_the_book(book, monkeypatch):
    shown = []
    monkeypatch.setenv("LABKIT_BOOK", book)
    for method in ["display", "update"]:
        monkeypatch.setattr(flow.DisplayHandle, method, lambda _, what, **__: shown.append(what))
    monitor = flow.Monitor(UNet(num_classes=10, widths=(8, 8), patch_size=2), steps=2)
    monitor([2.0])
    monitor([2.0, 1.0])
    assert list(monitor.previews) == ["step 1", "step 2"]
    assert [what == flow.BLANK for what in shown] == ([] if book else [True, False, True])


@pytest.mark.parametrize(
    ("module", "names"),
    [
        (flow, "Monitor paths noise_to_digits"),
        (first_flow, "Monitor paths noise_to_digits field to_infinity"),
        (ablations, "load stored dots"),
    ],
)
def test_released_notebooks_find_what_they_call(module, names):
    assert all(callable(getattr(module, name)) for name in names.split())
