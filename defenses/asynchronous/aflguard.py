"""AFLGuard: keep the updates that lie near the server's own.

Fang et al., ACSAC 2022.

The server makes an update r from its clean root data. A client's update stays, as it is, if its
distance from r is at most `radius` times r's length. Above 1, that lets some go backwards.
"""

import torch
from pydantic import Field

from ...core.search import Choice, Range
from ...core.updates import Updates, Verdict
from ..context import Context
from ..registry import defense
from ._root import ComparesWithRoot


@defense("aflguard")
class AflGuard(ComparesWithRoot):
    radius: float = Field(1.5, gt=0, le=1e6, description="The paper's lambda.")

    knows_bases = True
    search_ranges = {"radius": Range(0.8, 6.0, log=True), "refresh": Choice(1, 10, 50)}
    differs = (
        "It was published for gradients. Here r is what `fltrust` trains. The rule follows a third "
        "party's account, and the defaults were not checked against the paper."
    )

    def screen(self, updates: Updates, context: Context) -> Verdict:
        if (found := self.root(updates, context)) is None:
            return Verdict(torch.zeros(len(updates), dtype=torch.bool))
        root, length = found
        distances = updates.distances_to(root) / length
        return Verdict(distances <= self.radius, distances)
