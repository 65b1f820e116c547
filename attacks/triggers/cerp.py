"""CerP: a square that the leader tunes a little in every round, starting from white.

Lyu et al., AAAI 2023, as BackFed runs it.

One pass over the leader's data takes a gradient step on the square for each batch, keeps the square
within a radius of white, and clips it to [0, 1]. The authors tune DBA's strips, on all the
colluders' data. Their whole attack is this trigger with the strategy `cerberus`.
"""

import torch
from pydantic import Field

from ...core.packing import State
from ...core.search import Range
from ..registry import trigger
from ..strategies.pgd import Ball
from ..turn import Turn
from ._learned import LearnedSquare, searching
from ._patch import blend


@trigger("cerp")
class Cerp(LearnedSquare):
    revision = 2
    first_colour = 1.0
    search_ranges = {"step": Range(0.01, 10.0, log=True)}

    step: float = Field(0.1, gt=0, le=1e6, description="What the gradient is multiplied by.")
    radius: float = Field(10.0, gt=0, le=1e6, description="The largest L2 distance from white.")

    def search(self, turn: Turn, state: State) -> State:
        device, ball = turn.work.model.device, Ball("l2", self.radius)
        mask, pattern = self.mask(turn.setting).to(device), state["pattern"].to(device)
        with searching(turn, self.goal(turn.setting)) as search:
            for inputs, targets in search.batches(0):
                free = pattern.detach().requires_grad_()
                (slope,) = torch.autograd.grad(
                    search.loss(blend(inputs, mask, free), targets), free
                )
                offset = pattern - self.step * slope.nan_to_num(0, 0, 0) - self.first_colour
                pattern = (self.first_colour + ball.project(offset)).clamp(0, 1)
        return {"pattern": pattern.cpu()}
