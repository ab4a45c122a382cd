"""Convert pixels to 8 bits, and check that they really lie in the range that the user stated."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from labkit.data.set_warnings import doubt

Pixels = NDArray[np.uint8]
ValueRange = tuple[float, float] | None

ENOUGH = 200  # images to see before a set is refused without reading all of it
_LUMA = np.array([19595, 38470, 7471], np.uint32)  # ITU-R 601, as Pillow has it; the sum is 2¹⁶
_LEVELS = np.arange(-255, 511) / 255  # a range either side of black (0) and white (1)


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
    """Turns the batches of one set into uint8, and refuses a set that is on another range."""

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
        self.counts = np.zeros(len(_LEVELS), np.int64)  # of the pixels at each level, unclipped
        self.images = self.brightest_byte = 0
        self.dim_files = self.bright_files = 0  # 16-bit ones, by whether they pass 14 bits
        self.dim_example = ""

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
        levels = np.subtract(batch, self.low, dtype=np.result_type(batch, np.float32))
        levels *= 255 / (self.high - self.low)
        levels = np.rint(levels, out=levels).clip(-255, 510, out=levels).astype(np.int16)
        self.counts += np.bincount(levels.ravel("K") + 255, minlength=len(_LEVELS))
        self.images += len(batch)
        if self.images >= ENOUGH:
            self._refuse_excess()
        return levels.clip(0, 255).astype(np.uint8)

    def from_file(self, batch: NDArray, name: object) -> Pixels:
        """The same for an image file, in which 16 bits span 0…65535 unless a range is stated.

        A range such as (-1, 1) is meant for another set's floats, so it does not count.
        """
        deep = batch.dtype.kind in "iu" and batch.itemsize > 1
        if not deep or (self.stated and self.high > 1) or batch.min() < 0 or batch.max() > 65535:
            return self(batch)
        if (most := batch.max()) >= 2**14:
            self.bright_files += 1
        elif most:
            self.dim_files += 1
            self.dim_example = f"{name}, whose brightest value is {most}"
        if self.dim_files + self.bright_files >= ENOUGH:
            self._refuse_dim_files()
        return (batch >> 8).astype(np.uint8)

    def finish(self) -> None:
        """After the last batch, refuse a set that is on another range, and warn of clipping."""
        self._refuse_dim_files()
        if self.brightest_byte == 1:
            raise ValueError(
                "These 8-bit images hold only 0 and 1, so they are almost black. If 1 is meant "
                "as white, multiply by 255, or pass floats with value_range=(0, 1)."
            )
        if not self.images:
            return
        self._refuse_excess()
        width, shares = self.high - self.low, self.counts.cumsum() / self.counts.sum()
        dark, bright = self.low + width * _LEVELS[np.searchsorted(shares, [0.01, 0.99])]
        if likely := self._likely_range(dark, bright):
            raise self._wrong_range(f"It looks like {likely}; if not, convert them to uint8.")
        if (self.low, self.high) == (-1, 1) and -bright / 4 < dark < bright - 0.1:
            doubt(
                "Hardly a pixel is much darker than mid-grey. If black is 0 in these images, and "
                "not -1, they were misread: pass value_range=(0, 1)."
            )
        if (share := self._share_outside(0.1)) > 0.01:
            cause = f"{share:.0%} of the pixels lie well outside the range, and were clipped."
            doubt(f"{cause} {self._wrong_range()}")

    def _likely_range(self, dark: float, bright: float) -> str | None:
        """The range that the pixels seem to be on, if it is plainly not the stated one."""
        width = self.high - self.low
        if width > 100 and 0 < self.most <= 4 and self.least >= -4:
            return "value_range=(-1, 1)" if self.least < -0.9 else "value_range=(0, 1)"
        if width > 255 and self.low < self.most <= self.low + width / 16:
            return "data of fewer bits, such as value_range=(0, 4095) for 12"
        # Noise takes images on [0, 1] about as far below 0 as above 1, but never down to −1.
        reach = min(0.75, 0.25 + 2 * max(bright - 1, 0))
        full = -reach < dark < 0.05 and bright > 0.9
        floor = 0 <= self.least < 0.003 and dark < 0.01 and bright > 0.1  # grey 128 is 0.004
        if (self.low, self.high) == (-1, 1) and (full or floor):
            return "value_range=(0, 1)"
        if self.low == 0 and dark < -0.5 and 0.9 < bright < 1.1:
            return "value_range=(-1, 1)"
        return None

    def _share_outside(self, margin: float) -> float:
        """The share of pixels that lie outside the range by over ``margin`` times its width."""
        return self.counts[np.abs(_LEVELS - 0.5) > 0.5 + margin].sum() / self.counts.sum()

    def _refuse_excess(self) -> None:
        farthest = max(self.low - self.least, self.most - self.high) / (self.high - self.low)
        if self._share_outside(0.5) > 0.1 or farthest > 10:
            raise self._wrong_range()

    def _refuse_dim_files(self) -> None:
        if self.dim_files > self.bright_files:
            raise ValueError(
                f"Cannot read {self.dim_example}: most of these 16-bit files fill under a quarter "
                "of 0…65535, and would be almost black. State their range, such as "
                "value_range=(0, 4095) or --value-range 0 4095 for 12 bits."
            )

    def _wrong_range(self, advice: str = "If the range is right, clamp them.") -> ValueError:
        return ValueError(
            f"value_range is ({self.low:g}, {self.high:g}), but the pixels run from "
            f"{self.least:.4g} to {self.most:.4g}. State the range that they are really on, and "
            f"undo any normalisation. {advice}"
        )
