"""PGD: keep the model inside a ball around the global model while training.

Wang et al., NeurIPS 2020; Sun et al., 2019.

The model is projected after every second step, at each epoch's end and before it is submitted.
Momentum is left alone. As in BackFed, it poisons 0.625 of each batch of images, unless
`attack.ratio` is set.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor

from ...core.search import Range
from ...core.sizes import Size, absolute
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
    search_ranges = {"radius": Range(0.25, 4.0, log=True, relative=True)}

    norm: Literal["l2", "linf"] = Field("l2", description="The shape of the ball.")
    radius: Size | None = Field(
        "1.0x",
        description="Its radius. `1x`, or `honest`, is the norm of the attacker's own honest "
        "update. If null, BackFed's: 3 on CIFAR-10 and 0.75 elsewhere.",
    )
    every: int = Field(2, ge=1, le=1_000_000, description="Steps between projections.")

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"radius": None}

    @field_validator("radius", mode="before")
    @classmethod
    def _honest(cls, given: Any) -> Any:
        return "1x" if given == "honest" else given

    @model_validator(mode="after")
    def _has_radius(self) -> Self:
        if self.norm == "linf" and self.radius is None:
            raise ValueError("no radius is published for norm: linf. Give one, such as 1x.")
        if self.radius in (0, "0.0x"):
            raise ValueError("a radius of 0 leaves no update. Give one above 0, such as 1x.")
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
        def honest_norm() -> float:
            honest = turn.honest_update[: turn.trainable]
            return float(honest.norm() if self.norm == "l2" else honest.abs().max())

        return Ball(self.norm, absolute(self.in_force(turn.setting)["radius"], honest_norm))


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
