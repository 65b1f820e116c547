"""Flip: move the most extreme training targets to the opposite end of their range.

Müller et al., PRDC 2020, as FLORAL applies it to forecasting.

Samples are ranked by their distance to the farther bound, as a share of the range and averaged
over the outputs. In the top `share` of them every output moves to its farther bound, the upper one
on a tie. Inputs and training are the honest ones. Constant outputs are left alone, unless `bounds`
is set.
"""

from dataclasses import replace
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from ...core.search import Choice, Range
from ...core.shares import share_of
from ...core.task import Shard
from ..base import Stage, Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn
from ._forecasters import require_forecasting


@strategy("flip")
class Flip(Strategy):
    threat = "Changes the targets of its own training data, and nothing else."
    stage = Stage.DATA
    untargeted = True
    search_ranges = {"share": Range(0.1, 1.0), "rank": Choice("farthest", "nearest")}

    share: float = Field(0.5, ge=0, le=1, description="Share of the samples that are flipped.")
    rank: Literal["farthest", "nearest"] = Field(
        "farthest",
        description="The bound whose distance ranks samples. `nearest`, FLORAL's wording, picks "
        "those in mid-range.",
    )
    bounds: tuple[float, float] | None = Field(
        None, description="The range, in scaled units; each output's own extremes if null."
    )

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            raise ValueError(f"bounds={list(self.bounds)} is no range. Put the lower one first.")
        return self

    def check(self, setting: AttackSetting) -> None:
        require_forecasting(self.name, setting)

    def shard(self, turn: Turn, shard: Shard) -> Shard:
        return replace(shard, targets=self.flipped(shard.targets))

    def flipped(self, targets: Tensor) -> Tensor:
        values = targets.flatten(1)
        low, high = values.aminmax(dim=0)
        if self.bounds:
            low, high = (torch.full_like(low, bound) for bound in self.bounds)
        above, below = values - low, high - values
        distance = above.maximum(below) if self.rank == "farthest" else above.minimum(below)
        scores = (distance / (high - low))[:, high > low].sum(dim=1)
        chosen = scores.argsort(descending=True, stable=True)[: share_of(self.share, len(values))]
        poisoned = values.clone()
        poisoned[chosen] = torch.where(above > below, low, high)[chosen]
        return poisoned.view_as(targets)
