import csv
import io

import openpyxl
import pytest

from labkit.sheets import read_sheet, to_csv


def has_name(row):
    return "name" in row


def workbook(path, *sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    row = ["=1+1", " @a", "-a", "＋1", "-", "-1.5", -2.5, 0.1 + 0.2, None, "a\rb"]
    (read,) = csv.reader(io.StringIO(to_csv([row], bom=False), newline=""))
    assert read == [
        "'=1+1",
        "' @a",
        "'-a",
        "'＋1",
        "-",
        "-1.5",
        "-2.5",
        repr(0.1 + 0.2),
        "",
        "a\rb",
    ]
    assert to_csv([["a", 1], ["a;=1", 1]]) == '\ufeffa,1\n"a;=1",1\n'


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    rows = [["My class"], [], ["Name", "id", "points"], ["Zoë", 20250001234, 1.5], ["Bo", "007"]]
    (tmp_path / "a.csv").write_text(to_csv(rows), "utf-8")
    expected = ["Name", "id", "points"], {4: ["Zoë", "20250001234", "1.5"], 5: ["Bo", "007", ""]}
    assert read_sheet(tmp_path / "a.csv", has_name) == expected
    assert read_sheet(workbook(tmp_path / "a.XLSX", rows), has_name) == expected


def test_a_percentage_is_not_read_as_its_fraction(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", [["name"], [0.5]]))
    book.worksheets[1]["A2"].number_format = "0%"
    book.save(path)
    assert read_sheet(path, has_name)[1] == {2: ["50%"]}


def test_an_id_keeps_the_leading_zeros_that_excel_shows(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", [["name"], [123], [1.5]]))
    book.worksheets[1]["A2"].number_format = book.worksheets[1]["A3"].number_format = "00000"
    book.save(path)
    assert read_sheet(path, has_name)[1] == {2: ["00123"], 3: ["1.5"]}


def test_a_workbook_that_is_damaged_or_ambiguous_is_refused(tmp_path):
    with pytest.raises(ValueError, match="several sheets"):
        read_sheet(workbook(tmp_path / "a.xlsx", [["name"]], [["name"]]), has_name)
    (tmp_path / "a.xlsx").write_text("name\nAna\n")
    with pytest.raises(ValueError, match="cannot be read as an Excel workbook"):
        read_sheet(tmp_path / "a.xlsx", has_name)
