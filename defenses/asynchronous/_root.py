"""A filter that compares each update with one that the server makes now and then."""

import math

from pydantic import Field
from torch import Tensor

from ...core.updates import Updates, norm
from ..aggregators.fltrust import FLTrust
from ..base import Defense
from ..context import Context


class ComparesWithRoot(Defense):
    refresh: int = Field(
        10,
        ge=1,
        le=10**6,
        description="Updates that are judged before the server makes its own afresh.",
    )

    needs = ("model", "root")
    stand_in = "root_update"
    assumes = "The root data is clean and resembles the clients' data."
    cost = "One client's training for every `refresh` updates, and three passes over them."

    def root(self, updates: Updates, context: Context) -> tuple[Tensor, float] | None:
        """The server's update and its length, unless it has no direction."""
        state, root = context.state, context.memo.get("root_update")
        if root is None:
            if state.get("judged", self.refresh) >= self.refresh:
                state["root"], state["judged"] = FLTrust().train_root(context), 0
            state["judged"] += len(updates)
            root = state["root"].to(updates.device)
        length = context.notes["root_norm"] = norm(root)
        return (root, length) if 0 < length < math.inf else None
