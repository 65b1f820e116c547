"""Constrain-and-scale: train close to the global model, then multiply the update.

Bagdasaryan et al., AISTATS 2020.

The loss is alpha x task loss + (1 - alpha) x distance from the global model. The distance is not
squared, and its gradient is 0 where it starts.
"""

from dataclasses import dataclass

from pydantic import Field, field_validator
from torch import Tensor

from ...core.search import Range
from ...core.sizes import Size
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
    search_ranges = {"alpha": Range(0.3, 1.0), "norm": Range(0.25, 4.0, log=True, relative=True)}

    alpha: float = Field(0.7, gt=0, le=1, description="The task loss's weight; 1 lifts the tie.")
    norm: Size | None = Field(
        None,
        description="Scale to this norm, in place of gamma. `1x` is the norm of the attacker's own "
        "honest update.",
    )

    @field_validator("norm")
    @classmethod
    def _above_zero(cls, given: float | str | None) -> float | str | None:
        if given in (0, "0.0x"):
            raise ValueError("a norm of 0 leaves no update. Give one above 0, such as 1x.")
        return given

    def hooks(self, turn: Turn) -> list[Hook]:
        return [_Weighted(self.alpha), Distance(turn.origin, 1 - self.alpha)]

    def factor(self, turn: Turn, parameters: Tensor) -> float:
        if self.norm is None:
            return super().factor(turn, parameters)
        length = float(parameters.norm())
        return turn.absolute(self.norm) / length if length else 1.0


@dataclass
class _Weighted(Hook):
    weight: float

    def loss(self, loop: Loop, loss: Tensor) -> Tensor:
        return self.weight * loss
