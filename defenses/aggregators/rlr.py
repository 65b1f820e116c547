"""Robust learning rate: step backwards in each parameter on whose sign the clients disagree.

Ozdayi et al., AAAI 2021.

A parameter's mean update is negated if the clients' signs for it sum, in absolute value, to less
than the threshold.
"""

from pydantic import Field

from ...core.columns import Block, library
from ...core.errors import InputError
from ...core.search import Range
from ...core.updates import Updates
from ..base import Aggregate, Defense
from ..context import Context, DefenseSetting
from ..registry import defense


@defense("rlr")
class RobustLearningRate(Defense):
    threshold: int = Field(
        4,
        ge=0,
        le=1_000_000,
        description="Net votes that a sign needs when every invited client answers.",
    )

    needs_single_updates = "counts the signs of single updates"
    search_ranges = {"threshold": Range(1, 6)}
    assumes = "The threshold exceeds the number of attackers, and honest signs mostly agree."
    cost = "Two passes over the updates."
    differs = (
        "When only K of the K0 invited clients are left, the threshold is scaled by K / K0 and "
        "rounded up, since one above K would reverse every parameter. The authors weight the "
        "mean by sample counts."
    )

    def check(self, setting: DefenseSetting) -> list[str]:
        if self.threshold > setting.invited:
            raise InputError(
                f"rlr: threshold={self.threshold} is more than the {setting.invited} updates of a "
                f"round, so every parameter would go backwards. Lower it, or invite more clients."
            )
        return []

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        needed = -(-self.threshold * len(updates) // context.setting.invited)
        context.notes["threshold"] = needed

        def direction(block: Block) -> Block:
            xp = library(block)
            signs = (block > 0).view(xp.int8) - (block < 0).view(xp.int8)
            votes = signs.sum(0, dtype=xp.int8 if len(block) < 128 else xp.int32)
            return 2 * (abs(votes) >= needed).view(xp.int8) - 1

        return Aggregate(updates.mean().mul_(updates.map_columns(direction)))
