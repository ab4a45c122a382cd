"""TODO P3: a VAE's layers, its bound and its samples."""

from typing import Any

import torch
from torch import Tensor, nn

from labkit.checks import Case, Mistake, Subject, module_exercise
from labkit.checks.exercises.generators.elbo import elbo
from labkit.checks.observing.facts import first_of_each, near, require, standard
from labkit.checks.observing.layers import layers_of, widths
from labkit.models.vae import discretised_logistic


class MyVAE(nn.Module):
    """The problem set's VAE, with one hidden layer on each side."""

    def __init__(self, latent_dim: int = 16, hidden: int = 128) -> None:
        super().__init__()
        self.latent_dim = latent_dim
        self.encoder = nn.Sequential(
            nn.Linear(784, hidden), nn.SiLU(), nn.Linear(hidden, 2 * latent_dim)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent_dim, hidden), nn.SiLU(), nn.Linear(hidden, 2 * 784)
        )

    def decode(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Each pixel's centre and log-scale, both of shape ``(B, 784)``."""
        centre, log_scale = self.decoder(z).chunk(2, dim=1)
        return centre, (log_scale - 1).clamp(-6, 3)

    def bound(self, batch: Tensor) -> Tensor:
        """The ELBOs ``(B,)`` of uint8 images, from one draw of each code."""
        pixels = batch.flatten(1).float()
        mean, log_var = self.encoder(pixels / 255).chunk(2, dim=1)
        z = mean + (log_var / 2).exp() * torch.randn_like(mean)
        return elbo(discretised_logistic(pixels, *self.decode(z)), mean, log_var)

    def sample(self, n: int) -> Tensor:
        """The centres for ``n`` codes from the prior, as images on [−1, 1]."""
        centre, _ = self.decode(torch.randn(n, self.latent_dim))
        return 2 * centre.clamp(0, 1).view(n, 1, 28, 28) - 1


MISTAKES = [
    Mistake("pixels not flat floats",
            "Your encoder is given the images as they come. It needs floats of shape (B, 784).",
            error=r"same dtype|\(\d+x28 and 784x"),
    Mistake("wrong layer sizes",
            "The encoder needs two linear layers, from 784 to `hidden` to `2 * latent_dim`. The "
            "decoder's go from `latent_dim` to `hidden` to `2 * 784`.",
            edit=[("hidden, 2 * 784", "hidden, 784"),
                  ("hidden, 2 * latent_dim", "hidden, latent_dim")]),
    Mistake("wrong activation",
            "Each MLP needs a SiLU between its two layers, and nothing after them.",
            edit=[("(784, hidden), nn.SiLU()", "(784, hidden)"),
                  ("2 * 784)", "2 * 784), nn.Sigmoid()")]),
    Mistake("encoder's pixels on the wrong scale",
            "Your encoder does not see the pixels on [0, 1].",
            edit=("pixels / 255", ["pixels", "pixels / 127.5 - 1"])),
    Mistake("code not drawn",
            "You decode the mean itself, with no noise. The number may look better, but it is no "
            "longer a bound, and the decoder never meets the codes that sampling gives it.",
            edit=("torch.randn_like(mean)", "0")),
    Mistake("mean and log-variance swapped",
            "You take the encoder's first half for the log-variances. The means come first.",
            edit=("mean, log_var = ", "log_var, mean = ")),
    Mistake("code drawn wrongly",
            "Your codes do not follow the encoder's Gaussian. Give `reparameterise` fresh noise "
            "from `torch.randn_like`; `torch.rand_like` is uniform. Has P1 passed?",
            edit=[("randn_like", "rand_like"), ("randn_like(mean)", "randn_like(mean[0])")]),
    Mistake("code detached",
            "No gradient passes from the pixels through the code to the encoder. Draw it with "
            "`reparameterise`.", edit=("self.decode(z)", "self.decode(z.detach())")),
    Mistake("bounds reduced", "Your `bound` must return one number for each image, of shape (B,).",
            edit=("mean, log_var)\n", "mean, log_var).mean()\n")),
    Mistake("bound negated", "Your `bound` returns the loss, which is minus the ELBO.",
            edit=("return elbo", "return -elbo")),
    Mistake("likelihood's pixels on the wrong scale",
            "You give `discretised_logistic` pixels on [0, 1], so every image is nearly black to "
            "it. It needs 0…255.", edit=("logistic(pixels", "logistic(pixels / 255")),
    Mistake("wrong bound",
            "Your `bound` is not `elbo` of the pixels' log-probabilities, the mean and the "
            "log-variance. Check the order of each call's arguments, and that you use "
            "`self.decode`. Has P2 passed?", edit=(", mean, log_var)", ", log_var, mean)")),
    Mistake("codes not from the prior",
            "Your `sample` decodes codes that are not standard Gaussian. `torch.rand` is uniform.",
            edit=("randn(n", "rand(n")),
    Mistake("samples not images", "Your `sample` must return a tensor of shape (n, 1, 28, 28).",
            edit=(".view(n, 1, 28, 28)", "")),
    Mistake("samples on [0, 1]", "Your samples are on [0, 1]. Move them to [−1, 1].",
            edit=("2 * centre.clamp(0, 1).view(n, 1, 28, 28) - 1",
                  "centre.clamp(0, 1).view(n, 1, 28, 28)")),
    Mistake("samples not clamped",
            "Your samples leave [−1, 1]. Clamp the centres to [0, 1] before you move them.",
            edit=(".clamp(0, 1)", "")),
    Mistake("wrong samples",
            "Your samples are not the decoder's centres, clamped to [0, 1] and then moved to [−1, "
            "1].", edit=("centre, _ =", "_, centre =")),
]  # fmt: skip


def prepare(answer: Any, case: Case) -> Subject:
    """Watch what goes in and out of the two MLPs, and note each mistake that it shows."""
    (batch,), (latent, hidden), vae = case.args, case.init, answer(*case.init)
    mlps = [layers_of(mlp, nn.Linear) for mlp in (vae.encoder, vae.decoder)]
    sizes = widths(mlps[0] + mlps[1])
    wanted = [(784, hidden), (hidden, 2 * latent), (latent, hidden), (hidden, 2 * 784)]
    require(sizes == wanted, "wrong layer sizes", f"Your layers map {sizes}.")
    probes = [torch.randn(5, 784), torch.randn(5, latent)]
    plain = all(
        mlp(x).allclose(last(nn.functional.silu(first(x))), atol=1e-5)
        for mlp, (first, last), x in zip((vae.encoder, vae.decoder), mlps, probes, strict=True)
    )

    n, pixels, shown, codes = len(batch), batch.flatten(1).float(), [], []
    mean, log_var = (torch.randn(n, latent) + 2).requires_grad_(), torch.randn(n, latent) - 2
    vae.encoder.register_forward_pre_hook(lambda _, inputs: shown.append(inputs[0]))
    vae.encoder.register_forward_hook(lambda *_: torch.cat([mean, log_var], dim=1))
    vae.decoder.register_forward_pre_hook(lambda _, inputs: codes.append(inputs[0]))
    mlps[1][1].weight.data *= 10  # so that the centres go past both ends of [0, 1]
    bounds, samples = vae.bound(batch.clone()), vae.sample(n)
    require(len(shown) == 1 and len(codes) == 2, "wrong bound" if codes else "wrong samples")
    (z, prior), seen = codes, shown[0].flatten(1)

    swapped = standard((z - log_var) / (mean / 2).exp())
    posterior = (log_var, mean) if swapped else (mean, log_var)
    right, faint = (
        elbo(discretised_logistic(x, *vae.decode(z)), *posterior) for x in (pixels, pixels / 255)
    )
    centre = vae.decode(prior)[0].view(-1, 1, 28, 28)
    facts = first_of_each(
        {"wrong activation": not plain},
        {"encoder's pixels on the wrong scale": not seen.allclose(pixels / 255, atol=0.01)},
        {
            "code not drawn": near(z, mean),
            "mean and log-variance swapped": swapped,
            "code drawn wrongly": not standard((z - mean) / (log_var / 2).exp()),
            "code detached": not z.requires_grad,
        },
        {
            "bounds reduced": getattr(bounds, "shape", None) != (n,),
            "bound negated": near(bounds, -right),
            "likelihood's pixels on the wrong scale": near(bounds, faint),
            "wrong bound": not near(bounds, right),
        },
        {"codes not from the prior": not standard(prior)},
        {
            "samples not images": getattr(samples, "shape", None) != (n, 1, 28, 28),
            "samples on [0, 1]": near(samples, centre.clamp(0, 1)),
            "samples not clamped": near(samples, 2 * centre - 1) and centre.min() < 0,
            "wrong samples": not near(samples, 2 * centre.clamp(0, 1) - 1),
        },
    )
    return Subject(None, facts=facts)


def cases(_: Any) -> list[Case]:
    batch = torch.randint(256, (200, 1, 28, 28), dtype=torch.uint8)
    return [Case("latent_dim = 6 and hidden = 10", (batch,), init=(6, 10))]


EXERCISE = module_exercise(
    MyVAE, "TODO P3", "the TODO's three methods", cases, MISTAKES, name="vae_model", prepare=prepare
)
