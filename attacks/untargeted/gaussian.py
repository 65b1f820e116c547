"""Gaussian: skip training and submit noise.

After Fang et al., USENIX Security 2020.

Each parameter gets an independent draw, fresh for every client and round. Buffers do not change.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ..base import Strategy
from ..registry import strategy
from ..turn import Turn


@strategy("gaussian")
class Gaussian(Strategy):
    threat = "Sends any update it likes. Needs no data and no knowledge."
    untargeted = True
    in_loop = False

    sigma: float = Field(1.0, ge=0, description="The noise's standard deviation.")
    replaces: Literal["update", "model"] = Field(
        "update", description="Whether the noise is the update or the model itself."
    )

    def train(self, turn: Turn) -> Tensor:
        noise = torch.randn(turn.trainable, generator=turn.work.generator("gaussian"))
        delta = torch.zeros_like(turn.work.start)
        delta[: turn.trainable] = self.sigma * noise
        if self.replaces == "model":
            delta[: turn.trainable] -= turn.origin
        return delta
