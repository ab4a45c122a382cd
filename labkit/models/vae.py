"""The first generator that the harness measures: a VAE over 8-bit pixels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from labkit.assets.mnist_digits import check_digits
from labkit.data import DataSet
from labkit.models.training import Trained, fit, generator, seeded


def discretised_logistic(pixels: Tensor, centre: Tensor, log_scale: Tensor) -> Tensor:
    """The log-probability of each grey level 0…255 under a logistic on the [0, 1] scale.

    A level takes the mass of its bin. Black and white also take the tails, so the 256
    probabilities sum to 1.
    """
    width = torch.exp(-log_scale) / 255  # one bin, in units of the logistic's scale
    middle = (pixels - 255 * centre) * width
    below_top, above_bottom = logsigmoid(middle + width / 2), logsigmoid(width / 2 - middle)
    # σ(b) − σ(a) = σ(b)·σ(−a)·(1 − exp(a − b)), which stays accurate far into the tails.
    inside = below_top + above_bottom + torch.log(-torch.expm1(-width))
    return torch.where(pixels == 0, below_top, torch.where(pixels == 255, above_bottom, inside))


class VAE(nn.Module):
    """A variational autoencoder (Kingma and Welling 2014) for 28×28 grey images.

    The decoder gives each pixel a discretised logistic over its 256 levels. So ``elbo`` bounds
    the log-probability of the 8-bit image itself, and needs no bin-width term.

    Example:
        >>> VAE().sample(3).shape
        torch.Size([3, 1, 28, 28])
    """

    def __init__(self, latent_dim: int = 16, hidden: int = 256) -> None:
        super().__init__()
        self.latent_dim, self.config = latent_dim, {"latent_dim": latent_dim, "hidden": hidden}

        def mlp(inputs: int, outputs: int) -> nn.Sequential:
            layers = [nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU()]
            return nn.Sequential(*layers, nn.Linear(hidden, outputs))

        self.encoder = mlp(784, 2 * latent_dim)
        self.decoder = mlp(latent_dim, 2 * 784)

    def decode(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Map codes ``(B, latent_dim)`` to each pixel's centre and log-scale, ``(B, 784)`` each."""
        centre, log_scale = self.decoder(z).chunk(2, dim=1)
        return centre, (log_scale - 1).clamp(-6, 3)

    def elbo(self, images: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A one-sample estimate of the ELBO in nats ``(B,)``, for uint8 ``(B, 1, 28, 28)``."""
        check_digits(images)
        pixels = images.flatten(1).to(next(self.parameters()))
        mean, log_var = self.encoder(pixels / 255).chunk(2, dim=1)
        z = mean + (log_var / 2).exp() * torch.randn(mean.shape, generator=generator).to(mean)
        kl = (mean**2 + log_var.exp() - 1 - log_var).sum(1) / 2
        return discretised_logistic(pixels, *self.decode(z)).sum(1) - kl

    @torch.no_grad()
    def sample(self, n: int, seed: int | None = 0, *, pixel_noise: bool = False) -> Tensor:
        """Decode ``n`` codes from the prior to each pixel's median: ``(n, 1, 28, 28)`` on [−1, 1].

        With ``pixel_noise``, each pixel is drawn from its logistic instead. Only those images,
        rounded to 8 bits, are samples of the distribution whose likelihood ``elbo`` bounds.
        One ``seed`` always draws the same images; ``None`` draws fresh ones.
        """
        source = generator(seed)
        z = torch.randn(n, self.latent_dim, generator=source)
        pixels, log_scale = self.decode(z.to(next(self.parameters())))
        if pixel_noise:
            pixels += log_scale.exp() * torch.rand(n, 784, generator=source).logit().to(pixels)
        return (2 * pixels.clamp(0, 1) - 1).view(n, 1, 28, 28)


def train_vae(device: str = "cpu", steps: int = 5000, data: DataSet | None = None) -> Trained:
    """Maximise the ELBO of ``data``, by default the training digits."""
    if data and data.shape != (1, 28, 28):
        raise ValueError(f"The VAE takes grey images of 28×28 only; got {data}.")
    images = (data or DataSet.load()).images
    config = {"latent_dim": 16, "hidden": 256}
    with seeded(0):
        vae = VAE(**config).to(device)

        def loss(batch: Tensor) -> Tensor:
            return -vae.elbo(images[batch]).mean() / 784

        fit(vae, loss, len(images), steps=steps, batch_size=128, lr=3e-3, label="vae")
    return Trained(vae, config, {"steps": steps} | ({"data": data.summary()} if data else {}))
