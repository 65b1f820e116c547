"""Bulyan: choose updates by repeated Krum, then average each parameter near its median.

El Mhamdi et al., ICML 2018.

Krum's winner leaves the pool K - 2f times. In each column of those winners, the K - 4f values
nearest to the median are averaged. In a round with few updates, f is lowered to (K - 1) / 4.
"""

from typing import Any, Literal

import torch
from pydantic import Field

from ...core.search import Choice, Range
from ...core.updates import Updates, Verdict
from .._backfed import by_dataset
from ..aggregators._order import mean_near_median, mean_of_ranks, warm_up
from ..base import Aggregate, Defense
from ..context import Context, DefenseSetting
from ..registry import defense
from .krum import guarantee_warnings, krum_scores


@defense("bulyan")
class Bulyan(Defense):
    f: int = Field(2, ge=0, le=1_000_000, description="Hostile updates assumed per round.")
    final: Literal["nearest", "trimmed"] = Field(
        "nearest", description="Average the values nearest to the median, or trim f from each end."
    )

    robust_rule = True
    min_updates = 3
    search_ranges = {"f": Range(1, 4), "final": Choice("nearest", "trimmed")}
    revision = 2
    assumes = "K >= 4f + 3, and honest updates lie close together."
    cost = "The Gram matrix, K^2 D, and a sort of each column."
    differs = (
        "BackFed trims f values from each end in the last step. Flower refuses K < 4f + 3; here "
        "the round runs, and its record says that the guarantee did not hold."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return by_dataset(dataset, "f", 2, 6, 4) | {"final": "trimmed"}

    def bears(self, count: int) -> int:
        return min(self.f, (count - 1) // 4)

    def check(self, setting: DefenseSetting) -> list[str]:
        if self.final == "trimmed":
            warm_up(setting)
        return guarantee_warnings(self.name, self.f, 4 * self.f + 3, setting)

    def screen(self, updates: Updates, context: Context) -> Verdict | None:
        count = len(updates)
        f = context.memo["f"] = self.bears(count)
        context.notes.update(f=f, guarantee=count >= 4 * self.f + 3)
        if not f:
            return Verdict(torch.ones(count, dtype=torch.bool))
        distances, pool = updates.squared_distances, list(range(count))
        while len(pool) > 2 * f:
            scores = krum_scores(distances[pool][:, pool], max(1, len(pool) - f - 2))
            del pool[int(scores.argmin())]
        keep = torch.tensor([row not in pool for row in range(count)])
        return Verdict(keep, krum_scores(distances, count - f - 2))

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        count, f = len(updates), context.memo["f"]
        if not f:
            return Aggregate(updates.mean())
        if self.final == "trimmed":
            return Aggregate(mean_of_ranks(updates, f, count - f))
        return Aggregate(mean_near_median(updates, count - 2 * f))
