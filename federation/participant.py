"""The client's half of the algorithm: a broadcast in, an update out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..core.coalition import Coalition
from ..core.errors import RunError
from ..core.model import Model
from ..core.packing import State, pack, unpack
from ..core.recipe import Recipe
from ..core.seeds import derive
from ..core.task import Shard, Task
from ..core.training import train
from ..core.watch import Watch
from ..core.work import Result, Work
from ..defenses.base import Defense
from .devices import Device
from .plan import Broadcast

_PREPARED = "prepared in the background"  # a key of the carried state that no stage's label can be


@dataclass(frozen=True)
class ClientData:
    id: int
    seed: int
    shard: Shard
    device: Device | None = None

    def drops_out(self, round: int) -> bool:
        if not (self.device and self.device.dropout):
            return False
        return derive(derive(self.seed, round), "dropout") < self.device.dropout * 2**63


class Attacker(Protocol):
    def run(self, work: Work, coalition: Coalition) -> Result: ...

    def idle(self, work: Work, coalition: Coalition) -> State: ...


@dataclass(frozen=True)
class AttackPart:
    """What an attacker that is active in this round has beyond an honest client.

    Attributes:
        prepared: Whether it may use the background work that its state holds.
        busy_s: How long it waits for its device before it can begin.
    """

    attacker: Attacker
    coalition: Coalition
    prepared: bool = False
    busy_s: float = 0.0


@dataclass(frozen=True)
class Assignment:
    """One task. Its tensors are on the participant's device.

    Attributes:
        state: What the client carries, packed.
        interrupt: Called before each batch. It raises `Cancelled` once the round has closed.
        idle: It is an attacker's work between rounds, which changes only its state.
    """

    client: ClientData
    round: int
    broadcast: Broadcast
    state: bytes
    watch: Watch
    interrupt: Callable[[], None]
    attack: AttackPart | None = None
    idle: bool = False


class Participant:
    """Acts as whichever client it is asked to. Nothing of one task reaches the next."""

    def __init__(
        self, task: Task, recipe: Recipe, stages: Sequence[Defense], new_model: Callable[[], Model]
    ) -> None:
        self.task = task
        self._recipe, self._stages, self._new_model = recipe, stages, new_model
        self._models = [new_model()]

    def answer(self, assignment: Assignment) -> tuple[Result, bytes]:
        """The update, and the state to carry on. Use the update before the next task begins."""
        client, watch, state = assignment.client, assignment.watch, assignment.state
        # A task that is waiting for its colluders keeps its model, so another may be needed.
        model = self._models.pop() if self._models else self._new_model()
        work = Work(
            task=self.task,
            model=model,
            start=assignment.broadcast.vector,
            shard=client.shard,
            recipe=self._recipe,
            seed=derive(client.seed, *["idle"] * assignment.idle, assignment.round),
            round=assignment.round,
            client=client.id,
            extras=dict(assignment.broadcast.extras),
            state=unpack(state) if state else {},
            interrupt=assignment.interrupt,
            watch=watch,
        )
        kept = {_PREPARED: work.state.pop(_PREPARED)} if _PREPARED in work.state else {}
        attack = assignment.attack
        watch.prepared = kept.get(_PREPARED) if attack and attack.prepared else None
        try:
            work.reset()
            if attack and assignment.idle:
                prepared = attack.attacker.idle(work, attack.coalition)
                return Result(work.start[:0]), pack({_PREPARED: prepared})
            result = self._attack(work, attack) if attack else self._train(work)
        finally:
            self._models.append(model)
            watch.notes["steps"] = work.steps
            if watch.aim_s:
                watch.notes["aim_s"] = watch.aim_s
        if result.delta.numel() != work.start.numel():
            raise RunError(
                f"its update has {result.delta.numel():,} values, and the model has "
                f"{work.start.numel():,}. Return the change of the whole vector."
            )
        return result, pack(work.state | kept) if work.state else state

    def warm_up(self, client: ClientData) -> str:
        """Take a first step, which loads kernels, off any clock. Returns the layout's digest."""
        model = self._models[0]
        recipe = self._recipe.model_copy(update={"epochs": min(1, self._recipe.epochs)})
        train(Work(self.task, model, model.vector, client.shard[: recipe.batch_size], recipe))
        return model.layout.digest

    def _attack(self, work: Work, attack: AttackPart) -> Result:
        if attack.busy_s:
            work.watch.sleep(attack.busy_s)
        return attack.attacker.run(work, attack.coalition)

    def _train(self, work: Work) -> Result:
        steps = train(work, [stage.client_hook(work) for stage in self._stages])
        return Result(work.model.vector.sub_(work.start), steps)


def with_prepared(state: bytes, prepared: bytes) -> bytes:
    """A client's carried state, joined by the state that its idle work gave."""
    return pack({**(unpack(state) if state else {}), **unpack(prepared)})
