"""What Min-Max and Min-Sum share: the mean, pushed one way as far as a bound allows."""

from abc import abstractmethod
from typing import Literal

from pydantic import Field
from torch import Tensor

from ...core.search import Choice
from ..turn import Turn
from ._informed import Informed, View


class WithinSpread(Informed):
    search_ranges = {"direction": Choice("mean", "sign", "std")}

    direction: Literal["mean", "sign", "std"] = Field(
        "mean", description="Push against the mean, its signs, or the standard deviation."
    )

    @abstractmethod
    def reach(self, view: View, unit: Tensor) -> float:
        """How far the mean may be pushed along a unit vector."""

    def craft(self, view: View, turn: Turn) -> Tensor:
        push = view.std if self.direction == "std" else view.mean
        push = -push.sign() if self.direction == "sign" else -push
        length = float(push.double().norm())
        if length == 0:
            return view.mean
        unit = push / length
        turn.details["gamma"] = gamma = self.reach(view, unit)
        return view.mean + gamma * unit
