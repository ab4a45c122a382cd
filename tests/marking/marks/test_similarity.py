import inspect
import json

import pytest

import labkit
from labkit.course.assignments import load_assignments, named
from labkit.course.cells import from_json
from labkit.marking.marks.results import Mark, Question, Result
from labkit.marking.marks.similarity import find_matches, form
from labkit.marking.reports.files import reports
from labkit.marking.reports.summary import remarks

MINE = """
def split(z):
    return z[:, : z.shape[1] // 2, None, None], z[:, z.shape[1] // 2 :, None, None]
class AdaGN(nn.Module):
    def __init__(self, n, m, groups=8):
        super().__init__()
        self.a, self.b = nn.GroupNorm(groups, n, affine=False), nn.Linear(m, 2 * n)
    def forward(self, h, m):
        assert h.ndim == 4, "Images, please."
        g, b = split(self.b(m))
        return self.a(h) * (1 + g) + b
"""
DISGUISED = '''
%load_ext autoreload
class AdaGN(nn.Module):
    """All my own work."""
    def __init__(this, channels: int, width: int, groups = 8) -> None:
        super().__init__()  # first
        this.norm, this.proj = (
            nn.GroupNorm(groups, channels, affine=False),
            nn.Linear(width, 2*channels),
        )

    def forward(this, x, c):
        assert x.ndim == 4, f"Got {x.ndim}"
        scale, shift = halves(this.proj(c)); return (this.norm(x) * (1 + scale)) + shift

def halves(y): return y[:, :y.shape[1]//2, None, None], y[:, y.shape[1]//2:, None, None]
print("done")
'''


@pytest.mark.parametrize(
    ("old", "new"),
    [("1 + g", "1 - g"), ("1 + g", "1 + b"), ("// 2,", "// 3,"), ("self.a(", "self.b(")],
)
def test_a_form_ignores_names_comments_and_layout_and_nothing_else(old, new):
    assert form(MINE, "AdaGN") == form(DISGUISED, "AdaGN") != form(MINE.replace(old, new), "AdaGN")


@pytest.mark.parametrize("source", ["def bpd(", "def bpd(): return " + "-" * 5000 + "1", "bpd = 1"])
def test_code_that_cannot_be_read_matches_nothing(source):
    assert form(source, "bpd") == ()


def test_matches_are_noted_for_the_instructor_alone(open_lab):
    lab, solved, blank = named("02", load_assignments()), open_lab(), open_lab("student")

    model = "Because it must be. " * 5

    def student(name, file="", essay="", **sources):
        marks = {n: Mark("empty", source=blank[f"todo-{n}"].source) for n in lab.points}
        marks |= {n: Mark("passed", source=source) for n, source in sources.items()}
        result = Result(name, name, "marked", lab.name, lab.points, marks, fingerprint=file or name)
        result.questions, result.answers = {"why": Question("Why?", 1, model=model)}, {"why": essay}
        result.points = lab.points | {"why": 1}
        return result

    short = solved["todo-bpd"].source
    results = [
        student("<ana>", adagn=MINE, bpd=short, essay="It is so, " * 7),
        student("bo", adagn=DISGUISED, bpd=short, essay="it is SO\n" * 7),
        student(
            "cy",
            essay=f"I think: {model}",
            unet=solved["todo-unet"].source,
            adagn=inspect.getsource(labkit.AdaGN),
        ),
        *(student(f"twin{n}", "same", bpd=short, essay="Yes.") for n in range(6)),
        *(student(f"idle{n}", "blank") for n in range(2)),
    ]
    find_matches(results, lab, from_json(solved.notebook))
    notes = [[note for note in remarks(r) if note.startswith("Matches")] for r in results]
    assert notes[:4] == [
        ["Matches bo: adagn, why."],
        ["Matches <ana>: adagn, why."],
        ["Matches the reference: adagn, unet, why."],
        ["Matches twin1, twin2, twin3 and 2 more: every cell."],
    ]
    assert notes[-2:] == [[], []]
    files = reports(results, True, [])
    assert files["summary.html"].count(b"&lt;ana&gt;; bo") == 2
    assert b"ana" not in files["feedback/bo.html"] + files["gradescope/bo/results.json"]
    assert json.loads(files["gradescope/bo/results.json"])["score"] == sum(
        lab.points[name] for name in ("adagn", "bpd")
    )
