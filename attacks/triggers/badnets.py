"""BadNets: a few white pixels near the bottom right corner.

Gu et al., 2017, with BackFed's shapes.

Inside the static trigger's square it paints the rising diagonal and the lower half of the falling
one. A square of odd side leaves out the top right pixel, as BackFed's does on CIFAR-10.
"""

import torch
from torch import Tensor

from ..registry import trigger
from ._patch import Square


@trigger("badnets")
class BadNets(Square):
    def cells(self, side: int) -> Tensor:
        cells = torch.eye(side).flip(1)
        if side % 2:
            cells[0, -1] = 0
        lower = torch.arange(side // 2, side)
        cells[lower, lower] = 1
        return cells
