"""Centered clipping: move from the last aggregate towards each update, by a bounded amount.

Karimireddy et al., ICML 2021.

Starting at the previous round's result, v gains the mean of the differences between the updates
and v, each clipped to the norm tau.
"""

from typing import Any, Literal

import torch
from pydantic import Field

from ...core.search import Range
from ...core.updates import Updates
from .._backfed import by_dataset
from .._sizes import BOUNDS, Bound, length
from ..base import Aggregate, Defense, minority
from ..context import Context
from ..registry import defense


@defense("centered_clipping")
class CenteredClipping(Defense):
    tau: Bound = Field("1.5x", description="Largest pull of one update.")
    steps: int = Field(1, ge=1, le=1000, description="Times that v is moved in a round.")
    start: Literal["previous_aggregate", "zero"] = Field(
        "previous_aggregate", description="Where v starts. In the first round, always at zero."
    )

    search_ranges = {"tau": BOUNDS, "steps": Range(1, 5)}
    assumes = "Honest updates lie within tau of the last aggregate."
    cost = "Two passes over the updates for each step, and one stored row."
    differs = (
        "ByzFL's tau of 100 would clip no usual update, so the default is `norm_clipping`'s "
        "bound. The paper's clients keep their momentum between rounds; here they do not."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"tau": 1.0} | by_dataset(dataset, "tau", 1.0, 0.25, 10.0)

    def bears(self, count: int) -> int:
        return minority(count)

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        centre = context.memo.get("previous_aggregate", context.state.get("aggregate"))
        centre = None if centre is None or self.start == "zero" else centre.to(updates.device)
        tau = length(self.tau, updates)
        for _ in range(self.steps):
            distances = updates.norms if centre is None else updates.distances_to(centre)
            pulls = torch.where(distances > tau, tau / distances, 1.0) / len(updates)
            moved = updates.combine(pulls)
            centre = moved if centre is None else moved.add_(centre, alpha=float(1 - pulls.sum()))
        context.score("distance", updates, distances)
        context.notes.update(tau=tau, clipped=int(torch.count_nonzero(distances > tau)))
        if self.start == "previous_aggregate":
            context.state["aggregate"] = centre
        return Aggregate(centre)
