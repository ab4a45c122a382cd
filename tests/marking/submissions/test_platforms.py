from datetime import datetime

import pytest

from labkit.course.cells import Notebook
from labkit.marking.submissions.platforms import identify, own_name
from labkit.marking.submissions.students import by_student
from labkit.marking.submissions.uploads import Upload

LAB, CLASS = "02_lab_U0L4", "CS_229_2026_S1-Lab-77"
ATTEMPT = "_attempt_2025-01-31-09-00-00_lab.ipynb"


def batch(*paths):
    """Uploads at ``paths``, whose first parts are what the instructor gave."""
    notebooks = [Notebook([]) if "ipynb" in path else None for path in paths]
    return [
        Upload(("/", "home", *p.split("/")), 3, notebook=n)
        for p, n in zip(paths, notebooks, strict=True)
    ]


@pytest.mark.parametrize(
    ("paths", "platform", "students"),
    [
        ([f"{CLASS}/ana.ipynb", f"{CLASS}/bo.ipynb"], "folders", ["ana", "bo"]),
        ([f"in/{CLASS}.zip/ana.ipynb", f"in/{CLASS}.zip/bo.ipynb"], "folders", ["ana", "bo"]),
        ([f"{CLASS}.zip/Al_1_assignsubmission_file/a.ipynb"], "moodle", ["Al (1)"]),
        ([f"{CLASS}.zip/al_101_9001_a.ipynb", "late/bo.ipynb"], "canvas", ["al (101)", "bo"]),
        (
            [f"in/Lab_a_smith{ATTEMPT}", f"in/Lab_j_smith{ATTEMPT}"],
            "blackboard",
            ["a_smith", "j_smith"],
        ),
        (
            ["in/lab_4_2025_ana.ipynb", "in/lab_4_2025_bo.ipynb"],
            "folders",
            ["lab_4_2025_ana", "lab_4_2025_bo"],
        ),
        (
            ["in/lab_4_7001_a.ipynb", "in/lab_4_7002_b.ipynb"],
            "folders",
            ["lab_4_7001_a", "lab_4_7002_b"],
        ),
        (
            ["in/team_1_105_9005_a.ipynb", "in/LATE_anon_aB3xZ_9007_a.ipynb", "in/cy_103_link.html"]
            + [f"in/di_LATE_104_9004_{LAB}.ipynb", "in/ed_106_9006_20251234_a.ipynb"],
            "canvas",
            ["anon_aB3xZ", "cy (103)", "di (104)", "ed (106)", "team_1 (105)"],
        ),
        (
            [
                f"in/{n}-46025 - Al Li - Jan {day}, 2025 900 AM/a.ipynb"
                for n, day in ("71", "72", "81")
            ],
            "brightspace",
            ["Al Li (7)", "Al Li (8)"],
        ),
        ([f"in/{LAB}.ipynb", f"in/{LAB}(1).ipynb"], "folders", [LAB, f"{LAB}(1)"]),
        (
            [f"late/{LAB}.ipynb", f"late/{LAB}(1).ipynb", "al/x.ipynb"],
            "folders",
            [LAB, f"{LAB}(1)", "al"],
        ),
        (
            [f"in/al/Copy_of_{LAB}.ipynb", f"in/al/{LAB}.ipynb", "in/bo.ipynb"],
            "folders",
            ["al", "bo"],
        ),
        ([f"in/{who}/submission_1/lab.ipynb" for who in ("al", "bo")], "folders", ["al", "bo"]),
        (
            ["in/al_1_9001_a.ipynb", "in/bo_2_9001_a.ipynb"],
            "canvas",
            ["al (1)", "bo (2)"],
        ),  # a team
        ([f"al/Copy_of_{LAB}.ipynb"], "folders", ["al"]),
    ],
)
def test_the_platform_and_its_students(paths, platform, students):
    found, senders = identify(uploads := batch(*paths))
    assert (found, list(by_student(uploads, [LAB], senders))) == (platform, students)


def labels(*args, **options):
    return [sender.label for sender in identify(*args, **options)[1].values()]


def test_the_platform_can_be_overridden():
    uploads = batch("in/al_101_9001_a.ipynb", "in/al_101_9002_b.ipynb")
    assert labels(uploads) == [] and labels(uploads, "canvas") == ["al (101)"] * 2
    assert labels(uploads[:1], "folders") == []
    with pytest.raises(ValueError, match="canvas, .*folders"):
        identify(uploads, "canvass")


def test_known_ids_settle_an_ambiguous_name():
    def fit(*ids):
        return lambda sender: (sender.id or sender.name) in ids

    uploads = batch("in/al_12_9001_2025_a.ipynb")
    assert labels(uploads, fit=fit("12")) == ["al (12)"]
    assert labels(uploads, fit=fit("12", "9001")) == []
    uploads = batch(f"in/Lab_a_li{ATTEMPT}", f"in/Lab_a_ng{ATTEMPT}")
    assert labels(uploads, fit=fit("a_li", "a_ng", "li")) == ["a_li", "a_ng"]


@pytest.mark.parametrize(
    ("name", "when"),
    [
        (f"Lab_al{ATTEMPT}", datetime(2025, 1, 31, 9)),
        ("7-4 - Al - Jan 31, 2025 105 PM - lab.ipynb", datetime(2025, 1, 31, 13, 5)),
        ("7-4 - Al - 31 January, 2025 12_05 AM - lab.ipynb", datetime(2025, 1, 31, 0, 5)),
        ("Al_1_assignsubmission_file_lab.ipynb", None),
    ],
)
def test_the_time_and_the_students_own_name_for_the_file(name, when):
    (sender,) = identify(batch(f"in/{name}"))[1].values()
    assert (sender.when, own_name(name)) == (when, "lab.ipynb")
