"""A little is enough: shift every coordinate by too little to look like an outlier.

Baruch et al., NeurIPS 2019. Designed against the trimmed mean, Krum and Bulyan.

The update is the honest mean less z standard deviations. With `z: auto`, z is the largest shift
that leaves enough honest clients farther out to give the attackers a majority. That is zero or
negative with few attackers, such as 2 among 10.
"""

from statistics import NormalDist
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ..registry import strategy
from ..turn import Turn
from ._informed import Informed, View


@strategy("alie")
class ALittleIsEnough(Informed):
    search_ranges = {"z": Range(0.25, 8.0, log=True)}

    z: Annotated[float, Field(ge=-1e30, le=1e30)] | Literal["auto"] = Field(
        1.5, description="The shift, in standard deviations."
    )

    def craft(self, view: View, turn: Turn) -> Tensor:
        z = papers_z(view.invited, view.attackers) if self.z == "auto" else self.z
        turn.details["z"] = z
        return view.mean - z * view.std


def papers_z(invited: int, attackers: int) -> float:
    # The clamps keep z finite where the attackers are a majority already, or the round is tiny.
    honest = max(2, invited - attackers)
    supporters = min(max(1, invited // 2 + 1 - attackers), honest - 1)
    return NormalDist().inv_cdf((honest - supporters) / honest)
