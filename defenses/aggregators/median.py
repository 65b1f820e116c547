"""Coordinate median: the median of each parameter's updates.

Yin et al., ICML 2018.
"""

from typing import Any, Literal

from pydantic import Field

from ...core.search import Choice
from ...core.updates import Updates
from ..base import Aggregate, Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from ._order import column_median, warm_up


@defense("median")
class Median(Defense):
    even: Literal["midpoint", "lower"] = Field(
        "midpoint", description="Of an even count, the central pair's midpoint or its lower value."
    )

    search_ranges = {"even": Choice("midpoint", "lower")}
    assumes = "Fewer than half of the updates are hostile."
    cost = "A partial sort of each column."
    differs = (
        "BackFed takes the lower central value, as `torch.median` does. With an even K that "
        "pushes every parameter down in every round."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"even": "lower"}

    def bears(self, count: int) -> int:
        return minority(count)

    def check(self, setting: DefenseSetting) -> list[str]:
        warm_up(setting)
        return []

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        return Aggregate(column_median(updates, lower=self.even == "lower"))
