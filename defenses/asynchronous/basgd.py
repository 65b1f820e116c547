"""BASGD: average each client's updates into its own group, and take the groups' median.

Yang and Li, ICML 2021.

Client i feeds group i mod B, so however often it answers, it spoils one mean. An asynchronous step
waits until no group is empty. If `patience` updates have come and one still is, their senders are
dealt to the groups afresh. A round cannot wait, and deals at once.
"""

from collections.abc import Sequence

import torch
from pydantic import Field

from ...core.search import Range
from ...core.updates import Updates
from ..aggregators._order import column_median, mean_of_ranks, warm_up
from ..base import Aggregate, Defense, minority
from ..context import Context, DefenseSetting
from ..registry import defense


@defense("basgd")
class Basgd(Defense):
    groups: int = Field(5, ge=1, le=10_000, description="B, the paper's buffers.")
    trim: int | None = Field(
        None,
        ge=0,
        le=10_000,
        description="Drop this many means at each end and average; the median if null.",
    )
    patience: int | None = Field(
        None, ge=1, le=10**6, description="Updates that a step waits through; 6 B if null."
    )

    tracks_clients = True
    search_ranges = {"groups": Range(3, 9)}
    assumes = "The attackers, of the whole population, are in fewer than half of the groups."
    cost = "A pass over the updates, and a partial sort of B values in each column."
    differs = (
        "It was published for gradients, and its timeout is a time. A step also waits for "
        "`asynchronous.buffer` updates, so the paper's rule is a buffer of 1. The details were not "
        "checked against the paper."
    )

    def bears(self, count: int) -> int:
        most = minority(min(count, self.groups))
        return most if self.trim is None else min(most, self.trim)

    def check(self, setting: DefenseSetting) -> list[str]:
        warm_up(setting)
        if setting.population >= self.groups:
            return []
        return [f"basgd: {setting.population} clients cannot fill {self.groups} groups."]

    def waits_for_more(self, clients: Sequence[int], context: Context) -> bool:
        patience = max(self.groups, self.patience or 6 * self.groups)
        return len(clients) < patience and len({*self._groups(clients, context)}) < self.groups

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        count = min(self.groups, len(updates))
        if len({*self._groups(updates.ids, context)}) < count:
            order = torch.randperm(len(updates), generator=context.generator("deal")).tolist()
            dealt = {updates.ids[row]: place % self.groups for place, row in enumerate(order)}
            context.state["dealt"] = context.state.get("dealt", {}) | dealt
            context.notes["dealt"] = True
        groups = torch.tensor(self._groups(updates.ids, context))
        context.score("group", updates, groups)
        context.notes["guarantee"] = count == self.groups
        members = (groups.unique()[:, None] == groups).double()
        means = updates.mixed(members / members.sum(dim=1, keepdim=True))
        if self.trim is None:
            return Aggregate(column_median(means))
        cut = min(self.trim, minority(count))
        return Aggregate(mean_of_ranks(means, cut, count - cut))

    def _groups(self, clients: Sequence[int], context: Context) -> list[int]:
        dealt = context.state.get("dealt", {})
        return [dealt.get(client, client % self.groups) for client in clients]
