"""Trimmed mean: average each parameter's updates without the extremes.

Yin et al., ICML 2018.

In each column, the floor(beta K) largest values and as many of the smallest are left out. The
default therefore trims nothing from fewer than five updates.
"""

from pydantic import Field

from ...core.search import Range
from ...core.shares import share_of
from ...core.updates import Updates
from ..base import Aggregate, Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense
from ._order import mean_of_ranks, warm_up


@defense("trimmed_mean")
class TrimmedMean(Defense):
    beta: float = Field(0.2, ge=0, lt=0.5, description="Share trimmed from each end.")

    search_ranges = {"beta": Range(0.1, 0.45)}
    assumes = "At most floor(beta K) updates are hostile."
    cost = "A partial sort of each column."

    def check(self, setting: DefenseSetting) -> list[str]:
        warm_up(setting)
        if self.beta and not self.bears(setting.invited):
            share = f"beta={self.beta} of {setting.invited} updates"
            return [f"trimmed_mean: {share} trims nothing, so this is the plain mean."]
        return []

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        trimmed = self.bears(len(updates))
        context.notes.update(trimmed=trimmed, guarantee=trimmed > 0 or not self.beta)
        if not trimmed:
            return Aggregate(updates.mean())
        return Aggregate(mean_of_ranks(updates, trimmed, len(updates) - trimmed))

    def bears(self, count: int) -> int:
        return min(share_of(self.beta, count), minority(count))
