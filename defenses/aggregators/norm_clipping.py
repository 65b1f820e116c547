"""Norm clipping: shorten every update to a bound.

Sun et al., arXiv 2019.

A bound such as `1.5x` is that many times the median norm of the rows that reach the stage.
"""

from typing import Any

from pydantic import Field

from ...core.updates import Updates
from .._backfed import by_dataset
from .._sizes import BOUNDS, Bound, length
from ..base import Defense, minority
from ..context import Context
from ..registry import defense


@defense("norm_clipping")
class NormClipping(Defense):
    bound: Bound = Field("1.5x", description="Largest norm of an update.")

    clips = True
    search_ranges = {"bound": BOUNDS}
    assumes = "An attack needs longer updates than honest training gives."
    cost = "Two passes over the updates."
    differs = "The paper's bound is absolute, as it is under `compat: backfed`."

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"bound": 1.0} | by_dataset(dataset, "bound", 1.0, 0.25, 10.0)

    def bears(self, count: int) -> int:
        return minority(count)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return clip(updates, self.bound, context)


def clip(updates: Updates, size: float | str, context: Context) -> Updates:
    """The clipped rows. Their norms before clipping go into the records."""
    bound = length(size, updates)
    context.notes.update(bound=bound, clipped=int((updates.norms > bound).sum()))
    context.score("norm", updates, updates.norms)
    return updates.clipped(bound)
