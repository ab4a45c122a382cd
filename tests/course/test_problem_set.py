"""The open task's protocol, the class table, and what the student's notebook keeps secret."""

import csv
import io
import re
import zipfile
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import labkit
from labkit.cli import main
from labkit.course import disguised_digits, open_task, student_copy, unlabelled
from labkit.marking.marks.results import Result
from labkit.marking.marks.samples import note_shared, score_samples
from labkit.marking.reports.summary import class_table
from labkit.marking.runner.outcomes import Mark, Outcome

SOLVED = Path(__file__).parents[2] / "notebooks" / "solved" / "06_problem_set.ipynb"
N = 300  # a smaller contest, for speed: the notebook runs the real one


@pytest.fixture(scope="module")
def train():
    return labkit.load_mnist("train")[0]


@pytest.fixture(scope="module")
def ref(train):
    return labkit.ref_stats(train[:2000])


@pytest.fixture(autouse=True)
def small(monkeypatch, ref):
    monkeypatch.setattr(open_task, "N", N)
    monkeypatch.setattr(open_task, "reference", lambda: ref)
    monkeypatch.setattr(open_task, "MEDALS", {"gold": 3, "silver": 5, "bronze": 30})


def drawn(seed, n=N):
    return ((labkit.pretrained("vae").sample(n, seed) + 1) * 127.5).round().byte().numpy()


def npz(*arrays, **named):
    np.savez_compressed(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def table(files):
    scores = {name: score_samples(data) | {"file": "samples.npz"} for name, data in files.items()}
    note_shared(list(scores.items()))
    reports = class_table([Result(name, "", "marked", samples=[s]) for name, s in scores.items()])
    rows = csv.DictReader(io.StringIO(reports["samples.csv"].removeprefix("\ufeff")))
    told = {name: [" ".join(score["warnings"])] for name, score in scores.items()}
    return {row["student"]: row for row in rows}, reports["samples.html"], told


def turned(x, degrees=6):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = torch.tensor([[cos, -sin, 0], [sin, cos, 0]]).float().expand(len(x), 2, 3)
    return F.grid_sample(x, F.affine_grid(matrix, x.shape, False), align_corners=False)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x,
        lambda x: x.roll((1, -2), (2, 3)),
        lambda x: x + 25 * torch.randn(x.shape, generator=torch.Generator().manual_seed(0)),
        lambda x: F.avg_pool2d(x, 3, 1, 1),
        lambda x: 0.8 * x,
        lambda x: 255.0 * (x > 127),
        turned,
        lambda x: turned(x, 15),
        lambda x: turned(x, -20),
    ],
    ids=["exact", "moved", "noisy", "blurred", "dimmed", "black and white", "6°", "15°", "-20°"],
)
def test_disguised_training_and_test_digits_are_found(train, disguise):
    x = torch.cat([train[-25:], labkit.load_mnist("test")[0][-25:]]).float()
    assert disguised_digits.count_copies(disguise(x).clamp(0, 255).round().byte().numpy()) > 30


def test_unseen_real_digits_and_blank_images_are_not_copies(monkeypatch):
    known = disguised_digits._known()[:60_000]
    monkeypatch.setattr(disguised_digits, "_known", lambda: known)
    assert disguised_digits.count_copies(labkit.load_mnist("test")[0][:500].numpy()) <= 5
    assert disguised_digits.count_copies(np.zeros((5, 1, 28, 28), np.uint8)) == 0


