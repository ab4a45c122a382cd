"""Seeded classes, written out as each platform would, and followed to the gradebook.

A notebook holds its own mark, which no other has, so a mark in the wrong row cannot pass.
"""

import csv
import io
import json
import random
import unicodedata
import zipfile
from dataclasses import dataclass

import pytest
import yaml

from labkit.marking.reports.gradebook import gradebook
from labkit.marking.submissions.batch import read_batch
from labkit.marking.submissions.roster import Roster

FIRST = ["Ana", "Ann", "Anna", "Zoë", "İlhan", "ก่อน", "ก้อน", "अनु", "伟", "Σοφία", "علي", "Jean-Luc"]
LAST = ["Li", "Ali", "O'Neil", "van der Berg", "Nguyễn", "Işık", "ศรีสุข", "शर्मा", "王", "Groß"]
PLATFORMS = ["canvas", "moodle", "blackboard", "brightspace", "gradescope", "folders"]
LAB = "02_lab_U0L4"


@dataclass
class Student:
    number: int
    first: str
    last: str
    group: str = ""
    status: str = "No submission"
    mark: int = 0

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def login(self):
        return f"s{self.number}x77"


def canvas_name(text):
    return "".join(c for c in text.lower() if unicodedata.category(c)[0] in "LMN" or c == "_")


def path_on(platform, team, version, group_number):
    one = team[0]
    if platform == "canvas":
        name = canvas_name(one.group or f"{one.last}, {one.first}")
        late = "LATE_" if one.number % 5 == 0 else ""
        return f"{name}_{late}{one.number}_{9000 + 10 * one.number + version}_{LAB}-{version}.ipynb"
    if platform == "moodle":
        who = f"{one.group.replace('_', ' ')}_{group_number}" if one.group else None
        return f"{who or f'{one.name}_{one.number}'}_assignsubmission_file/{LAB}-{version}.ipynb"
    if platform == "blackboard":
        return f"Lab_4_{one.login}_attempt_2025-01-0{version + 1}-09-00-00_{LAB}.ipynb"
    if platform == "brightspace":
        return f"{one.number}-46025 - {one.name} - Jan {version + 1}, 2025 900 AM/{LAB}.ipynb"
    if platform == "gradescope":
        return f"export/submission_{one.number}/{LAB}-{version}.ipynb"
    folder = [one.login, one.name, unicodedata.normalize("NFD", one.name)][one.number % 3]
    return f"{folder}{'/submission_1' if one.number % 2 else ''}/{LAB} ({version}).ipynb"


def roster_rows(platform, students, with_groups):
    if platform == "canvas":
        yield ["Student", "ID", "SIS Login ID", "Section", "Lab (8)", *["Group"] * with_groups]
        yield ["    Points Possible", "", "", "", "1000.00", *[""] * with_groups]
        for s in students:
            yield [f"{s.last}, {s.first}", s.number, s.login, "A", "", *[s.group] * with_groups]
    elif platform == "moodle":
        yield ["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Group"]
        for s in students:
            yield [f"Participant {s.number}", s.name, s.status, "", "1000.00", s.group]
    else:
        yield ["name", "username"]
        yield from ([s.name, s.login] for s in students)


