"""Weighted FedAvg: the mean of the updates, weighted by the clients' sample counts.

McMahan et al., AISTATS 2017.

This is no defense. The counts are the clients' own claims.
"""

from ...core.updates import Updates
from ..base import Aggregate, Defense
from ..context import Context
from ..registry import defense


@defense("fedavg_weighted")
class WeightedFedAvg(Defense):
    defends = False
    assumes = "Every client is honest, about its sample count too."
    cost = "One pass over the updates."

    @property
    def weighs_samples(self) -> bool:
        return True

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        total = updates.num_examples.sum()
        if total <= 0:
            return Aggregate(None)
        weights = updates.num_examples / total
        return Aggregate(updates.combine(weights), weights, judges=False)
