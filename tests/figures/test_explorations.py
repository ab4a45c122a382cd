import base64
import io
import json
import math
import re
from itertools import product

import numpy as np
import pytest
import torch
from IPython.utils.capture import capture_output
from PIL import Image
from scipy import integrate, stats

import labkit
from labkit.figures import explorations, explore
from labkit.figures.explorations import (
    NAMES,
    as_html,
    as_widget,
    balls,
    build,
    modes,
    sample_counts,
)
from labkit.figures.explorations.definition import Exploration, Painter, Slider
from labkit.figures.explorations.sheet import Sheet
from labkit.figures.style import new_figure

# Matplotlib 3.9 calls pyparsing by its old names.
OLD_MATPLOTLIB = r"ignore:'\w+' (argument is )?deprecated"
MARKUP = '</script><img src=x onerror="alert(1)">'


def dot(text="at", fail_at=None):
    figure = new_figure(1.5, 1.5)
    ax = figure.subplots()
    (point,) = ax.plot([], [], "o")
    ax.set(xlim=(0, 4), ylim=(0, 3))

    def update(x, y):
        if x == fail_at:
            raise ArithmeticError
        point.set_data([x], [y])
        return f"{text} {x}, {y}"

    sliders = [Slider(text, [1, 2, 3], start=2), Slider("y", [1, 2], start=1, template="{:.1f} m")]
    return Exploration(text, text, sliders, figure, [point], update)


def decode(url):
    return Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGBA")


def recording(html):
    backdrop = decode(re.search(r"background-image: url\((.*?)\)", html)[1])
    return backdrop, json.loads(re.search(r"parentElement, (.*)\);</script>", html)[1])


def parts(widget):
    _, picture, controls = widget.children
    return picture, controls.children[:-1], controls.children[-1]


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]


def test_the_book_and_the_notebook_show_the_same_picture_and_numbers():
    backdrop, data = recording(as_html(dot()))
    picture, (across, up), readout = parts(as_widget(dot()))
    assert data["texts"] == [list(across.options), list(up.options)]
    assert len({source for source, _ in data["frames"].values()}) == 6
    for across.index, up.index in product(range(3), range(2)):
        source, text = data["frames"][f"{across.index},{up.index}"]
        live = decode(re.search(r'src="(.*?)"', picture.value)[1])
        recorded = Image.alpha_composite(backdrop, decode(source))
        assert np.abs(np.asarray(live, int) - np.asarray(recorded)).max() <= 8
        assert text == f"at {across.index + 1}, {up.index + 1}" and text in readout.value


def test_a_frame_leaves_no_trace_in_the_next():
    painter = Painter(dot())
    first, _ = painter.paint([0, 0])
    painter.paint([2, 1])
    assert np.array_equal(painter.paint([0, 0])[0], first)


def test_a_frame_in_which_nothing_shows_can_be_recorded():
    exploration = dot()
    exploration.figure.axes[0].set_xlim(10, 11)
    _, data = recording(as_html(exploration))
    assert decode(data["frames"]["0,0"][0]).getextrema()[3] == (0, 0)


def test_an_error_in_a_callback_is_not_swallowed():
    _, sliders, _ = parts(as_widget(dot(fail_at=3)))
    with pytest.raises(ArithmeticError):
        sliders[0].index = 2


def test_text_stays_text():
    html = as_html(dot(MARKUP))
    assert html.count("</script>") == 1 and html.count("<img") == 1
    assert recording(html)[1]["frames"]["0,0"][1] == f"{MARKUP} 1, 1"
    widget = as_widget(dot(MARKUP))
    assert all(MARKUP not in part.value for part in [*widget.children[:2], parts(widget)[2]])


def test_the_book_gets_html_and_no_widget(monkeypatch):
    shown = []
    monkeypatch.setattr(explorations, "publish", lambda html, *rest: shown.append(html))
    monkeypatch.setenv("LABKIT_BOOK", "1")
    with capture_output() as output:
        explore(dot())
    assert output.stdout == "" and not output.outputs
    assert shown[0].count('<input type="range"') == 2 and "http" not in shown[0]


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match="Choose from attention, ladder"):
        explore("triangle")


def test_attention_reads_the_worked_example_and_saturates():
    update = build("attention").update
    share = 1 / (2 + math.exp(-math.sqrt(2)))
    expected = [share, 1 - 2 * share, share, 4 - 6 * share, 3 * share]
    assert numbers(update(2, 0, 2**-0.5))[:5] == pytest.approx(expected, abs=0.005)
    assert numbers(update(3, 3, 4))[:5] == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("t, dim", [(0.0003, 8), (0.05, 64), (1, 128)])
