"""Geometric median (RFA): the point with the least summed distance to the updates.

Pillutla et al., IEEE Transactions on Signal Processing, 2022.

Each Weiszfeld step replaces the estimate z by the mean of the updates, weighted by
1 / max(nu, distance to z). It starts at the mean of the majority of updates that lie closest
together, which no minority can drag away.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Choice
from ...core.updates import Updates
from ..base import Aggregate, Defense, minority
from ..context import Context
from ..registry import defense

SETTLED = 1e-9
"""Once no weight changes by more than this share, float32 cannot show a further step."""


@defense("geometric_median")
class GeometricMedian(Defense):
    steps: int = Field(100, ge=1, le=100_000, description="Most Weiszfeld steps.")
    nu: float = Field(
        1e-5, ge=1e-30, le=1e6, description="Smallest distance that a weight divides by."
    )
    start: Literal["majority", "mean", "zero"] = Field(
        "majority", description="The first estimate."
    )

    search_ranges = {"steps": Choice(1, 4, 100)}
    revision = 2
    assumes = "Fewer than half of the updates are hostile."
    cost = "The Gram matrix: K^2 D. A step costs only K^2."
    differs = (
        "BackFed takes 4 steps from the mean, which one long update defeats: a step shrinks the "
        "pull of f outliers only to about f / (K - f) of what it was. ByzFL takes 3 steps from "
        "zero with nu = 0.1."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"steps": 4, "start": "mean"}

    def bears(self, count: int) -> int:
        return 0 if self.start == "mean" else minority(count)

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        gram, weights = updates.gram, self._first_weights(updates)
        for _ in range(self.steps):
            along = gram @ weights
            distances = (gram.diagonal() - 2 * along + weights @ along).clamp(min=0).sqrt()
            pull = 1 / distances.clamp(min=self.nu)
            previous, weights = weights, pull / pull.sum()
            if ((weights - previous).abs() <= SETTLED * weights).all():
                break
        return Aggregate(updates.combine(weights), weights, judges=False)

    def _first_weights(self, updates: Updates) -> Tensor:
        count = len(updates)
        weights = torch.zeros(count, dtype=torch.float64)
        if self.start != "majority":
            return weights + (1 / count if self.start == "mean" else 0)
        size = count // 2 + 1
        distances, nearest = updates.squared_distances.sort(dim=1, stable=True)
        return weights.index_fill_(0, nearest[distances[:, size - 1].argmin(), :size], 1 / size)
