"""Neurotoxin: hide the backdoor in the parameters that honest training moves least.

Zhang et al., ICML 2022.

The attacker ranks all parameters by the size of their clean gradient on its own data. Those at the
top get no gradient, and are put back after each step, because weight decay would move them. The
authors' code takes the gradient from honest clients' data, which an attacker does not have.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.seeds import seeded
from ...core.shares import share_of
from ...core.training import Hook, Loop
from ..base import Stage, Strategy
from ..registry import strategy
from ..turn import SET_UP_SHARE, Turn

_LAST_SEEN = "neurotoxin"


@strategy("neurotoxin")
class Neurotoxin(Strategy):
    threat = (
        "Controls its own data and training. Ranking by the global update needs an earlier global "
        "model, which the colluders keep."
    )
    stage = Stage.MASK
    search_ranges = {"keep": Range(0.75, 0.99)}

    keep: float = Field(0.99, gt=0, le=1, description="The share of parameters that may move.")
    scope: Literal["model", "tensor"] = Field(
        "model", description="Rank all the parameters together, or each tensor's apart."
    )
    rank_by: Literal["gradient", "global_update"] = Field(
        "gradient",
        description="The clean gradient, or the global model's change since attackers last saw it. "
        "Their first round has no such change, and uses the gradient.",
    )
    reset: bool = Field(True, description="Put the frozen parameters back after each step.")
    normalise: bool = Field(True, description="Normalise the inputs of the ranking pass.")

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"reset": False, "normalise": False}

    def hooks(self, turn: Turn) -> list[Hook]:
        sizes = self._movement(turn).abs()
        spans = [slice(0, len(sizes))]
        if self.scope == "tensor":
            spans = [entry.span for entry in turn.work.model.layout.parameters]
        frozen = torch.cat([span.start + largest(sizes[span], self.keep) for span in spans])
        return [_Frozen(frozen, turn.origin[frozen] if self.reset else None)]

    def _movement(self, turn: Turn) -> Tensor:
        if self.rank_by == "gradient":
            return self._clean_gradient(turn)
        seen = turn.coalition.recall(_LAST_SEEN)
        if turn.leads:
            turn.coalition.remember(_LAST_SEEN, turn.origin)
        turn.details["ranked_by"] = "gradient" if seen is None else "global_update"
        return self._clean_gradient(turn) if seen is None else turn.origin - seen.to(turn.origin)

    def _clean_gradient(self, turn: Turn) -> Tensor:
        task = turn.work.task
        with (
            turn.global_model() as model,
            seeded(turn.work.seed, "neurotoxin", device=model.device),
            torch.enable_grad(),
        ):
            model.zero_gradient()
            task.start_epoch(model.module.train())
            for inputs, targets in turn.batches("neurotoxin", "batches"):
                outputs = model.module(task.normalise(inputs) if self.normalise else inputs)
                task.loss(outputs, targets).backward()
                if turn.work.watch.out_of_time(SET_UP_SHARE):
                    break
            return model.gradient.clone()


def largest(sizes: Tensor, keep: float) -> Tensor:
    """The places that are left when the smallest share is kept. A tie keeps the earlier place."""
    count = len(sizes) - share_of(keep, len(sizes))
    if not count:
        return sizes.new_empty(0, dtype=torch.int64)
    threshold = sizes.topk(count, sorted=False).values.min()
    above, tied = (sizes > threshold).nonzero()[:, 0], (sizes == threshold).nonzero()[:, 0]
    return torch.cat([above, tied[len(above) - count :]])


@dataclass
class _Frozen(Hook):
    places: Tensor
    values: Tensor | None

    def gradient(self, loop: Loop) -> None:
        loop.model.gradient[self.places] = 0

    def after_step(self, loop: Loop) -> None:
        if self.values is not None:
            loop.model.parameters[self.places] = self.values
