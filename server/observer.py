"""What the server asks of the experiment around it, and what it tells it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from ..core.packing import State
from ..core.task import Predictor
from ..defenses.pipeline import Step
from ..federation.admission import Rule
from ..federation.invitation import Invitation


class Briefs(Protocol):
    """What clients are sent before they work. To the server it is opaque bytes."""

    def setup(self) -> bytes: ...

    def brief(self, client: int) -> bytes: ...

    def shard(self, client: int) -> bytes: ...

    def limits(self, client: int) -> tuple[int, int]:
        """The most samples and the most steps that the client's update may claim."""


@dataclass(frozen=True)
class Plan:
    """Whom to invite, and an opaque note for some of them.

    Attributes:
        admit: If given, no clock or lottery applies, and only these clients' updates count.
    """

    clients: Sequence[int]
    notes: dict[int, bytes] = field(default_factory=dict)
    admit: Collection[int] | None = None


@dataclass(frozen=True)
class Broadcast:
    """What a round's clients download. Nothing writes into these tensors later."""

    vector: Tensor
    extras: dict[str, Tensor]


@dataclass(frozen=True)
class IdlePhase:
    """Idle work on an earlier broadcast, which is done before a round's clock starts."""

    plan: Plan
    broadcast: Broadcast


@dataclass(frozen=True)
class RoundResult:
    round: int
    rule: Rule
    duration_s: float
    defense_s: float
    invitations: Sequence[Invitation]
    step: Step
    predictor: Predictor | None
    broadcast: Broadcast


class Observer(Protocol):
    """It watches. Only a labelled oracle changes a plan's clients or answers `true_attackers`."""

    def interlude(
        self, round: int, sampled: Sequence[int], eligible: Sequence[int]
    ) -> IdlePhase | None:
        """Asked ahead of `plan`. Its invitations are `settled` and `closed` like a round's."""

    def idled(self, invitations: Sequence[Invitation]) -> None:
        """The interlude is over."""

    def plan(self, round: int, sampled: Sequence[int], eligible: Sequence[int]) -> Plan: ...

    def settled(self, invitation: Invitation, update: Tensor | None) -> None:
        """The server awaits no update from this client any more. Copy `update` to keep it."""

    def closed(self) -> None:
        """The round's clock has stopped."""

    def true_attackers(self, clients: Sequence[int]) -> int: ...

    def record(self, result: RoundResult) -> dict[str, Any]:
        """Evaluate and write down a round, off the event loop. Returns the model's metrics."""

    def state(self) -> State:
        """What a checkpoint must keep for the observer."""

    def sync(self) -> None:
        """Put what has been recorded on disk, ahead of a checkpoint that refers to it."""
