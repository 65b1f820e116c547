"""RFLBAT: cluster the updates in two dimensions, and keep the least uniform cluster.

Wang et al., arXiv 2022.

Updates are projected on their two leading principal components, and points far from the rest are
dropped. k-means splits the remainder, with k from the gap statistic. Colluders look alike, so the
cluster whose updates have the lowest cosines to each other stays, less its own far points.

A client's score is its summed distance to the others, as a multiple of the median sum.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.updates import Updates, Verdict
from .._bounded import Bounded
from ..context import Context, DefenseSetting
from ..registry import defense
from . import _clusters
from ._scores import median


@defense("rflbat")
class Rflbat(Bounded):
    eps1: float = Field(10.0, gt=1, le=1e6, description="Limit on a summed distance, in medians.")
    eps2: float = Field(4.0, gt=1, le=1e6, description="The same limit inside the chosen cluster.")
    max_clusters: int = Field(9, ge=1, le=1000, description="Most clusters that k-means may form.")
    gap_samples: int = Field(5, ge=1, le=1000, description="Uniform samples in the gap statistic.")

    min_updates = 4
    search_ranges = {"eps1": Range(2.0, 20.0, log=True), "eps2": Range(1.5, 8.0, log=True)}
    revision = 2
    assumes = "Hostile updates resemble each other more than honest ones do."
    cost = "The Gram matrix, K^2 D, and some dozens of k-means runs on K points."
    differs = (
        "The components are exact, from the Gram matrix. BackFed compares the wrong rows once its "
        "first filter has removed any, and its gap statistic sums distances without squaring them."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"bound": None}

    def check(self, setting: DefenseSetting) -> list[str]:
        _clusters.preload()
        return []

    def screen(self, updates: Updates, context: Context) -> Verdict:
        cosines = updates.cosines  # first, so that the distances come from the float64 Gram matrix
        points = principal_plane(updates.squared_distances)
        scores = _remoteness(points)
        near = (scores < self.eps1).nonzero()[:, 0]
        seed = context.seed("clusters")
        count = _clusters.gap_statistic(points[near], self.max_clusters, self.gap_samples, seed)
        labels = torch.full((len(updates),), -1)
        labels[near] = _clusters.kmeans(points[near], count, seed)
        chosen, likeness = least_alike(labels, cosines)
        keep = chosen.clone()
        keep[chosen] = _remoteness(points[chosen]) < self.eps2
        context.notes["clusters"] = count
        context.memo["bound"] = self.limit(updates)
        reasons = {
            row: "far from the others" if labels[row] < 0 or chosen[row] else "in another cluster"
            for row in range(len(updates))
        }
        return Verdict(keep, scores, {"cluster": labels, "likeness": likeness}, reasons)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.clipped(context.memo["bound"])


def principal_plane(squared_distances: Tensor) -> Tensor:
    """The rows' coordinates on their two leading principal components: (K, K) -> (K, 2)."""
    centred = squared_distances - squared_distances.mean(dim=0)
    values, vectors = torch.linalg.eigh(-(centred - centred.mean(dim=1, keepdim=True)) / 2)
    # The gap statistic would stretch a component of mere rounding error to full size.
    values = torch.where(values > 1e-12 * values[-1], values, 0.0)
    points: Tensor = vectors[:, [-1, -2]] * values[[-1, -2]].sqrt()
    return points


def least_alike(labels: Tensor, cosines: Tensor) -> tuple[Tensor, Tensor]:
    """The mask of the cluster with the lowest likeness, and the likeness of each row's cluster.

    A label of -1 is no cluster, and a cluster of one has no likeness.
    """
    likeness = torch.full((len(labels),), torch.inf, dtype=torch.float64)
    for label in labels[labels >= 0].unique():
        members = labels == label
        if members.sum() > 1:
            likeness[members] = median(cosines[members][:, members].mean(dim=1))
    return labels == labels[likeness.argmin()], likeness


def _remoteness(points: Tensor) -> Tensor:
    sums: Tensor = (points[:, None] - points).norm(dim=2).sum(dim=1)
    typical = median(sums)
    return sums / typical if typical else torch.zeros_like(sums)
