"""FLTrust: weight each update by how well it agrees with the server's own.

Cao et al., NDSS 2021.

The server trains the broadcast model on its clean root data, with the clients' recipe. An
update's trust is its cosine to that root update, or 0 if negative. Every update is brought to the
root update's length, and they are averaged by trust. If nobody is trusted, the model stays.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.search import Choice
from ...core.task import Batch
from ...core.training import Hook, Loop, train
from ...core.updates import Updates, norm
from ...core.work import Work
from ..base import Aggregate, Defense
from ..context import Context
from ..registry import defense


@defense("fltrust")
class FLTrust(Defense):
    root_epochs: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Passes over the root data. If unset, as many steps as a typical client takes.",
    )

    needs = ("model", "root")
    knows_bases = True
    stand_in = "root_update"
    search_ranges = {"root_epochs": Choice(None, 1, 2, 5)}
    revision = 2
    assumes = "The root data is clean and resembles the clients' data."
    cost = "One client's training, on the server, and three passes over the updates."
    differs = (
        "BackFed trains the root for one epoch, which makes its update, and so every step of the "
        "model, far shorter than a client's. It draws root data from the test set; here the two "
        "share no sample."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"root_epochs": 1}

    def aggregate(self, updates: Updates, context: Context) -> Aggregate:
        root = context.memo.get("root_update")
        root = self.train_root(context) if root is None else root
        length = context.notes["root_norm"] = norm(root)
        if not 0 < length < math.inf:
            return Aggregate(None)
        stretch = torch.where(updates.norms > 0, length / updates.norms, 0.0)
        cosines = updates.dot(root) * stretch / length**2
        context.score("cosine", updates, cosines)
        trust = cosines.clamp(min=0)
        if not trust.any():
            return Aggregate(None, trust)
        weights = trust / trust.sum()
        return Aggregate(updates.combine(weights * stretch), weights)

    def train_root(self, context: Context) -> Tensor:
        setting, recipe = context.setting, context.setting.recipe
        assert setting.task and setting.model and setting.root
        work = Work(
            setting.task, setting.model, context.vector, setting.root, recipe, context.seed("root")
        )
        epochs, hooks = self.root_epochs or recipe.epochs, []
        if self.root_epochs is None and setting.typical_samples:
            per_epoch = math.ceil(setting.typical_samples / recipe.batch_size)
            epochs, hooks = recipe.epochs * per_epoch, [_LikeAClient(per_epoch)]
        work.reset()
        longer = recipe.model_copy(update={"epochs": epochs})
        context.notes["root_steps"] = train(work, hooks, recipe=longer)
        return setting.model.parameters - context.parameters


@dataclass
class _LikeAClient(Hook):
    """Follows a client's step count and rate schedule, however long an epoch of the root is."""

    steps_per_epoch: int

    def batch(self, loop: Loop, batch: Batch) -> Batch:
        loop.lr = loop.work.recipe.lr_in(loop.step // self.steps_per_epoch)
        loop.stop = loop.step + 1 >= loop.work.recipe.epochs * self.steps_per_epoch
        return batch
