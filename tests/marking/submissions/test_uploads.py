import io
import json
import shutil
import sys
import zipfile

import pytest

from labkit.course.cells import read_notebook
from labkit.marking.submissions import uploads
from labkit.marking.submissions.batch import read_batch
from labkit.marking.submissions.uploads import find_uploads

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ["é = 1\n", "b = 2"]}]})
LAB = "02_lab_U0L4.ipynb"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(*(member if isinstance(member, tuple) else (member, NOTEBOOK)))
    return data.getvalue()


def notebooks_by_student(*paths):
    found = read_batch(paths, ["02_lab_U0L4"]).submissions
    return {one.student: sum(file.notebook is not None for file in one.files) for one in found}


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


def test_names_that_are_not_utf_8_lose_nobody(tmp_path):
    inner = zipped(["é.ipynb"]).replace("é".encode(), b"\xe9\xe9")
    data = zipped(["zoé.ipynb", "zoë.ipynb", ("bo.zip", inner)])
    (tmp_path / "in.zip").write_bytes(data.replace("zoé".encode(), b"zo\x82\x82"))
    assert notebooks_by_student(tmp_path / "in.zip") == {"zoéé": 1, "zoë": 1, "bo": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_on_disk_that_is_not_utf_8_can_be_printed(tmp_path):
    (tmp_path / "zo\udce9.ipynb").write_text(NOTEBOOK)
    (one,) = read_batch([tmp_path], []).submissions
    assert one.student == r"zo\xe9" and one.files[0].label.endswith(r"/zo\xe9.ipynb")
    (tmp_path / "zo\udce9.ipynb").rename(tmp_path / "zo\udce9_101_9001_lab.ipynb")
    assert notebooks_by_student(tmp_path) == {r"zo\xe9 (101)": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names ignore the locale")
@pytest.mark.parametrize(
    ("member", "roster", "student"),
    [
        ("zoë.ipynb", "", "zoë"),
        ("s1001.ipynb", "name,id\nZoë,s1001", "Zoë (s1001)"),
        ("Zoë_s1001.ipynb", "id\ns1001", "s1001"),
    ],
)
@pytest.mark.parametrize("given", ["in", "in.zip"])
def test_an_ascii_locale_reads_any_name(tmp_path, in_ascii, given, member, roster, student):
    (tmp_path / "in.zip").write_bytes(zipped([member]))
    shutil.unpack_archive(tmp_path / "in.zip", tmp_path / "in")
    (tmp_path / "roster.csv").write_text(roster, "utf-8")
    script = (
        "from pathlib import Path\n"
        "from labkit.marking.submissions.batch import Roster, read_batch\n"
        f"roster = Roster(Path('roster.csv')) if {bool(roster)} else None\n"
        f"(one,) = read_batch([Path({given!r})], [], roster=roster).submissions\n"
        "print(ascii(one.student))"
    )
    assert in_ascii("-c", script) == ascii(student)


def test_limits_are_reported_file_by_file(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_NOTEBOOK_MB", 1)
    deep = zipped([("b.zip", zipped([("c.zip", zipped([LAB]))]))])
    path = tmp_path / "export.zip"
    path.write_bytes(zipped([("big.ipynb", " " * 1_000_001), ("a.zip", deep), "fine.ipynb"]))
    big, nested, fine = find_uploads([path])
    assert "larger than 1 MB" in big.problem and "nested" in nested.problem and fine.notebook


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_formats_3_and_4_in_any_json_encoding(encoding):
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": "é = 1\nb = 2"}]}]}
    for text in (NOTEBOOK, json.dumps(old, ensure_ascii=False)):
        assert [cell.source for cell in read_notebook(text.encode(encoding)).code] == [
            "é = 1\nb = 2"
        ]


@pytest.mark.parametrize("data", [b"", b"[]", b"7", b'{"cells": [3]}', b"%PDF\xff", b"[" * 10**5])
def test_what_is_not_a_notebook_is_a_value_error(data):
    with pytest.raises(ValueError, match="empty|notebook"):
        read_notebook(data)
