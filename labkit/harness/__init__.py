"""Images in, a score with its protocol out."""

from labkit.data.set_warnings import Doubt
from labkit.harness.extractor import Extractor
from labkit.harness.networks import inception
from labkit.harness.panel import sample_panel
from labkit.harness.protocol import Evaluation, Protocol, ProtocolMismatch, Score
from labkit.harness.ranking import Comparison, Ranking
from labkit.harness.reference import RefStats, ref_stats
from labkit.harness.scoring import compare, evaluate, fid, rank
from labkit.harness.stream import features

__all__ = [
    "Comparison",
    "Doubt",
    "Evaluation",
    "Extractor",
    "Protocol",
    "ProtocolMismatch",
    "Ranking",
    "RefStats",
    "Score",
    "compare",
    "evaluate",
    "features",
    "fid",
    "inception",
    "rank",
    "ref_stats",
    "sample_panel",
]
