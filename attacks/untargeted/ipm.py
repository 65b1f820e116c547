"""Inner product manipulation: send the honest mean, reversed and scaled.

Xie et al., UAI 2019. Designed against the median and Krum with a small epsilon.

With a large one it attacks averaging: if f omniscient attackers are among K clients, the average
points backwards once epsilon is above (K - f) / f. ByzFL's default is 2, and FLPoison's 0.1.
"""

from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ..registry import strategy
from ..turn import Turn
from ._informed import Informed, View


@strategy("ipm")
class InnerProductManipulation(Informed):
    search_ranges = {"epsilon": Range(0.1, 100.0, log=True)}

    epsilon: float = Field(
        2.0, ge=0, le=1e30, description="What the reversed mean is multiplied by."
    )

    def craft(self, view: View, turn: Turn) -> Tensor:
        return -self.epsilon * view.mean
