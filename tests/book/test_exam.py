"""The exam: its marks add up, its results are computed, and the chapters' own code agrees."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
import torch
from sphinx_labkit.exam import computed

import labkit

ROOT = Path(__file__).parents[2]
EXAM = (ROOT / "book" / "exam.md").read_text(encoding="utf-8")
CODE = re.compile(r"^```python\n.*?^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")


def test_twenty_questions_are_worth_five_marks_each_and_answered_in_full():
    questions = computed(EXAM).split("\n### ")[1:]
    assert len(questions) == 20
    for number, text in enumerate(questions, 1):
        question, answer = text.split(f"<summary>Answer {number}</summary>")
        marks = re.findall(r"\s\((\d)\)$", question, re.MULTILINE)
        assert sum(map(int, marks)) == 5, number
        assert len(re.findall(r"^\d\. ", answer, re.MULTILINE)) == len(marks), number
        assert not re.search("<<|>>|```", text), number


def test_a_variant_gets_its_own_numbers_and_a_false_answer_stops_the_build():
    assert "= 0.7$. It passes 0.3," in computed(EXAM.replace("step = 200", "step = 300"))
    with pytest.raises(AssertionError):
        computed(EXAM.replace("step = 200", "step = 900"))


def typed_results(exam):
    """Numbers typed into an answer, other than 0, 1, 2 and those that its question gives."""
    found = []
    for text in CODE.sub("", exam).split("\n### ")[1:]:
        plain = re.sub(r"<<.+?>>|^\d+\. |\s\(\d\)$", "", text, flags=re.MULTILINE)
        question, answer = re.split(r"<summary>.*</summary>", plain)
        given = {"0", "1", "2", *NUMBER.findall(question)}
        found += [number for number in NUMBER.findall(answer) if number not in given]
    return found


def test_no_result_is_typed():
    assert typed_results(EXAM) == []
    assert typed_results(EXAM.replace("<<output:.2f>>", "7.72")) == ["7.72"]


def solution(chapter, name):
    """The function ``name`` as a solved notebook defines it."""
    (path,) = (ROOT / "notebooks" / "solved").glob(f"{chapter}_*.ipynb")
    cells = [c for c in nbformat.read(path, as_version=4).cells if c.cell_type == "code"]
    (source,) = [c.source for c in cells if re.search(rf"^def {name}\(", c.source, re.MULTILINE)]
    names = {"math": math, "np": np, "torch": torch}
    exec(source, names)
    return names[name]


def test_the_chapters_solutions_give_the_same_exam(monkeypatch):
    expected, called = computed(EXAM), set()

    def replace(chapter, name, adapt=lambda function: function):
        function = adapt(solution(chapter, name))
        monkeypatch.setattr(labkit, name, lambda *a, **k: called.add(name) or function(*a, **k))

    replace("01", "attention")
    replace("02", "sinusoidal_embedding")
    replace("02", "frechet_distance", lambda f: lambda *moments: f(*map(np.asarray, moments)))
    replace("02", "bpd")
    replace("04", "inception_score", lambda f: lambda probs: SimpleNamespace(mean=f(probs)))
    replace("05", "effective_sample_size")
    assert computed(EXAM) == expected
    assert len(called) == 6
