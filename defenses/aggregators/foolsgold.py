"""FoolsGold: give little weight to clients whose histories point the same way.

Fung et al., RAID 2020.

A client's history is the sum of its updates to the output layer's weights. Its weight falls with
its highest cosine to another history in the round, after a pardon for a client that merely
resembles one that is more suspect. A lone attacker is not noticed.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Choice
from ...core.updates import Updates
from ..base import Aggregate, Defense
from ..context import Context
from ..registry import defense


@defense("foolsgold")
class FoolsGold(Defense):
    history: Literal["head", "full_unit"] = Field(
        "head", description="Sum the output layer's weight updates, or whole unit-length updates."
    )
    divide: Literal["count", "sum"] = Field(
        "count", description="Divide the weighted sum by K, or by the sum of the weights."
    )

    needs = ("head",)
    tracks_clients = True
    filters_by_weight = True
    search_ranges = {"history": Choice("head", "full_unit"), "divide": Choice("count", "sum")}
    revision = 2
    assumes = "Attackers collude, and honest clients' data differ."
    cost = (
        "One pass over the updates, and an output layer kept for each client. `full_unit` keeps "
        "a whole row for each, in the host's memory, and takes their Gram matrix."
    )
    differs = (
        "BackFed sums whole updates, and divides by the sum of the weights. Its code of October "
        "2025 shortens only those longer than 1, while `full_unit` brings all to length 1."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"history": "full_unit", "divide": "sum"}

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        histories = Updates(self._remember(updates, context), device=updates.device)
        weights = foolsgold_weights(histories.cosines)
        if not weights.any():
            return Aggregate(None, weights)
        total = len(updates) if self.divide == "count" else weights.sum()
        return Aggregate(updates.combine(weights / total), weights)

    def _remember(self, updates: Updates, context: Context) -> Tensor:
        """Add this round to its clients' histories, and return those."""
        if self.history == "head":
            rows = list(updates.columns(context.setting.layout.head[0].span))
        else:
            units = updates.scaled(torch.where(updates.norms > 0, 1 / updates.norms, 0.0))
            rows = [units.row(row).cpu() for row in range(len(units))]
        for client, row in zip(updates.ids, rows, strict=True):
            earlier = context.state[client].to(row.device) if client in context.state else 0
            # One history that overflowed would make every weight NaN from then on.
            context.state[client] = (row + earlier).nan_to_num_()
        return torch.stack([context.state[client] for client in updates.ids])


def foolsgold_weights(cosines: Tensor) -> Tensor:
    """Each client's weight in [0, 1], from the cosines between histories: (K, K) -> (K,)."""
    alike = cosines.clone().fill_diagonal_(0)
    highest = alike.amax(dim=1)
    own, other = highest[:, None], highest[None, :]
    pardoned = torch.where(own < other, alike * own / other, alike)
    distinct = (1 - pardoned.amax(dim=1)).clamp(0, 1)
    if distinct.max() < 1e-9:
        return torch.zeros_like(distinct)
    distinct = distinct / distinct.max()
    return (torch.where(distinct == 1, 0.99, distinct).logit() + 0.5).clamp(0, 1)