@pytest.mark.slow
def test_the_class_table(train):
    honest = drawn(0)
    pool = drawn(1, 3 * N)
    read = labkit.pretrained("classifier")(torch.tensor(pool) / 127.5 - 1).argmax(1).numpy()
    rows, page, told = table(
        {
            "copier": npz(train[2000 : 2000 + N]),  # outside this reference
            "=<b>ana": npz(images=honest),
            "bo": npz(honest[:, 0, :, :, None]),  # the layout of `labkit sample`
            "cy": npz(drawn(2) // 2),
            "loop": npz(np.tile(drawn(3, N // 3), (3, 1, 1, 1))),
            "even": npz(np.concatenate([pool[read == k][: N // 10] for k in range(10)])),
        }
    )
    ana = rows["'=<b>ana"]
    assert [row["place"] for row in rows.values()] == ["1", "1", "3", "", "", ""]
    assert float(rows["copier"]["fid"]) < float(ana["fid"]) / 2
    for name, cause in [("copier", "copies of MNIST"), ("loop", "repeats"), ("even", "evenly")]:
        assert cause in rows[name]["notes"] and cause in told[name][0]
        assert (rows[name]["place"], rows[name]["medal"]) == ("", "no medal")

    expected = labkit.fid(honest, open_task.reference(), interval=True)
    numbers = [float(ana[column]) for column in ("fid", "fid_infinity", "low", "high")]
    wanted = [expected.value, expected.infinity, *expected.interval]
    assert numbers == pytest.approx(wanted, abs=1e-3)
    assert (ana["medal"], ana["notes"]) == ("bronze", "Shares images with bo.")
    assert "bo" not in told["=<b>ana"][0] and "Shares" not in rows["cy"]["notes"]
    assert "&lt;b&gt;ana" in page and "<b>" not in page


def test_a_set_picked_to_fit_the_reference_is_too_good(monkeypatch):
    own = labkit.ref_stats(drawn(0, N + 10))
    monkeypatch.setattr(open_task, "reference", lambda: own)
    assert any("perfect generator" in w for w in open_task.score(drawn(0, N + 10)[10:]).warnings)


def test_a_bad_file_gets_a_row_that_says_why():
    good = np.zeros((N, 1, 28, 28), np.uint8)
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", bytes(21 * 10**6))
    files = {
        "empty": b"",
        "not a zip": b"hello",
        "unpacks to over": bomb.getvalue(),
        "got 299": npz(good[1:]),
        "got more": npz(np.tile(good, (2, 1, 1, 1))),
        "(1, 32, 32)": npz(np.zeros((N, 1, 32, 32), np.uint8)),
        "float32": npz(good.astype(np.float32)),
        "2 arrays": npz(good, good),
        "cannot be scored": npz(np.full((N, 1, 2, 2), print, object)),  # a pickle
    }
    for cause, row in table(files)[0].items():
        assert cause in row["notes"] and "/" not in row["notes"]
        assert (row["place"], row["fid"], row["medal"]) == ("", "", "not scored")


def test_saving_keeps_an_earlier_entry(tmp_path):
    path, first = tmp_path / "samples.npz", labkit.pretrained("vae").sample(N, 0)
    for _ in range(2):  # running the cell again is no error
        open_task.save(first, (-1, 1), path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        open_task.save(drawn(1), path=path)
    assert np.abs(np.load(path)["images"].astype(int) - drawn(0)).max() <= 1
    open_task.save(drawn(1), path=path, overwrite=True)
    assert np.array_equal(open_task.read(path), drawn(1))


@pytest.mark.slow
def test_the_four_sets_have_the_numbers_that_the_rubric_quotes():
    training, sets = unlabelled.four_sets("Ana")
    notebook = nbformat.read(SOLVED, as_version=4)
    rubric = next(cell.source for cell in notebook.cells if cell.id == "answer_diagnosis")
    stats = labkit.feature_stats(training)
    quoted = re.findall(r"FID (\S+), precision (\S+), recall (\S+), authenticity (\S+)\.", rubric)
    for x in sets.values():
        support = labkit.precision_recall(real=training, generated=x)
        measured = [labkit.frechet_distance(*stats, *labkit.feature_stats(x)), *support[:2]]
        measured.append(labkit.authenticity(real=training, generated=x).value)
        assert sum(np.allclose(measured, np.array(q, float), atol=0.015) for q in quoted) == 1
    others = unlabelled.four_sets("Bo")[1]
    mine, theirs = ([round(x.sum()) for x in s.values()] for s in (sets, others))
    assert mine != theirs and sorted(mine) == sorted(theirs)


def test_the_student_copy_has_no_model_answer_or_rubric():
    solved = nbformat.read(SOLVED, as_version=4)
    pairs = zip(solved.cells, student_copy(solved).cells, strict=True)
    written = [(a, b) for a, b in pairs if a.cell_type == "markdown" and "nbgrader" in a.metadata]
    assert len(written) == 5
    for full, blank in written:
        assert full.metadata.nbgrader.grade and full.metadata.nbgrader.points
        assert "1 point" in full.source and blank.source == "YOUR ANSWER HERE"


def test_the_notebook_states_the_medals(monkeypatch):
    monkeypatch.undo()
    text = SOLVED.read_text(encoding="utf-8")
    assert all(f"| {name} | {most:g} |" in text for name, most in open_task.MEDALS.items())


@pytest.mark.slow
def test_labkit_grade_collects_the_answers_and_scores_the_samples(tmp_path, monkeypatch, train):
    def pass_all(jobs, *_, **__):
        for job in jobs:
            yield job, Outcome(dict.fromkeys(job.assignment.points, Mark("passed")))

    monkeypatch.setattr("labkit.marking.runner.pool.run_notebooks", pass_all)
    notebook = student_copy(nbformat.read(SOLVED, as_version=4))
    next(cell for cell in notebook.cells if cell.id == "answer_sweep").source = "Recall falls."
    with zipfile.ZipFile(tmp_path / "class.zip", "w") as archive:
        for student, images in [("ana", drawn(0)), ("bo", train[-N:])]:
            archive.writestr(f"{student}/{SOLVED.name}", nbformat.writes(notebook))
            archive.writestr(f"{student}/samples.npz", npz(images))
    assert main(["grade", str(tmp_path / "class.zip"), "--out", str(out := tmp_path / "out")]) == 0
    rows = csv.DictReader(io.StringIO((out / "samples.csv").read_text("utf-8-sig")))
    assert [(row["student"], row["place"]) for row in rows] == [("ana", "1"), ("bo", "")]
    assert "copies of MNIST" in (out / "feedback" / "bo.html").read_text("utf-8")
    assert "Recall falls." in (out / "feedback" / "ana.html").read_text("utf-8")
