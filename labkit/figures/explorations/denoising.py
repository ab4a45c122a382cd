"""Move the time, and watch a trained flow turn noise into digits."""

import torch

from labkit.figures.explorations.definition import WIDTH, Exploration, Slider
from labkit.figures.explorations.sheet import Sheet
from labkit.figures.style import new_figure, styled
from labkit.models import pretrained, trajectory

STEPS = 20
TIMES = [step / STEPS for step in range(STEPS + 1)]


@styled
def build() -> Exploration:
    """One path of the pinned U-Net for each digit, and where each is heading."""
    digits = torch.arange(10)
    states = trajectory(pretrained("unet"), len(digits), STEPS, y=digits)
    # An Euler step is v / STEPS, so x + (1 − t)·v repeats that step for all the steps left.
    left = torch.arange(STEPS, -1, -1).view(-1, 1, 1, 1, 1)
    headings = states + left * states.diff(dim=0, append=states[-1:])
    classifier = pretrained("classifier")

    figure = new_figure(3.9, WIDTH)
    top, bottom = figure.subplots(2)
    now = Sheet(top, "Where each path is: $x_t$", rows=2, columns=5)
    ahead = Sheet(bottom, r"Where it is heading: $x_t + (1-t)\,v$", rows=2, columns=5)

    @torch.no_grad()
    def update(t: float) -> str:
        step = TIMES.index(t)
        now.fill(states[step])
        ahead.fill(headings[step])
        # Classify only the lower images. The classifier was not trained on noisy ones.
        read = int((classifier(headings[step].clamp(-1, 1)).argmax(1) == digits).sum())
        return (
            f"Step {step} of {STEPS}.\nThe classifier reads the requested digit in {read} of the "
            "10 lower images."
        )

    return Exploration(
        title="From noise to digits",
        alt="Above, ten images that turn from noise into the digits 0 to 9 as t grows. Below, the "
        "end that each is heading for: a blurred digit at first, and a sharp one later.",
        sliders=[Slider("time t", TIMES, start=0.3, template="{:.2f}")],
        figure=figure,
        moving=[now.picture, ahead.picture],
        update=update,
    )
