"""Every pinned model loads, the classifier is accurate, and `labkit train` rebuilds them."""

from functools import partial

import pytest
import torch

from labkit import load_mnist, pretrained
from labkit.assets import manifest
from labkit.cli import main
from labkit.models.recipes.pinned import RECIPES
from labkit.nets import fastest_layout


def test_every_weights_file_has_a_recipe():
    files = {name for name in manifest() if name.endswith(".safetensors")}
    assert files == {f"{name}.safetensors" for name in RECIPES}


@pytest.mark.parametrize("name", RECIPES)
def test_each_checkpoint_fits_the_code(name):
    model = pretrained(name)
    assert not model.training
    assert all(p.isfinite().all() for p in model.parameters())


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="classifier, vae"):
        pretrained("gan")


def test_classifier_reads_the_test_digits_with_64_live_features():
    net, (images, labels) = fastest_layout(pretrained("classifier")), load_mnist("test")
    with torch.no_grad():
        features = torch.cat([net.features(x / 127.5 - 1) for x in images.split(250)])
        accuracy = (net.head(features).argmax(1) == labels).double().mean()
    assert accuracy >= 0.992
    assert torch.linalg.matrix_rank(features.double().T.cov()) == 64


@pytest.mark.slow
@pytest.mark.parametrize("name", ["classifier", "vae"])
def test_train_writes_repeatable_weights_that_load(name, tmp_path, monkeypatch, capsys, few_digits):
    monkeypatch.setattr("labkit.data.sets.load_mnist", few_digits)
    recipe = RECIPES[name]
    monkeypatch.setitem(RECIPES, name, recipe._replace(train=partial(recipe.train, steps=10)))
    for run in "ab":
        assert main(["train", name, "--out", str(tmp_path / run)]) == 0
    assert manifest(tmp_path / "a") == manifest(tmp_path / "b")
    assert isinstance(pretrained(name, folder=tmp_path / "a"), recipe.build)
    assert "pretrained(" in capsys.readouterr().out
