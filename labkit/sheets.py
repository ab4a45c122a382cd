"""Reading and writing spreadsheets."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

MAX_SHEET_MB = 20

Rows = dict[int, list[str]]  # by the number that a spreadsheet shows


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows]:
    """Return the header of a CSV or ``.xlsx`` file, and the rows under it that are not empty.

    ``is_header`` is given the :func:`titles` of each row. If no row is one, the header is empty.
    """
    if path.stat().st_size > MAX_SHEET_MB * 10**6:
        raise ValueError(f"{path} is larger than {MAX_SHEET_MB} MB.")
    is_excel = path.suffix.lower() == ".xlsx"
    table = _read_excel(path) if is_excel else _read_csv(path, is_header)
    rows = {place: row for place, row in enumerate(table, 1) if "".join(row).strip()}
    for top, header in rows.items():
        if is_header(titles(header)):
            return header, {n: _fit(path, n, row, header) for n, row in rows.items() if n > top}
    return [], rows


def titles(header: Sequence[str]) -> list[str]:
    """Return a header's cells in lower case, with single spaces."""
    return [" ".join(cell.replace("_", " ").split()).casefold() for cell in header]


def number(text: str) -> float | None:
    """Read ``1.5`` or ``1,5``. ``1,000`` could be either of two numbers, so it gives ``None``."""
    plain = re.fullmatch(r"\d+|\d*\.\d+|\d*,\d\d?", text.strip())
    return float(text.replace(",", ".")) if plain else None


def to_csv(rows: Iterable[Iterable[object]], bom: bool = True) -> str:
    """Return rows as CSV, in which no text can run as a formula. ``None`` is an empty cell.

    The byte-order mark tells Excel that a file is UTF-8. Leave it out of text that is printed.
    """
    file = io.StringIO()
    file.write("\ufeff" if bom else "")
    for row in rows:
        cells = [as_text(cell) if isinstance(cell, str) else cell for cell in row]
        # Some spreadsheets also start a cell at these, unless they stand in quotes.
        splits = any(re.search(r"[;\t\r]", str(cell)) for cell in cells)
        quoting = csv.QUOTE_NONNUMERIC if splits else csv.QUOTE_MINIMAL
        csv.writer(file, quoting=quoting, lineterminator="\n").writerow(cells)  # type: ignore[arg-type]
    return file.getvalue()


def as_text(text: str) -> str:
    """Put ``'`` before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if is_formula and not re.fullmatch(r"-[\d.,]*", text) else text


def _read_csv(path: Path, is_header: Callable[[list[str]], bool]) -> list[list[str]]:
    """Split at semicolons or tabs if that gives a header of several cells, or else at commas."""

    def split(delimiter: str, strict: bool) -> list[list[str]]:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict))

    try:
        text = path.read_bytes().decode("utf-8-sig")
        for delimiter in ";\t":
            if any(len(row) > 1 and is_header(titles(row)) for row in split(delimiter, False)):
                return split(delimiter, True)
        return split(",", True)
    except UnicodeError:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from None
    except csv.Error as error:
        raise ValueError(f"{path} is not valid CSV: {error}. Is a quote left open?") from None


def _read_excel(path: Path) -> list[list[str]]:
    """Return the cells of a workbook's one filled sheet, as text."""
    import openpyxl  # it is slow to import

    def text(value: object, style: str) -> str:
        if isinstance(value, int) and re.fullmatch("0+", style):  # an ID such as 00123
            return str(value).zfill(len(style))
        if isinstance(value, int | float):
            return f"{value:.0%}" if "%" in style else f"{value:.15g}"
        return "" if value is None else str(value)

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_MB * 10**6:
                raise ValueError(f"it unpacks to over {MAX_SHEET_MB} MB")
        tables = {}
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some programs state a wrong size
                table = [[text(c.value, c.number_format or "") for c in row] for row in sheet.rows]
                if any(map(any, table)):
                    tables[sheet.title] = table
    except Exception as error:  # openpyxl, zipfile and the XML parser each raise their own kinds
        raise ValueError(f"{path} cannot be read as an Excel workbook: {error}.") from None
    if len(tables) > 1:
        raise ValueError(f"{path} has several sheets: {', '.join(tables)}. Keep only one.")
    return next(iter(tables.values()), [])


def _fit(path: Path, place: int, row: list[str], header: Sequence[str]) -> list[str]:
    if "".join(row[len(header) :]).strip():
        raise ValueError(
            f"{path}, row {place}: too many cells. Give each column a title, and in a CSV file put "
            "text with commas in quotes."
        )
    return (row + [""] * len(header))[: len(header)]
