"""A figure's panels in one narrow column, so that its labels stay legible on a phone."""

from copy import deepcopy

from matplotlib.axes import Axes
from matplotlib.figure import Figure

NARROW = 3.6  # inches
TALLEST = 2.1  # inches, for a panel that may take any shape


def stacked(figure: Figure) -> Figure | None:
    """A narrow copy of ``figure``, or None for a diagram or a figure that was laid out by hand."""
    if figure.subfigs or not figure.get_layout_engine() or not any(ax.axison for ax in figure.axes):
        return None
    if not all(ax.get_subplotspec() for ax in figure.axes):
        return None
    figure = deepcopy(figure)
    panels = figure.axes
    for panel, below in zip(panels, [*panels[1:], None], strict=True):
        _label(panel, below)
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        columns = 2 if len("".join(labels)) < 20 else 1
        handles = [handle for handle in legend.legend_handles if handle]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        figure.legends.remove(legend)

    heights = [min(ax.bbox.height / figure.dpi, TALLEST) for ax in panels]
    grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
    for row, panel in enumerate(panels):
        panel.set_subplotspec(grid[row])
    figure.set_layout_engine("constrained", hspace=0, h_pad=0.06)
    # A trial layout with room to spare measures the labels. Then each panel gets its height.
    figure.set_size_inches(NARROW, 2 * NARROW * len(panels))
    # Meanwhile no panel keeps a fixed shape, or its labels would hide in the spare room.
    fixed = {ax: ax.get_aspect() for ax in panels if ax.get_aspect() != "auto"}
    for panel in fixed:
        panel.set_aspect("auto")
    figure.draw_without_rendering()
    slots = [ax.get_position(original=True).transformed(figure.transFigure) for ax in panels]
    for row, (panel, slot) in enumerate(zip(panels, slots, strict=True)):
        if panel in fixed:
            heights[row] = slot.width / figure.dpi * panel.get_data_ratio() * float(fixed[panel])
            panel.set_aspect(fixed[panel])
    around = figure.get_figheight() - sum(slot.height for slot in slots) / figure.dpi
    grid.set_height_ratios(heights)
    figure.set_figheight(sum(heights) + around)
    return figure


def _label(panel: Axes, below: Axes | None) -> None:
    """Give ``panel`` the labels that it shared with others, unless ``below`` still shows them."""
    beside = panel.get_shared_y_axes().get_siblings(panel)
    if len(beside) > 1:
        panel.tick_params(labelleft=True)
        panel.set_ylabel(panel.get_ylabel() or max(ax.get_ylabel() for ax in beside))
    column = panel.get_shared_x_axes().get_siblings(panel)
    if len(column) > 1 and not (below and below in column and below.bbox.y1 < panel.bbox.y0):
        panel.tick_params(labelbottom=True)
        panel.set_xlabel(panel.get_xlabel() or max(ax.get_xlabel() for ax in column))
