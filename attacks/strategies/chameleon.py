"""Chameleon: make triggered inputs look like the target class to the encoder.

Dai and Li, ICML 2023.

First everything but the output layer is trained with a supervised contrastive loss on poisoned
batches, in which samples with the attacker's label weigh more. Then the output layer alone is
trained with the attacker's recipe.

BackFed's rate on FEMNIST makes the first step diverge, in its own code too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ...core.errors import InputError
from ...core.options import Neutral
from ...core.recipe import Recipe
from ...core.search import Range
from ...core.task import Batch
from ...core.training import Hook, Loop
from ..base import Strategy
from ..goals import ClassGoal
from ..poisoning import Online
from ..registry import strategy
from ..setting import AttackSetting
from ..turn import Turn
from ._head import require_head


@strategy("chameleon")
class Chameleon(Strategy):
    needs_trigger = True
    search_ranges = {"epochs": Range(1, 10), "lr": Range(0.001, 0.05, log=True)}

    epochs: int = Field(10, ge=0, le=10_000, description="Epochs of contrastive training.")
    lr: float | None = Field(
        0.005,
        gt=0,
        le=1e6,
        description="Its learning rate. If null, BackFed's: 0.05 on FEMNIST and 0.005 elsewhere.",
    )
    lr_factor: float | None = Field(
        0.1,
        gt=0,
        le=1e6,
        description="What multiplies that after epochs 3, 5, 7 and 9. If null, BackFed's: 0.005 on "
        "FEMNIST and 0.1 elsewhere.",
    )
    temperature: float = Field(0.07, gt=0, le=1e6, description="What divides the similarities.")
    target_weight: float = Field(
        6.0, gt=0, le=1e6, description="The weight of the attacker's label."
    )
    features: Literal["head", "unpooled"] = Field(
        "head",
        description="The output layer's input, or the maps before global average pooling in a "
        "model that has it.",
    )
    retrain: Literal["head", "dense"] = Field(
        "head", description="What the second step trains: the output layer, or every dense one."
    )
    retrain_mode: Annotated[Literal["training", "evaluation"], Neutral("training")] = Field(
        "training",
        description="The model's mode in the second step. In `evaluation`, BatchNorm's statistics "
        "stand still and nothing drops out.",
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        options = {"lr": None, "lr_factor": None, "retrain": "dense", "retrain_mode": "evaluation"}
        return options | ({"features": "unpooled"} if dataset == "cifar10" else {})

    def check(self, setting: AttackSetting) -> None:
        require_head(self.name, setting)
        if setting.config.labels == "all2all":
            raise InputError(
                "attack.strategy: chameleon pulls triggered inputs towards one class, and "
                "attack.labels=all2all has no single target. Use all2one, one2one or random."
            )
        if setting.batch_size < 2:
            raise InputError(
                "attack.strategy: chameleon compares the samples of a batch with each other. "
                "Set attack.training.batch_size to 2 or more."
            )

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        lr, factor = (0.05, 0.005) if setting.info.dataset == "femnist" else (0.005, 0.1)
        return {"lr": self.lr or lr, "lr_factor": self.lr_factor or factor}

    def train(self, turn: Turn) -> Tensor:
        self.train_encoder(turn)
        self.train_classifier(turn)
        return turn.work.delta()

    def train_encoder(self, turn: Turn) -> None:
        model, backdoor = turn.work.model, turn.backdoor
        assert backdoor and isinstance(backdoor.goal, ClassGoal)
        target = backdoor.goal.target
        assert target is not None
        encoder = [e.name for e in model.layout.parameters if e not in model.layout.head]
        with _inputs_of(self._reader(turn)) as seen:

            def objective(loop: Loop, batch: Batch) -> Tensor:
                loop.forward(batch.inputs)
                weights = torch.where(batch.targets == target, self.target_weight, 1.0)
                return contrastive_loss(seen[0], batch.targets, weights, self.temperature)

            turn.train(
                [Online(backdoor, turn.ratio)],
                recipe=self._contrastive_recipe(turn),
                only=encoder,
                objective=objective,
                mixed=False,
                stream="contrastive",
            )

    def train_classifier(self, turn: Turn) -> None:
        model = turn.work.model
        names = [entry.name for entry in model.layout.head]
        if self.retrain == "dense":
            dense = [n for n, part in model.module.named_modules() if isinstance(part, nn.Linear)]
            names = [e.name for e in model.layout.parameters if e.name.rpartition(".")[0] in dense]
        turn.train([_Evaluating()] if self.retrain_mode == "evaluation" else [], only=names)

    def _reader(self, turn: Turn) -> nn.Module:
        """The layer whose input is the embedding."""
        model = turn.work.model
        pools = [part for part in model.module.modules() if isinstance(part, nn.AdaptiveAvgPool2d)]
        if self.features == "unpooled" and pools:
            return pools[-1]
        return model.module.get_submodule(model.layout.head[0].name.rpartition(".")[0])

    def _contrastive_recipe(self, turn: Turn) -> Recipe:
        return Recipe(
            epochs=self.epochs,
            **self.in_force(turn.setting),
            milestones=(3, 5, 7, 9),
            momentum=0.9,
            weight_decay=5e-4,
            batch_size=turn.recipe.batch_size,
            mixed_precision=turn.recipe.mixed_precision,
        )


class _Evaluating(Hook):
    def batch(self, loop: Loop, batch: Batch) -> Batch:
        loop.model.module.eval()  # the loop puts it back at each epoch
        return batch


def contrastive_loss(
    features: Tensor, labels: Tensor, weights: Tensor, temperature: float
) -> Tensor:
    """Each sample should be most like those that share its label. One with none adds nothing."""
    unit = functional.normalize(features.flatten(1).float(), dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    logs = (unit @ unit.T / temperature).masked_fill(itself, -torch.inf).log_softmax(dim=1)
    alike = (labels[:, None] == labels) & ~itself
    each = logs.masked_fill(~alike, 0).sum(dim=1) / alike.sum(dim=1).clamp(min=1)
    return -(weights * each).mean()


@contextmanager
def _inputs_of(layer: nn.Module) -> Iterator[list[Tensor]]:
    """A list that holds what the layer was last given."""
    seen: list[Tensor] = []

    def keep(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen[:] = inputs

    with layer.register_forward_pre_hook(keep):
        yield seen
