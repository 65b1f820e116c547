"""Geometric median (RFA): the point with the least summed distance to the updates.

Pillutla et al., IEEE Transactions on Signal Processing, 2022.

Each Weiszfeld step replaces the estimate z by the mean of the updates, weighted by
1 / max(nu, distance to z). A step shrinks the pull of f outliers only by a factor of about
f / (K - f), so a few steps from the mean do not withstand huge values. `start: zero` does.
"""

from typing import Literal

import torch
from pydantic import Field

from ...core.updates import Updates
from ..base import Aggregate, Defense
from ..context import Context
from ..registry import defense


@defense("geometric_median")
class GeometricMedian(Defense):
    steps: int = Field(4, ge=1, le=100_000, description="Weiszfeld steps.")
    nu: float = Field(1e-5, ge=1e-30, description="Smallest distance that a weight divides by.")
    start: Literal["mean", "zero"] = Field("mean", description="The first estimate.")

    assumes = "Fewer than half of the updates are hostile, and there are steps enough."
    cost = "The Gram matrix: K^2 D. A step costs only K^2."
    differs = "The defaults are BackFed's. ByzFL takes 3 steps from zero with nu = 0.1."

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        gram, count = updates.gram, len(updates)
        weights = torch.full_like(gram[0], 1 / count if self.start == "mean" else 0)
        for _ in range(self.steps):
            along = gram @ weights
            distances = (gram.diagonal() - 2 * along + weights @ along).clamp(min=0).sqrt()
            pull = 1 / distances.clamp(min=self.nu)
            weights = pull / pull.sum()
        return Aggregate(updates.combine(weights), weights, judges=False)