def build_class(folder, platform, rng):
    """Write the files, and return the students and, by each notebook's mark, its owners."""
    numbers = rng.sample(range(1, 40), 16)  # so low that they collide with the groups' numbers
    students = [Student(n, rng.choice(FIRST), rng.choice(LAST)) for n in numbers]
    students[1].first, students[1].last = students[0].first, students[0].last
    rng.shuffle(students)
    can_group = platform in ("canvas", "moodle", "gradescope") and rng.random() < 0.6
    trouble = rng.choice([0, 0.3])
    waiting, marks = list(students), iter(rng.sample(range(1, 1000), 100))
    files, owners, metadata, taken = {}, {}, {}, {}

    def hand_in(path, team):
        top, name, *rest = path.split("/")
        is_taken = taken.setdefault((top, unicodedata.normalize("NFC", name)), team) is not team
        if is_taken and (platform == "folders" or top == "extra"):  # by a namesake
            path = "/".join([f"again{team[0].number}", name, *rest])
        owners[mark := next(marks)] = team
        files[path] = json.dumps({"cells": [{"cell_type": "code", "source": str(mark)}]})
        for student in team:
            student.mark = max(student.mark, mark)

    while waiting:
        size = rng.randint(1, 3) if can_group else 1
        team, waiting = waiting[:size], waiting[size:]
        group_number = rng.choice(students).number
        if len(team) > 1:
            name = rng.choice(["Team {}", "team_{}", "ทีม {}"]).format(len(waiting))
            for student in team:
                student.group = name
        if rng.random() < 0.2 and owners:
            continue  # absent
        if rng.random() < trouble and owners:  # by email, under a name that may say nothing
            name = rng.choice([team[0].name, team[0].first, "final"]) if len(team) == 1 else "ours"
            hand_in(f"extra/{name}{'' if name == team[0].name else len(files)}.ipynb", team)
            continue
        is_draft = platform == "moodle" and rng.random() < trouble
        for student in team:
            student.status = "Draft (not submitted)" if is_draft else "Submitted for grading"
        for version in range(rng.randint(1, 2)):
            hand_in("class/" + path_on(platform, team, version, group_number), team)
        entries = [{":name": student.name, ":sid": student.login} for student in team]
        metadata[f"submission_{team[0].number}"] = {":submitters": entries}
    if rng.random() < trouble:
        hand_in("class/" + path_on(platform, [Student(77, "A", "Guest")], 0, 0), [])
    if platform == "gradescope":
        files["class/export/submission_metadata.yml"] = yaml.dump(metadata)

    paths = [folder / f"{top}.zip" for top in sorted({path.split("/")[0] for path in files})]
    for path in paths:
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                if name.startswith(f"{path.stem}/"):
                    archive.writestr(name.partition("/")[2], text)
    with open(folder / "roster.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(roster_rows(platform, students, rng.random() < 0.5))
    return paths, students, owners


def marks_in(submission):
    return [int(file.notebook.cells[0].source) for file in submission.files if file.notebook]


def marks_given(batch, students):
    """Each student's cell in the gradebook, as a number or ``None``."""
    scores, absent = {}, set()
    for submission in batch.submissions:
        for person in submission.people:
            best = max(marks_in(submission), default=0)
            scores[person.label] = None if submission.withheld else best
            absent |= set() if submission.files else {person.label}
    text = gradebook(batch.roster, scores, 1000, absent).removeprefix("\ufeff")
    cells = {}
    for row in csv.DictReader(io.StringIO(text)):
        who = row.get("ID") or row.get("Identifier") or row.get("username")
        cells[who] = row.get("Lab (8)") or row.get("Grade") or row.get("score")
    keys = [(str(s.number), f"Participant {s.number}", s.login) for s in students]
    found = [next((cells[key] for key in three if key in cells), None) for three in keys]
    return [float(cell) if cell else None for cell in found]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_mark_is_its_owners_and_every_doubt_is_a_blank(tmp_path, platform):
    blanks = 0
    for seed in range(25):
        paths, students, owners = build_class(tmp_path, platform, random.Random(seed))
        roster = Roster(tmp_path / "roster.csv")
        batch = read_batch(paths, [LAB], roster=roster)
        assert batch.platform == platform, seed
        asked = [submission for submission in batch.submissions if submission.question]
        for student, mark in zip(students, marks_given(batch, students), strict=True):
            assert mark == student.mark or (mark is None and asked), (seed, student)
            assert mark is None or "Draft" not in student.status, (seed, student)
            is_alone = not student.group and [s.name for s in students].count(student.name) == 1
            assert mark or not (is_alone and "Submitted" in student.status), (seed, student)
            blanks += mark is None

        # Once the instructor has answered every question, nobody is left blank.
        ids = {s.number: person.label for s, person in zip(students, roster.people, strict=True)}
        answers = {one.key: [ids[s.number] for s in owners[marks_in(one)[0]]] for one in asked}
        batch = read_batch(paths, [LAB], roster=roster, owners=answers)
        assert marks_given(batch, students) == [student.mark for student in students], seed
        assert not any(submission.question for submission in batch.submissions), seed
    assert blanks
