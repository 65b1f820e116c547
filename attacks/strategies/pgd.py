"""PGD: keep the model inside a ball around the global model while training.

Wang et al., NeurIPS 2020; Sun et al., 2019.

The model is projected after every second step, at each epoch's end and before it is submitted.
Momentum is left alone. As in BackFed, it poisons 0.625 of each batch of images, unless
`attack.ratio` is set.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor

from ...core.task import TaskInfo
from ...core.training import Hook, Loop
from ..base import Defaults, Stage, Strategy
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn


@strategy("pgd")
class ProjectedGradientDescent(Strategy):
    threat = "Controls its data and training, and guesses the norm that the server tolerates."
    stage = Stage.PROJECTION
    in_loop = False

    norm: Literal["l2", "linf"] = Field("l2", description="The shape of the ball.")
    radius: PositiveFloat | Literal["honest"] | None = Field(
        None,
        description="Its radius, or `honest` for the norm of the attacker's own honest update. "
        "If null, 3 on CIFAR-10 and 0.75 elsewhere.",
    )
    every: int = Field(2, ge=1, description="Steps between projections.")

    @model_validator(mode="after")
    def _has_radius(self) -> Self:
        if self.norm == "linf" and self.radius is None:
            raise ValueError("no radius is published for norm: linf. Give one, or `honest`.")
        return self

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        return {"radius": self.radius or (3.0 if setting.info.dataset == "cifar10" else 0.75)}

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults(ratio=0.625 if info.modality == "image" else None)

    def hooks(self, turn: Turn) -> list[Hook]:
        return [_Projection(self._ball(turn), turn.origin, self.every)]

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        ball = self._ball(turn)
        turn.details["radius"] = ball.radius
        delta[: turn.trainable] = ball.project(delta[: turn.trainable])
        return delta

    def _ball(self, turn: Turn) -> "Ball":
        if self.radius == "honest":
            honest = turn.honest_update[: turn.trainable]
            return Ball(
                self.norm, float(honest.norm() if self.norm == "l2" else honest.abs().max())
            )
        return Ball(self.norm, self.in_force(turn.setting)["radius"])


@dataclass(frozen=True)
class Ball:
    norm: Literal["l2", "linf"]
    radius: float

    def project(self, offset: Tensor) -> Tensor:
        """The point of the ball that is nearest to an offset from its centre."""
        if self.norm == "linf":
            return offset.clamp(-self.radius, self.radius)
        length = offset.norm()
        return offset * torch.where(length > self.radius, self.radius / length, 1.0)


@dataclass
class _Projection(Hook):
    ball: Ball
    centre: Tensor
    every: int

    def after_step(self, loop: Loop) -> None:
        if (loop.step_in_epoch + 1) % self.every == 0:
            self._project(loop.model.parameters)

    def after_epoch(self, loop: Loop) -> None:
        self._project(loop.model.parameters)

    def _project(self, parameters: Tensor) -> None:
        offset = parameters - self.centre
        # Adding the correction leaves a point inside the ball exactly as it was.
        parameters.add_(self.ball.project(offset).sub_(offset))
