"""Scores that record how they were measured. Comparing two measured differently is an error."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import jinja2

FORMAT = 1  # of the JSON
UNKNOWN = "unknown"
PROBE_TOLERANCE = 1e-4  # how far another device's rounding may move a probe
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("labkit.harness"), autoescape=True)


class ProtocolMismatch(ValueError):
    """Two results were measured in different ways, so comparing them would mean nothing."""


@dataclass(frozen=True, repr=False)
class Protocol:
    """Everything but the generator that a score depends on.

    Attributes:
        extractor: The feature network's name.
        weights: The SHA-256 of its weights.
        preprocessing: How an image becomes the network's input.
        n_reference: How many reference images; None for another tool's statistics.
        n_generated: How many images were scored.
        reference: A fingerprint of the reference images, whatever their order or file format.
        settings: The metric's own parameters, if it has any.
        probe: For your own extractor, an image shape ``(C, H, W)`` and then a summary of the
            features of fixed images of that shape. It tells apart modules with equal weights.
    """

    extractor: str
    weights: str
    preprocessing: str
    n_reference: int | None = None
    n_generated: int | None = None
    reference: str = UNKNOWN
    settings: str = ""
    probe: tuple[float, ...] = ()

    def require(self, other: "Protocol", *names: str) -> None:
        """Raise ``ProtocolMismatch`` unless the probes and fields ``names`` (or all) agree."""
        ours, theirs = asdict(self), asdict(other)
        differences = [
            f"{name} ({ours[name]} against {theirs[name]})"
            for name in names or ours
            if name != "probe" and ours[name] != theirs[name]
        ]
        if not differences and self.probe and self.probe[:3] == other.probe[:3]:
            a, b = self.probe[3:], other.probe[3:]
            if math.dist(a, b) > PROBE_TOLERANCE * math.hypot(*a):
                differences = ["probe (equal weights, but other features for the same images)"]
        if differences:
            raise ProtocolMismatch(
                f"The protocols differ in {'; '.join(differences)}. Measure both with the same "
                "extractor, the same reference and the same sample count."
            )

    def rows(self) -> list[tuple[str, str]]:
        """The protocol as labelled lines for people to read."""
        reference = f"{UNKNOWN} protocol: statistics from another tool"
        if self.n_reference is not None:
            reference = f"{self.n_reference:,} images, fingerprint {self.reference[:12]}"
        rows = [
            ("extractor", f"{self.extractor}, weights {self.weights[:12]}"),
            ("preprocessing", self.preprocessing),
            ("reference", reference),
            ("generated", f"{self.n_generated:,} images" if self.n_generated else ""),
            ("settings", self.settings),
        ]
        if self.extractor in ("dinov2", "dinov2-base", "dinov2-giant"):
            rows.append(("note", "not comparable with published FD-DINOv2: that is dinov2-large"))
        return [row for row in rows if row[1]]

    def __repr__(self) -> str:
        return "; ".join(f"{label}: {text}" for label, text in self.rows())


def cause(warning: str) -> str:
    """A warning's first sentence, which names its cause."""
    return warning.split(". ")[0].removesuffix(".")


def warning_rows(warnings: Iterable[str]) -> list[tuple[str, str]]:
    """A table row for each warning, so that a score is never shown without them."""
    return [("warning", cause(warning)) for warning in warnings]


class Report:
    """A result that shows as a small table, in a terminal or a notebook, and turns into JSON."""

    EXAMPLE = "one of its fields"  # what to print, for someone who formats it as a number

    def rows(self) -> list[tuple[str, str]]:
        """The table's lines: a label and a text each."""
        raise NotImplementedError

    def to_dict(self: Any) -> dict[str, Any]:
        """The result as plain data, with the ``format`` version of its layout."""
        return {"format": FORMAT, **asdict(self)}

    def to_json(self) -> str:
        """The result as JSON text."""
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return "\n".join(f"{label:<14} {text}" for label, text in self.rows())

    def __format__(self, spec: str) -> str:
        if spec:
            name = type(self).__name__
            raise TypeError(f"This {name} is not one number. Print it whole, or {self.EXAMPLE}.")
        return str(self)

    def _repr_html_(self) -> str:
        return _TEMPLATES.get_template("result.html").render(table=self._table(), rows=self.rows())

    def _table(self) -> list[list[str]]:
        """A heading and rows of cells to show first, if there are any."""
        return []


