"""Reading and writing the instructor's spreadsheets."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

MAX_SHEET_MB = 20

Rows = dict[int, list[str]]  # by the number that a spreadsheet shows


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows]:
    """Return a CSV file's header and the rows under it, less empty ones.

    ``is_header`` is given each row in lower case. If none is one, the header is empty.
    """
    if path.stat().st_size > MAX_SHEET_MB * 10**6:
        raise ValueError(f"{path} is larger than {MAX_SHEET_MB} MB.")
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeError:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    try:
        for delimiter in ";\t,":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            rows = {n: row for n, row in enumerate(reader, 1) if "".join(row).strip()}
            for top, header in rows.items():
                if is_header(titles(header)) and (len(header) > 1 or delimiter == ","):
                    # Unlike the reader above, this refuses a quote that swallows later rows.
                    list(csv.reader(io.StringIO(text, newline=""), reader.dialect, strict=True))
                    return header, {n: _fit(path, n, r, header) for n, r in rows.items() if n > top}
    except csv.Error as error:
        raise ValueError(f"{path} is not valid CSV: {error}. Is a quote left open?") from None
    return [], rows


def titles(header: Sequence[str]) -> list[str]:
    """Return a header's cells in lower case, with single spaces."""
    return [" ".join(cell.replace("_", " ").split()).casefold() for cell in header]


def number(text: str) -> float | None:
    """Read ``1.5`` or ``1,5``. ``1,000`` could be either of two numbers, so it gives ``None``."""
    plain = re.fullmatch(r"\d+|\d*\.\d+|\d*,\d\d?", text.strip())
    return float(text.replace(",", ".")) if plain else None


def as_text(value: str) -> str:
    """Put ``'`` before text that a spreadsheet would run as a formula."""
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@＝＋－＠")) else value


def to_csv(rows: Iterable[Sequence[str]], bom: bool = True) -> str:
    """Return rows as CSV. The byte-order mark tells Excel that it is UTF-8."""
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return "\ufeff" * bom + file.getvalue()


def _fit(path: Path, place: int, row: list[str], header: Sequence[str]) -> list[str]:
    if "".join(row[len(header) :]).strip():
        raise ValueError(f"{path}, row {place}: too many cells. Put text with commas in quotes.")
    return (row + [""] * len(header))[: len(header)]
