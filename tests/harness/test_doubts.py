"""Sets that flatter or mislead get a warning that the result keeps. Honest ones get none."""

import io
import json
import warnings

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import nn
from torch.nn import functional

from labkit import (
    Extractor,
    RefStats,
    compare,
    evaluate,
    features,
    fid,
    pretrained,
    ref_stats,
    sample_panel,
)
from labkit.harness import Doubt, rank, reference, scan
from labkit.harness.domain import DIGITS, Domain, traits
from labkit.harness.layout import is_grid

pytestmark = pytest.mark.filterwarnings("error")


def noisy(x, levels):
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0))
    return (x + levels * noise).round().clamp(0, 255).byte()


def enlarged(x, side, mode="bilinear"):
    return functional.interpolate(x.float(), side, mode=mode).round().byte()


def grid(x, columns=8, gap=2, fill=0):
    """As torchvision's make_grid lays out images."""
    rows = functional.pad(x, (gap, 0, gap, 0), value=fill).split(columns)
    whole = torch.cat([torch.cat(list(row), dim=2) for row in rows], dim=1)
    return functional.pad(whole, (0, gap, 0, gap), value=fill)[None]


def scenes(n, channels, side):
    coarse = torch.rand(n, channels, 4, 4, generator=torch.Generator().manual_seed(0))
    return enlarged(255 * coarse, side)


def garments(x):
    """Figures that reach the edge of the frame, as Fashion-MNIST's do."""
    return enlarged(x[..., 5:23, 5:23], 28)


MISLEADING = {
    "copies": (lambda new, old: old[:200], "200 of 200 images are exact copies"),
    "a few copies": (lambda new, old: torch.cat([new, old[:4]]), "4 of 204 images are exact"),
    "noisy copies": (lambda new, old: noisy(old[:200], 5), "near copies.*held-out"),
    "moved copies": (lambda new, old: old[:200].roll(1, 3), "near copies"),
    "some noisy copies": (lambda new, old: [new, noisy(old[:50], 5)], "5. of 250 .* near copies"),
    "one seed in a loop": (lambda new, old: [new[:40]] * 5, "only 40 of 200 .* own seed"),
    "the reference": (lambda new, old: old.flip(0), "the reference itself"),
    "padded": (lambda new, old: functional.pad(new, [2] * 4), r"padded.*x\[..., 2:30, 2:30\]"),
    "padded with grey": (lambda new, old: functional.pad(new, [2] * 4, value=128), "padded"),
    "padded on two sides": (lambda new, old: functional.pad(new, [0, 4, 0, 4]), "padded"),
    "padded and noisy": (lambda new, old: noisy(functional.pad(new, [2] * 4), 8), "padded"),
    "inverted": (lambda new, old: 255 - new, "inverted.*invert them back"),
    "clothes": (lambda new, old: garments(new), "not of the kind.*labkit train classifier"),
    "small figures": (
        lambda new, old: functional.pad(enlarged(new, 16), [6] * 4),
        "smaller figure",
    ),
    "grey scenes": (lambda new, old: scenes(200, 1, 28), "no plain background"),
}


@pytest.mark.parametrize("case", MISLEADING)
def test_a_misleading_set_gets_one_warning_which_is_kept(case, mnist, ref):
    make, message = MISLEADING[case]
    with pytest.warns(Doubt, match=message) as shown:
        score = fid(make(mnist[0][:200], mnist[0][-300:]), ref)
    (warning,) = shown
    assert warning.filename == __file__
    assert list(score.warnings) == json.loads(score.to_json())["warnings"] == [str(warning.message)]
    assert "warning" in str(score) and "warning" in score._repr_html_()


HONEST = {
    "held out": lambda x: x,
    "enlarged a little": lambda x: enlarged(x, 32),
    "enlarged in blocks": lambda x: enlarged(x, 112, "nearest"),
    "a few enlarged": lambda x: [x[20:], *(enlarged(x[[i]], 60 + 9 * i) for i in range(19))],
    "noisy": lambda x: noisy(x, 30),
    "very noisy": lambda x: noisy(x, 127),
    "blurred": lambda x: functional.avg_pool2d(x.float(), 7, 1, 3).byte(),
    "noise": lambda x: noisy(0 * x + 128, 127),
    "larger noise": lambda x: noisy(enlarged(0 * x + 128, 32), 127),
    "the VAE": lambda x: ((pretrained("vae").sample(200) + 1) * 127.5).round().byte(),
}


