"""Ten flashcards on evaluation. They flip by mouse, touch or keyboard, and print one to a page."""

from collections.abc import Mapping

from labkit.figures.markup import publish, render

CARDS = {
    "Which models give an exact likelihood, which a bound, and which none?": (
        "Exact: autoregressive models, normalising flows and, for an ODE solve, diffusion and flow "
        "matching. A bound: VAEs. None: GANs."
    ),
    "What does a figure in bits per dimension measure?": (
        "A compression rate: the mean of −log₂ q(x) over held-out data, divided by the dimension. "
        "Uniform noise on 256 grey levels scores 8."
    ),
    "Why can a model with a good likelihood draw garbage?": (
        "Drawing noise with probability ε costs at most log(1/(1−ε)) nats for the whole image, "
        "which is next to nothing per dimension."
    ),
    "What does the Inception Score reward, and what is its range?": (
        "Labels that are confident for each image and varied over the set. It runs from 1 to the "
        "number of classes."
    ),
    "What is the cheapest way to a top Inception Score?": (
        "Memorise one clear image of each class. The score never looks at real data, nor at "
        "variety within a class."
    ),
    "What does FID compute?": (
        "The squared 2-Wasserstein distance between two Gaussians, fitted to the features of real "
        "and of generated images."
    ),
    "Does an FID of zero mean that two distributions are the same?": (
        "No. It means that their features have the same mean and covariance. FID sees nothing else."
    ),
    "When may two FIDs be compared?": (
        "When they share the extractor, the preprocessing, the reference set and the sample "
        "count. FID is biased upward, like 1/n."
    ),
    "What does low precision tell you? And low recall?": (
        "Low precision: many samples are unlike any real image. Low recall: many real images are "
        "unlike any sample, as when modes are dropped."
    ),
    "In a forced-choice study, what does a perfect generator score?": (
        "Raters pick the real image half the time. Report an interval: a small study that can't "
        "rule out 50% has not shown it either."
    ),
}


def deal(cards: Mapping[str, str] = CARDS) -> None:
    """Display a card for each question in ``cards``, with its answer on the back, as plain text.

    The button above them prints the cards alone, one to a page, with both sides showing.
    """
    publish(render("deck.html", cards=cards.items()), "\n\n".join(map("\n".join, cards.items())))
