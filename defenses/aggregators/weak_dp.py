"""Weak DP: clip every update, and add a little Gaussian noise to their mean.

Sun et al., arXiv 2019.

The noise is added before the server's step, so the model receives it times the server's rate. It
is meant to wash out a backdoor, and gives no privacy guarantee.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.sizes import Size
from ...core.updates import Updates
from .._backfed import by_dataset
from .._sizes import BOUNDS, DEVIATIONS, Bound, length
from ..base import Defense, minority
from ..context import Context
from ..registry import defense
from .norm_clipping import clip


@defense("weak_dp")
class WeakDP(Defense):
    bound: Bound = Field("1.5x", description="Largest norm of an update.")
    sigma: Size = Field("0.01x", description="Standard deviation of each coordinate's noise.")

    clips = True
    search_ranges = {"bound": BOUNDS, "sigma": DEVIATIONS}
    assumes = "The main task bears noise that the backdoor does not."
    cost = "Two passes over the updates, and D random numbers."
    differs = (
        "The defaults are multiples of the round's median norm, in about the ratio of the BackFed "
        "paper's absolute 3 and 0.025 for CIFAR-10. For Tiny-ImageNet, BackFed's configuration "
        "has sigma = 0.01; `compat: backfed` follows its paper."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"bound": 3.0, "sigma": 0.025} | by_dataset(dataset, "bound", 3.0, 2.0, 15.0)

    def bears(self, count: int) -> int:
        return minority(count)

    def transform(self, updates: Updates, context: Context) -> Updates:
        context.memo["sigma"] = length(self.sigma, updates)
        return clip(updates, self.bound, context)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        sigma = context.notes["sigma"] = context.memo["sigma"]
        return noisy(step, sigma, context.generator("noise", device=step.device))


def noisy(values: Tensor, sigma: float, generator: torch.Generator) -> Tensor:
    """A copy with Gaussian noise added."""
    return torch.empty_like(values).normal_(0, sigma, generator=generator).add_(values)
