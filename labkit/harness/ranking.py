"""Several sets side by side: a table in text, HTML, JSON, CSV or LaTeX, or the winner of two."""

from dataclasses import asdict, dataclass
from typing import Any

from labkit.harness.protocol import FORMAT, Evaluation, Protocol, Report, Score, warning_rows
from labkit.sheets import to_csv

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"∞": r"$_\infty$", "×": r"$\times$", "≤": r"$\le$", "[": "{[}", "*": "{*}"}
)


def as_dict(result: Score | Evaluation) -> dict[str, Any]:
    """One set's result as ``labkit fid --json`` prints it, with the FID at the top level."""
    return (result.fid.to_dict() if isinstance(result, Evaluation) else {}) | result.to_dict()


@dataclass(frozen=True)
class Gap:
    """The FID of the set ``a`` minus that of ``b``, and the ``margin`` that chance could explain.

    ``winner`` is the name of the better set, or None if they are too close to call or either
    copies the reference.
    """

    a: str
    b: str
    difference: float
    margin: float
    winner: str | None


@dataclass(frozen=True, repr=False)
class Ranking(Report):
    """What :func:`rank` returns. ``table[name]`` is one set's ``Score`` or ``Evaluation``.

    Attributes:
        results: Those results by name, in the order given.
        gaps: The difference in FID for each pair of sets.
        error_rate: How often, at most, any pair has a winner by chance alone.
        warnings: Why the table may mislead. Those about one set begin with its name.
        copiers: The sets that copy the reference. They beat no set, and no set beats them.
    """

    EXAMPLE = "one score, such as .fid(name)"

    results: dict[str, Score | Evaluation]
    gaps: tuple[Gap, ...]
    error_rate: float
    warnings: tuple[str, ...] = ()
    copiers: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Score | Evaluation:
        return self.results[name]

    @property
    def protocol(self) -> Protocol:
        """The protocol that all the sets share."""
        return next(iter(self.results.values())).protocol

    def _scores(self, name: str) -> list[Score]:
        return result.scores() if isinstance(result := self[name], Evaluation) else [result]

    def fid(self, name: str) -> Score:
        """The FID of the set ``name``."""
        return self._scores(name)[0]

    def beats(self, name: str) -> list[str]:
        """The sets whose FID is higher than that of ``name``, beyond chance."""
        self.fid(name)  # raises KeyError for an unknown name
        return [gap.b if gap.a == name else gap.a for gap in self.gaps if gap.winner == name]

    def _table(self) -> list[list[str]]:
        """The table for people to read: a heading, then a row for each set."""
        names, rows = list(self.results), []
        for number, name in enumerate(names, 1):
            row = {"#": str(number), "set": f"{name} (!)" if self[name].warnings else name}
            for score in self._scores(name):
                row[score.metric] = f"{score.value:#.4g}".removesuffix(".")
                if score.metric == "FID" and self.gaps:
                    beaten = ", ".join(str(names.index(x) + 1) for x in self.beats(name))
                    row["beats"] = "no place: copies" if name in self.copiers else beaten or "-"
                if score.interval is not None:
                    row["FID∞"] = f"{score.infinity:#.4g}".removesuffix(".")
                    row["95% interval"] = "{:.4g} to {:.4g}".format(*score.interval)
            rows.append(row)
        return [list(rows[0]), *(list(row.values()) for row in rows)]

    def rows(self) -> list[tuple[str, str]]:
        """The notes under the table."""
        first, notes = next(iter(self.results)), []
        if self.gaps:
            rate = f"error rate {100 * self.error_rate:g}% for the whole table"
            notes.append(("beats", f"the sets whose FID is higher beyond chance ({rate})"))
        metrics: dict[str, list[str]] = {}
        for score in self._scores(first)[1:]:
            metrics.setdefault(score.protocol.settings, []).append(score.metric)
        notes += [("settings", f"{', '.join(names)}: {text}") for text, names in metrics.items()]
        if expected := getattr(self[first], "expected_authenticity", None):
            notes.append(
                ("authenticity", f"new real images get {expected:.3f}; memorisation lowers it")
            )
        return notes + self.protocol.rows() + warning_rows(self.warnings)

    def __repr__(self) -> str:
        cells = self._table()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(
                x.ljust(widths[i]) if i == 1 else x.rjust(widths[i]) for i, x in enumerate(row)
            )
            for row in cells
        ]
        return "\n".join([*lines, "", super().__repr__()])

    def to_dict(self) -> dict[str, Any]:
        """Plain data. Each of ``sets`` is one set's own result, with its name and ``beats``."""
        return {
            "format": FORMAT,
            "protocol": asdict(self.protocol),
            "sets": [
                {"name": name, "beats": self.beats(name)} | as_dict(result)
                for name, result in self.results.items()
            ],
            "gaps": [asdict(gap) for gap in self.gaps],
            "copiers": self.copiers,
            "error_rate": self.error_rate,
            "warnings": self.warnings,
        }

    def to_csv(self) -> str:
        """CSV text, with no rounding. ``low`` and ``high`` bound ``fid_infinity``."""
        records = []
        for name, result in self.results.items():
            record: dict[str, Any] = {"set": name}
            for score in self._scores(name):
                record[column := score.metric.lower()] = score.value
                if score.std is not None:
                    record[f"{column}_std"] = score.std
                if score.interval is not None:
                    low, high = score.interval
                    record |= {"fid_infinity": score.infinity, "low": low, "high": high}
            if isinstance(result, Evaluation):
                record["expected_authenticity"] = result.expected_authenticity
            record |= {"beats": "; ".join(self.beats(name)), "error_rate": self.error_rate}
            settings = (f"{x.metric}: {x.protocol.settings}" for x in self._scores(name)[1:])
            record |= asdict(self.protocol) | {"settings": "; ".join(settings)}
            del record["probe"]
            record |= {"warnings": " | ".join(result.warnings), "copies": name in self.copiers}
            records.append(record)
        return to_csv([list(records[0]), *(list(x.values()) for x in records)], bom=False)

    def to_latex(self) -> str:
        """A ``tabular`` with its notes under it, which needs no LaTeX package."""
        cells = [[cell.translate(_LATEX) for cell in row] for row in self._table()]
        heading, *rows = (" & ".join(row) + r" \\" for row in cells)
        begin = rf"\begin{{tabular}}{{rl{'r' * (len(cells[0]) - 2)}}}"
        notes = (f"{label}: {text}.".translate(_LATEX) for label, text in self.rows())
        lines = [begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join([*lines, r"\par{\footnotesize", *notes, r"\par}", ""])


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """Which of two generators is closer to the reference.

    Attributes:
        winner: ``"A"``, ``"B"``, ``"too close to call"``, or ``"no contest"`` if a set copies
            the reference.
        a: The first generator's FID.
        b: The second generator's FID.
        difference: ``a - b``.
        margin: How large a difference chance alone could make.
        error_rate: The most often that a winner is named when both sets are from one generator.
        warnings: Why the verdict may mislead. Those about one side begin with its letter.
    """

    EXAMPLE = "one of .a, .b and .difference"

    winner: str
    a: Score
    b: Score
    difference: float
    margin: float
    error_rate: float
    warnings: tuple[str, ...] = ()

    @property
    def protocol(self) -> Protocol:
        """The protocol that both scores share."""
        return self.a.protocol

    def rows(self) -> list[tuple[str, str]]:
        caveat = ", but see the warnings" if self.warnings else ""
        return [
            ("winner", f"{self.winner} (error rate {100 * self.error_rate:g}%){caveat}"),
            ("FID of A", f"{self.a:.5g}"),
            ("FID of B", f"{self.b:.5g}"),
            ("A − B", f"{self.difference:.4g} ± {self.margin:.3g}"),
            *self.protocol.rows(),
            *warning_rows(self.warnings),
        ]