@pytest.mark.parametrize("case", HONEST)
def test_honest_sets_are_quiet_however_bad(case, mnist, ref):
    assert fid(HONEST[case](mnist[0][:200]), ref).warnings == ()


def test_few_features_make_close_neighbours_by_chance_and_no_warning(mnist):
    ref = ref_stats(mnist[0][:1000], nn.AvgPool2d((14, 28)))
    assert fid(mnist[0][1000:2000], ref).warnings == ()


def test_grids_among_the_samples_are_refused_by_name_and_can_be_left_out(digits, folder, ref):
    Image.fromarray(grid(digits[:64])[0, 0].numpy()).save(folder / "preview.png")
    with pytest.raises(ValueError, match=r"1 of 81 .* grid of samples, such as .*preview\.png"):
        fid(folder, ref)
    assert fid(folder / "[0-9]*.png", ref) == fid(digits, ref)
    with pytest.raises(ValueError, match="1 of 81 .* grid of samples, such as image 80"):
        features([digits, grid(digits[:4], 2)], Extractor(nn.Flatten(), size=4))
    with pytest.raises(ValueError, match="9 of 9 .* grid"):
        fid([grid(digits[i : i + 64]) for i in range(9)], ref)


def test_a_set_stored_twice_and_a_stray_file_are_both_kept(digits, folder, ref):
    for path in list(folder.iterdir()):
        Image.open(path).save(path.with_name(f"1{path.name}"))
    (folder / "download").touch()
    with warnings.catch_warnings(action="ignore"):
        kept = " ".join(fid(folder, ref).warnings)
    assert "only 80 of 160 are distinct" in kept and "Left out 1 file" in kept


def test_exact_copies_are_seen_in_all_the_reference_and_near_ones_in_what_it_kept(mnist):
    real = mnist[0][:600]
    with pytest.warns(Doubt, match=r"^100 of 100 images are exact copies of reference images. Cop"):
        fid(real[:100], ref_stats(real, keep=0))
    with pytest.warns(Doubt, match="near copies.*Only 200 of its 600 images could be checked"):
        fid(noisy(real[:200], 5), ref_stats(real, keep=200))


def test_near_copies_are_sought_in_more_of_the_reference_than_evaluate_uses(
    mnist, tmp_path, monkeypatch
):
    for module in (scan, reference):
        monkeypatch.setattr(module, "KEEP", 100)
    real = mnist[0][:600]
    whole = ref_stats(real[:250]).merge(ref_stats(real[250:]))
    whole.save(tmp_path / "ref.npz")
    for ref in (ref_stats(real), whole, RefStats.load(tmp_path / "ref.npz")):
        with pytest.warns(Doubt, match=r"^200 of 200 .* near copies of reference images. Copies"):
            scores = evaluate(noisy(real[:200], 2), ref)
        assert "100 reference images" in scores.recall.protocol.settings


