"""Every known mistake can be told from the right answer, and from every other."""

import pkgutil
import runpy
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from labkit import checks
from labkit.checks import EXERCISES, Mistake
from labkit.checks.exercises import MODULES
from labkit.checks.records.vetting import vet


@pytest.mark.slow
@pytest.mark.parametrize("name", EXERCISES)
def test_each_edit_applies_and_each_mistake_gets_its_own_message(name):
    vet(EXERCISES[name])  # raises, and says which mistake, if not


def titles_of_typed_answers():
    """For each exercise, the titles that the rows of the ``test_*_answers.py`` files expect.

    A row starts with its title if the test is called ``test_NAME``, and else with NAME and title.
    """
    titles = defaultdict(set)
    for path in Path(__file__).parent.glob("test_*_answers.py"):
        for test, function in runpy.run_path(str(path)).items():
            marks = [m for m in getattr(function, "pytestmark", []) if m.name == "parametrize"]
            for row in (row for mark in marks for row in mark.args[1] if isinstance(row, tuple)):
                name, title, *_ = row if row[0] in EXERCISES else (test[len("test_") :], *row)
                titles[name].update(str(title).split("; "))
    return titles


def test_each_mistake_that_no_edit_commits_is_made_by_a_typed_answer():
    """These are found by a fact or by an exception, so only real code can show them."""
    titles, untested = titles_of_typed_answers(), set()
    for found in pkgutil.walk_packages(checks.__path__, "labkit.checks."):
        name = found.name.rpartition(".")[2]
        tested = titles[name] if name in EXERCISES else set().union(*titles.values())
        for value in vars(import_module(found.name)).values():
            for mistake in value if isinstance(value, list) else [value]:
                needs_code = isinstance(mistake, Mistake) and not mistake.forms
                if needs_code and mistake.title not in tested:
                    untested.add((name, mistake.title))
    assert not untested, f"Add a typed answer to a test_*_answers.py for {sorted(untested)}"


@pytest.mark.parametrize("name", EXERCISES)
def test_titles_and_messages_differ(name):
    mistakes = EXERCISES[name].mistakes
    assert len({m.title for m in mistakes}) == len({m.message for m in mistakes}) == len(mistakes)


def test_each_exercise_is_one_short_module():
    folder = Path(checks.__file__).with_name("exercises")
    lengths = {
        f"{path.parent.name}.{path.stem}": len(path.read_bytes().splitlines())
        for path in folder.glob("*/[a-z]*.py")
    }
    assert lengths.keys() - MODULES == {"networks.blocks"}  # which three exercises share
    assert [name for name, length in lengths.items() if length > 200] == []
