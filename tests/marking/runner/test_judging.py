"""Whatever a student's process sends, only evidence earns points, and nothing stops the marker."""

import pytest

from labkit.course.courses import load_course
from labkit.marking.runner.answers import Attempt
from labkit.marking.runner.judging import judge
from labkit.marking.runner.outcomes import Job

COURSE = load_course()
JOB = Job([], COURSE.named("04"))
CLAIM = vars(Attempt("passed", "Passed."))


@pytest.mark.parametrize(
    "attempt",
    [
        CLAIM,
        CLAIM | {"evidence": {"seen": []}},
        CLAIM | {"status": "wrong", "mistakes": ["a slip"], "slips": 1},
        CLAIM | {"status": "empty", "slips": 1},
        CLAIM | {"status": "wrong", "slips": -3},
        CLAIM | {"slips": float("inf")},
        CLAIM | {"status": ["passed"], "message": "\ud800", "mistakes": [{}]},
        CLAIM | {"context": 3},
        None,
        [],
        "passed",
    ],
)
def test_a_claim_without_evidence_earns_nothing(attempt):
    mark = judge(JOB, {"attempts": {"fid_1d": attempt}}, COURSE).marks["fid_1d"]
    assert (mark.passed, mark.slips) == (False, 0) and mark.message.encode()


def test_a_notebook_that_was_given_up_is_a_question():
    outcome = judge(JOB, {"attempts": {}, "unfinished": "time limit"}, COURSE)
    assert all("raise --timeout" in mark.doubt for mark in outcome.marks.values())
