"""One client's task. All that it sees is fixed by the version that it is sent.

So the order of the steps, with each update's version, is enough to repeat a run.
"""

from dataclasses import dataclass, field

import torch

from ....core.packing import State
from ....federation.carried import CarriedStates
from ....federation.invitation import Invitation
from ....federation.participant import with_prepared
from ....federation.plan import Broadcast
from ....federation.round import Round, Terms
from ...coalition.note import AttackerNote
from ...coalition.shelves import Meeting, Shelves


@dataclass(frozen=True, eq=False)
class Version:
    """What the tasks of round `number` are sent, and the coalition's lasting state at that time."""

    number: int
    broadcast: Broadcast
    lasting: dict[str, bytes]
    digests: dict[str, str]
    banned: frozenset[int] = frozenset()
    defense_s: float = 0.0

    def state(self) -> State:
        shared = {"lasting": self.lasting, "digests": self.digests}
        return {"number": self.number, "broadcast": dict(vars(self.broadcast)), **shared}

    @classmethod
    def restored(cls, state: State, device: torch.device) -> "Version":
        broadcast = Broadcast(**state["broadcast"]).flat(device)
        return cls(state["number"], broadcast, state["lasting"], state["digests"])


@dataclass(frozen=True)
class Prepared:
    """An attacker's background work on the version of `round`, and what it asked to remember."""

    round: int
    state: bytes
    remembered: dict[str, bytes]

    def hand_to(self, client: int, carried: CarriedStates) -> None:
        carried.commit(client, with_prepared(carried.states.get(client, b""), self.state))


@dataclass(frozen=True)
class Order:
    """A task that is still to be opened. Only an active attacker's has a note."""

    client: int
    version: Version
    note: AttackerNote | None = None
    prepared: Prepared | None = None
    idle: bool = False

    @property
    def packed_note(self) -> bytes:
        return self.note.model_dump_json().encode() if self.note else b""

    def shelves(self, common: Shelves, may_hold: bool = False) -> Shelves:
        """Its own. Colluders on other versions reach it only through the lasting state."""
        own, members = Shelves(), self.note.members if self.note else ()
        own.lasting, own.digests = self.version.lasting, self.version.digests
        own.meeting = Meeting(self.version.number, members, {self.client}, may_hold=may_hold)
        own.on_change = common.on_change
        return own

    def open(self, terms: Terms, common: Shelves, carried: CarriedStates) -> "OpenTask":
        """Apart from the buffer: as background work, in a replay, or to measure its cost."""
        version, shelves = self.version, self.shelves(common)
        invitation = Invitation(version.number, self.client, 0, self.packed_note)
        row = torch.empty(1, 0 if self.idle else len(version.broadcast.vector))
        round = Round(version.number, [invitation], version.broadcast, row, terms, shelves)
        return OpenTask(self, round, shelves, CarriedStates() if self.idle else carried)


@dataclass(frozen=True, eq=False)
class OpenTask:
    """An engine sees `round` to its end, with these shelves and carried states."""

    order: Order
    round: Round
    shelves: Shelves
    carried: CarriedStates = field(repr=False)

    @property
    def invitation(self) -> Invitation:
        return self.round.invitations[0]

    @property
    def remembered(self) -> dict[str, bytes]:
        """The lasting state that comes with its update, and that counts if that is admitted."""
        earlier = self.order.prepared.remembered if self.order.prepared else {}
        return earlier | self.shelves.meeting.news(overdue=True)

    def prepared(self) -> Prepared | None:
        """What came of background work."""
        invitation = self.invitation
        if invitation.outcome != "accepted" or not invitation.state:
            return None
        return Prepared(self.round.number, invitation.state, self.remembered)
