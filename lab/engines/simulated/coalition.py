"""An attacker's end of the coalition, inside the one process."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ....core.packing import pack, unpack
from ...coalition.note import AttackerNote
from ...coalition.shelves import Shelves
from .task_clock import TaskClock


class SimulatedCoalition:
    """Implements `core.coalition.Coalition` for one task. Payloads cross its device's link.

    `fetched` holds the digests of the lasting state that this client has fetched before.
    `wait_while` lets the round go on for as long as a condition holds.
    """

    def __init__(
        self,
        client: int,
        note: AttackerNote,
        shelves: Shelves,
        clock: TaskClock,
        fetched: dict[str, str],
        wait_while: Callable[[Callable[[], bool]], None],
        after_call: Callable[[], None],
    ) -> None:
        self.members, self.bytes_moved = note.members, 0
        self._client, self._digests, self._shelves, self._clock = (
            client,
            note.lasting,
            shelves,
            clock,
        )
        self._fetched, self._wait_while, self._after_call = fetched, wait_while, after_call

    def publish(self, topic: str, payload: Any) -> None:
        self._put(topic, pack(payload), lasting=False)

    def remember(self, key: str, payload: Any) -> None:
        self._put(key, pack(payload), lasting=True)

    def wait(self, topic: str, sender: int) -> Any | None:
        meeting, wanted = self._shelves.meeting, (self._client, topic, sender)
        self._clock.compute()
        self._wait_while(lambda: meeting.may_come(*wanted))
        return self._take(meeting.receive(*wanted) or b"")

    def honest_updates(self) -> dict[int, Tensor]:
        meeting = self._shelves.meeting
        self._clock.compute()
        if meeting.honest is not None:
            self._wait_while(meeting.honest_may_come)
        return dict(self._take(meeting.honest_updates()) or {})

    def hold(self, steps: int, together: int | None = None) -> int:
        self._clock.compute()
        self._clock.wait_its_turn()
        hold = self._shelves.hold(steps, together)
        self._wait_while(lambda: hold.missed is None)
        self._moved(b"")
        return hold.missed or 0

    def recall(self, key: str) -> Any | None:
        if key not in self._digests:
            return None
        data = self._shelves.lasting[key]
        if self._fetched.get(key) != self._digests[key]:
            self._clock.compute()
            self._moved(data)
            self._fetched[key] = self._digests[key]
        return unpack(data)

    def _put(self, topic: str, data: bytes, lasting: bool) -> None:
        self._clock.compute()
        self._moved(data)
        self._shelves.put(self._client, topic, data, lasting)

    def _take(self, data: bytes) -> Any | None:
        self._moved(data)
        return unpack(data) if data else None

    def _moved(self, data: bytes) -> None:
        self.bytes_moved += len(data)
        self._clock.transfer(len(data))
        self._after_call()
