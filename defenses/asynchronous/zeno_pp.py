"""Zeno++: keep an update if it should lower the loss on the server's own data.

Xie et al., ICML 2020.

The server makes an update r from its clean root data. A client's update is brought to r's length,
and stays if gamma <r, update> - rho |update|^2 is at least -gamma epsilon. With epsilon at 0, that
asks for a cosine of at least rho / gamma.
"""

import torch
from pydantic import Field

from ...core.search import Choice, Range
from ...core.updates import Updates, Verdict
from ..context import Context
from ..registry import defense
from ._root import ComparesWithRoot


@defense("zeno_pp")
class ZenoPlusPlus(ComparesWithRoot):
    gamma: float = Field(0.1, gt=0, le=1e6, description="The learning rate in the test.")
    rho: float = Field(0.001, ge=0, le=1e6, description="The penalty on an update's length.")
    epsilon: float = Field(
        0, ge=0, le=1e6, description="How far the score may fall below 0, over gamma."
    )

    knows_bases = True
    suspect_score = "low"
    search_ranges = {"rho": Range(1e-4, 0.05, log=True), "refresh": Choice(1, 10, 50)}
    differs = (
        "It was published for gradients. Here r is what `fltrust` trains, where the authors take "
        "the gradient of 128 samples. Their code takes the length before the rescaling, and this "
        "after it."
    )

    def screen(self, updates: Updates, context: Context) -> Verdict:
        if (found := self.root(updates, context)) is None:
            return Verdict(torch.zeros(len(updates), dtype=torch.bool))
        root, length = found
        context.memo["length"], moves = length, updates.norms > 0
        along = torch.where(moves, updates.dot(root) * length / updates.norms, 0.0)
        scores = self.gamma * along - self.rho * length**2
        keep = moves & (scores >= -self.gamma * self.epsilon)
        return Verdict(keep, scores, {"cosine": along / length**2})

    def transform(self, updates: Updates, context: Context) -> Updates:
        return updates.scaled(context.memo["length"] / updates.norms)
