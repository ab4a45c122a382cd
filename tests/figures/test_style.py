from itertools import pairwise

import numpy as np
import pytest
import torch

from labkit import figures
from labkit.figures import flow, markup, samplers
from labkit.figures.stacking import NARROW, stacked
from labkit.figures.style import new_figure, same_picture, show, to_png


def save(level, height=1.0):
    figure = new_figure(height, 1.0)
    picture = np.zeros((8, 8, 3), np.uint8)
    picture[3, 3] = level
    figure.figimage(picture)
    show(figure, alt="A dot.", caption="A dot.", name="dot")


@pytest.mark.parametrize(
    ("level", "height", "rewritten"), [(101, 1.0, False), (110, 1.0, True), (100, 2.0, True)]
)
def test_a_saved_figure_is_rewritten_for_a_change_but_not_for_rounding(
    level, height, rewritten, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABKIT_FIGURES", str(tmp_path))
    save(100)
    before = (tmp_path / "dot.png").read_bytes()
    save(level, height)
    assert ((tmp_path / "dot.png").read_bytes() != before) == rewritten


def shared_panels():
    figure = new_figure()
    left, right = figure.subplots(1, 2, sharey=True)
    left.plot([1, 2], label="a line")
    left.set_ylabel("height")
    right.imshow(np.eye(3))
    figure.legend(loc="outside lower center")
    to_png(figure)
    return figure


def test_stacked_panels_keep_their_labels_and_leave_the_original_alone():
    figure = shared_panels()
    before = to_png(figure)
    narrow = stacked(figure)
    narrow.draw_without_rendering()
    top, bottom = (panel.get_tightbbox() for panel in narrow.axes)
    (legend,) = narrow.legends
    assert narrow.bbox.y1 >= top.y1 and top.y0 > bottom.y1 and bottom.y0 > legend.get_tightbbox().y1
    assert all(box.x0 >= 0 and box.x1 <= NARROW * narrow.dpi for box in (top, bottom))
    assert narrow.axes[1].get_ylabel() == "height" and narrow.axes[1].get_yticklabels()
    assert same_picture(to_png(figure), before)


def test_a_wide_picture_fills_the_phones_width_and_its_labels_stay_apart():
    narrow = stacked(flow.noise_to_digits(torch.zeros(21, 3, 1, 28, 28)))
    narrow.draw_without_rendering()
    boxes = [label.get_window_extent() for label in narrow.axes[0].get_xticklabels()]
    assert narrow.axes[0].bbox.width > 0.9 * narrow.bbox.width
    assert len(boxes) >= 3 and not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_the_table_of_digits_drawn_keeps_its_row_labels_when_stacked():
    figure = samplers.digits_drawn(["a", "b"], torch.zeros(2, 3, 1, 28, 28), np.eye(2, 10))
    assert [x.get_text() for x in stacked(figure).axes[1].get_yticklabels()] == ["a", "b"]


def test_a_table_keeps_text_as_text_and_refuses_a_ragged_row(monkeypatch):
    shown = []
    monkeypatch.setattr(markup, "publish", lambda *both: shown.extend(both))
    figures.table(["a<b", "n"], [["<i>", 100]], caption="</table>")
    html, text = shown
    assert '<th scope="row">&lt;i&gt;</th><td>100</td>' in html and html.count("</table>") == 1
    assert text == "a<b    n\n<i>  100"
    with pytest.raises(ValueError):
        figures.table(["a", "b"], [[1]])


@pytest.mark.parametrize(
    "name",
    """anatomy.diagram bias.curve bias.curve_and_ranking flashcards.deal gaming.diluted
    gaming.memorised gaming.moulded ring.panels ring.sample rungs.rungs_and_distance
    samplers.against_k samplers.digits_drawn samplers.fine_and_misfit samplers.importance
    samplers.pressure samplers.renyi samplers.repeats study.exact_interval study.intervals
    study.rate triangle.weights_and_outputs worked.fid_plane worked.label_rows""".split(),  # noqa: SIM905
)
def test_what_released_notebooks_call_is_there(name):
    module, names = name.partition(".")[0], {}
    exec(f"from labkit.figures import {module}", names)
    assert callable(eval(name, names))


def test_a_figure_laid_out_by_hand_is_not_stacked():
    figure = new_figure()
    figure.add_axes((0, 0, 1, 1))
    assert stacked(figure) is None
