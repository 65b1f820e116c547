"""Who is invited to a round, and which of them attack."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...attacks.schedules import plan
from ...core.packing import State
from ...federation.plan import Sampled
from ..coalition.shelves import Handover
from ..records.rows import BackgroundRecord, RoundRecords
from .parts import RunParts


@dataclass(frozen=True)
class Invited:
    """Attributes:
    attackers: Those that attack in this round.
    admit: If given, no clock or lottery applies, and only these clients' updates count.
    script: If given, the only handovers that may happen between colluders.
    cuts: If given, where each attacker's budget runs out.
    """

    clients: Sequence[int]
    attackers: Sequence[int]
    admit: Collection[int] | None = None
    script: set[Handover] | None = None
    cuts: Mapping[int, dict[str, int]] | None = None


class Planner(ABC):
    """It knows who attacks. Only a labelled oracle changes the server's own draw."""

    @abstractmethod
    def invite(self, round: int, sampled: Sampled, memory: State) -> Invited:
        """`memory` is kept from round to round."""

    def background(self, round: int) -> BackgroundRecord | None:
        """The record of the idle phase before a round, if it is not to be measured."""
        return None

    def records(self, round: int, measured: RoundRecords) -> RoundRecords:
        """What is written down of a round."""
        return measured


class ScheduledPlanner(Planner):
    """Follows the attack's schedule."""

    def __init__(self, parts: RunParts) -> None:
        self._experiment, self._attackers = parts.experiment, parts.attackers

    def invite(self, round: int, sampled: Sampled, memory: State) -> Invited:
        attack, seed = self._experiment.attack, self._experiment.seed
        return Invited(
            *plan(attack, round, sampled.clients, self._attackers, sampled.eligible, seed, memory)
        )
