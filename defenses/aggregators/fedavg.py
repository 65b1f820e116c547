"""FedAvg: the mean of the updates, each with the same weight.

McMahan et al., AISTATS 2017.

This is no defense. It is the baseline that the defenses are compared with.
"""

from ...core.updates import Updates
from ..base import Aggregate, Defense
from ..context import Context
from ..registry import defense


@defense("fedavg")
class FedAvg(Defense):
    defends = False
    assumes = "Every client is honest."
    cost = "One pass over the updates."
    differs = (
        "The paper weights by sample count, as `fedavg_weighted` does. Here weights are equal, "
        "as in BackFed, because a client can claim any count."
    )

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        return Aggregate(updates.mean())
