"""Check that images suit the extractor. This runs before resizing, which would hide the signs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from labkit.data.images import ImageSet
from labkit.data.pixels import ENOUGH, Pixels
from labkit.data.set_warnings import doubt
from labkit.harness.domain import COLOURED, PLAIN, Domain, colour, edges, traits
from labkit.harness.extractor import Extractor
from labkit.harness.layout import is_grid, is_padded

SAMPLE = 300  # the most images kept for the checks that run after the last batch
SHAPES, EACH = 20, 9  # grids are looked for in the first EACH images of up to SHAPES sizes
_SAVE_EACH = "A grid would count as one sample, so save each sample as an image of its own."
_REMEDY = (
    "Use extractor='dinov2-large' or 'inception' (--extractor on the command line), or train one "
    "on this kind of image with `labkit train classifier --data`."
)


class _Grids:
    """Finds the images that are grids of samples. It looks at the first few of each size."""

    def __init__(self, sample_size: int | None) -> None:
        self.sample_size = sample_size  # of the extractor's own images, if it knows them
        self.counts: Counter[tuple[int, ...]] = Counter()
        self.votes: dict[tuple[int, ...], dict[str, bool]] = defaultdict(dict)  # by image

    def add(self, batch: Pixels, before: int, file: object) -> None:
        shape = batch.shape[2:]
        if shape in self.counts or len(self.counts) < SHAPES:
            self.counts[shape] += len(batch)
            for index, image in enumerate(batch[: EACH - len(self.votes[shape])], before):
                self.votes[shape][str(file or f"image {index}")] = is_grid(image)

    def check(self, seen: int) -> bool:
        """Refuse grids that are plainly larger than a sample. Say if the usual size is a grid."""
        usual, most = self.counts.most_common(1)[0]
        if most < seen / 2:  # mixed sizes mean photographs, where windows can look like a grid
            return False
        grids = [shape for shape, x in self.votes.items() if sum(x.values()) > len(x) / 2]
        side = max(usual)
        if usual in grids:  # then the samples are the smaller images, or of the extractor's size
            side = min(self.sample_size or side, *map(max, self.counts))
        if large := [shape for shape in grids if max(shape) >= 1.5 * side]:
            names = [name for shape in large for name, vote in self.votes[shape].items() if vote]
            raise ValueError(
                f"{sum(self.counts[x] for x in large):,} of {seen:,} images read look like "
                f"a grid of samples, such as {', '.join(names[:3])}. {_SAVE_EACH} To leave files "
                "out, choose with a pattern, such as 'out/sample_*.png'."
            )
        return usual in grids


class _Kind:
    """Compares a set with the images that the extractor was trained on."""

    def __init__(self, extractor: Extractor, domain: Domain, size: int) -> None:
        self.name, self.domain, self.size = extractor.name, domain, size
        self.natural, self.stride = 0, 1
        self.sample: list[Pixels] = []  # every `stride`-th image

    def _look_natural(self, batch: Pixels) -> NDArray:
        """Which images look like photographs to an extractor that was not trained on any.

        They are in colour, or they have another size and no plain background.

        A grey image of the right size always passes: a bad generator should get a bad score.
        """
        tint, (darkest, lightest) = self.domain.colour[1], self.domain.background
        natural = (colour(batch) > tint + COLOURED) & (tint < COLOURED)
        if batch.shape[2:] != (self.size, self.size) and self.domain.clutter[1] < PLAIN / 4:
            edge = edges(batch)
            level = np.median(edge, axis=1, keepdims=True)
            plain = np.maximum((edge < 32).mean(axis=1), (edge > 223).mean(axis=1)) > 0.5
            plain |= (edge == level).mean(axis=1) > 0.9
            plain |= ((edge > darkest - 32) & (edge < lightest + 32)).mean(axis=1) > 0.5
            static = np.abs(np.diff(edge)).mean(axis=1) > 40
            natural |= ~plain & ~(static & (max(batch.shape[2:]) <= 1.15 * self.size))
        return natural

    def _refuse_natural(self, seen: int) -> None:
        if self.natural > seen / 2:
            raise ValueError(
                f"{self.natural} of {seen} images look like natural images, for which the "
                f"extractor ({self.name}) gives no meaningful FID. {_REMEDY} If they are of "
                f"its own kind, save them as {self.size}×{self.size} grey images."
            )

    def add(self, batch: Pixels, before: int) -> None:
        if batch.shape[1:] != (1, self.size, self.size):
            self.natural += int(self._look_natural(batch).sum())
        if before + len(batch) >= ENOUGH:
            self._refuse_natural(before + len(batch))
        step = 1 + max(batch.shape[2:]) // (5 * self.size)  # large images are thinned out
        self.sample += list(batch[-before % self.stride :: self.stride, :, ::step, ::step].copy())
        while len(self.sample) > SAMPLE:  # every third: every second could miss the odd classes
            self.sample, self.stride = self.sample[::3], 3 * self.stride

    def finish(self, seen: int) -> None:
        self._refuse_natural(seen)
        if self.natural:
            doubt(
                f"{self.natural} of {seen} images look natural, unlike those that the "
                f"extractor ({self.name}) knows. Remove them if they are strays. {_REMEDY}"
            )
            return
        by_shape = groupby(sorted(self.sample, key=np.shape), key=np.shape)
        batches = [np.stack(list(same)) for _, same in by_shape]
        # Use the low end of the range, or small figures that were enlarged would seem padded.
        padded = [is_padded(x, self.size, self.domain.extent[0]) for x in batches]
        if self.domain.has_figures and np.concatenate(padded).mean() > 1 / 2:
            height, width = batches[np.argmax(list(map(np.sum, padded)))].shape[2:]
            doubt(
                f"The images look padded from {self.size}×{self.size} to {width}×{height}. They "
                "are shrunk to fit the extractor, frame and all, which raises the FID. Crop the "
                f"padding off first, as in x[..., {(top := (height - self.size) // 2)}:"
                f"{top + self.size}, {(left := (width - self.size) // 2)}:{left + self.size}]."
            )
            return
        parts = [traits(x) for x in batches]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if objection := self.domain.objection(found):
            invert = "If that is a mistake, invert them back. " if "inverted" in objection else ""
            doubt(
                f"The images are not of the kind that the extractor ({self.name}) knows: "
                f"they {objection}. Its features say little about other kinds. {invert}{_REMEDY}"
            )


def guarded(images: ImageSet, extractor: Extractor) -> Iterator[Pixels]:
    """Yield the set's batches. Refuse grids, and photographs if the extractor can't score them."""
    domain, size = extractor.domain, extractor.size
    kind = _Kind(extractor, domain, size) if domain and size else None
    grids, seen = _Grids(size if kind else None), 0
    for batch in images.batches():
        grids.add(batch, seen, images.file)
        if kind:
            kind.add(batch, seen)
        if (seen := seen + len(batch)) >= ENOUGH:
            grids.check(seen)
        yield batch
    if seen and grids.check(seen):  # they may be tiles or a texture, which are scored rightly
        doubt(f"Most of the images look like a grid of samples. {_SAVE_EACH}")
    elif seen and kind:
        kind.finish(seen)