def test_the_ladder_reads_the_closed_form(t, dim):
    angles = t * np.geomspace(1000, 0.1, dim // 2, endpoint=False)
    _, distance, _, turned, *_ = numbers(build("ladder").update(t, dim))
    assert distance == pytest.approx(np.sqrt((2 - 2 * np.cos(angles)).sum()), abs=0.005)
    assert turned == (angles > 2 * np.pi).sum()


def test_the_ranking_measures_the_true_fid_plus_its_bias():
    measured = sample_counts.measure(np.random.default_rng(1), true_fid=0.48, n=300)
    bias = labkit.fid_bias(np.eye(64) / 10, 300, 300)
    assert measured.mean() == pytest.approx(0.48 + bias, rel=0.05)


def test_the_ring_tells_the_two_failures_apart():
    update = build("ring").update
    precision, recall = numbers(update(0.3, 0.05))
    assert precision > 0.9 and recall == pytest.approx(0.3, abs=0.06)
    precision, recall = numbers(update(1, 0.35))
    assert precision < 0.5 and recall > 0.9


def test_the_balls_hold_the_points_that_the_metric_counts():
    exploration = build("balls")
    for k in exploration.sliders[0].values:
        score = labkit.precision_recall(real=balls.REAL, generated=balls.GENERATED, k=k)
        _, precise, n, _, recalled, m = numbers(exploration.update(k))
        assert (precise / n, recalled / m) == (score.precision, score.recall)
        drawn = exploration.figure.axes[0].patches
        held = [any(math.dist(p, b.center) <= b.radius for b in drawn) for p in balls.GENERATED]
        assert sum(held) == precise and score.recall <= 0.5


@pytest.mark.parametrize("kept", [1, 4, 9])
def test_only_forward_kl_sees_how_far_the_lost_modes_lie(kept):
    near, far = (modes.divergences(*modes.log_densities(kept, gap)) for gap in (20, 40))
    for values in (near, far):
        assert values[1:] == pytest.approx([math.log(10 / kept), math.log(10 / kept) / 2])
    assert far[0] > 1.8 * near[0]


def test_overlapping_modes_agree_with_adaptive_quadrature():
    def integrand(x):
        each = stats.norm.pdf(x, 5 * np.arange(10))
        p, q = each.mean(), each[:8].mean()
        return np.array([p * np.log(p / q), q * np.log(q / p), np.sqrt(p * q)])

    forward, reverse, overlap = integrate.quad_vec(integrand, -9, 54)[0]
    measured = modes.divergences(*modes.log_densities(8, gap=0))
    assert measured == pytest.approx([forward, reverse, -np.log(overlap)], rel=1e-5)
    assert modes.divergences(*modes.log_densities(10, gap=40)) == pytest.approx([0] * 3, abs=1e-9)


def test_a_sheet_fills_row_by_row():
    sheet = Sheet(new_figure().subplots(), "", rows=2, columns=3)
    sheet.fill(torch.arange(7.0).view(7, 1, 1, 1).expand(7, 1, 2, 2) / 10)
    corners = sheet.picture.get_array()[::3, ::3]
    assert np.allclose(corners, [[0, 0.1, 0.2], [0.3, 0.4, 0.5]])


@pytest.mark.slow
def test_the_flow_ends_at_the_samples():
    flow = build("flow")
    assert min(numbers(flow.update(t))[2] for t in (0.3, 0.7, 1)) >= 9
    expected = Sheet(new_figure().subplots(), "", rows=2, columns=5)
    expected.fill(labkit.sample(labkit.pretrained("unet"), 10, y=torch.arange(10)))
    for picture in flow.moving:
        assert np.allclose(picture.get_array().clip(-1, 1), expected.picture.get_array())


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning", OLD_MATPLOTLIB)
@pytest.mark.parametrize("name", NAMES)
def test_every_slider_changes_its_picture_live_and_recorded(name):
    exploration = build(name)
    html = as_html(exploration)
    assert len(html.encode()) < 900_000
    frames = recording(html)[1]["frames"]
    assert not any(re.search(r"\b(nan|inf)\b", text) for _, text in frames.values())

    picture, sliders, readout = parts(as_widget(exploration))

    def state():
        source, text = frames[",".join(str(slider.index) for slider in sliders)]
        return picture.value, readout.value, source, text

    for slider in sliders:
        before = state()
        slider.index -= 1
        assert all(old != new for old, new in zip(before, state(), strict=True))
