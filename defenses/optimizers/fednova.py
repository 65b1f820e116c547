"""FedNova: give clients that take more local steps no more say.

Wang et al., NeurIPS 2020.

With a_i the number of client i's steps, allowing for momentum, and weights p_i, the step is
(sum of p_i a_i) times (sum of p_i update_i / a_i). The momentum is `training.momentum`.
"""

import torch
from pydantic import Field
from torch import Tensor

from ...core.updates import Updates
from ..context import Context
from ..registry import defense
from ._steps import CountsSteps, travels


@defense("fednova")
class FedNova(CountsSteps):
    weighted: bool = Field(
        False, description="Weigh the a_i by sample count. Set it beside `fedavg_weighted`."
    )

    revision = 2
    assumes = "Clients report their steps truly. It is an optimiser: put a defense beside it."
    cost = "Nothing beyond the aggregator's."
    differs = (
        "Defenses see each update divided by its a_i and multiplied by the round's median a_i, so "
        "that a client with much data does not look like an outlier. Beside a defense, that "
        "median also stands for the sum of p_i a_i, which one client's claim could stretch."
    )

    @property
    def weighs_samples(self) -> bool:
        return self.weighted

    def prepare(self, updates: Updates, context: Context) -> Updates:
        updates = super().prepare(updates, context)
        if not len(updates):
            return updates
        lengths = travels(context.setting.recipe, updates)
        context.memo["median"] = median = lengths.quantile(0.5)
        return updates.scaled(median / lengths)

    def adjust(self, step: Tensor, counted: Updates, context: Context) -> Tensor:
        if context.defended:
            return step
        lengths, sizes = travels(context.setting.recipe, counted), counted.num_examples
        weights = sizes if self.weighted and sizes.any() else torch.ones_like(lengths)
        return step * float(weights @ lengths / weights.sum() / context.memo["median"])
