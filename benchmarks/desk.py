"""Time a rerun of ``labkit grade`` with nothing changed, and the desk's pages in a large class.

    python benchmarks/desk.py [--keep DIR]

The class is made up: every student hands in the problem set with five answers of their own, which
hold formulas. Only the time after the first run counts here, so the TODOs are left empty and that
run's marks are filled in, not computed. ``benchmarks/grading.py`` times the runs themselves.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from labkit.marking.grading import grade
from labkit.marking.marks.class_store import Store
from labkit.marking.marks.ledger import Entry, key_of
from labkit.marking.runner.outcomes import Mark, Outcome

NOTEBOOK = Path(__file__).parents[1] / "notebooks/student/06_problem_set.ipynb"
ANSWER = r"Student {} finds $\sum_i \frac{{(x_i - \mu)^2}}{{\sigma^2}}$ to be **small**. "
LABKIT = [sys.executable, "-m", "labkit"]
# Milliseconds from a key until the reply is in the page and a frame has been drawn.
TIME_A_KEY = """async (key) => {
    const start = performance.now();
    await enqueue(() => press(key));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - start;
}"""


def make_class(folder: Path, size: int) -> Path:
    """Grade a class once, mark all but its last question, and return the output folder."""

    def no_run(jobs, *_, **__):
        for job in jobs:
            yield job, Outcome(dict.fromkeys(job.assignment.points, Mark("empty")))

    folder.mkdir(parents=True)
    text = NOTEBOOK.read_text("utf-8")
    with zipfile.ZipFile(folder / "class.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(size):
            answer = json.dumps(ANSWER.format(n) * 8)[1:-1]
            archive.writestr(f"s{n}.ipynb", text.replace("YOUR ANSWER HERE", answer))
    (folder / "roster.csv").write_text("name\n" + "".join(f"s{n}\n" for n in range(size)))
    with patch("labkit.marking.runner.pool.run_notebooks", no_run):
        grade([folder / "class.zip"], folder / "marks", roster=folder / "roster.csv")
    store = Store(folder / "marks")
    with store.locked():
        store.add(
            Entry(*key_of(r, name), r.digest_of(name), 1, comment=f"Remark {n % 20}.", by="me")
            for n, r in enumerate(store.results)
            for name in [*filter(r.is_written, r.tasks)][:-1]
        )
    return store.out


def time_rerun(out: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run([*LABKIT, "grade", "--out", out], capture_output=True, check=True)
    assert b"No submission has changed" in done.stdout
    return time.perf_counter() - start


def time_keys(out: Path, answers: int = 30) -> dict[str, list[float]]:
    command = [*LABKIT, "mark", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as desk:
        try:
            address = next(line for line in desk.stdout if "http" in line).split()[-1]
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(
                    executable_path=shutil.which("chromium")
                ).new_page()
                page.goto(address)
                page.evaluate(TIME_A_KEY, "5")
                times = [page.evaluate(TIME_A_KEY, key) for key in "1n" * answers]
                assert f"{answers} of" in page.locator("#progress").inner_text()
        finally:
            desk.kill()
    return {"a tick is saved": times[::2], "the next answer appears": times[1::2]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the classes")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch)
        small = make_class(folder / "120", 120)
        print(f"120 students, rerun: {max(time_rerun(small) for _ in range(3)):.2f} s at worst")
        for what, times in time_keys(make_class(folder / "1200", 1200)).items():
            middle, worst = statistics.median(times), max(times)
            print(f"1,200 students, {what}: median {middle:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main()
