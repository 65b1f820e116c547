"""The parts of an attack: one trigger, at most one trainer, any number of modifiers, one timing.

Parts are frozen options and keep nothing between calls, because one process acts as many clients.
What must last goes through the coalition.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..core.coalition import Coalition
from ..core.options import Method
from ..core.packing import State
from ..core.task import Batch, Shard, TaskInfo
from ..core.training import Hook
from ..core.work import Result, Work
from .goals import Goal, class_goal
from .poisoning import Stamp
from .setting import AttackSetting, FederationInfo, PoolLoader
from .turn import Turn

PROBES_AT_ONCE = 512


@dataclass(frozen=True)
class Defaults:
    """What a method was published with. The config's own settings take precedence.

    Attributes:
        recipe: Changes to the honest recipe.
        ratio: The share of samples poisoned.
    """

    recipe: dict[str, Any] = field(default_factory=dict)
    ratio: float | None = None


class Trigger(Method):
    """What marks an input for the backdoor.

    Its size is part of the threat model, so `search_ranges` holds no option that enlarges it.

    Attributes:
        threat: What the attacker controls and knows, for the catalogue.
        modality: The kind of input that it marks.
        learned: Whether each round's leader improves it with `search`.
        costly: Whether stamping is slow enough to keep even a large test set stamped.
    """

    threat: ClassVar[str] = "Changes the attacker's own training data. Knows nothing of the others."
    modality: ClassVar[str] = "image"
    learned: ClassVar[bool] = False
    costly: ClassVar[bool] = False

    def check(self, setting: AttackSetting) -> None:
        """Raise `InputError` if the trigger cannot work here."""

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        """What the options that were left null come to here. The stored experiment has these."""
        return {}

    def defaults(self, info: TaskInfo) -> Defaults:
        recipe = {"epochs": 6, "optimizer": "sgd", "momentum": 0.9, "weight_decay": 5e-4}
        return Defaults(recipe | {"lr": 0.05, "milestones": (2, 4), "lr_factor": 0.1}, ratio=0.3125)

    def assets(self, scene: FederationInfo, load_pool: PoolLoader) -> State:
        """Data that the trigger needs. Gathered once, and found again in `setting.assets`."""
        return {}

    def goal(self, setting: AttackSetting) -> Goal:
        """What the model should say of a triggered input."""
        return class_goal(setting)

    def initial(self, setting: AttackSetting) -> State:
        """A learned trigger's state before the first search."""
        return {}

    def search(self, turn: Turn, state: State) -> State:
        """A better state, found against the global model. The old state is left as it was."""
        return state

    @abstractmethod
    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        """The whole trigger, as the evaluator applies it."""

    def training_stamp(self, turn: Turn, state: State) -> Stamp:
        """The trigger that one attacker trains with."""
        return self.stamp(turn.setting, state)

    def describe(self, setting: AttackSetting) -> str:
        """For the report: what a null option has come to mean here."""
        return ""

    def figures(self, state: State) -> dict[str, float]:
        """Figures of a learned state that belong beside each round's ASR."""
        return {}

    def probes(self, setting: AttackSetting, state: State, test: Shard) -> Iterator[Batch]:
        """The triggered inputs that success is measured on, with their true targets."""
        stamp = self.stamp(setting, state)
        counted = self.goal(setting).counts(test.targets).nonzero()[:, 0].cpu()
        for start in range(0, len(counted), PROBES_AT_ONCE):
            batch = setting.task.raw(test[counted[start : start + PROBES_AT_ONCE]])
            with torch.no_grad():
                triggered = stamp(batch.inputs)
            yield Batch(triggered, batch.targets)


class Stage(IntEnum):
    """The order in which strategies act, whatever order the config lists them in."""

    TRAINER = 0
    DATA = 1
    MASK = 2
    PROJECTION = 3
    SCALING = 4
    EVASION = 5


class Strategy(Method):
    """How an attacker makes its update. A trainer has `train`; a modifier has the other hooks.

    Attributes:
        threat: What the attacker controls and knows, for the catalogue.
        untargeted: Whether the attack ignores its trigger and trains with the honest recipe.
        needs_trigger: Whether the strategy means nothing without a trigger.
        in_loop: For a trainer, whether it trains through `turn.train`. For a modifier, whether
            it needs a trainer that does.
        pools_data: Whether it uses the other attackers' shards, as `colluding.stand_ins` does.
        knows_defense: Whether it is given `setting.shadow`, a private copy of the defense.
        from_reply: Whether it needs only the client's finished update and the global model, so
            that `FlowerAttacker` can run it.
    """

    threat: ClassVar[str] = "Controls its own data and training. Knows only the global model."
    stage: ClassVar[Stage] = Stage.TRAINER
    untargeted: ClassVar[bool] = False
    needs_trigger: ClassVar[bool] = False
    in_loop: ClassVar[bool] = True
    pools_data: ClassVar[bool] = False
    knows_defense: ClassVar[bool] = False
    from_reply: ClassVar[bool] = False

    def knows(self) -> str | None:
        """Whose honest updates the strategy reads: `colluders`, `omniscient` or nobody's."""
        return None

    def check(self, setting: AttackSetting) -> None:
        """Raise `InputError` if the strategy cannot work here."""

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        """What the options that were left null come to here. The stored experiment has these."""
        return {}

    def defaults(self, info: TaskInfo) -> Defaults:
        """Changes to the trigger's defaults. An attack with no trigger ignores them."""
        return Defaults()

    def train(self, turn: Turn) -> Tensor:
        """The change of the whole vector, before the modifiers finish it."""
        return turn.poisoned_update()

    def shard(self, turn: Turn, shard: Shard) -> Shard:
        """The data to train on. The given shard must be left as it is."""
        return shard

    def hooks(self, turn: Turn) -> list[Hook]:
        """Hooks for every `turn.train` of this round. Called once, before any of them."""
        return []

    def finish(self, turn: Turn, delta: Tensor) -> Tensor:
        """The update to submit. `delta` may be changed in place."""
        return delta


class Timing(Method):
    """How an attacker deals with the server's clock.

    Attributes:
        needs_buffer: Whether it means nothing unless the server is asynchronous.
    """

    threat: ClassVar[str] = ""
    needs_buffer: ClassVar[bool] = False

    @property
    def free_background(self) -> bool:
        """Whether background work is ready on time whatever it costs, which is an oracle."""
        return False

    @property
    def background(self) -> tuple[int, bool] | None:
        """If it has `idle` work: the rounds that it takes, and whether every attacker does it."""
        return None

    def idle(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> State:
        """Work between invitations. What it returns comes back as `work.watch.prepared`."""
        return {}

    @abstractmethod
    def play(
        self, attack: Callable[[Work, Coalition], Result], work: Work, coalition: Coalition
    ) -> Result:
        """The answer to one invitation, given the attack as its authors describe it."""
