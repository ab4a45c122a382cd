"""Plot a student's result beside the expected one."""

import numpy as np

from labkit.figures.style import new_figure, show, styled


@styled
def show_difference(yours: np.ndarray, expected: np.ndarray) -> None:
    """Display both arrays and their difference; of a stack of matrices, the worst one."""
    yours, expected = (array.reshape(-1, *array.shape[-2:]) for array in (yours, expected))
    worst = np.abs(yours - expected).sum(axis=(1, 2)).argmax()
    panels = {"yours": yours[worst], "expected": expected[worst]}
    panels["size of the difference"] = np.abs(yours - expected)[worst]
    both = np.stack([yours[worst], expected[worst]])
    figure = new_figure(height=2.0)
    for axes, (title, matrix) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        low, high = (both.min(), both.max()) if title in ("yours", "expected") else (0, None)
        image = axes.imshow(matrix, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
        axes.set(title=title, xlabel="column", ylabel="row")
        axes.locator_params(integer=True, nbins=4)
        figure.colorbar(image)
    show(
        figure,
        alt="Three heat maps: your result, the expected one, and the size of their difference.",
        caption="Bright cells in the last panel show where your result differs.",
    )
