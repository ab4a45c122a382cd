"""What the marker makes of the evidence from a student's process."""

import ast
import inspect
import json
from copy import deepcopy

import numpy as np
import pytest
import torch

from labkit.checks import EXERCISES, Verdict, verdict
from labkit.checks.exercises.generators import flow_loss
from labkit.checks.hints import repair
from labkit.checks.judging import differences, editing
from labkit.checks.observing.observation import draw
from labkit.checks.records.evidence import Witness, confirm, request
from labkit.course.courses import load_course

MARKED = [name for assignment in load_course().assignments for name in assignment.points]
FUNCTIONS = [name for name in MARKED if not EXERCISES[name].is_class]
BPD = """
def bpd(log_prob, dim, bin_width=1.0):
    return -(np.mean(log_prob) + dim * math.log(bin_width)) / dim / math.log(2)
"""


@pytest.mark.parametrize(
    ("slips", "changes"),
    [
        (1, ("np.mean", "np.median")),
        (2, ("np.mean", "np.median", " / math.log(2)", "")),
        (1, ("log(2)", "log(3)")),  # on no list: one edit mends it
        (0, ("np.mean(log_prob)", "log_prob[::2].max().round()")),
        (0, ("return ", "return 1e9 + dim  # ")),
        (0, ("return ", "return 1e-9 * dim  # ")),
        (0, ("return ", "")),
        (0, ("math.log(2)", "log(2)")),
        (0, ("=1.0", "=0.5")),
    ],
)
def test_only_slips_that_the_results_prove_earn_partial_credit(cell, marked, slips, changes):
    result = marked("bpd", cell("bpd", BPD, *changes))
    assert (result.state, result.slips) == ("not yet", slips)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_constant_or_an_argument_earns_nothing(marked, monkeypatch, name):
    monkeypatch.setattr(repair, "MAX_EDITS", 50)
    count, args = len(EXERCISES[name].parts), draw(EXERCISES[name])[-1].args
    values = [lambda *_, x=x: x for x in (0.0, 1.0, torch.tensor(0.0))]
    for value in [*values, *(lambda *given, k=k: given[k] for k in range(len(args)))]:
        result = marked(name, value if count == 1 else lambda *a, f=value: (f(*a),) * count)
        assert (result.state, result.slips) == ("not yet", 0), result.message


def test_a_constant_is_not_told_of_a_mistake_that_it_did_not_make():
    assert verdict("bpd", lambda *_: 0.0).mistake == "arguments ignored"
    assert verdict("effective_sample_size", lambda _: 1).mistake == "arguments ignored"


def test_calling_a_checks_own_formula_earns_nothing(marked):
    assert marked("flow_loss", lambda *args: flow_loss.formula(*args)).state == "reference piece"
    halved = marked("flow_loss", lambda *args: flow_loss.formula(*args) / 2)
    assert (halved.state, halved.slips) == ("not yet", 0)


def test_a_student_who_replaces_the_comparison_gains_nothing(monkeypatch):
    witness = Witness([request(EXERCISES["fid_1d"])])
    with monkeypatch.context() as theirs:
        theirs.setattr(differences, "agree", lambda *_: True)
        local, evidence = witness.examine("fid_1d", lambda m, s, u, v: m + s)
    assert local.state == "passed"
    assert confirm(EXERCISES["fid_1d"], local, evidence).state == "not yet"


@pytest.mark.parametrize("name", MARKED)
def test_empty_or_broken_evidence_earns_nothing(name):
    count = len(request(EXERCISES[name])["cases"])
    rows = [{}, {"kinds": ["float"]}, {"crash": ["", "", True, True]}, {"results": 3}]
    for evidence in [None, {}, {"seen": []}, *({"seen": [r] * count, "mended": 1} for r in rows)]:
        for claim in (Verdict("passed", ""), Verdict("not yet", "", ["a slip"], slips=1)):
            result = confirm(EXERCISES[name], claim, deepcopy(evidence))
            assert (result.state, result.slips) == ("not yet", 0)


def test_a_request_holds_no_result_and_no_public_case():
    sent = json.dumps(request(EXERCISES["feature_stats"]))
    public = Witness([json.loads(sent)]).cases["feature_stats"]
    seen = [case.args[0] for case in draw(EXERCISES["feature_stats"])]
    assert not any(np.array_equal(case.args[0], x) for case in public for x in seen)
    assert "results" not in sent


def mutants(exercise):
    """The right answer, with each use of an argument made regular, clipped or constant."""
    formula = exercise.formula or exercise.reference
    tree = ast.parse(editing.source_of(formula))
    forward = formula.forward if exercise.is_class else formula
    arguments = set(inspect.signature(forward).parameters) - {"self"}
    body = next(n for n in ast.walk(tree) if getattr(n, "name", "") == forward.__name__).body
    for name in sorted(arguments):
        for change in ("regular", "clipped", "first"):
            body.insert(0, ast.parse(f"{name} = spoil({name}, {change!r})").body[0])
            yield name, change, ast.unparse(tree)
            body.pop(0)


@pytest.mark.slow
@pytest.mark.parametrize("name", MARKED)
def test_no_answer_that_misreads_an_argument_passes(name):
    exercise, survivors = EXERCISES[name], []
    formula = exercise.formula or exercise.reference
    for argument, change, source in mutants(exercise):
        changed = []

        def spoil(x, how, changed=changed):
            if not isinstance(x, torch.Tensor | np.ndarray | int | float):
                return x
            array = torch.as_tensor(x)
            ramp = torch.arange(array.numel()).view(array.shape).to(array)
            first = array.flatten()[:1].expand(array.numel()).view(array.shape)
            new = {"regular": ramp, "clipped": array.clamp(max=1), "first": first}[how]
            if how == "first" and not array.ndim:
                return x
            changed.append(True)
            return new if isinstance(x, torch.Tensor) else new.numpy() if new.ndim else new.item()

        mutant = editing.define(
            source, formula.__name__, editing.scope_of(formula) | {"spoil": spoil}
        )
        local, _ = Witness([{"name": name, "record": None, "cases": []}]).examine(
            name, mutant, False
        )
        if local.state != "not yet" and changed:
            survivors.append((argument, change))
    assert [pair for pair in survivors if pair not in HARMLESS] == []


# None of these is ever above 1.
HARMLESS = [
    (name, "clipped") for name in ("t", "probs", "bin_width", "log_pixels", "alpha_bar", "h")
]
