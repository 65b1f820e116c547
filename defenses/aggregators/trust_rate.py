"""Trust rate: the server steps only as far as the clients agree.

Future work in the BackFed benchmark, which finds that a low server rate resists backdoors.

A round's agreement is the median cosine between two of its accepted updates. Trust is its running
mean, over `full`, limited to [0, 1]. The step is multiplied by `floor` + (1 - `floor`) trust.
Clients agree while there is something to learn, so the rate falls as the model converges. Attackers
who are under 29% of a round are in fewer than half of its pairs.
"""

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.updates import Updates
from ..base import Defense
from ..context import Context
from ..registry import defense


@defense("trust_rate")
class TrustRate(Defense):
    floor: float = Field(0.1, ge=0, le=1, description="The share of the step taken with no trust.")
    full: float = Field(0.1, gt=0, le=1, description="The agreement that earns the whole step.")
    memory: float = Field(
        0.9, ge=0, lt=1, description="The share of the running mean that a round keeps."
    )

    min_updates = 3
    search_ranges = {"floor": Range(0.01, 0.5, log=True), "full": Range(0.02, 0.5, log=True)}
    assumes = (
        "The attack comes after convergence, and ends. A lower rate slows a backdoor and its "
        "forgetting alike, and bounds no update: put a bound or a robust rule beside it."
    )
    cost = "One Gram matrix, K^2 D."
    differs = "BackFed names the idea and gives no method."

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        first, second = torch.triu_indices(len(counted), len(counted), offset=1)
        # A later filter may have left one update, and nobody agrees with it.
        agreement = float(counted.cosines[first, second].quantile(0.5)) if len(first) else 0.0
        mean = self.memory * context.state.get("mean", agreement) + (1 - self.memory) * agreement
        context.state["mean"] = mean
        rate = self.floor + (1 - self.floor) * min(max(mean / self.full, 0.0), 1.0)
        context.notes.update(agreement=agreement, rate=rate)
        return step * rate
