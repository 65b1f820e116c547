"""What an attack knows before the first round."""

from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor

from ..core.options import Options
from ..core.packing import State
from ..core.recipe import Recipe
from ..core.shadow import Shadow
from ..core.staleness import BufferRules
from ..core.task import Task, TaskInfo
from .options import AttackOptions


class PoolLoader(Protocol):
    def __call__(
        self, name: str, path: str | None, count: int, *, split: Literal["train", "test"]
    ) -> Tensor:
        """At most `count` raw images from outside the task, fitted to its input shape."""


class FederationInfo(Options):
    """What a real attacker may know of the federation.

    Attributes:
        recipe: How honest clients train.
        attackers: Every client that the coalition controls.
        seed: Shared by the colluders and the evaluator. It does not reveal the run's seed.
        buffer: The server's rules, if it is asynchronous.
    """

    info: TaskInfo
    population: int
    per_round: int
    server_lr: float
    recipe: Recipe
    attackers: tuple[int, ...]
    seed: int
    buffer: BufferRules | None = None


@dataclass(frozen=True)
class AttackSetting:
    """Everything about an attack that stays the same from round to round."""

    config: AttackOptions
    scene: FederationInfo
    task: Task
    assets: State
    shadow: Shadow | None = None

    @property
    def info(self) -> TaskInfo:
        return self.scene.info

    @property
    def batch_size(self) -> int:
        """The attackers' own."""
        return int(self.config.training.get("batch_size", self.scene.recipe.batch_size))
