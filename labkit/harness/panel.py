"""A grid of samples, because no score replaces looking."""

import io
import math
from itertools import chain

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from labkit.data.images import Images, ImageSet
from labkit.data.pixels import Pixels
from labkit.data.set_warnings import doubt
from labkit.harness.networks import ExtractorLike, as_extractor
from labkit.harness.reference import RefStats
from labkit.harness.stream import Source, ValueRanges, extract, value_ranges
from labkit.metrics import neighbours
from labkit.metrics.arrays import as_feature_sets, check_count

MAX_TILES = 1024
FRAME = "#D55E00"


class _Panel(Figure):
    """A figure that a notebook can display even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def _nearest_images(tiles: list[Pixels], real: Source, extractor: ExtractorLike) -> list[Pixels]:
    """For each tile, the real image with the closest features, as the extractor saw it."""
    network = as_extractor(extractor)
    own = np.concatenate([network(network.prepare(x[None])) for x in tiles], dtype=np.float64)
    found, least = list(tiles), np.full(len(tiles), np.inf)
    with real.examined():
        for batch, features in extract(real, network, progress=None, least=1):
            pair = as_feature_sets(features, own, least=1)
            index, distance = (x[:, 0] for x in neighbours.nearest(pair[1], pair[0], k=1))
            for i in np.flatnonzero(distance < least):
                found[i], least[i] = batch[index[i]].copy(), distance[i]
    return found


def sample_panel(
    images: Images,
    value_range: ValueRanges = None,
    columns: int = 8,
    title: str | None = None,
    *,
    rows: int = 8,
    nearest: Images | None = None,
    extractor: ExtractorLike = "mnist",
) -> Figure:
    """The first ``rows`` × ``columns`` images in a grid, rounded to 8 bits as for scoring.

    Args:
        images: In any form that :func:`ref_stats` takes.
        value_range: The values of black and white, required if the pixels are floats. With
            ``nearest`` it may be two ranges, the samples' and the real images'.
        columns: Samples to a row.
        title: Shown above the grid.
        rows: The most rows to show.
        nearest: Real images. Each sample is then shown beside the nearest of them, in a frame.
        extractor: Distances are between its features. ``torch.nn.Flatten()`` compares pixels.

    Example:
        >>> len(sample_panel("mnist:test", columns=4, rows=2).axes[0].images)
        8
        >>> from labkit import load_mnist
        >>> images, _ = load_mnist("test")
        >>> len(sample_panel(images[:4], nearest=images[4:200]).axes[0].images)
        8
    """
    check_count(columns, "columns")
    check_count(rows, "rows")
    if rows * columns > MAX_TILES:
        raise ValueError(f"A panel shows at most {MAX_TILES} images. Pass fewer rows or columns.")
    if isinstance(nearest, RefStats):
        raise TypeError("Statistics hold no pictures. Pass the real images themselves as nearest.")
    ranges = value_ranges(value_range, ["images"] if nearest is None else ["images", "nearest"])
    tiles = list(chain.from_iterable(ImageSet(images, ranges["images"]).batches(rows * columns)))
    if not tiles:
        raise ValueError("There are no images to show. Pass at least one, as (N, C, H, W).")
    columns = min(columns, len(tiles))
    rows = math.ceil(len(tiles) / columns)
    partners = []
    if nearest is not None:
        real = Source(nearest, ranges["nearest"], "nearest")
        partners = _nearest_images(tiles, real, extractor)
        doubt(*real.warnings())
        title = title or "Each sample, and its nearest real image in a frame"

    pitch = 2.3 if partners else 1  # from one sample to the next, in tiles
    across = (columns - 1) * pitch + (2 if partners else 1)
    side, heading = min(0.6, 7.6 / across), 0.35 if title else 0  # inches
    height = rows * side + heading
    figure = _Panel(figsize=(max(across * side, 0.1 * len(title or "")), height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, rows * side / height))
    for framed, group in enumerate([tiles, partners]):
        for index, tile in enumerate(group):
            y, x = index // columns, index % columns * pitch + framed
            dy, dx = (0.47 - 0.03 * framed) * np.array(tile.shape[1:]) / max(tile.shape[1:])
            picture = np.broadcast_to(tile, (3, *tile.shape[1:])).transpose(1, 2, 0)
            axes.imshow(picture, extent=(x - dx, x + dx, y + dy, y - dy))
            if framed:
                box = Rectangle((x - dx, y - dy), 2 * dx, 2 * dy, fill=False, ec=FRAME, lw=4 * side)
                axes.add_patch(box)
    axes.set(xlim=(-0.5, across - 0.5), ylim=(rows - 0.5, -0.5))
    axes.set_axis_off()
    if title:
        axes.set_title(title, fontsize=10.5, color="black", parse_math=False)
    return figure
