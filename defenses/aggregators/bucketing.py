"""Bucketing: shuffle the updates, and replace each small group by its mean.

Karimireddy et al., ICLR 2022.

It goes before another rule, as in `[bucketing, krum]`. That rule sees ceil(K / size) rows, and so
gives no verdict on a client. The last bucket may be smaller than the others.
"""

import math

import torch
from pydantic import Field, field_validator

from ...core.errors import InputError
from ...core.search import Choice
from ...core.updates import Updates
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense


@defense("bucketing")
class Bucketing(Defense):
    size: int = Field(2, ge=1, le=1_000_000, description="Updates in a bucket.")
    permutation: tuple[int, ...] | None = Field(
        None, description="A fixed order of the rows, from 0. If unset, each round draws one."
    )

    mixes = True
    search_ranges = {"size": Choice(2, 3)}
    revision = 2
    assumes = "A robust rule follows, which bears f hostile rows among ceil(K / size)."
    cost = "None of its own: the next rule mixes the rows as it reads them."

    @field_validator("permutation")
    @classmethod
    def _each_row_once(cls, order: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if order is not None and sorted(order) != list(range(len(order))):
            raise ValueError(f"should hold each of 0 to {len(order) - 1} once.")
        return order

    def bears(self, count: int) -> int:
        return count

    def check(self, setting: DefenseSetting) -> list[str]:
        if self.permutation is not None and len(self.permutation) != setting.invited:
            raise InputError(
                f"bucketing: permutation orders {len(self.permutation)} rows, and a round has "
                f"{setting.invited}. Give one place to each, or leave it out."
            )
        return []

    def most_rows(self, count: int) -> int:
        return math.ceil(count / self.size)

    def transform(self, updates: Updates, context: Context) -> Updates:
        count = len(updates)
        if self.permutation is None:
            order = torch.randperm(count, generator=context.generator("shuffle"))
        else:
            order = torch.tensor([row for row in self.permutation if row < count])
        buckets = order.argsort() // min(self.size, count)
        context.score("bucket", updates, buckets)
        members = torch.nn.functional.one_hot(buckets).T.double()
        return updates.mixed(members / members.sum(dim=1, keepdim=True))
