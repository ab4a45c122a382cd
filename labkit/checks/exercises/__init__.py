"""labkit's own exercises, one module each, written as an instructor would write theirs."""

from collections.abc import Mapping
from importlib import import_module
from types import MappingProxyType

from labkit.checks.exercise import Exercise

#: The modules, in the order of the course. Each has an ``EXERCISE``.
MODULES = [
    "networks.attention",
    "networks.sinusoidal_embedding",
    "networks.conditioning",
    "networks.adagn",
    "networks.resblock",
    "networks.unet",
    "scores.feature_stats",
    "scores.frechet_distance",
    "scores.bpd",
    "generators.flow_loss",
    "generators.training_step",
    "generators.euler",
    "generators.guided_velocity",
    "networks.dit_block",
    "scores.fid_1d",
    "scores.inception_score",
    "scores.reverse_kl",
    "scores.effective_sample_size",
    "scores.bhattacharyya_distance",
    "generators.reparameterise",
    "generators.elbo",
    "generators.as_velocity",
    "generators.heun_step",
    "generators.vae_model",
    "generators.vae_training",
    "generators.three_scores",
    "generators.run_sweep",
]
_ALL = [import_module(f"{__name__}.{module}").EXERCISE for module in MODULES]
EXERCISES: Mapping[str, Exercise] = MappingProxyType({one.name: one for one in _ALL})
