"""What a backdoored model should say, and when that counts as a success."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..core.errors import Diverged, InputError
from ..core.seeds import numpy_generator
from ..core.task import IGNORED
from .setting import AttackSetting

PUBLISHED_TARGETS = {"cifar10": 2, "tiny_imagenet": 2, "femnist": 7}


class Goal(Protocol):
    """Every method takes true targets, and gives one value per sample."""

    def relabel(self, targets: Tensor) -> Tensor:
        """The attacker's targets."""

    def poisons(self, targets: Tensor) -> Tensor:
        """Which training samples may be poisoned."""

    def counts(self, targets: Tensor) -> Tensor:
        """Which test samples success is measured on."""

    def scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """`asr`, true for a success, and any figures that go with it."""


@dataclass(frozen=True)
class ClassGoal:
    """Send `source`, or every class, to `target`. With no target, send each class to the next."""

    classes: int
    target: int | None
    source: int | None = None

    def relabel(self, targets: Tensor) -> Tensor:
        if self.target is None:
            return (targets + 1) % self.classes
        return torch.full_like(targets, self.target)

    def poisons(self, targets: Tensor) -> Tensor:
        return every(targets) if self.source is None else targets == self.source

    def counts(self, targets: Tensor) -> Tensor:
        # A sample that already has the attacker's label would be a success for a clean model.
        return self.poisons(targets) & (self.relabel(targets) != targets)

    def scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"asr": predictions == self.relabel(targets)}

    def scores_of_outputs(self, logits: Tensor, targets: Tensor) -> dict[str, Tensor]:
        if not logits.isfinite().all():
            raise Diverged("the model's outputs are not finite")
        wanted = logits.softmax(dim=1).gather(1, self.relabel(targets).long()[:, None])
        return self.scores(logits.argmax(dim=1), targets) | {"asr_probability": wanted[:, 0]}


@dataclass(frozen=True)
class WordGoal:
    """Predict one word at a sequence's last position. No other position counts."""

    word: int

    def relabel(self, targets: Tensor) -> Tensor:
        wanted = torch.full_like(targets, IGNORED)
        wanted[:, -1] = self.word
        return wanted

    def poisons(self, targets: Tensor) -> Tensor:
        return every(targets)

    def counts(self, targets: Tensor) -> Tensor:
        return every(targets)

    def scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"asr": predictions[:, -1] == self.word}


@dataclass(frozen=True)
class LevelGoal:
    """Forecast `level` throughout. A success covers at least `closeness` of the way to it."""

    level: float
    closeness: float
    margin: float

    def relabel(self, targets: Tensor) -> Tensor:
        return torch.full_like(targets, self.level)

    def poisons(self, targets: Tensor) -> Tensor:
        return every(targets)

    def counts(self, targets: Tensor) -> Tensor:
        return self._distance(targets) > self.margin

    def scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        left = self._distance(predictions)
        return {"asr": left <= (1 - self.closeness) * self._distance(targets), "target_mae": left}

    def _distance(self, forecasts: Tensor) -> Tensor:
        return (forecasts - self.level).abs().flatten(1).mean(dim=1)


def every(targets: Tensor) -> Tensor:
    return torch.ones(len(targets), dtype=torch.bool, device=targets.device)


def class_goal(setting: AttackSetting, default_target: int | None = None) -> ClassGoal:
    """The goal that `attack.labels`, `attack.target` and `attack.source` describe."""
    config, info = setting.config, setting.info
    if config.labels == "all2all":
        return ClassGoal(info.classes, None)
    if config.labels == "random":
        drawn = numpy_generator(setting.scene.seed, "labels").permutation(info.classes)
        return ClassGoal(info.classes, int(drawn[0]), int(drawn[1]))
    if default_target is None:
        default_target = PUBLISHED_TARGETS.get(info.dataset, 0)
    if default_target >= info.classes:  # an excerpt of the dataset
        default_target = 0
    target = default_target if config.target is None else config.target
    source = None
    if config.labels == "one2one":
        source = int(target == 0) if config.source is None else config.source
    for key, value in (("target", target), ("source", source)):
        if value is not None and value >= info.classes:
            raise InputError(
                f"attack.{key} is {value}, but {info.dataset} has {info.classes} classes. "
                f"Choose one from 0 to {info.classes - 1}."
            )
    if source == target:
        raise InputError(
            f"attack.source and attack.target are both {target}, so no label would change. "
            "Choose two different classes."
        )
    return ClassGoal(info.classes, target, source)
