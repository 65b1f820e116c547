"""Multi-Metrics: rank the models by three distances at once, and keep the nearest.

Huang et al., ICCV 2023.

Each client's model gets three sums over the other models: of the squared cosine distance, of the
Manhattan distance, and of the difference in norm. Its score is the squared Mahalanobis length of
those three sums, which are not centred, and the floor(`keep` K) lowest stay.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.columns import widened
from ...core.search import Range
from ...core.shares import share_of
from ...core.updates import Updates, Verdict
from .._bounded import Bounded
from ..context import Context
from ..registry import defense
from ._scores import cosine_distances


@defense("multi_metrics")
class MultiMetrics(Bounded):
    keep: float = Field(0.3, gt=0, le=1, description="Share of the updates that stay.")

    min_updates = 4
    search_ranges = {"keep": Range(0.2, 0.8)}
    revision = 2
    assumes = "A hostile model is far from the others in angle, Manhattan distance or norm."
    cost = "The Gram matrix, and as much again for the Manhattan distances: K^2 D."
    differs = (
        "Models are compared with each other, as in the authors' code, which also weights by "
        "sample count. The features are scaled and the covariance is inverted in float64, "
        "because they differ by many orders of magnitude. BackFed keeps half."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"keep": 0.5, "bound": None}

    def most_rows(self, count: int) -> int:
        return max(1, share_of(self.keep, count))

    def screen(self, updates: Updates, context: Context) -> Verdict:
        gram = context.model_gram(updates)
        norms = gram.diagonal().clamp(min=0).sqrt()
        features = {
            "cosine": cosine_distances(gram).square().sum(dim=1),
            "manhattan": _manhattan(updates).sum(dim=1),
            "norm": (norms[:, None] - norms).abs().sum(dim=1),
        }
        scores = mahalanobis(torch.stack(list(features.values()), dim=1))
        kept = context.notes["kept"] = self.most_rows(len(updates))
        context.memo["bound"] = self.limit(updates)
        return Verdict(Verdict.keep_lowest(scores, kept).keep, scores, features)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.memo["bound"])


def mahalanobis(features: Tensor) -> Tensor:
    """x' inverse(covariance) x for each row x. A constant feature is left out."""
    deviation = features.std(dim=0)
    scaled = (features / deviation)[:, deviation > 1e-12 * features.abs().amax(dim=0)]
    if not scaled.numel():
        return features.new_zeros(len(features))
    covariance = torch.atleast_2d(scaled.T.cov())
    inverse: Tensor = torch.linalg.pinv(covariance, rtol=1e-12, hermitian=True)
    return (scaled @ inverse * scaled).sum(dim=1)


def _manhattan(updates: Updates) -> Tensor:
    count = len(updates)
    pairs = updates.sum_blocks(lambda _, block: torch.pdist(torch.as_tensor(widened(block)), p=1))
    upper = torch.zeros(count, count, dtype=torch.float64)
    upper[tuple(torch.triu_indices(count, count, 1))] = pairs
    return upper + upper.T
