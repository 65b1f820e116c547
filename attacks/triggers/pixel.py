"""Pixel: one white pixel near the bottom right corner.

Gu et al., 2017. It is the last pixel of the static trigger's square.
"""

import torch
from torch import Tensor

from ..registry import trigger
from ._patch import Square


@trigger("pixel")
class Pixel(Square):
    def cells(self, side: int) -> Tensor:
        cells = torch.zeros(side, side)
        cells[-1, -1] = 1
        return cells
