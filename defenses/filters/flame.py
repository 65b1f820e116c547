"""FLAME: keep the majority cluster of models, clip it, and add noise.

Nguyen et al., USENIX Security 2022.

Pairs of client models are joined in order of rising cosine distance until one group holds more
than half of them. That group is clipped to S, the median norm of all K updates, and averaged. The
new model then gets Gaussian noise of deviation `noise_lambda` * S.

A client's score is the distance at which its own group would have become a majority. The rule
stops at a bare majority, so it rejects many honest updates even when nobody attacks.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.factors import product_gram
from ...core.search import Choice, Range
from ...core.updates import Updates, Verdict
from .._products import check_space
from ..base import Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from ._scores import cosine_distances, median


@defense("flame")
class Flame(Defense):
    space: Literal["model", "update", "product"] = Field(
        "model",
        description="Compare whole models, or updates, whose cosines ignore scale, or what "
        "adapters that train both factors do to the weights.",
    )
    noise_lambda: float = Field(
        0.001, ge=0, le=1e6, description="Noise, as a share of the median norm."
    )

    min_updates = 3
    search_ranges = {
        "space": Choice("model", "update"),
        "noise_lambda": Range(0.0001, 0.03, log=True),
    }
    revision = 2
    knows_bases = True
    assumes = "More than half of the updates are honest."
    cost = "The Gram matrix and two more passes: K^2 D."
    differs = (
        "The paper states the clustering as HDBSCAN. With its settings that comes to single "
        "linkage cut at a majority, which is computed directly here. BackFed clusters updates, "
        "so a scaled update does not stand out. Of an even count it clips to the lower median "
        "norm, and here the midpoint is taken under `compat: backfed` too."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"space": "update"}

    def bears(self, count: int) -> int:
        return minority(count)

    def check(self, setting: DefenseSetting) -> list[str]:
        check_space(self.name, self.space, setting)
        return []

    def screen(self, updates: Updates, context: Context) -> Verdict:
        if self.space == "product":
            gram = product_gram(context.setting.layout, context.parameters, updates)
        else:
            gram = context.model_gram(updates) if self.space == "model" else updates.gram
        scores = majority_distances(cosine_distances(gram))
        context.notes["bound"] = context.memo["bound"] = median(updates.norms)
        return Verdict(scores <= scores.min(), scores, {"norm": updates.norms})

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.memo["bound"])

    def after_step(self, vector: Tensor, context: Context) -> Tensor:
        deviation = context.notes["noise"] = self.noise_lambda * context.memo["bound"]
        if not deviation:
            return vector
        random = context.generator("noise", device=vector.device)
        noise = torch.zeros_like(vector)
        noise[: context.setting.layout.trainable].normal_(0, deviation, generator=random)
        return noise.add_(vector)


def majority_distances(distances: Tensor) -> Tensor:
    """The longest link that each point needs to reach over half of the points: (K, K) -> (K,)."""
    for via in range(len(distances)):
        distances = distances.minimum(distances[:, via, None].maximum(distances[via]))
    return distances.sort(dim=1).values[:, len(distances) // 2]
