import sys
from types import SimpleNamespace

import pytest

from labkit.course.exporting import trial


@pytest.fixture
def quick_trial(monkeypatch):
    """Check each exported module in this process, where torch is already imported."""

    def run(command, cwd, **_):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(cwd)
            patch.syspath_prepend(cwd)
            exec(command[-1], {})
        sys.modules.pop("mine", None)

    monkeypatch.setattr(trial, "subprocess", SimpleNamespace(run=run, TimeoutExpired=TimeoutError))
