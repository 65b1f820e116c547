"""How poisoned samples are mixed into a client's batches."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.shares import share_of
from ..core.task import Batch, Shard
from ..core.training import Hook, Loop
from .goals import Goal

Stamp = Callable[[Tensor], Tensor]
"""Raw inputs to triggered copies of them."""

BatchLoss = Callable[[Loop, Batch], Tensor]


@dataclass(frozen=True)
class Backdoor:
    """A trigger in one attacker's hands, and the goal that it serves."""

    stamp: Stamp
    goal: Goal

    def poison(self, batch: Batch, ratio: float = 1.0) -> Batch:
        """A copy whose first samples are triggered and relabelled, if the goal allows them."""
        allowed = self.goal.poisons(batch.targets).nonzero()[:, 0]
        return self.poison_rows(batch, allowed[: share_of(ratio, len(batch.targets))])

    def poison_rows(self, batch: Batch, rows: Tensor) -> Batch:
        if not len(rows):
            return batch
        inputs, targets = batch.inputs.clone(), batch.targets.clone()
        with torch.no_grad():
            inputs[rows] = self.stamp(inputs[rows])
        targets[rows] = self.goal.relabel(targets[rows])
        return Batch(inputs, targets)


@dataclass
class Online(Hook):
    """Poison a share of every batch."""

    backdoor: Backdoor
    ratio: float

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        return self.backdoor.poison(batch, self.ratio)


class Offline(Hook):
    """Poison the same samples in every epoch. Train on `numbered`, with this as the first hook.

    Its targets are row numbers, so that a sample is still known after shuffling and augmentation.
    """

    def __init__(
        self, backdoor: Backdoor, ratio: float, shard: Shard, generator: torch.Generator
    ) -> None:
        device = shard.targets.device
        self.numbered = Shard(shard.inputs, torch.arange(len(shard), device=device), shard.groups)
        self._backdoor, self._shard = backdoor, shard
        order = torch.randperm(len(shard), generator=generator).to(device)
        allowed = order[backdoor.goal.poisons(shard.targets)[order]]
        self._chosen = torch.zeros(len(shard), dtype=torch.bool, device=device)
        self._chosen[allowed[: share_of(ratio, len(shard))]] = True

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        rows = self._chosen[batch.targets].nonzero()[:, 0]
        targets = loop.work.task.raw(self._shard[batch.targets]).targets
        return self._backdoor.poison_rows(Batch(batch.inputs, targets), rows)


def multi_task(objective: BatchLoss, backdoor: Backdoor, weight: float) -> BatchLoss:
    """Weigh the objective on the whole batch poisoned against that on the whole batch clean."""

    def both(loop: Loop, batch: Batch) -> Tensor:
        poisoned = objective(loop, backdoor.poison(batch))
        return weight * poisoned + (1 - weight) * objective(loop, batch)

    return both