@pytest.mark.parametrize("levels", [0, 3])
def test_a_copier_gets_no_place_and_the_others_keep_theirs(levels, mnist, ref):
    new, old = mnist[0][:300], mnist[0][-300:]
    with pytest.warns(Doubt, match="^copier: "):
        table = rank({"copier": noisy(old, levels), "new": new, "dim": new // 4}, ref)
    assert table.fid("copier") < table.fid("new") and table.copiers == ("copier",)
    assert [table.beats(name) for name in table.results] == [[], ["dim"], []]
    assert "no place" in str(table).splitlines()[1] and "no place" in table.to_latex()
    assert json.loads(table.to_json())["copiers"] == ["copier"]


def test_doubts_about_the_reference_are_saved_and_reach_every_score(mnist, digits, tmp_path):
    with pytest.warns(Doubt, match="^The set repeats"):
        ref_stats([mnist[0][-100:]] * 2).save(tmp_path / "ref.npz")
    with pytest.warns(Doubt, match="^reference: The set repeats"):
        scores = evaluate(digits, RefStats.load(tmp_path / "ref.npz"))
    assert scores.warnings == scores.fid.warnings == scores.recall.warnings != ()


def test_authenticity_falls_with_the_share_of_copies(mnist):
    new, old = mnist[0][1:1000:5], mnist[0][:1500:5]
    ref = ref_stats(old)
    with warnings.catch_warnings(action="ignore"):
        none, half, whole = (evaluate(torch.cat([old[:n], new[n:]]), ref) for n in (0, 100, 200))
    assert none.authenticity.value == pytest.approx(none.expected_authenticity, abs=0.12)
    assert half.authenticity.value == pytest.approx(none.authenticity.value / 2, abs=0.07)
    assert whole.authenticity.value == 0


def test_compare_says_which_side_copies_and_is_not_fooled_by_one_seed(mnist, ref):
    vae = pretrained("vae")
    with pytest.warns(Doubt, match="^B: 200 of 200 images are exact copies"):
        result = compare(vae.sample(200), mnist[0][-200:], ref, (-1, 1))
    assert result.winner == "no contest" and result.b < result.a
    assert "but see the warnings" in str(result) and result.b.warnings and not result.a.warnings
    with pytest.warns(Doubt, match="^A: The set repeats"):
        result = compare([vae.sample(100)] * 5, vae.sample(500, seed=1), ref, (-1, 1))
    assert result.winner == "too close to call"


def test_grids_are_known_however_they_were_laid_out(digits):
    figure, photos = Figure(), scenes(16, 3, 32)
    for axes, digit in zip(figure.subplots(4, 4).flat, digits, strict=False):
        axes.imshow(digit[0].numpy(), cmap="gray")
        axes.set_axis_off()
    figure.savefig(file := io.BytesIO())
    plotted = torch.tensor(np.array(Image.open(file).convert("L")))[None, None]
    layouts = [grid(digits[:4], 2), grid(digits[:64], gap=0), grid(digits[:64], fill=255), plotted]
    layouts += [grid(digits[:8]), grid(photos, 4), grid(photos, 4, gap=0)]
    assert [is_grid(x[0].numpy()) for x in layouts] == [True] * len(layouts)
    assert sum(map(is_grid, scenes(100, 3, 128).numpy())) < 10  # a set needs a majority
    with pytest.warns(Doubt, match="grid"):
        features(grid(photos, 4), Extractor(nn.Flatten(), size=4))


def test_a_domain_knows_its_own_kind_whatever_that_is(mnist):
    digits = mnist[0][:200]
    kinds = [digits, garments(digits), 255 - digits, scenes(200, 3, 32)]
    for home in kinds:
        domain = Domain.from_dict(json.loads(json.dumps(Domain.of(home[:100]).to_dict())))
        strange = [domain.objection(traits(x[100:].numpy())) is not None for x in kinds]
        assert strange == [x is not home for x in kinds]
    assert Domain.of(mnist[0]) == DIGITS


@pytest.mark.parametrize(("channels", "size"), [(3, 28), (3, 64), (1, 32), (1, 128)])
def test_the_digit_extractor_refuses_natural_images(channels, size):
    with pytest.raises(ValueError, match="natural images.*dinov2"):
        features(scenes(8, channels, size))


def shown(figure):
    return [image.get_array()[..., 0] for image in figure.axes[0].images]


def test_the_panel_shows_the_first_images_without_stretching_their_contrast(digits):
    figure = sample_panel(iter(lambda: digits[:7] // 2, None), columns=3, title="$_$", rows=2)
    np.testing.assert_array_equal(shown(figure), digits[:6, 0] // 2)
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("extractor", ["mnist", nn.Flatten()])
def test_the_panel_finds_what_was_copied(extractor, mnist, ref):
    real, chosen = mnist[0][:300], [299, 3, 170]
    copies = noisy(real[chosen], 5) / 255
    figure = sample_panel(copies, [(0, 1), None], nearest=real.split(7), extractor=extractor)
    np.testing.assert_array_equal(shown(figure)[3:], real[chosen, 0])
    with pytest.raises(TypeError, match="real images themselves"):
        sample_panel(real, nearest=ref)
