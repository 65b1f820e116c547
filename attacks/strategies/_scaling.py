"""Scaling an update up, so that it survives averaging."""

from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from ...core.options import Neutral
from ...core.search import Choice, Range
from ..base import Stage, Strategy
from ..turn import Turn


class Scaling(Strategy):
    stage = Stage.SCALING
    search_ranges = {"gamma": Range(1.0, 20.0, log=True), "ramp": Choice(0, 100)}

    gamma: Annotated[float, Field(gt=0, le=1e30)] | Literal["exact"] = Field(
        10.0, description="The factor; `exact` is K / (server lr x attackers in the round)."
    )
    ramp: Annotated[int, Neutral(0)] = Field(
        0,
        ge=0,
        le=1_000_000,
        description="Rounds from the window's start over which the factor rises from 1.",
    )

    def factor(self, turn: Turn, parameters: Tensor) -> float:
        if self.gamma != "exact":
            return self.gamma
        scene = turn.setting.scene
        return scene.per_round / (scene.server_lr * turn.attackers_invited)

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        # Buffers are left alone: a scaled variance could turn negative.
        parameters = delta[: turn.trainable]
        factor, into = self.factor(turn, parameters), turn.work.round - turn.setting.config.start
        if into < self.ramp:
            factor = 1 + (factor - 1) * max(0, into) / self.ramp
        turn.details["gamma"] = factor
        parameters.mul_(factor)
        return delta
