"""Fang's attack on the trimmed mean and the median: lie just outside, against the honest sign.

Fang et al., USENIX Security 2020.

Each attacker draws every coordinate anew, on the side that opposes the honest mean. An omniscient
one draws between the honest extreme and that extreme doubled or halved, whichever lies outward.
Colluders cannot see the extreme, so they draw three to four standard deviations from their mean.
"""

import torch
from torch import Tensor

from ..registry import strategy
from ..turn import Turn
from ._informed import Informed, View


@strategy("fang_trim")
class FangTrim(Informed):
    def craft(self, view: View, turn: Turn) -> Tensor:
        """The far and the near end of each coordinate's interval."""
        sign = view.mean.sign()
        if not view.omniscient:
            return torch.stack([view.mean - width * sign * view.std for width in (4, 3)])
        lowest, highest = view.rows.aminmax(dim=0)
        extreme = torch.where(sign > 0, lowest, highest) * sign.abs()
        return torch.stack([torch.where(extreme * sign > 0, extreme / 2, extreme * 2), extreme])

    def draw(self, crafted: Tensor, turn: Turn) -> Tensor:
        far, near = crafted.unbind()
        return far.lerp(near, torch.rand(len(far), generator=turn.work.generator("trim")).to(far))
