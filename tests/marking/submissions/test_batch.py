import json
import zipfile

import pytest

from labkit.marking.reports.gradebook import gradebook
from labkit.marking.submissions.batch import read_batch
from labkit.marking.submissions.roster import Roster

CANVAS = """Student,ID,SIS Login ID,Section,Notes,Quiz (7),Lab (8),Final Score
,,,,,Manual Posting,,
    Points Possible,,,,,5.00,20.00,(read only)
"Li, Ana",101,ali,A,-x,3,,
"Ng, Bo",102,bng,A,,,,
"Ox, Cy",103,cox,A,,,,
"""
MOODLE = """\
\ufeffIdentifier,Full name,Status,Grade,Maximum Grade,Last modified (grade),Feedback comments
Participant 11,Ana Li,Submitted for grading - 2 hours late,,"100,00",-,Old words
Participant 12,Ana Li,Submitted for grading,"40,00","100,00",Monday,
Participant 13,=Bo Ng,No submission,,"100,00",-,
"""
TEAMS = """Identifier,Full name,Status,Group,Grade,Maximum Grade
Participant 11,Ana Li,Submitted for grading,R&D_1,,10
Participant 12,Bo Ng,Submitted for grading,R&D_1,,10
Participant 13,Cy Ox,No submission,Two,,10
Participant 14,Di Po,No submission,Default group,,10
"""
PLAIN = "name,id\nAna Li,s1001\nAna Li,s1002\nBo Ng,4\nCy Ox,s1004\nAnn Ali,s1005\n"


@pytest.fixture
def roster(tmp_path):
    def write(text, column=None):
        (tmp_path / "roster.csv").write_bytes(text.encode())
        return Roster(tmp_path / "roster.csv", column or ("lab" if "Lab (8)" in text else None))

    return write


@pytest.fixture
def read(tmp_path, roster):
    """Read a zip of notebooks with these names. Those that start ``extra/`` are in a second zip."""

    def read(sheet, *names, content=lambda name: name, **options):
        paths = set()
        for path in tmp_path.glob("*.zip"):
            path.unlink()
        for name in names:
            paths.add(path := tmp_path / ("extra.zip" if name.startswith("extra/") else "in.zip"))
            with zipfile.ZipFile(path, "a") as archive:
                text = json.dumps({"cells": [{"source": content(name)}]})
                archive.writestr(f"{name.removeprefix('extra/')}.ipynb", text)
        batch = read_batch(sorted(paths), ["lab"], roster=sheet and roster(sheet), **options)
        return {submission.student: submission for submission in batch.submissions}

    return read


def owned(found):
    return {name: len(one.files) for name, one in found.items() if one.files and one.people}


def withheld(found):
    return [name for name, one in found.items() if one.withheld]


def test_a_folder_with_a_students_name_is_theirs_whatever_its_notebooks_are_called(read):
    found = read(PLAIN, "Cy Ox/final", "Cy Ox/old/draft", "s1002/a", "s1002/b", "4/x", "4/y")
    assert owned(found) == {"Ana Li (s1002)": 2, "Cy Ox (s1004)": 2}  # 4 may be a section
    assert owned(read(PLAIN, "Cy Ox/final", "Cy Ox/Bo Ng", "s1002")) == {"Ana Li (s1002)": 1}


def test_nobody_gets_0_while_a_file_has_no_owner(read):
    names = ["liana_101_9001_lab", "extra/final"]
    found = read(CANVAS, *names)
    stray = found["final (not on the roster)"]
    assert stray.question == "Whose is 'extra.zip/final.ipynb'? It fits nobody on the roster."
    assert withheld(found) == ["Ng, Bo (102)", "Ox, Cy (103)"]

    found = read(CANVAS, *names, owners={stray.key: ["bng"]})
    assert owned(found) == {"Li, Ana (101)": 1, "Ng, Bo (102)": 1} and not withheld(found)
    assert len(found := read(CANVAS, *names, owners={stray.key: []})) == 3 and not withheld(found)
    found = read(CANVAS, *names, owners={stray.key: ["102"]}, content=lambda name: "other work")
    assert list(owned(found)) == ["Li, Ana (101)"]
    with pytest.raises(ValueError, match="'104' was named as a file's owner"):
        read(CANVAS, *names, owners={stray.key: ["104"]})


def test_a_file_that_names_nobody_can_be_given_a_name_with_no_roster(read):
    unnamed = read(None, "lab", "ana")["in"]
    assert unnamed.question == "Whose is 'in.zip/lab.ipynb'? Its name does not say."
    found = read(None, "lab", "ana", owners={unnamed.key: ["Bo"]})
    assert {name: one.question for name, one in found.items()} == {"ana": "", "Bo": ""}


