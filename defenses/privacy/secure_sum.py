"""Secure aggregation, as an ideal: later stages see only the quantised means of groups.

Bell et al., CCS 2020. Groups: Velicheti et al., 2021.

The updates are dealt at random into floor(K / `group`) groups. Each coordinate is limited to
[-R, R] and rounded at random to one of 2^22 steps, and a group's are summed modulo 2^32. That is
what SecAgg+ would give the server. No cryptography is run, and none of its time is spent.

A stage that only clips, wherever it stands, gives the bound that clients apply before the sum, to
their weights and to their buffers, and R is that bound. With `bound: trusted` attackers ignore
both, and can add any vector modulo 2^32. `enforced` stands for a proof from each client that it
kept to them. When a later stage rejects a group, all of its clients count as filtered.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.updates import Updates
from ..base import Defense
from ..context import Context, DefenseSetting
from ..registry import defense

MODULUS = 2**32
STEPS = 2**22
FEWEST = 3
"""The protocol fails with fewer arrivals, since a sum of two tells each client the other's."""


@defense("secure_sum")
class SecureSum(Defense):
    group: int | None = Field(
        None, ge=2, le=1_000_000, description="Least size of a group; one sum of all if unset."
    )
    bound: Literal["trusted", "enforced"] = Field(
        "trusted",
        description="Whether only honest clients keep to the bound and the range, or all.",
    )
    limit: float = Field(8.0, gt=0, le=1e6, description="R, if no stage clips.")

    defends = False
    mixes = True
    hides_rows = True
    assumes = "A server that follows the protocol, and clients who stay until it ends."
    cost = "A few passes over the updates in float64, and a random number for each value."
    differs = (
        "Groups are dealt among the updates that arrived, so dropout leaves none too small. With "
        "fewer than 3 updates the model stays, except beside `dp_fedavg`, whose epsilon needs "
        "every sum. Flower sends whole models, weighted by sample count; here all count equally."
    )

    @property
    def binds_attackers(self) -> bool:
        return self.bound == "enforced"

    def bears(self, count: int) -> int:
        return count

    def most_rows(self, count: int) -> int:
        return max(1, count // (self.group or count))

    def check(self, setting: DefenseSetting) -> list[str]:
        if setting.invited < (least := max(FEWEST, self.group or 0)):
            raise InputError(
                f"secure_sum hides each update among at least {least}, and a round has at most "
                f"{setting.invited}. Invite more clients."
            )
        return []

    def prepare(self, updates: Updates, context: Context) -> Updates:
        """The pipeline has left the clipping bound and who keeps to it in `context.memo`."""
        count, memo = len(updates), context.memo
        if count < FEWEST and not memo["every_sum"]:
            return updates.select(torch.zeros(count, dtype=torch.bool))
        order = torch.randperm(count, generator=context.generator("groups"))
        groups = [part.sort().values.tolist() for part in order.tensor_split(self.most_rows(count))]
        random = context.generator("rounding", device=updates.device)
        limit, obeying = memo["bound"] or self.limit, memo["obeying"]
        means, cut = [], 0
        for rows in groups:
            total = _Sum(limit, min(STEPS, (MODULUS - 1) // len(rows)), random)
            for row in rows:
                buffers = updates.buffers[row].to(updates.device).double()
                if memo["bound"] and obeying[row]:  # no median can shield them here
                    buffers = buffers * (limit / buffers.norm()).clamp(max=1)
                total.add(torch.cat([updates.row(row).double(), buffers]), obeying[row])
            means.append(total.mean())
            cut += total.cut
        values = count * (updates.width + updates.buffers.shape[1])
        context.notes.update(groups=len(groups), cut=cut / values)
        members = [[updates.ids[row] for row in rows] for rows in groups]
        weights, buffers = torch.stack(means).tensor_split([updates.width], dim=1)
        return Updates.of_groups(weights, buffers.to(updates.buffers.device), members)


class _Sum:
    """Of vectors in whole steps of 2 `limit` / `steps`. Each is exact in float64."""

    def __init__(self, limit: float, steps: int, random: torch.Generator) -> None:
        self._limit, self._step, self._random = limit, 2 * limit / (steps - steps % 2), random
        self._total: Tensor | float = 0.0
        self._count = self.cut = 0

    def add(self, values: Tensor, within_range: bool) -> None:
        if within_range:
            self.cut += int((values.abs() > self._limit).sum())
            values = values.clamp(-self._limit, self._limit)
        chance = torch.empty_like(values).uniform_(generator=self._random)
        self._total = (values / self._step).fmod_(MODULUS).add_(chance).floor_().add_(self._total)
        self._count += 1

    def mean(self) -> Tensor:
        signed = (torch.as_tensor(self._total) + MODULUS // 2).remainder(MODULUS) - MODULUS // 2
        return (signed * (self._step / self._count)).float()
