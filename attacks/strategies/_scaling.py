"""Scaling an update up, so that it survives averaging."""

from typing import Literal

from pydantic import Field, PositiveFloat
from torch import Tensor

from ..base import Stage, Strategy
from ..turn import Turn


class Scaling(Strategy):
    stage = Stage.SCALING

    gamma: PositiveFloat | Literal["exact"] = Field(
        10.0, description="The factor; `exact` is K / (server lr x attackers in the round)."
    )

    def factor(self, turn: Turn, parameters: Tensor) -> float:
        if self.gamma != "exact":
            return self.gamma
        scene = turn.setting.scene
        return scene.per_round / (scene.server_lr * turn.attackers_invited)

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        # Buffers are left alone: a scaled variance could turn negative.
        parameters = delta[: turn.trainable]
        turn.details["gamma"] = factor = self.factor(turn, parameters)
        parameters.mul_(factor)
        return delta
