"""A grid of digits that an exploration can refill."""

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor
from torch.nn.functional import pad


class Sheet:
    """Shows ``rows`` × ``columns`` images in ``ax``, joined into one image, ``picture``."""

    def __init__(self, ax: Axes, title: str, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self.picture = ax.imshow(
            np.zeros((rows, columns)), cmap="gray_r", vmin=-1, vmax=1, interpolation="nearest"
        )
        ax.set_title(title)
        ax.set_axis_off()

    def fill(self, images: Tensor) -> None:
        """Show the first of ``images``, ``(N, 1, H, W)`` on [−1, 1], as ink on ruled paper."""
        tiles = pad(images[: self.rows * self.columns, 0], (0, 1, 0, 1), value=-0.5)
        grid = tiles.unflatten(0, (self.rows, self.columns)).transpose(1, 2)
        self.picture.set_data(grid.flatten(0, 1).flatten(1).numpy(force=True))
