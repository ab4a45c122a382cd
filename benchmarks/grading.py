"""Time ``labkit grade`` on a made-up class, and verify every mark.

Usage: python benchmarks/grading.py [--submissions 100] [--jobs 2] [--beside-nbgrader 2]

The first few of those notebooks are then marked by ``labkit grade`` and by ``nbgrader autograde``,
one at a time. They are few because nbgrader runs the lab's training for each.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import nbformat

from labkit.course import student_copy

LAB = Path(__file__).parents[1] / "notebooks" / "solved" / "02_lab_U0L4.ipynb"
BEGIN = "### BEGIN SOLUTION"
# The exercise that is spoilt, and how.
SPOILT = {
    "wrong ladder": ("sinusoidal_embedding", "1000 * t", "t"),
    "wrong AdaGN": ("adagn", "(1 + gamma)", "gamma"),
    "syntax error": ("resblock", BEGIN, "oops("),
    "endless loop": ("unet", BEGIN, "while True: pass"),
    "exit": ("bpd", BEGIN, "import os; os._exit(0)"),
    "allocation": ("feature_stats", BEGIN, "np.ones(10**11)"),
}
LEFT_BLANK = ["endless loop", "exit", "allocation"]  # these are questions for the instructor
KINDS = ["solved", *SPOILT, "reversed", "blank", "damaged"]
NBGRADER_CONFIG = 'c.CourseDirectory.course_id = "labkit"\nc.ExecutePreprocessor.timeout = 600\n'


def submission(kind: str, number: int = 0) -> tuple[str, dict[str, float | None]]:
    """Return a notebook's text, and the points that each TODO deserves: None for a blank."""
    notebook = nbformat.read(LAB, as_version=4)
    cells = {cell.id: cell for cell in notebook.cells}
    cells["imports"].source += f"\n# student {number}"  # identical notebooks are run only once
    points = {
        name.removeprefix("check-"): cell.metadata.nbgrader.points
        for name, cell in cells.items()
        if name.startswith("check-")
    }
    if kind == "damaged":
        return nbformat.writes(notebook)[:5000], dict.fromkeys(points)
    if kind == "blank":
        return nbformat.writes(student_copy(notebook)), dict.fromkeys(points, 0)
    if kind == "reversed":
        notebook.cells.reverse()
    if kind in SPOILT:
        name, old, new = SPOILT[kind]
        cells[f"todo-{name}"].source = cells[f"todo-{name}"].source.replace(old, new, 1)
        points[name] = None if kind in LEFT_BLANK else 0
    return nbformat.writes(notebook), points


def seconds(folder: Path, *arguments: object) -> float:
    """Return the wall time of one run of ``python -m``, in ``folder``."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-m", *map(str, arguments)]
    start = time.perf_counter()
    run = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True)
    if run.returncode:
        sys.exit(run.stderr.decode())
    return time.perf_counter() - start


def labkit(folder: Path, count: int, jobs: int) -> float:
    """Mark the first ``count`` submissions, and return the time that it took."""
    deserved, out = {}, Path(tempfile.mkdtemp(dir=folder))
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        for n in range(count):
            text, deserved[f"student ({n})"] = submission(KINDS[n % len(KINDS)], n)
            archive.writestr(f"student_{n}_{1000 + n}_{LAB.name}", text)
    taken = seconds(folder, "labkit", "grade", "export.zip", "--out", out, "--jobs", jobs)
    with open(out / "grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    for student, points in deserved.items():
        given = {
            name: float(rows[student][name]) if rows[student][name] else None for name in points
        }
        if given != points:
            sys.exit(f"{student} was given {given}, and deserves {points}.")
    return taken


def nbgrader(folder: Path, count: int) -> tuple[float, list[float]]:
    """Autograde the first ``count`` submissions, and return the time and the scores."""
    homes = {"source": "solved"} | {f"submitted/{n}": KINDS[n] for n in range(count)}
    for home, kind in homes.items():
        (folder / home / "lab").mkdir(parents=True)
        (folder / home / "lab" / LAB.name).write_text(submission(kind)[0], encoding="utf-8")
    (folder / "nbgrader_config.py").write_text(NBGRADER_CONFIG)
    seconds(folder, "nbgrader", "generate_assignment", "lab")
    taken = seconds(folder, "nbgrader", "autograde", "lab")
    seconds(folder, "nbgrader", "export")
    with open(folder / "grades.csv", newline="") as file:
        return taken, [float(row["score"]) for row in csv.DictReader(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submissions", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    # The fifth kind never ends, and would only measure nbgrader's timeout.
    parser.add_argument("--beside-nbgrader", type=int, default=2, choices=range(5))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.submissions:
            taken = labkit(folder, args.submissions, args.jobs)
            print(f"{args.submissions} submissions, {args.jobs} at once, all right: {taken:.0f} s")
        if count := args.beside_nbgrader:
            ours, (theirs, scores) = labkit(folder, count, 1), nbgrader(folder, count)
            print(f"{count} submissions: labkit {ours:.1f} s, nbgrader {theirs:.0f} s")
            print(f"labkit is {theirs / ours:.1f} times as fast, its start included")
            deserved = [sum(submission(kind)[1].values()) for kind in KINDS[:count]]
            print(f"nbgrader's scores: {scores}; deserved: {deserved}")


if __name__ == "__main__":
    main()
