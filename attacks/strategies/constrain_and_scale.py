"""Constrain-and-scale: train close to the global model, then multiply the update.

Bagdasaryan et al., AISTATS 2020.

The loss is alpha x task loss + (1 - alpha) x distance from the global model. The distance is not
squared, and its gradient is 0 where it starts.
"""

from dataclasses import dataclass

from pydantic import Field
from torch import Tensor

from ...core.training import Hook, Loop
from ..registry import strategy
from ..turn import Turn
from ._distance import Distance
from ._scaling import Scaling


@strategy("constrain_and_scale")
class ConstrainAndScale(Scaling):
    threat = (
        "Controls its training and sends any update it likes. Scaling to a norm assumes that it "
        "knows the server's bound."
    )

    alpha: float = Field(0.7, gt=0, le=1, description="The task loss's weight; 1 lifts the tie.")
    norm: float | None = Field(None, gt=0, description="Scale to this norm, in place of gamma.")

    def hooks(self, turn: Turn) -> list[Hook]:
        return [_Weighted(self.alpha), Distance(turn.origin, 1 - self.alpha)]

    def factor(self, turn: Turn, parameters: Tensor) -> float:
        if self.norm is None:
            return super().factor(turn, parameters)
        length = float(parameters.norm())
        return self.norm / length if length else 1.0


@dataclass
class _Weighted(Hook):
    weight: float

    def loss(self, loop: Loop, loss: Tensor) -> Tensor:
        return self.weight * loss
