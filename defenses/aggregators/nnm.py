"""Nearest-neighbour mixing: replace each update by the mean of those nearest to it.

Allouah et al., AISTATS 2023.

Each mean takes the K - f nearest updates, the update itself among them. It goes before another
rule, as in `[nnm, median]`. What follows sees mixtures, and so gives no verdict on a client.
"""

import torch
from pydantic import Field

from ...core.search import Range
from ...core.updates import Updates
from ..base import Defense, minority
from ..context import Context
from ..registry import defense


@defense("nnm")
class NearestNeighbourMixing(Defense):
    f: int = Field(
        2,
        ge=0,
        le=1_000_000,
        description="Hostile updates assumed per round; at most K - 1 counts.",
    )

    mixes = True
    search_ranges = {"f": Range(1, 4)}
    revision = 2
    assumes = "K > 2f, and a robust rule follows."
    cost = "The Gram matrix, K^2 D, and as much again if the next rule sorts columns."

    def bears(self, count: int) -> int:
        return min(self.f, minority(count))

    def transform(self, updates: Updates, context: Context) -> Updates:
        count = len(updates)
        f = min(self.f, count - 1)
        context.notes.update(f=f, guarantee=count > 2 * self.f)
        itself_first = updates.squared_distances.clone().fill_diagonal_(-1)
        nearest = itself_first.argsort(dim=1, stable=True)[:, : count - f]
        mixing = torch.zeros_like(itself_first).scatter_(1, nearest, 1 / (count - f))
        context.score("share", updates, mixing.mean(dim=0))
        return updates.mixed(mixing)
