"""Convert pixels to 8 bits, and check that they really lie in the range that the user stated."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from labkit.data.set_warnings import doubt

Pixels = NDArray[np.uint8]
ValueRange = tuple[float, float] | None

OVERSHOOT, FAR, ABSURD = 0.1, 0.5, 10.0  # distances outside the range, in widths of the range
ENOUGH = 200_000  # values to see before a wrong range is refused without reading the whole set
_LUMA = np.array([19595, 38470, 7471], np.uint32)  # ITU-R 601, as Pillow has it; the sum is 2¹⁶


def convert(batch: Pixels, channels: int | None, size: int | None, resample: str) -> Pixels:
    """``batch`` with 1 or 3 ``channels``, resized to ``size`` × ``size`` by a Pillow filter."""
    if channels == 1 and batch.shape[1] == 3:
        grey = (np.einsum("bchw,c->bhw", batch, _LUMA) + 2**15) >> 16
        batch = grey.astype(np.uint8)[:, None]
    if size and batch.shape[2:] != (size, size):
        square, how = (size, size), Image.Resampling[resample.upper()]
        batch = np.array([[Image.fromarray(c).resize(square, how) for c in x] for x in batch])
    return batch.repeat(3, axis=1) if channels == 3 and batch.shape[1] == 1 else batch


class Quantiser:
    """Turns the batches of one set into uint8, and counts the values outside the stated range."""

    def __init__(self, value_range: ValueRange) -> None:
        try:
            low, high = (0.0, 255.0) if value_range is None else map(float, value_range)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise ValueError(
                f"value_range must be a pair (black, white), such as (-1, 1); got {value_range!r}."
            )
        self.stated, self.low, self.high = value_range is not None, low, high
        self.least, self.most = math.inf, -math.inf
        self.values = self.overshooting = self.far = 0
        self.brightest_byte = 0

    def __call__(self, batch: NDArray) -> Pixels:
        """``batch`` on 0…255, rounded and clipped as saving it to a PNG would."""
        if batch.dtype == np.uint8:
            self.brightest_byte = max(self.brightest_byte, int(batch.max()))
            return batch
        least, most = float(batch.min()), float(batch.max())
        if not math.isfinite(least + most):
            raise ValueError(
                "The images contain NaN or infinite pixels. If they came from a sampler, the "
                "network has diverged: find them with images.isfinite(), and fix the generator."
            )
        if not self.stated:
            raise ValueError(
                f"These images are {batch.dtype}, from {least:.3g} to {most:.3g}, and only uint8 "
                "has a known range. Give the values of black and white: value_range=(-1, 1), "
                "(0, 1) or (0, 255); on the command line, --value-range -1 1."
            )
        self.least, self.most = min(self.least, least), max(self.most, most)
        self.values += batch.size
        levels = np.subtract(batch, self.low, dtype=np.result_type(batch, np.float32))
        levels *= 255 / (self.high - self.low)
        if self._outside() > OVERSHOOT:
            outside = np.abs(levels - 127.5) - 127.5
            self.overshooting += int(np.count_nonzero(outside > 255 * OVERSHOOT))
            self.far += int(np.count_nonzero(outside > 255 * FAR))
            if self.values >= ENOUGH:
                self._refuse_excess()
        return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)

    def finish(self) -> None:
        """After the last batch, warn or raise if the pixels don't fit the stated range."""
        if self.brightest_byte == 1:
            doubt(
                "These 8-bit images hold only 0 and 1, so they are almost black. "
                "If 1 is meant as white, multiply by 255."
            )
        if not self.values:
            return
        self._refuse_excess()
        least, most, width = self.least, self.most, self.high - self.low
        unit_in_bytes = width > 100 and least >= -2 and 0 < most <= 2
        unit_in_signed = self.low <= -1 and 0 <= least < 0.01 and 0.9 < most <= 1
        if unit_in_bytes or unit_in_signed:
            likely = "(-1, 1)" if least < -0.5 else "(0, 1)"
            advice = f"It looks like value_range={likely}; if not, convert them to uint8."
            raise ValueError(self._contradiction(advice))
        if self.overshooting > 0.01 * self.values:
            share = self.overshooting / self.values
            doubt(
                f"{share:.0%} of the pixels lie well outside the range, and were clipped. "
                f"{self._contradiction()}"
            )
        elif self.low < 0 and least > 0.25 * self.low and most > 0.9 * self.high:
            doubt(f"No pixel is near black. {self._contradiction()}")

    def _outside(self) -> float:
        return max(self.low - self.least, self.most - self.high) / (self.high - self.low)

    def _refuse_excess(self) -> None:
        if self.far > 0.1 * self.values or self._outside() > ABSURD:
            raise ValueError(self._contradiction())

    def _contradiction(
        self, advice: str = "If the range is right, clamp them or convert them to uint8."
    ) -> str:
        return (
            f"value_range is ({self.low:g}, {self.high:g}), but the pixels run from "
            f"{self.least:.3g} to {self.most:.3g}. State the range that they are really on, and "
            f"undo any normalisation. {advice}"
        )
