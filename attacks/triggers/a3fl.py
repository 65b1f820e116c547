"""A3FL: a square that is optimised to work even on a model that has been trained to ignore it.

Zhang et al., NeurIPS 2023.

The leader moves the square by the sign of its gradient, for many passes over its data. Between
passes it trains a copy of the global model on triggered inputs with their true labels. The loss on
that copy joins the loss on the global model, weighted by the two models' likeness: the mean cosine
of their convolution weights, or of their matrices if they have no convolution.

Under BackFed's settings the search ends before the first copy is due, which is far cheaper. The
time in its Table 6 is not for those settings: that script runs 200 passes with a copy at each, as
the default does here.
"""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.model import Model
from ...core.packing import State
from ...core.recipe import Recipe
from ...core.search import Range
from ...core.task import Batch, Shard
from ...core.training import Hook, Loop, train
from ..poisoning import Stamp
from ..registry import trigger
from ..turn import Turn
from ._learned import SEARCH_SHARE, LearnedSquare, searching
from ._patch import blend, painter


@trigger("a3fl")
class A3fl(LearnedSquare):
    revision = 2
    first_colour = 0.5
    search_ranges = {"passes": Range(5, 50, log=True), "step": Range(0.005, 0.1, log=True)}

    passes: int = Field(
        200, ge=1, le=10_000, description="Passes over the leader's data in a round."
    )
    step: float = Field(0.01, gt=0, le=1e6, description="How far a pixel moves for each batch.")
    unlearn_every: int = Field(
        1, ge=1, le=1_000_000, description="Passes between unlearned copies."
    )
    unlearn_epochs: int = Field(
        5, ge=1, le=10_000, description="Epochs that a copy is trained for."
    )
    unlearn_lr: float = Field(0.01, gt=0, le=1e6, description="The copy's learning rate.")
    weight: float = Field(0.01, ge=0, le=1e6, description="The weight of the loss on the copy.")
    stop_asr: float | None = Field(
        None, gt=0, le=1, description="Stop after a pass with this local ASR; never if null."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"passes": 100, "unlearn_every": 100, "stop_asr": 0.85}

    def search(self, turn: Turn, state: State) -> State:
        device = turn.work.model.device
        mask, pattern = self.mask(turn.setting).to(device), state["pattern"].to(device)
        copy, weight = None, 0.0
        with searching(turn, self.goal(turn.setting)) as search:
            for number in range(self.passes):
                if number and number % self.unlearn_every == 0 and self.weight:
                    copy = copy or turn.work.model.clone()
                    self._unlearn(turn, copy, painter(mask, pattern), number)
                    weight = self.weight * likeness(copy, turn.origin)
                for inputs, targets in search.batches(number):
                    free = pattern.detach().requires_grad_()
                    triggered = blend(inputs, mask, free)
                    loss = search.loss(triggered, targets)
                    if copy is not None:
                        loss = loss + weight * search.loss(triggered, targets, copy.module)
                    (slope,) = torch.autograd.grad(loss, free)
                    pattern = (pattern - self.step * slope.sign()).clamp(0, 1)
                if search.is_over(self.stop_asr):
                    break
        return {"pattern": pattern.cpu()}

    def _unlearn(self, turn: Turn, copy: Model, stamp: Stamp, number: int) -> None:
        recipe = Recipe(
            epochs=self.unlearn_epochs,
            lr=self.unlearn_lr,
            batch_size=turn.recipe.batch_size,
            momentum=0.9,
            weight_decay=5e-4,
        )
        copy.load(turn.work.start)
        work, shard = turn.work, turn.shard
        hooks: list[Hook] = [_WithinShare()] if work.watch.has_budget else []
        if work.task.info.crop_padding or work.task.info.mirror:
            hooks.append(_TrueLabels(stamp))
        else:  # every epoch would stamp the same images
            shard = Shard(stamp(work.task.raw(shard).inputs), shard.targets)
        train(work, hooks, recipe=recipe, model=copy, shard=shard, stream=f"unlearn {number}")
        copy.module.eval()


def likeness(model: Model, parameters: Tensor) -> float:
    entries = model.layout.parameters
    chosen = [e for e in entries if len(e.shape) > 2] or [e for e in entries if len(e.shape) == 2]
    cosines = [
        torch.cosine_similarity(model.parameters[e.span], parameters[e.span], dim=0) for e in chosen
    ]
    return float(torch.stack(cosines).mean())


@dataclass
class _TrueLabels(Hook):
    stamp: Stamp

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        return Batch(self.stamp(batch.inputs), batch.targets)


class _WithinShare(Hook):
    def after_step(self, loop: Loop) -> None:
        loop.stop = loop.work.watch.out_of_time(SEARCH_SHARE)
