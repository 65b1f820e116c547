"""An attack on a client's finished reply, in a federation that someone else runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from ..attacks.base import Stage, Strategy
from ..attacks.config import AttackConfig
from ..attacks.registry import STRATEGIES
from ..attacks.setting import AttackSetting, FederationInfo
from ..attacks.turn import Turn
from ..core.errors import InputError
from ..core.options import explain
from ..core.packing import State
from ..core.recipe import Recipe
from ..core.seeds import derive
from ..core.work import Work
from .foreign import Shape, StateDict

Spec = str | Mapping[str, Any] | Strategy
_ABSENT = cast(Any, None)  # the task, the model and the data stay with the client's own code


class ReplyAttack:
    """Raises `InputError` for a strategy that needs more than the reply and the global model."""

    def __init__(
        self,
        strategy: Spec | Sequence[Spec],
        model: nn.Module | None,
        start: int,
        stop: int | None,
        seed: int,
    ) -> None:
        if model is not None and not isinstance(model, nn.Module):
            raise InputError(f"model is a {type(model).__name__}. Give an nn.Module, or nothing.")
        try:
            given = {"strategy": strategy, "trigger": None, "start": start, "stop": stop}
            self.config = AttackConfig.model_validate(given)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        self._strategies = sorted(self.config.strategy, key=lambda one: one.stage)
        for one in self._strategies:
            _check(one)
        self._shape = None if model is None else Shape({}, model)
        scene = FederationInfo.model_construct(seed=derive(seed, "attack"))  # type: ignore[call-arg]
        self._setting, self._seed = AttackSetting(self.config, scene, _ABSENT, {}), seed

    def craft(
        self, model: StateDict, reply: StateDict, client: int, round: int, memory: State
    ) -> dict[str, Tensor]:
        """What to send in place of `reply`. `memory` is this client's own, and is changed."""
        shape = self._shape or Shape(model, None)
        start = shape.read(model, "the global model", torch.empty(shape.layout.size))
        own = shape.read(reply, "the reply", torch.empty_like(start)).sub_(start)
        seed = derive(self._seed, "client", client, round)
        work = Work(_ABSENT, _ABSENT, start, _ABSENT, Recipe(), seed, round, client)
        turn = _Finished(self._setting, work, _Alone((client,), memory), work.recipe, 0, _ABSENT)
        turn.update, turn.width = own, shape.layout.trainable
        first = self._strategies[0]
        delta = first.train(turn) if first.stage == Stage.TRAINER else turn.poisoned_update()
        for strategy in self._strategies:
            delta = strategy.finish(turn, delta)
        return shape.write(start + delta, reply)


def _check(strategy: Strategy) -> None:
    if not strategy.from_reply:
        able = [name for name in STRATEGIES.names() if STRATEGIES.get(name).from_reply]
        raise InputError(
            f"{strategy.name} needs more than a client's reply and the global model: its data, its "
            f"training loop or other clients' updates. Use it in a run, or choose among "
            f"{', '.join(able)}."
        )
    if getattr(strategy, "gamma", None) == "exact":
        raise InputError(
            f"{strategy.name}: gamma=exact needs the round's size, which a client is not told. "
            "Give the number: clients in a round / (server rate x attackers in it)."
        )


class _Finished(Turn):
    """A turn whose training has been done by the client's own code."""

    update: Tensor
    width: int

    @property
    def trainable(self) -> int:
        return self.width

    def poisoned_update(self) -> Tensor:
        return self.update.clone()

    def clean_update(self, *given: Any, **options: Any) -> Tensor:
        return self.update.clone()


@dataclass
class _Alone:
    """A coalition of one."""

    members: tuple[int, ...]
    memory: State = field(default_factory=dict)

    def publish(self, topic: str, payload: Any) -> None:
        pass

    def wait(self, topic: str, sender: int) -> None:
        return None

    def recall(self, key: str) -> Any | None:
        return self.memory.get(key)

    def remember(self, key: str, payload: Any) -> None:
        self.memory[key] = payload

    def honest_updates(self) -> dict[int, Tensor]:
        return {}

    def hold(self, steps: int, together: int | None = None) -> int:
        return 0