def test_a_copy_under_its_owners_id_settles_a_stray(read):
    found = read(PLAIN, "final", "extra/s1004", content=lambda name: "the same")
    assert owned(found) == {"Cy Ox (s1004)": 1} and not withheld(found)
    assert withheld(read(PLAIN, "final", "s1004", content=lambda name: "the same"))


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("lab_s1002", "Ana Li (s1002)"),
        ("Ng, Bo", "Bo Ng (4)"),
        ("OXCY", "Cy Ox (s1004)"),
        ("Ana Li/s1001", "Ana Li (s1001)"),
        ("ana_li", None),  # there are two
        ("lab_4", None),
        ("Anna Li", None),
        ("Bo Ng lab s1001", None),
        ("s1001_s1002", None),
        ("4/Cy Ox", None),
    ],
)
def test_a_plain_name_is_matched_only_if_it_is_certain(read, name, owner):
    assert set(owned(read(PLAIN, name, "s1005"))) - {"Ann Ali (s1005)"} == {owner} - {None}


def test_two_that_fit_one_student_withhold_even_their_mark(read):
    found = read(CANVAS, "oxcy_103_9003_lab", "liana_101_9001_lab", "extra/cy ox", "extra/cox")
    assert found["Ox, Cy (103)"].withheld.endswith("may be theirs.")
    assert not found["Li, Ana (101)"].withheld


def test_a_platforms_number_means_nothing_on_another_list(read):
    found = read(PLAIN, "guest_4_9001_lab", "oxcy_7_9002_lab")
    assert owned(found) == {"Cy Ox (s1004)": 1}


def test_a_name_like_canvass_outside_its_download_is_asked_about(read):
    found = read(CANVAS, "liana_101_9001_a", "oxcy_103_9003_a", "extra/lab_102_2025_di")
    assert list(owned(found)) == ["Li, Ana (101)", "Ox, Cy (103)"]


def test_combining_marks_are_part_of_a_name(read):
    sheet = CANVAS.replace("Li, Ana", "İlhan, Işık").replace("Ng, Bo", "ศรีสุข, ก่อน")
    found = read(sheet, f"{'İlhanIşık'.lower()}_101_9001_lab", "ศรีสุขก่อน_102_9002_lab")
    assert len(owned(found)) == 2 and not any(one.question for one in found.values())
    assert owned(read("name\nก่อน\nก้อน\n", "ก้อน")) == {"ก้อน": 1}


def test_a_canvas_teammate_gets_the_groups_mark_or_none(read):
    names = ["teama_101_9001_lab", "oxcy_103_9003_lab"]
    found = read(CANVAS, *names)
    assert withheld(found) == ["Ng, Bo (102)"] and "group" in found["Li, Ana (101)"].question
    found = read(CANVAS, *names, owners={found["Li, Ana (101)"].key: ["101", "102"]})
    assert owned(found) == {"Li, Ana (101), Ng, Bo (102) (group)": 1, "Ox, Cy (103)": 1}
    sheet = CANVAS.replace("Notes", "Group").replace("-x", "Team A").replace("g,A,", "g,A,Team A")
    team = read(sheet, *names)["Team A (group)"]
    assert [person.id for person in team.people] == ["101", "102"] and not team.question
    assert team.feedback_names == ["teama_101_9001_feedback.html"]


def test_a_moodle_group_is_not_the_participant_with_its_number(read):
    found = read(TEAMS, "Ramp;D 1_13_assignsubmission_file/a")
    assert owned(found) == {"R&D_1 (group)": 1} and not withheld(found)
    names = found["R&D_1 (group)"].feedback_names
    assert names == ["RampD_13_assignsubmission_file_/feedback.html"]
    found = read(
        TEAMS, "Ramp;D 1_13_assignsubmission_file/a", "Default group_assignsubmission_file/a"
    )
    assert "Di Po (14)" in withheld(found) and list(owned(found)) == ["R&D_1 (group)"]


def test_a_members_emailed_notebook_is_the_groups_but_not_a_tutorials(read):
    assert owned(read(TEAMS, "Bo Ng")) == {"R&D_1 (group)": 1}
    assert owned(read("name,group\nAna Li,A\nBo Ng,A\n", "Bo Ng")) == {"Bo Ng": 1}


