"""The studies, whose home is ``recipes.studies``."""

from labkit.models.recipes.studies import FORMAT, STUDIES, VARIANTS, rebuild, variant

__all__ = ["FORMAT", "STUDIES", "VARIANTS", "rebuild", "variant"]
