"""Norm clipping: shorten every update to a fixed bound.

Sun et al., arXiv 2019.
"""

from typing import Any

from pydantic import Field

from ...core.updates import Updates
from .._backfed import by_dataset
from ..base import Defense
from ..context import Context
from ..registry import defense


@defense("norm_clipping")
class NormClipping(Defense):
    bound: float = Field(1.0, gt=0, description="Largest norm of an update.")

    assumes = "An attack needs longer updates than honest training gives."
    cost = "Two passes over the updates."

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return by_dataset(dataset, "bound", 1.0, 0.25, 10.0)

    def transform(self, updates: Updates, context: Context) -> Updates:
        return clip(updates, self.bound, context)


def clip(updates: Updates, bound: float, context: Context) -> Updates:
    """The clipped rows. Their norms before clipping go into the records."""
    context.notes["clipped"] = int((updates.norms > bound).sum())
    context.score("norm", updates, updates.norms)
    return updates.clipped(bound)
