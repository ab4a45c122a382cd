"""A decorator such as ``@torch.no_grad()`` changes no verdict."""

import pytest
import torch

from labkit.checks import EXERCISES, verdict
from labkit.checks.judging.editing import define, scope_of, source_of


@pytest.mark.parametrize("name", [name for name, one in EXERCISES.items() if not one.is_class])
def test_a_right_function_passes_when_decorated(name):
    right = EXERCISES[name].formula or EXERCISES[name].reference
    retyped = define(source_of(right), right.__name__, scope_of(right))
    result = verdict(name, torch.enable_grad()(retyped))  # wraps as no_grad does, and cuts nothing
    assert result.state == "passed", result.message


@pytest.mark.parametrize("name", [name for name, one in EXERCISES.items() if one.earlier])
def test_a_decorated_answer_is_not_blamed_for_an_earlier_piece(name):
    exercise, found = EXERCISES[name], []
    right = exercise.formula or exercise.reference
    for decorate in [lambda function: function, torch.enable_grad()]:
        scope = scope_of(right) | {exercise.earlier.symbol: lambda *args, **options: None}
        answer = define(source_of(right), right.__name__, scope)
        if exercise.is_class:
            answer.forward = decorate(answer.forward)
        result = verdict(name, answer if exercise.is_class else decorate(answer))
        found.append((result.state, result.mistake))
    assert found[0] == found[1]


def test_a_decorated_answer_that_was_begun_is_not_called_empty(cell):
    source = "@torch.no_grad()\ndef euler(velocity, x, steps):\n    x = x + 1\n"
    assert not verdict("euler", cell("euler", f"{source}    raise NotImplementedError\n")).empty
