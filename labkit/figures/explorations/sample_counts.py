"""Set two sample counts, and see FID rank the worse model first."""

import numpy as np

from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.style import BLUE, ORANGE, new_figure, styled
from labkit.metrics import feature_stats, frechet_distance

DIM, VARIANCE, TRIALS = 64, 0.1, 40
TRUE_FID = {"A": 0.12, "B": 0.48}
COUNTS = [100, 150, 200, 300, 400, 500, 700, 1000, 2000]


def measure(rng: np.random.Generator, true_fid: float, n: int) -> np.ndarray:
    """Each trial's FID from ``n`` samples of two Gaussians whose exact FID is ``true_fid``."""
    scores = np.empty(TRIALS)
    for trial in range(TRIALS):
        real, generated = VARIANCE**0.5 * rng.standard_normal((2, n, DIM))
        generated[:, 0] += true_fid**0.5
        scores[trial] = frechet_distance(*feature_stats(real), *feature_stats(generated))
    return scores


@styled
def build() -> Exploration:
    """The lecture's two Gaussian models, each measured many times at each count."""
    rng = np.random.default_rng(0)
    scores = {(name, n): measure(rng, fid, n) for name, fid in TRUE_FID.items() for n in COUNTS}

    figure = new_figure(3.4, WIDTH)
    ax = figure.subplots()
    marks = {}
    for name, marker, colour in [("A", "o", BLUE), ("B", "^", ORANGE)]:
        (marks[name],) = ax.plot([], [], marker, color=colour, markersize=4, label=f"model {name}")
        ax.axhline(TRUE_FID[name], color=colour, linestyle=":", linewidth=1)
        ax.text(TRIALS + 1.5, TRUE_FID[name], f"true {name}", va="center")
    ax.set(xlim=(0, TRIALS + 1), xlabel="trial", yscale="log", ylabel="measured FID")
    ax.set_yticks([0.1, 0.3, 1, 3], ["0.1", "0.3", "1", "3"])
    ax.tick_params(which="minor", labelleft=False)
    ax.set_ylim(0.1, 1.1 * max(map(max, scores.values())))
    figure.legend(loc="outside upper center", ncols=2, markerscale=1.5, handletextpad=0)

    def update(count_a: int, count_b: int) -> str:
        a, b = scores["A", count_a], scores["B", count_b]
        marks["A"].set_data(np.arange(1, TRIALS + 1), a)
        marks["B"].set_data(np.arange(1, TRIALS + 1), b)
        return (
            f"A: mean FID {a.mean():.2f}, true {TRUE_FID['A']}\n"
            f"B: mean FID {b.mean():.2f}, true {TRUE_FID['B']}\n"
            f"The worse model, B, wins {(b < a).sum()} of {TRIALS} trials."
        )

    return Exploration(
        title="Two models, two sample counts",
        alt=f"The measured FID of models A and B in {TRIALS} trials. Both lie above their true "
        "values, and the further above, the fewer samples they are given.",
        sliders=[Slider(f"samples for {name}", COUNTS, 1000, "{:,}") for name in TRUE_FID],
        figure=figure,
        moving=list(marks.values()),
        update=update,
    )
