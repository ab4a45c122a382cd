"""The checks that carry no points, on answers written as students write them."""

import pytest

from labkit import load_mnist
from labkit.checks import verdict as judge

STEP = """
import random
from labkit.models import flow_loss

def training_step(net, optimiser, x1, y, p_drop):
    hide = random.random() < p_drop
    t = torch.rand(x1.shape[0]).square()
    loss = flow_loss(net, torch.randn(x1.shape), x1, t, y=None if hide else y)
    loss.backward()
    optimiser.step()
    net.zero_grad()
    return float(loss.detach())
"""
VAE = """
from labkit.checks.exercises.generators.elbo import elbo
from labkit.models.vae import discretised_logistic

class MyVAE(nn.Module):
    def __init__(self, latent_dim=16, hidden=128):
        super().__init__()
        self.latent_dim = latent_dim
        mlp = lambda a, b: nn.Sequential(nn.Linear(a, hidden), nn.SiLU(), nn.Linear(hidden, b))
        self.decoder, self.encoder = mlp(latent_dim, 1568), mlp(784, 2 * latent_dim)

    def decode(self, z):
        centre, log_scale = self.decoder(z).chunk(2, dim=1)
        return centre, (log_scale - 1).clamp(-6, 3)

    def bound(self, batch):
        x = batch.view(len(batch), -1).float()
        mu, log_var = self.encoder(x / 255.0).split(self.latent_dim, dim=-1)
        z = torch.distributions.Normal(mu, log_var.exp().sqrt()).rsample()
        return elbo(discretised_logistic(x, *self.decode(z)), mu, log_var)

    @torch.no_grad()
    def sample(self, n):
        centre = self.decode(torch.randn(n, self.latent_dim))[0]
        return (2 * centre - 1).clamp(-1, 1).reshape(-1, 1, 28, 28)
"""
TRAIN = """
def train(vae, steps=1000, batch_size=64, lr=4e-3):
    optimiser = torch.optim.AdamW(vae.parameters(), lr=lr)
    vae.train()
    for step in range(steps):
        optimiser.zero_grad()
        loss = -vae.bound(images[torch.randperm(len(images))[:batch_size]]).sum()
        loss.backward()
        optimiser.step()
    return vae
"""
SCORES = """
import labkit
from labkit.checks.exercises.generators.three_scores import _real_features

def three_scores(x):
    f = labkit.features(x, value_range=(-1, 1))
    found = labkit.precision_recall(real=_real_features(), generated=f)
    stats = labkit.feature_stats(f) + labkit.feature_stats(_real_features())
    return [labkit.frechet_distance(*stats), found.precision, found.recall]
"""
SWEEP = """
import labkit

def run_sweep(net, n, all_steps, weights):
    table = {}
    for w in weights:
        for K in all_steps:
            fid, precision, recall = three_scores(labkit.sample(net, n, K, guidance=w))
            table[K, w] = fid, precision, recall
    return table
"""
SOURCES = {
    "training_step": STEP,
    "vae_model": VAE,
    "vae_training": TRAIN,
    "three_scores": SCORES,
    "run_sweep": SWEEP,
}
IMAGES = load_mnist("train")[0]


@pytest.mark.parametrize(
    ("name", "expected", "edits"),
    [
        ("training_step", "right", ()),
        ("training_step", "right", ("random.random()", "np.random.rand()")),
        ("training_step", "t in the wrong form", ("x1.shape[0]", "1")),
        ("training_step", "dropout for each example", ("hide = ", "y[y > 5] = None; hide = ")),
        ("training_step", "weights not updated", ("    loss.backward()\n", "")),
        ("training_step", "wrong dropout rate", ("< p_drop", "< 0.5")),
        ("training_step", "times not squared; dropout reversed", (".square()", "", " < ", " > ")),
        ("vae_model", "right", ()),
        ("vae_model", "code not drawn", (".rsample()", ".mean")),
        ("vae_model", "code detached", ("rsample", "sample")),
        ("vae_model", "code drawn wrongly", (".sqrt()", "")),
        ("vae_model", "pixels not flat floats", ("encoder(x / 255.0)", "encoder(batch / 255)")),
        ("vae_training", "right", ()),
        ("vae_training", "loss not one number", (".sum()", "")),
        ("vae_training", "bound lowered", ("-vae", "vae")),
        ("vae_training", "batches not random", ("torch.randperm", "torch.arange")),
        ("three_scores", "right", ()),
        ("three_scores", "range not stated", (", value_range=(-1, 1)", "")),
        ("three_scores", "images taken for features", ("generated=f", "generated=x")),
        ("run_sweep", "right", ()),
        ("run_sweep", "right", ("def run", "@torch.no_grad()\ndef run")),
        (
            "run_sweep",
            "seed changed",
            (
                "w in weights",
                "K in all_steps",
                "    for K in all_steps:\n            fid",
                "    for w in weights:\n            fid",
                "=w",
                "=w, seed=len(table)",
            ),
        ),
        ("run_sweep", "right", ("= fid, precision, recall", "= float(fid), precision, recall")),
        ("run_sweep", "guidance not passed", (", guidance=w", "")),
    ],
)
def test_an_answer_gets_its_verdict(cell, name, expected, edits):
    answer = cell(name, SOURCES[name], *edits)
    getattr(answer, "__globals__", {})["images"] = IMAGES
    result = judge(name, answer)
    assert ("right" if result.state == "passed" else result.mistake) == expected, result.message


@pytest.mark.parametrize("scores", ["", "three_scores = len\n"])
def test_the_sweeps_check_leaves_the_notebooks_variables_alone(cell, scores):
    answer = cell("run_sweep", scores + SWEEP)
    before = dict(answer.__globals__)
    assert judge("run_sweep", answer).state == "passed"
    assert answer.__globals__ == before