@dataclass(frozen=True, repr=False)
class Score(Report):
    """One metric's ``value``, with its ``protocol``.

    ``<``, ``>`` and ``-`` work between scores of one metric and protocol, and otherwise raise
    ``ProtocolMismatch``.

    Attributes:
        std: The spread over KID's subsets or the Inception Score's splits.
        infinity: FID∞, the estimate without the bias of a finite generated set, if asked for.
        interval: The 95% interval of FID∞. It often lies wholly below ``value``, which is biased.
        warnings: Why the number may mislead, and what to do; empty if nothing was noticed.
    """

    metric: str
    value: float
    protocol: Protocol
    std: float | None = None
    infinity: float | None = None
    interval: tuple[float, float] | None = None
    warnings: tuple[str, ...] = ()

    def headline(self) -> list[tuple[str, str]]:
        """The lines of the table that hold the numbers."""
        spread = "" if self.std is None else f" ± {self.std:.2g}"
        rows = [(self.metric, f"{self.value:.5g}{spread}")]
        if self.interval is not None:
            low, high = self.interval
            rows.append(("FID∞", f"{self.infinity:.4g}, 95% interval {low:.4g} to {high:.4g}"))
        return rows

    def rows(self) -> list[tuple[str, str]]:
        return self.headline() + self.protocol.rows() + warning_rows(self.warnings)

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __sub__(self, other: "Score") -> float:
        if not isinstance(other, Score):
            raise TypeError("A score compares only with a score. For the bare number, use .value.")
        if self.metric != other.metric:
            raise ProtocolMismatch(f"The metric differs: {self.metric} against {other.metric}.")
        self.protocol.require(other.protocol)
        return self.value - other.value

    def __lt__(self, other: "Score") -> bool:
        return self - other < 0

    def __le__(self, other: "Score") -> bool:
        return self - other <= 0

    def __gt__(self, other: "Score") -> bool:
        return self - other > 0

    def __ge__(self, other: "Score") -> bool:
        return self - other >= 0


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    """A ``Score`` for every metric. ``inception_score`` is None if the extractor has no classes.

    Attributes:
        authenticity: The measure of memorisation; see :func:`labkit.metrics.authenticity`.
        expected_authenticity: What new real images would get. Copies score lower.
        warnings: Why the numbers may mislead. Each score holds them too.
    """

    EXAMPLE = "one score, such as .fid or .kid"

    fid: Score
    kid: Score
    inception_score: Score | None
    precision: Score
    recall: Score
    density: Score
    coverage: Score
    authenticity: Score | None = None
    expected_authenticity: float | None = None
    warnings: tuple[str, ...] = ()

    @property
    def protocol(self) -> Protocol:
        """The protocol of the pass over the images. Each score adds its own settings."""
        return self.fid.protocol

    def scores(self) -> list[Score]:
        """Every score that is not None, FID first."""
        return [value for value in vars(self).values() if isinstance(value, Score)]

    def rows(self) -> list[tuple[str, str]]:
        rows = [
            (label, f"{text} ({score.protocol.settings})" if score.protocol.settings else text)
            for score in self.scores()
            for label, text in score.headline()
        ]
        if self.expected_authenticity is not None:
            usual = f"new real images get {self.expected_authenticity:.3f}"
            rows.append(("", f"{usual}; memorisation lowers it"))
        return rows + self.protocol.rows() + warning_rows(self.warnings)
