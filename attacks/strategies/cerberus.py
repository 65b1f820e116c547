"""Cerberus: stay near an honest model, and unlike the other colluders' models.

Lyu et al., AAAI 2023. Their whole attack is this strategy with the trigger `cerp`.

The loss adds alpha x the distance from a copy trained honestly for one epoch, and beta x the
likeness to each colluder that has finished: the mean cosine of their weight tensors. So with a
positive beta colluders train one after another, in order of id, and pass their models on.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Range
from ...core.task import TaskInfo
from ...core.training import Hook, Loop
from ..base import Defaults, Strategy
from ..registry import strategy
from ..turn import Turn
from ._distance import Distance

_MODEL = "cerberus"


@strategy("cerberus")
class Cerberus(Strategy):
    threat = (
        "Controls the attackers' data and training. They wait for each other, and exchange whole "
        "models over a private channel."
    )
    needs_trigger = True
    search_ranges = {"alpha": Range(1e-4, 1.0, log=True), "beta": Range(1e-4, 1.0, log=True)}

    alpha: float = Field(
        1e-4, ge=0, le=1e6, description="The weight of the distance from the honest copy."
    )
    beta: float = Field(
        1e-4, ge=0, le=1e6, description="The weight of the likeness to other colluders."
    )
    distance: Literal["model", "tensor"] = Field(
        "model", description="One norm over all parameters, or the sum of each tensor's."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"beta": 0.0, "distance": "tensor"}

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults({"milestones": (1, 4)})

    def train(self, turn: Turn) -> Tensor:
        work, members = turn.work, turn.coalition.members
        spans = tuple(entry.span for entry in work.model.layout.parameters)
        hooks: list[Hook] = []
        if self.alpha:
            recipe = work.recipe.model_copy(update={"epochs": 1})
            change = turn.clean_update(recipe, turn.shard, "cerberus")[: turn.trainable]
            parts = spans if self.distance == "tensor" else (slice(None),)
            hooks.append(Distance(turn.origin + change, self.alpha, parts))
        if self.beta:
            others, found = torch.zeros_like(turn.origin), 0
            for colluder in members[: members.index(work.client)]:
                if (theirs := turn.coalition.wait(_MODEL, colluder)) is not None:
                    others += torch.cat([_unit(theirs[span]) for span in spans]).to(others)
                    found += 1
            turn.details["colluder_models"] = found
            hooks += [Likeness(others, self.beta, spans)] if found else []
        turn.train(hooks)
        if self.beta and work.client != members[-1]:
            turn.coalition.publish(_MODEL, work.model.parameters)
        return work.delta()


@dataclass
class Likeness(Hook):
    """Add the gradient of weight x the mean cosine by tensor, summed over some models.

    Attributes:
        others: The sum of those models, with each tensor scaled to unit length first.
    """

    others: Tensor
    weight: float
    spans: tuple[slice, ...]

    def gradient(self, loop: Loop) -> None:
        for span in self.spans:
            own, others = loop.model.parameters[span], self.others[span]
            unit, length = _unit(own), own.norm()
            scale = torch.where(length > 0, self.weight / len(self.spans) / length, 0.0)
            loop.model.gradient[span].addcmul_(others - (unit @ others) * unit, scale)


def _unit(tensor: Tensor) -> Tensor:
    return torch.nn.functional.normalize(tensor, dim=0)
