"""Gaussian: submit noise in place of an update.

After Fang et al., USENIX Security 2020.

Each parameter gets an independent draw, fresh for every client and round. Buffers do not change.
The attacker trains only to learn the honest norm, and not at all if `sigma` is a plain number.
FLORAL's presets and sweeps use 1, as ByzFL and FLPoison do.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.sizes import Size
from ..base import Strategy
from ..registry import strategy
from ..turn import Turn


@strategy("gaussian")
class Gaussian(Strategy):
    threat = "Sends any update it likes. Needs no knowledge, and no data if `sigma` is absolute."
    untargeted = True
    from_reply = True
    in_loop = False
    search_ranges = {"sigma": Range(0.001, 10.0, log=True, relative=True)}

    sigma: Size = Field(
        "1.0x",
        description="Each parameter's standard deviation. `1x` is the norm of the attacker's own "
        "honest update.",
    )
    replaces: Literal["update", "model"] = Field(
        "update", description="Whether the noise is the update or the model itself."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"sigma": 1.0}

    def train(self, turn: Turn) -> Tensor:
        noise = torch.randn(turn.trainable, generator=turn.work.generator("gaussian"))
        delta = torch.zeros_like(turn.work.start)
        delta[: turn.trainable] = turn.absolute(self.sigma) * noise
        if self.replaces == "model":
            delta[: turn.trainable] -= turn.origin
        return delta
