"""Divide and conquer: drop the updates that stand out along the direction of most variance.

Shejwalkar and Houmansadr, NDSS 2021.

A random sample of the columns is centred. Each update is scored by its squared projection on the
sample's first principal component, and the ceil(filter_factor f) highest go. With several
iterations, an update must survive them all, and its recorded score is the mean.
"""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.updates import Updates, Verdict
from ..base import Defense, minority
from ..context import Context
from ..registry import defense


@defense("dnc")
class DivideAndConquer(Defense):
    f: int = Field(2, ge=0, le=1_000_000, description="Hostile updates assumed per round.")
    filter_factor: float = Field(
        1.0, ge=0, le=1e6, description="Updates dropped for each of those."
    )
    iterations: int = Field(1, ge=1, le=1000, description="Samples of columns.")
    coordinates: int = Field(10_000, ge=1, le=10**10, description="Columns in a sample.")

    robust_rule = True
    min_updates = 3
    search_ranges = {"f": Range(1, 4), "iterations": Range(1, 5)}
    revision = 2
    assumes = "Hostile updates share a direction in which they lie far from the honest ones."
    cost = "K^2 for each sampled column, and one pass over the updates."
    differs = "FLPoison samples a fifth of the columns, five times."

    def bears(self, count: int) -> int:
        return min(self.f, count - self.most_rows(count), minority(count))

    def most_rows(self, count: int) -> int:
        return max(1, count - math.ceil(min(self.filter_factor * self.f, count) - 1e-9))

    def screen(self, updates: Updates, context: Context) -> Verdict:
        random = np.random.default_rng(context.seed("columns"))
        size = min(self.coordinates, updates.width)
        kept = context.notes["kept"] = self.most_rows(len(updates))
        scores = []
        for _ in range(self.iterations):
            columns = np.sort(random.choice(updates.width, size, replace=False))
            scores.append(outlier_scores(updates.columns(torch.from_numpy(columns))))
        survived = torch.stack([Verdict.keep_lowest(each, kept).keep for each in scores])
        return Verdict(survived.all(dim=0), torch.stack(scores).mean(dim=0))


def outlier_scores(sample: Tensor) -> Tensor:
    """Each centred row's squared projection on the top singular vector: (K, n) -> (K,)."""
    centred = sample.double()
    centred = centred - centred.mean(dim=0)
    gram = (centred @ centred.T).cpu()
    values, vectors = torch.linalg.eigh(gram)
    if values[-1] <= 0:
        return torch.zeros_like(values)
    # This equals the eigenvalue times the squared eigenvector, but gives equal rows equal scores.
    scores: Tensor = (gram * vectors[:, -1]).sum(dim=1).square() / values[-1]
    return scores
