"""One attacker's part in one round: what triggers and strategies work with."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..core.coalition import Coalition
from ..core.model import Model
from ..core.recipe import Recipe
from ..core.sizes import absolute
from ..core.task import Batch, Shard
from ..core.training import Hook, Loop, train
from ..core.work import Work
from .poisoning import Backdoor, BatchLoss, Offline, Online, multi_task
from .schedules import expected_together
from .setting import AttackSetting

SET_UP_SHARE = 0.25
"""How much of a time budget a strategy's preparation may take."""


@dataclass
class Turn:
    """The attack's view of a `Work`.

    Attributes:
        recipe: The attacker's own. `work.recipe` is the honest one.
        ratio: The share of samples to poison.
        shard: The data that the attack trains on. `work.shard` is the client's own, untouched.
        backdoor: None in an attack without a trigger.
        hooks: The modifiers' hooks.
        details: Figures for the records.
        ahead: Whether this is background work, done before anyone is invited.
    """

    setting: AttackSetting
    work: Work
    coalition: Coalition
    recipe: Recipe
    ratio: float
    shard: Shard
    backdoor: Backdoor | None = None
    hooks: list[Hook] = field(default_factory=list)
    details: dict[str, float | str] = field(default_factory=dict)
    ahead: bool = False
    _honest: Tensor | None = field(default=None, init=False, repr=False)

    @property
    def leads(self) -> bool:
        return self.coalition.members[0] == self.work.client

    @property
    def attackers_invited(self) -> float:
        """How many attackers the update will share its round with, this one included."""
        if not (self.ahead or self.setting.scene.buffer):
            return len(self.coalition.members)
        return expected_together(self.setting.config, self.setting.scene)

    @property
    def index(self) -> int:
        """This attacker's place among all of the run's attackers, whoever else was invited."""
        return self.setting.scene.attackers.index(self.work.client)

    @property
    def trainable(self) -> int:
        """How much of a vector is parameters. Norms, masks and scaling stop there."""
        return self.work.model.layout.trainable

    @property
    def origin(self) -> Tensor:
        """The global model's parameters."""
        return self.work.start[: self.trainable]

    def train(
        self,
        hooks: Sequence[Hook] = (),
        *,
        recipe: Recipe | None = None,
        only: Collection[str] | None = None,
        objective: BatchLoss = Loop.task_loss,
        mixed: bool = True,
        stream: str = "train",
    ) -> None:
        """Train `work.model` from where it stands, on poisoned batches, under every modifier.

        An objective that does its own poisoning asks for batches that are not `mixed`.
        """
        config, shard = self.setting.config, self.shard
        mixing: list[Hook] = []
        if self.backdoor is not None and mixed:
            if config.mixing == "online":
                mixing = [Online(self.backdoor, self.ratio)]
            elif config.mixing == "offline":
                offline = Offline(self.backdoor, self.ratio, shard, self.work.generator("offline"))
                mixing, shard = [offline], offline.numbered
            else:
                objective = multi_task(objective, self.backdoor, config.poison_weight)
        train(
            self.work,
            [*mixing, *hooks, *self.hooks],
            recipe=recipe or self.recipe,
            shard=shard,
            only=only,
            objective=objective,
            stream=stream,
        )

    def poisoned_update(self) -> Tensor:
        """The change that the attacker's recipe makes to the global model."""
        self.work.reset()
        self.train()
        return self.work.delta()

    # Python 3.11's `cached_property` holds one lock for all instances, and attackers take turns
    # in the middle of this.
    @property
    def honest_update(self) -> Tensor:
        """What this client would have sent had it been honest. Never change it."""
        if self._honest is None:
            self._honest = self.clean_update()
        return self._honest

    def absolute(self, size: float | str) -> float:
        """A size in which `1x` is the norm of this client's own honest update."""
        return absolute(size, lambda: float(self.honest_update[: self.trainable].norm()))

    def clean_update(
        self, recipe: Recipe | None = None, shard: Shard | None = None, stream: str = "train"
    ) -> Tensor:
        """The change that training without poison or modifiers makes to the global model."""
        with self.global_model():
            train(self.work, recipe=recipe, shard=shard, stream=stream)
            return self.work.delta()

    @contextmanager
    def global_model(self) -> Iterator[Model]:
        """Lend `work.model`, holding the global model, and put back what it held."""
        held = self.work.model.vector.clone()
        self.work.reset()
        try:
            yield self.work.model
        finally:
            self.work.model.load(held)

    @contextmanager
    def second_derivatives(self) -> Iterator[None]:
        """Avoid the fused kernels for attention and for recurrence, which have only a first."""
        cudnn = torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = cudnn and self.setting.info.modality == "image"
        try:
            with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
                yield
        finally:
            torch.backends.cudnn.enabled = cudnn

    def batches(self, *stream: int | str) -> Iterator[Batch]:
        """One clean epoch of the attack's data. It stops as soon as the round has closed."""
        generator = self.work.generator(*stream)
        for batch in self.work.task.batches(self.shard, self.recipe.batch_size, generator):
            self.work.interrupt()
            yield batch
