"""The functions that score generated images: ``fid``, ``evaluate``, ``rank`` and ``compare``."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from os import PathLike
from typing import Any, cast

import numpy as np

from labkit.data.images import Images
from labkit.data.pixels import ValueRange
from labkit.data.set_warnings import doubt
from labkit.harness.networks import ExtractorLike
from labkit.harness.protocol import Evaluation, ProtocolMismatch, Score
from labkit.harness.ranking import Comparison, Gap, Ranking
from labkit.harness.reference import RefStats
from labkit.harness.scorer import Scorer
from labkit.harness.stream import Source, ValueRanges, value_ranges
from labkit.metrics.arrays import check_count
from labkit.metrics.uncertainty import GROUPS, jackknife, judge


def fid(
    images: Images,
    ref: RefStats,
    value_range: ValueRange = None,
    *,
    interval: bool = False,
    seed: int = 0,
    extractor: ExtractorLike | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Score:
    """The FID of ``images`` against ``ref``, with its protocol and any ``warnings``.

    Args:
        images: The generated images, in any form that :func:`ref_stats` takes.
        ref: The reference.
        value_range: The values of black and white. It is required if the pixels are floats.
        interval: Also estimate FID∞, the FID that this generator would score against this
            reference with unlimited samples, and a 95% interval. All features stay in memory.
        seed: Seeds the subsets behind the interval.
        extractor: Needed only if ``ref`` was made with your own extractor, then saved and loaded.
        device: Where to run the extractor.
        progress: Whether to show a bar on stderr; by default, only once a pass has taken a while.

    Example:
        >>> from labkit import load_mnist, ref_stats
        >>> images, _ = load_mnist("test")
        >>> ref = ref_stats(images[:200])
        >>> fid(images[200:400], ref) < fid(images[200:400] // 2, ref)
        True
    """
    options: Any = {"seed": seed, "extractor": extractor, "device": device, "progress": progress}
    return rank({"": images}, ref, {"": value_range}, interval=interval, **options).fid("")


def evaluate(
    images: Images,
    ref: RefStats,
    value_range: ValueRange = None,
    *,
    k: int = 3,
    interval: bool = False,
    seed: int = 0,
    extractor: ExtractorLike | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """FID, KID, Inception Score, precision, recall, density, coverage and authenticity at once.

    FID uses the whole reference; the others use the features that ``ref`` kept, by default those
    of 10,000 images. ``k`` is that of :func:`.precision_recall`; the rest as in :func:`fid`.

    Example:
        >>> from labkit import load_mnist, ref_stats
        >>> images, labels = load_mnist("test")
        >>> ones = evaluate(images[labels == 1][-200:], ref_stats(images[:500]))
        >>> ones.precision.value > 0.5 > ones.recall.value
        True
    """
    options: Any = {"seed": seed, "extractor": extractor, "device": device, "progress": progress}
    options |= {"all_metrics": True, "k": k, "interval": interval}
    return cast(Evaluation, rank({"": images}, ref, {"": value_range}, **options)[""])


def _check_counts(counts: Mapping[str, int | None]) -> None:
    known = {name: n for name, n in counts.items() if n is not None}
    if len(set(known.values())) > 1:
        sizes, fewest = ", ".join(f"{x}: {n}" for x, n in known.items()), min(known.values())
        raise ProtocolMismatch(
            f"The protocols differ in n_generated ({sizes}), and FID's bias favours the larger "
            f"set. Pass as many images for each, or score a random {fewest} of each with "
            f"n={fewest} (-n {fewest} on the command line)."
        )


def _named(sets: Mapping[str, Images] | Sequence[Images]) -> dict[str, Images]:
    """The sets by name. In a list, a path is its own name, and anything else gets its number."""
    if isinstance(sets, Mapping):
        pairs = [(str(name), images) for name, images in sets.items()]
    elif isinstance(sets, list | tuple):
        pairs = [
            (str(x) if isinstance(x, str | PathLike) else f"set {number}", x)
            for number, x in enumerate(sets, 1)
        ]
    else:
        raise TypeError(f"Pass the sets as a dict by name, or a list; got {type(sets).__name__}.")
    if not 0 < len(named := dict(pairs)) == len(pairs):
        raise ValueError(f"Give one set or more, each once; got {[name for name, _ in pairs]}.")
    return named


def rank(
    sets: Mapping[str, Images] | Sequence[Images],
    ref: RefStats,
    value_range: ValueRanges = None,
    *,
    all_metrics: bool = False,
    interval: bool = False,
    n: int | None = None,
    k: int = 3,
    error_rate: float = 0.05,
    seed: int = 0,
    extractor: ExtractorLike | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Ranking:
    """Several generated sets in one table, which says whose FIDs differ beyond chance.

    A set that copies the reference is scored, but has no place: it is in no set's ``beats``.

    Args:
        sets: Equally many independent samples from each generator, in a dict by name or a list.
        ref: The reference.
        value_range: One range for all the sets, or a list or dict with one for each.
        all_metrics: Give each set the scores of :func:`evaluate`, and not only its FID.
        interval: Add FID∞ and its interval, as :func:`fid` does.
        n: Score this many images of each set, drawn at random, so that their sizes may differ.
        k: As in :func:`evaluate`.
        error_rate: How often, at most, the whole table shows a difference that is only chance.
            The other arguments are those of :func:`fid`.

    Example:
        >>> from labkit import load_mnist, ref_stats
        >>> images, _ = load_mnist("test")
        >>> sets = {"some": images[:200], "others": images[200:400], "dim": images[400:600] // 2}
        >>> table = rank(sets, ref_stats(images[600:900]))
        >>> table.beats("some"), table.beats("dim")
        (['dim'], [])
    """
    if not 0 < error_rate < 1:
        raise ValueError(f"error_rate must lie between 0 and 1, such as 0.05; got {error_rate}.")
    named, scorer = _named(sets), Scorer(ref, extractor, device)
    least = max(GROUPS if len(named) > 1 else 2, k + 1 if all_metrics else 2)
    if all_metrics:
        scorer.check_kept(k)
    if n is not None:
        check_count(n, "n", least)
    ranges = value_ranges(value_range, list(named))
    sources = {x: Source.of(named[x], ranges[x], n or least, x) for x in named}
    counts = {name: n or source.count for name, source in sources.items()}
    _check_counts(counts)

    results: dict[str, Score | Evaluation] = {}
    spreads, copiers = {}, []
    hold = all_metrics or interval or n is not None or len(sources) > 1
    for name, source in sources.items():
        one, copies = scorer.measure(source, progress, n or least, hold)
        if copies:
            copiers.append(name)
        features: Any = one.features  # an array, if they are held
        if n is not None:
            rows = np.sort(np.random.default_rng(seed).permutation(len(features))[:n])
            one = one._replace(features=(features := features[rows]), hashes=one.hashes[rows])
        _check_counts(counts := counts | {name: len(one.hashes)})
        score = scorer.fid(source, one, interval, seed)
        results[name] = scorer.evaluate(score, one, k, seed) if all_metrics else score
        if len(sources) > 1:
            spreads[name] = jackknife(ref.mu, ref.sigma, features, seed, one.hashes)

    pairs, gaps = list(combinations(spreads, 2)), []
    for a, b in pairs:  # each pair gets an equal share of the error rate (Bonferroni)
        side, difference, margin = judge(spreads[a], spreads[b], error_rate / len(pairs))
        winner = None if a in copiers or b in copiers else {"A": a, "B": b}.get(side)
        gaps.append(Gap(a, b, difference, margin, winner))
    warnings = scorer.with_shared([x for source in sources.values() for x in source.warnings()])
    doubt(*warnings)
    return Ranking(results, tuple(gaps), error_rate, warnings, tuple(copiers))


def compare(
    a: Images,
    b: Images,
    ref: RefStats,
    value_range: ValueRanges = None,
    *,
    n: int | None = None,
    error_rate: float = 0.05,
    seed: int = 0,
    extractor: ExtractorLike | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Which of two generators has the lower FID: ``"A"``, ``"B"`` or ``"too close to call"``.

    ``a`` and ``b`` are equally many independent samples. Two samples of one generator get a
    winner at most ``error_rate`` of the time. ``value_range`` is one range for both, or one for
    each, such as ``[(-1, 1), None]`` for floats against uint8. The other arguments are those of
    :func:`rank`. If either set copies the reference, the winner is ``"no contest"``.

    Example:
        >>> from labkit import load_mnist, ref_stats
        >>> images, _ = load_mnist("test")
        >>> compare(images[:200], images[200:400] // 2, ref_stats(images[400:600])).winner
        'A'
    """
    options: Any = {"seed": seed, "extractor": extractor, "device": device, "progress": progress}
    table = rank({"A": a, "B": b}, ref, value_range, n=n, error_rate=error_rate, **options)
    (gap,) = table.gaps
    winner = "no contest" if table.copiers else gap.winner or "too close to call"
    scores = table.fid("A"), table.fid("B")
    return Comparison(winner, *scores, gap.difference, gap.margin, error_rate, table.warnings)