def test_moodles_status_can_withhold_a_mark(read):
    sheet = MOODLE.replace("No submission", "Draft (not submitted)")
    names = [f"{who}_assignsubmission_file/a" for who in ("Ana Li_11", "=Bo Ng_13")]
    found = read(sheet, *names)
    assert withheld(found) == ["Ana Li (12)", "=Bo Ng (13)"]  # missing from the zip; a draft
    assert [one.late for one in found.values()] == [True, False, False]
    assert withheld(read(sheet, *names, owners={found["=Bo Ng (13)"].key: ["13"]})) == [
        "Ana Li (12)"
    ]
    sheet = MOODLE.replace("No submission", "No submission - Extension granted until: Friday")
    assert "=Bo Ng (13)" in withheld(read(sheet, names[0]))


def test_feedback_goes_back_under_the_platforms_names(read):
    (one,) = read(None, "LATE_anon_aB3xZ_9007_lab").values()
    assert one.feedback_names == ["anon_aB3xZ_9007_feedback.html"] and one.late
    found = read(MOODLE, "Participant_11_assignsubmission_file/a", "extra/Bo Ng")
    assert found["=Bo Ng (13)"].feedback_names == ["BoNg_13_assignsubmission_file_/feedback.html"]
    assert list(owned(found)) == ["Ana Li (11)", "=Bo Ng (13)"]


def test_another_classs_roster_is_refused(read):
    with pytest.raises(ValueError, match="is from anybody on the roster"):
        read(CANVAS, "di_104_9004_lab")


@pytest.mark.parametrize("title", ["    Points Possible", "POINTS POSSIBLE", "Puntos posibles"])
def test_canvas_gets_only_who_and_the_new_marks(roster, title):
    sheet = CANVAS.replace("    Points Possible", title) + "Di,104,,A,,,EX,\nEd,105,,A,,,7,\n"
    scores = {"Li, Ana (101)": 12, "Ng, Bo (102)": None, "Di (104)": 6}
    assert gradebook(roster(sheet), scores, 12, {"Ox, Cy (103)", "Ed (105)"}).splitlines() == [
        "Student,ID,SIS Login ID,Section,Lab (8)",
        "    Points Possible,,,,20.00",
        '"Li, Ana",101,ali,A,20',
        '"Ox, Cy",103,cox,A,0',
    ]


def test_moodle_gets_dates_that_it_will_accept_and_no_old_comments(roster):
    text = gradebook(roster(MOODLE), {"Ana Li (11)": 2}, 3, {"=Bo Ng (13)"})
    assert text.splitlines() == [
        "\ufeffIdentifier,Full name,Grade,Maximum Grade,Last modified (grade)",
        'Participant 11,Ana Li,66.67,"100,00",now',
        'Participant 12,Ana Li,,"100,00",Monday',
        'Participant 13,\'=Bo Ng,0,"100,00",-',
    ]


def test_a_plain_list_gains_a_column(roster):
    text = gradebook(roster("ana\nbo\ncy\n"), {"ana": 1.5, "cy": None}, 2, {"bo", "cy"})
    assert text.split() == ["\ufeffstudent,score", "ana,1.5", "bo,0", "cy,"]
    assert roster("name,id\nAna,101.0\n").people[0].label == "Ana (101)"


def test_a_name_or_an_id_is_enough_for_a_student(roster):
    people = roster("name,id\n王,\n,7\n-,8\n").people
    assert [person.label for person in people] == ["王", "7", "- (8)"]


def test_the_platforms_own_id_is_found_in_any_column(roster):
    sheet = "Email address,Grade,Maximum Grade,Identifier\na7@x.org,,5,Participant 11\n"
    assert [person.id for person in roster(sheet).people] == ["11"]


def test_a_column_is_named_by_part_of_its_title(roster):
    assert roster(CANVAS.replace("Quiz", "Lab 2"), "LAB").column == 6
    with pytest.raises(ValueError, match=r"--column .* Quiz \(7\), Test \(8\)\.$"):
        roster(CANVAS.replace("Lab", "Test"))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("name,id\nAna,1\nBo,1\n", "row 3: the same student as in row 2"),
        ("```csv\nname,id\nAna,1\n```\n", "row 4: '```' is not a student"),
        ("```csv\nid,name\n1,Ana\n```\n", "row 4: '```' is not a student"),
        ("```\nana\nbo\n```\n", "row 1: '```' is not a student"),
        ("name,id\n----,--\nAna,1\n", "row 2: .* is not a student"),
        (CANVAS.replace("20.00", ""), "what the assignment is out of"),
        (CANVAS.replace("20.00", "0.00"), "what the assignment is out of"),
        (MOODLE.replace("Maximum Grade", "Scale"), "grades on a scale"),
        ("Student,ID,SIS Login ID,Section\nAna,1,a,A\n", "no assignment's column"),
    ],
)
def test_a_roster_that_would_give_wrong_marks_is_refused(roster, sheet, message):
    with pytest.raises(ValueError, match=message):
        roster(sheet)
