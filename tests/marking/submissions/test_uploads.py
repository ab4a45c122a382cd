import io
import json
import zipfile

import pytest

from labkit.marking.submissions import uploads
from labkit.marking.submissions.students import by_student
from labkit.marking.submissions.uploads import Cell, find_uploads, read_cells

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ["é = 1\n", "b = 2"]}]})
LAB = "02_lab_U0L4.ipynb"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(*(member if isinstance(member, tuple) else (member, NOTEBOOK)))
    return data.getvalue()


def notebooks_by_student(*paths):
    found = by_student(find_uploads(paths, skip=paths[0] / "out"), ["02_lab_U0L4"])
    return {name: sum(file.cells is not None for file in files) for name, files in found.items()}


ROSTER = "submission_7:\n  :submitters:\n  - :name: Ana Li\n    :sid: '007'\n"
LAYOUTS = {
    "canvas": (
        ["liana_101_9001_lab.ipynb", "ngbo_LATE_102_9002_lab-1.IPYNB", "ox_103_9003_lab.pdf"],
        {"liana (101)": 1, "ngbo (102)": 1, "ox (103)": 0},
    ),
    "moodle": (
        [f"Zoë Li_11_assignsubmission_file_/{LAB}", f"Zoë Li_12_assignsubmission_file/{LAB}"],
        {"Zoë Li (11)": 1, "Zoë Li (12)": 1},
    ),
    "blackboard": (
        [
            f"Lab_4_ali_attempt_2025-01-31-09-00-00_{LAB}",
            "Lab_4_ali_attempt_2025-01-31-09-00-00.txt",
            "Lab_4_bo_attempt_2025-01-31-09-00-00_lab.py",
        ],
        {"ali": 1, "bo": 0},
    ),
    "gradescope": (
        [("x/submission_metadata.yml", ROSTER), "x/submission_7/a.ipynb", "x/submission_8/a.ipynb"],
        {"Ana Li (007)": 1, "submission_8": 1},
    ),
    "folders": (
        ["all/ana/hw/lab.ipynb", "all/ana/report.pdf", "all/bo/lab.py", "all/cy.ipynb", "all/di/"],
        {"ana": 1, "bo": 0, "cy": 1, "di": 0},
    ),
    "one notebook among others": (["all/ana.ipynb", "all/bo.pdf"], {"ana": 1, "bo": 0}),
    "two versions": ([f"ana/{LAB}", "ana/02_lab_U0L4 (1).ipynb", f"bo/{LAB}"], {"ana": 2, "bo": 1}),
    "namesakes": (
        ["mon/ana.ipynb", "mon/bo.ipynb", "tue/ana.ipynb", "tue/cy.ipynb.txt"],
        {"mon/ana": 1, "tue/ana": 1, "bo": 1, "cy": 1},
    ),
    "nested zips and clutter": (
        [
            ("ana.zip", zipped([LAB, f"__MACOSX/._{LAB}", f".ipynb_checkpoints/{LAB}"])),
            ("bo.ZIP", b"not a zip"),
            ("cy.zip", zipped([])),
            ".DS_Store",
        ],
        {"ana": 1, "bo": 0, "cy": 0},
    ),
}


@pytest.mark.parametrize("extract", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_student_is_found_in_a_zip_and_in_its_folder(tmp_path, layout, extract):
    members, expected = LAYOUTS[layout]
    path = tmp_path / "export.zip"
    path.write_bytes(zipped(members))
    if extract:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "export")
    assert notebooks_by_student(path) == expected


def test_files_given_one_by_one(tmp_path):
    paths = [tmp_path / name for name in (f"ana/{LAB}", "a/lab.ipynb", "b/lab.ipynb", "c/di.ipynb")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(NOTEBOOK)
    assert notebooks_by_student(*paths, paths[0]) == {"ana": 1, "a/lab": 1, "b/lab": 1, "di": 1}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_unsafe_and_repeated_member_names_are_only_names(tmp_path):
    path = tmp_path / "in" / "export.zip"
    path.parent.mkdir()
    path.write_bytes(zipped(["../ana.ipynb", "bo.ipynb", "bo.ipynb", "..\\cy.ipynb"]))
    assert notebooks_by_student(path) == {"ana": 1, "bo": 2, "cy": 1}
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_limits_are_reported_file_by_file(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_NOTEBOOK_MB", 1)
    deep = zipped([("b.zip", zipped([("c.zip", zipped([LAB]))]))])
    path = tmp_path / "export.zip"
    path.write_bytes(zipped([("big.ipynb", " " * 1_000_001), ("a.zip", deep), "fine.ipynb"]))
    big, nested, fine = find_uploads([path], skip=tmp_path / "out")
    assert "larger than 1 MB" in big.problem and "nested" in nested.problem and fine.cells


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_formats_3_and_4_in_any_json_encoding(encoding):
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": "é = 1\nb = 2"}]}]}
    for text in (NOTEBOOK, json.dumps(old, ensure_ascii=False)):
        assert read_cells(text.encode(encoding)) == [Cell(1, "é = 1\nb = 2")]


@pytest.mark.parametrize("data", [b"", b"[]", b"7", b'{"cells": [3]}', b"%PDF\xff", b"[" * 10**5])
def test_what_is_not_a_notebook_is_a_value_error(data):
    with pytest.raises(ValueError, match="empty|notebook"):
        read_cells(data)
