import random
from functools import partial

import numpy as np
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import labkit
from labkit import CheckFailed, check, progress, reference
from labkit.checks import EXERCISES, latest, session, verdict
from labkit.checks.hints import picture


@pytest.fixture(autouse=True)
def new_session():
    latest.clear()


@pytest.mark.parametrize("name", EXERCISES)
def test_reference_pieces_pass_silently_and_earn_nothing(name, capsys):
    with torch.inference_mode():
        check(name, reference(name))
    out, err = capsys.readouterr()
    assert out.count("earns no marks") == 2 and not err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mu = x.mean(3)", "AxisError"),
        ("raise SystemExit", "SystemExit"),
        ("raise NotImplementedError", "delete the line"),
        ("return None", "returns None"),
        ("return 'mu', 'sigma'", "type str"),
        ("mu = np.log(-np.ones(len(x[0]))); mu = mu + 1", "NaN"),
        ("x -= mu", "changes its input"),
    ],
)
def test_a_broken_answer_is_shown_its_line(cell, line, words):
    source = f"def feature_stats(x):\n mu = x.mean(0)\n {line}\n s = np.cov(x.T)\n return mu, s"
    with pytest.raises(CheckFailed) as failure:
        check("feature_stats", cell("feature_stats", source))
    assert words in str(failure.value)
    assert f"line 3, in feature_stats: {line}" in str(failure.value)


def test_an_unknown_mistake_gets_its_pattern_and_the_numbers():
    with pytest.raises(CheckFailed, match=r"(?s)3 times.*yours: +12\s+expected: 4") as failure:
        check("fid_1d", lambda m, s, u, v: 3 * ((m - u) ** 2 + (s - v) ** 2))
    assert failure.value.mistake == "wrong factor"


@pytest.mark.parametrize("answer", [None, 3.0, EXERCISES["adagn"].reference(8, 8)])
def test_the_class_itself_is_asked_for(answer):
    with pytest.raises(CheckFailed, match="Pass the class itself"):
        check("adagn", answer)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match="sinusoidal_embedding"):
        check("ladder", len)


def test_random_states_and_modes_are_left_alone():
    def draws():
        return random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002

    def seed():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002

    torch.set_default_dtype(torch.float64)
    try:
        seed()
        expected = draws()
        seed()
        with torch.no_grad():
            check("adagn", EXERCISES["adagn"].reference)
            with pytest.raises(CheckFailed):
                check("bpd", lambda *_: sum(draws()))
            assert not torch.is_grad_enabled()
        assert draws() == expected and torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


BORROWED = {
    "bpd": lambda *args: labkit.bpd(*args),
    "feature_stats": partial(labkit.feature_stats),
    "inception_score": lambda probs: labkit.inception_score(probs).mean,
    "resblock": type("ResBlock", (labkit.ResBlock,), {}),
    "adagn": lambda *sizes: labkit.AdaGN(*sizes),
}


@pytest.mark.parametrize("name", BORROWED)
def test_calling_or_inheriting_from_labkit_earns_nothing(name, capsys):
    assert verdict(name, BORROWED[name]).state == "reference piece"
    check(name, BORROWED[name])
    assert "earns no marks" in capsys.readouterr().out
    assert latest[name].state == "reference piece"


def test_a_verdict_prints_and_remembers_nothing(capsys):
    def answer(x):
        print(x.shape)
        return x.mean(0), np.cov(x.T, bias=True)

    result = verdict("feature_stats", answer)
    assert (result.state, result.mistake, result.empty) == ("not yet", "divisor n", False)
    assert capsys.readouterr() == ("", "") and not latest


def test_fetching_the_reference_does_not_undo_a_pass():
    def answer(x):
        return x.mean(0), np.cov(x.T)

    check("feature_stats", answer)
    reference("feature_stats")
    assert latest["feature_stats"].state == "passed" and latest["feature_stats"].answer is answer


def test_progress_shows_the_latest_state(capsys):
    check("feature_stats", lambda x: (x.mean(0), np.cov(x.T)))
    with pytest.raises(CheckFailed):
        check("bpd", lambda *_: 0)
    reference("adagn")
    capsys.readouterr()
    progress("feature_stats", "bpd", "adagn", "unet")
    *rows, total, advice = capsys.readouterr().out.splitlines()
    states = [row.split("  ")[-1].strip() for row in rows]
    assert states == ["passed", "not yet", "reference piece", "not checked"]
    assert total == "1 of 4 passed." and "since the kernel last started" in advice


def test_ipython_shows_the_message_and_no_traceback(capsys):
    try:
        InteractiveShell.instance().run_cell("import labkit; labkit.check('bpd', lambda *_: None)")
    finally:
        InteractiveShell.clear_instance()
    out = capsys.readouterr().out
    assert "✗ TODO 8 (bpd)" in out and "session.py" not in out


def test_a_picture_is_drawn_only_in_a_notebook(monkeypatch):
    shown = []
    monkeypatch.setattr(picture, "show", lambda figure, **_: shown.append(figure))
    for count in (0, 1):
        with pytest.raises(CheckFailed):
            check("feature_stats", lambda x: (x.mean(0), np.abs(np.cov(x.T))))
        assert len(shown) == count
        monkeypatch.setattr(session, "in_notebook", lambda: True)
        monkeypatch.setattr(session, "shell", InteractiveShell)


ODD_RESULTS = [(), [], "", {}, [[1], [2, 3]], np.empty((0, 3)), 1j, np.nan, (1, 2, 3), True]


@pytest.mark.parametrize("name", EXERCISES)
def test_any_answer_gets_a_message(name):
    class Odd(torch.nn.Module):
        def __init__(self, *_):
            super().__init__()

    answers = [Odd, dict, *(lambda *_, result=result: result for result in ODD_RESULTS)]
    for answer in answers:
        assert verdict(name, answer).state == "not yet"
