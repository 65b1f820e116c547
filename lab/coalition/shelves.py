"""Where colluders leave payloads for each other, and for later rounds. It does no I/O."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ...core.errors import RunError
from ...core.packing import pack, unpack

MAX_TOPICS = 256

Handover = tuple[str, int, str, int]
"""What happened, to whom, on which topic, and from which sender.

An attacker `published` a payload, `received` one, or `remembered` lasting state. What it
remembered once the round had closed is `overdue` too.
"""


@dataclass
class Hold:
    """An attacker's call of `Coalition.hold`. It waits until `missed` is set."""

    steps: int
    together: int | None = None
    missed: int | None = None


@dataclass
class Meeting:
    """The coalition in one round. An asynchronous task is a round of one client.

    Attributes:
        pending: The invited clients whose updates the server still awaits.
        honest: The honest updates, if the experiment leaks them.
        remembered: Lasting state set in this round, by key and then by sender.
        handovers: All that the clock could have prevented.
        script: In a replay, the only handovers that may happen.
        may_hold: Whether the server takes steps while this round is open.
    """

    round: int = 0
    members: Sequence[int] = ()
    pending: set[int] = field(default_factory=set)
    honest: dict[int, Tensor] | None = None
    script: set[Handover] | None = None
    published: dict[tuple[str, int], bytes] = field(default_factory=dict)
    remembered: dict[str, dict[int, bytes]] = field(default_factory=dict)
    bytes_from: Counter[int] = field(default_factory=Counter)
    handovers: set[Handover] = field(default_factory=set)
    closed: bool = False
    may_hold: bool = False
    hold: Hold | None = None

    def allows(self, handover: Handover) -> bool:
        return self.script is None or handover in self.script

    def news(self, overdue: bool) -> dict[str, bytes]:
        """Where several set a key, the lowest id's value stands, whichever came first."""
        known = self.script or self.handovers
        return {
            key: senders[min(counted)]
            for key, senders in self.remembered.items()
            if (counted := [c for c in senders if overdue or ("overdue", c, key, c) not in known])
        }

    def may_come(self, client: int, topic: str, sender: int) -> bool:
        """Whether a client that wants this payload has to wait."""
        absent = (topic, sender) not in self.published
        return (
            absent and sender in self.pending and self.allows(("received", client, topic, sender))
        )

    def receive(self, client: int, topic: str, sender: int) -> bytes | None:
        handover = ("received", client, topic, sender)
        if not self.allows(handover) or (topic, sender) not in self.published:
            return None
        self.handovers.add(handover)
        return self.published[topic, sender]

    def honest_may_come(self) -> bool:
        return not self.pending.issubset(self.members)

    def honest_updates(self) -> bytes:
        if self.honest is None:
            raise RunError("it asked for the honest updates, but the attack is not omniscient.")
        return pack(dict(sorted(self.honest.items())))


class Shelves:
    """It listens to each round.

    Attributes:
        lasting: Packed state by key, as it stood when the round began.
        digests: Theirs, by which an attacker's process knows what it has fetched before.
        on_change: Called whenever something that an attacker waits for may have happened.
        apart: The shelves of each asynchronous task, by its client, its round and if it is idle.
    """

    def __init__(self) -> None:
        self.lasting: dict[str, bytes] = {}
        self.digests: dict[str, str] = {}
        self.meeting = Meeting()
        self.on_change: Callable[[], None] = lambda: None
        self.apart: dict[tuple[int, int, bool], Shelves] = {}
        self._at_close: dict[str, bytes] = {}
        self._unpacked: dict[str, tuple[bytes, Any]] = {}

    def put(self, client: int, topic: str, data: bytes, lasting: bool) -> None:
        meeting = self.meeting
        handover = ("remembered" if lasting else "published", client, topic, client)
        if not meeting.allows(handover):
            return
        if not lasting:
            meeting.published[topic, client] = data
        elif len({*self.lasting, *meeting.remembered, topic}) <= MAX_TOPICS:
            meeting.remembered.setdefault(topic, {})[client] = data
            if meeting.closed:
                meeting.handovers.add(("overdue", *handover[1:]))
        else:
            raise RunError(f"the coalition keeps {MAX_TOPICS} keys at most.")
        meeting.handovers.add(handover)
        self.on_change()

    def hold(self, steps: int, together: int | None) -> Hold:
        meeting = self.meeting
        meeting.hold = hold = Hold(steps, together, None if meeting.may_hold else 0)
        self.on_change()
        return hold

    def settled(self, client: int, update: Tensor | None) -> None:
        meeting = self.meeting
        if meeting.honest is not None and update is not None and client not in meeting.members:
            meeting.honest[client] = update.clone()
        meeting.pending.discard(client)
        if meeting.members:
            self.on_change()

    def closed(self) -> None:
        """The clock has stopped. What a straggler sets later counts from the next round."""
        self.meeting.closed = True
        self._at_close = self.lasting | self.meeting.news(overdue=False)

    def adjourn(self) -> tuple[list[Handover], dict[str, bytes]]:
        """End the meeting. Returns what was handed over, and the state that is to be kept."""
        meeting, self.meeting = self.meeting, Meeting()
        return sorted(meeting.handovers), meeting.news(overdue=True)

    def keep(self, state: Mapping[str, bytes]) -> None:
        self.lasting = {**self.lasting, **state}
        new = {key: hashlib.sha256(data).hexdigest() for key, data in state.items()}
        self.digests = self.digests | new

    def recall(self, key: str) -> Any | None:
        """For the evaluator: state as of the last close. The same object until it changes."""
        data = (self._at_close or self.lasting).get(key)
        if data is None:
            return None
        if key not in self._unpacked or self._unpacked[key][0] is not data:
            self._unpacked[key] = (data, unpack(data))
        return self._unpacked[key][1]
