"""What the triggers that are learned against the global model share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from ...core.packing import State
from ...core.task import Batch
from ..goals import Goal
from ..poisoning import Stamp
from ..setting import AttackSetting
from ..turn import Turn
from ._first_layer import images_only
from ._patch import Square, painter

THREAT = (
    "Changes the attackers' own data. In each round their leader computes gradients of the global "
    "model, and passes the trigger to the others over a private channel."
)

SEARCH_SHARE = 0.5
"""How much of a time budget a search may take."""


@dataclass
class Search:
    """A leader's search against the global model, and its running ASR on the leader's data."""

    turn: Turn
    goal: Goal
    module: nn.Module
    hits: int = 0
    tries: int = 0
    out_of_time: bool = False

    def batches(self, number: int, *, whole: bool = False) -> Iterator[Batch]:
        """One pass. Unless `whole`, it skips samples that have the attacker's label already."""
        self.hits = self.tries = 0
        self.turn.details["search_passes"] = number + 1
        for batch in self.turn.batches("search", number):
            rows = (self.goal.poisons if whole else self.goal.counts)(batch.targets)
            if rows.any():
                yield Batch(batch.inputs[rows], batch.targets[rows])
            self.out_of_time = self.turn.work.watch.out_of_time(SEARCH_SHARE)
            if self.out_of_time:
                break
        if self.tries:
            self.turn.details["search_asr"] = self.hits / self.tries

    def loss(self, triggered: Tensor, targets: Tensor, other: nn.Module | None = None) -> Tensor:
        """How far the global model, or another, is from the attacker's labels."""
        task, wanted = self.turn.work.task, self.goal.relabel(targets)
        module = self.module if other is None else other
        with images_only(module, triggered):
            outputs = module(task.normalise(triggered))
        if other is None:
            counted = self.goal.counts(targets)
            self.hits += int((outputs.argmax(dim=1) == wanted)[counted].sum())
            self.tries += int(counted.sum())
        return task.loss(outputs, wanted)

    def is_over(self, asr: float | None) -> bool:
        """Whether the last pass reached this ASR, or used up the search's time."""
        return self.out_of_time or (asr is not None and self.hits >= asr * self.tries)


@contextmanager
def searching(turn: Turn, goal: Goal) -> Iterator[Search]:
    with turn.global_model() as model, torch.enable_grad():
        yield Search(turn, goal, model.module.eval())


class LearnedSquare(Square):
    """A square whose colours are learned. It lies twice as far from the edges as a static one."""

    threat = THREAT
    learned = True
    margins = 2
    first_colour: ClassVar[float]

    def initial(self, setting: AttackSetting) -> State:
        return {"pattern": torch.full(setting.info.input_shape, self.first_colour)}

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        return painter(self.mask(setting), state["pattern"])
