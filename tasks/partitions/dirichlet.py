"""Label skew: each class is shared out in proportions drawn from a symmetric Dirichlet.

Hsu, Qi and Brown, arXiv 1909.06335, drawn class by class as in BackFed.

A client left below `min_samples` is topped up from whoever has most. Drawing again until none is
short would never end at a small alpha.
"""

import heapq

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...core.errors import InputError
from ..base import Data, Partition
from ..registry import partition


@partition("dirichlet")
class Dirichlet(Partition):
    """Each client has its own mix of classes."""

    alpha: float = Field(0.9, ge=1e-6, le=1e9, description="Smaller is more skewed.")
    min_samples: int = Field(1, ge=1, description="The least that a client holds.")

    def split(
        self, data: Data, population: int, random: np.random.Generator
    ) -> list[NDArray[np.int64]]:
        classes = data.train.targets if data.info.kind == "classification" else None
        if data.info.instructions:  # their groups are their categories
            classes = data.train.groups
        if classes is None:
            raise InputError(
                f"task.partition: dirichlet divides by class, and {data.info.dataset} has no "
                "classes. Use natural or iid."
            )
        labels = classes.numpy()
        if population * self.min_samples > len(labels):
            raise InputError(
                f"task.partition: {population} clients with min_samples={self.min_samples} need "
                f"{population * self.min_samples:,} samples, and {data.info.dataset} has "
                f"{len(labels):,}. Lower one of the two."
            )
        owners = np.empty(len(labels), dtype=np.int64)
        for label in np.unique(labels):
            members = random.permutation(np.flatnonzero(labels == label))
            shares = random.dirichlet(np.full(population, self.alpha))
            # Evenly spaced points on the running total: each count is its share, rounded.
            points = (np.arange(len(members)) + random.random()) / len(members)
            owners[members] = np.searchsorted(shares.cumsum(), points).clip(max=population - 1)
        order = random.permutation(len(labels))
        order = order[np.argsort(owners[order], kind="stable")]
        sizes = np.bincount(owners, minlength=population)
        return _top_up(np.split(order, sizes.cumsum()[:-1]), self.min_samples)


def _top_up(shares: list[NDArray[np.int64]], least: int) -> list[NDArray[np.int64]]:
    richest = [(-len(share), client) for client, share in enumerate(shares) if len(share) > least]
    heapq.heapify(richest)
    for client in range(len(shares)):
        while (short := least - len(shares[client])) > 0:
            donor = heapq.heappop(richest)[1]
            kept = max(least, len(shares[donor]) - short)
            shares[client] = np.concatenate([shares[client], shares[donor][kept:]])
            shares[donor] = shares[donor][:kept]
            heapq.heappush(richest, (-kept, donor))
    return shares
