"""The steps from one generated set to its scores, which every scoring function shares."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from labkit import metrics
from labkit.data.pixels import Pixels
from labkit.data.set_warnings import doubt
from labkit.harness.near_copies import check_copies
from labkit.harness.networks import ExtractorLike, as_extractor
from labkit.harness.protocol import Evaluation, ProtocolMismatch, Score
from labkit.harness.reference import EXTRACTOR_FIELDS, RefStats
from labkit.harness.scan import KEEP, Scan, check_repeats, scan
from labkit.harness.stream import Source, extract
from labkit.metrics.arrays import check_count
from labkit.metrics.frechet import frechet_to_features
from labkit.metrics.moments import Moments
from labkit.metrics.uncertainty import GROUPS, fid_infinity

SPLITS = 10  # of the Inception Score
PROBES = 1000  # images searched for near copies when only one FID is wanted
FEW = 128  # up to this many features, FID's matrices are too small to share among threads

_thread_pools = cache(ThreadpoolController)  # finding them is slow


def _threads_for(d: int) -> AbstractContextManager:
    """Run NumPy and SciPy on one thread if there are few features.

    They and torch each have a pool of threads, which stay busy for a while after a job. On a
    laptop, a small job can then spend far longer waiting for a core than computing.
    """
    return _thread_pools().limit(limits=1, user_api="blas") if d <= FEW else nullcontext()


class Scorer:
    """A reference, and an extractor that has been checked to be the one that made it.

    Attributes:
        shared: Warnings that apply to every generated set: about the reference or the counts.
    """

    def __init__(self, ref: RefStats, extractor: ExtractorLike | None, device: str | None) -> None:
        if not isinstance(ref, RefStats):
            make = "RefStats.load(path) or " if isinstance(ref, str | os.PathLike) else ""
            raise TypeError(
                f"ref must be a RefStats; got {type(ref).__name__}. The generated images come "
                f"first, and the reference is made with {make}ref_stats(real_images)."
            )
        extractor = ref.own_extractor() if extractor is None else extractor
        self.ref, self.extractor = ref, as_extractor(extractor).to(device)
        own = self.extractor.protocol()
        self.shared = [f"reference: {warning}" for warning in ref.warnings]
        if ref.n is None:
            self.shared.append(
                "The reference's protocol is unknown. This score means something only if it "
                f"came from the same extractor ({own.extractor}) and resizing."
            )
        else:
            ref.protocol.require(own, *EXTRACTOR_FIELDS)
            if shape := [int(side) for side in ref.protocol.probe[:3]]:
                ref.protocol.require(self.extractor.protocol(shape), *EXTRACTOR_FIELDS)
            own = ref.protocol
        self._protocol = replace(own, n_reference=ref.n, reference=ref.protocol.reference)

    def _check_width(self, batch: tuple[Pixels, NDArray]) -> tuple[Pixels, NDArray]:
        if (d := batch[1].shape[1]) != len(self.ref.mu):
            raise ProtocolMismatch(
                f"The reference has {len(self.ref.mu)} features, and the extractor "
                f"{self._protocol.extractor} gives {d}. Use the extractor and image size that "
                "made the reference; pytorch-fid's files need 'inception'."
            )
        return batch

    def check_kept(self, k: int) -> None:
        """Refuse a reference that kept too few features for :meth:`evaluate`."""
        check_count(k, "k")
        if self.ref.kept is None or len(self.ref.kept.features) <= k:
            raise ValueError(
                f"KID, precision and recall need the features of more than {k} reference images, "
                "and these statistics don't hold them. Compute them again from the images, with "
                "ref_stats or `labkit stats` and the default `keep`; or use fid, which needs none."
            )

    def measure(
        self, source: Source, progress: bool | None, least: int, hold: bool
    ) -> tuple[Scan, bool]:
        """Read ``least`` images or more. Return their scan, and whether they copy the reference.

        ``hold`` keeps all the features, and searches more of them for near copies.
        """
        with source.examined():
            batches = extract(source, self.extractor, progress, least, hold)
            found = scan(map(self._check_width, batches), KEEP if hold else PROBES, hold)
            if found.fingerprint == self.ref.protocol.reference:
                doubt(
                    "These images are the reference itself. Any set scores perfectly against "
                    "itself. Pass the generated images, or held-out real ones to see the best "
                    "realistic score."
                )
                return found, True
            check_repeats(found.hashes)
            with _threads_for(len(self.ref.mu)):
                return found, check_copies(found, self.ref)

    def fid(self, source: Source, measured: Scan, interval: bool, seed: int) -> Score:
        """The FID, with the warnings that apply to it."""
        mu, sigma, features = self.ref.mu, self.ref.sigma, measured.features
        n, d = len(measured.hashes), len(mu)
        with _threads_for(d):
            if isinstance(features, Moments):
                value = metrics.frechet_distance(mu, sigma, features.mu, features.sigma)
            else:
                value = frechet_to_features(mu, sigma, features)
        score = Score("FID", value, replace(self._protocol, n_generated=n))
        if (fewest := min(n, self.ref.n or n)) <= d:
            self.shared.append(
                f"Only {fewest} images for {d} features (n ≤ d). The covariance is singular, and "
                "the FID, though exact for these samples, is mostly bias. Use more images."
            )
        if interval and n < (least := max(4 * d, 5 * GROUPS)):
            self.shared.append(
                f"FID∞ and its interval need at least {least} images with {d} features; "
                f"with {n} they are left out."
            )
        elif interval:
            assert not isinstance(features, Moments)
            limit = fid_infinity(mu, sigma, features, seed=seed, keys=measured.hashes)
            score = replace(score, infinity=limit.value, interval=(limit.low, limit.high))
        return replace(score, warnings=self.with_shared(source.doubts))

    def evaluate(self, fid: Score, measured: Scan, k: int, seed: int) -> Evaluation:
        """Every other metric, each with the same warnings as ``fid``."""
        kept, generated = self.ref.kept, measured.features
        assert kept is not None and not isinstance(generated, Moments)
        real = kept.features

        def score(metric: str, value: float, settings: str, std: float | None = None) -> Score:
            protocol = replace(fid.protocol, settings=settings)
            return Score(metric, value, protocol, std, warnings=fid.warnings)

        kid = metrics.kid(real=real, generated=generated, seed=seed)
        support = metrics.precision_recall(real=real, generated=generated, k=k)
        used = f"{len(real):,} reference images"
        inception = authenticity = expected = None
        if (probs := self.extractor.probabilities(generated)) is not None:
            splits = min(SPLITS, max(1, len(probs) // 100))  # a tiny split can't show every class
            mean, std = metrics.inception_score(probs, splits, seed)
            inception = score("IS", mean, f"splits = {splits}", std)
        if min(len(distinct := kept.distinct()), len(generated)) >= 3:
            value, expected = metrics.authenticity(real=distinct, generated=generated)
            part = f"{len(real):,} of {self.ref.n:,} reference images"
            authenticity = score("authenticity", value, used if len(real) == self.ref.n else part)
        return Evaluation(
            fid=fid,
            kid=score("KID", kid.mean, f"subsets of {kid.subset_size:,}, {used}", kid.std),
            inception_score=inception,
            **{name: score(name, x, f"k = {k}, {used}") for name, x in support._asdict().items()},
            authenticity=authenticity,
            expected_authenticity=expected,
            warnings=fid.warnings,
        )

    def with_shared(self, warnings: list[str]) -> tuple[str, ...]:
        """``warnings`` and then the shared ones, each once."""
        return tuple(dict.fromkeys([*warnings, *self.shared]))
