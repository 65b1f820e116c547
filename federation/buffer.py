"""Asynchronous training: who works, on which version, and when a step is due. Time is an argument.

Steps are numbered as rounds are. Step n makes version n of the model, and the tasks that go out
while its buffer fills belong to round n, and work on version n - 1. Each task is a `Round` of one
client, so an engine sees it to its end as it does any other.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.errors import RunError
from ..core.packing import State
from ..core.seeds import numpy_generator
from .admission import Rule
from .asynchronous import Asynchronous
from .invitation import Invitation
from .plan import Broadcast
from .presence import Presence
from .round import Round, RoundListener, Terms

_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Arrival:
    """An update, and the whole vector that its client was sent. Only the server knows that."""

    invitation: Invitation
    row: Tensor
    base: Tensor


@dataclass(frozen=True)
class FullBuffer:
    """What one step is made of.

    Attributes:
        arrivals: In order of client id.
        invitations: Theirs and those of all other tasks that ended since the last step, likewise.
        duration_s: Since the last step began.
        held_up_s: How long the buffer had been full while the server was busy.
    """

    number: int
    arrivals: Sequence[Arrival]
    invitations: Sequence[Invitation]
    duration_s: float = 0.0
    held_up_s: float = 0.0


class Buffer:
    """`publish` a version. Then after every event try `take`, and `dispatch` whom `draw` gives.

    A client has at most one task in a step. Time counts from the start of the run.
    `waits` is told the senders of enough updates, and says whether a defense wants more.

    Attributes:
        number: The step whose buffer is filling, or that is being taken.
        working: The tasks in flight, by client.
    """

    def __init__(
        self,
        settings: Asynchronous,
        population: int,
        seed: int,
        timeout: float = 1800,
        presence: Presence | None = None,
        waits: Callable[[Sequence[int]], bool] = lambda clients: False,
    ) -> None:
        self.number = 0
        self.working: dict[int, Round] = {}
        self.rules, self._places = settings.rules(population), settings.places(population)
        self._settings, self._seed, self._presence, self._waits = settings, seed, presence, waits
        self._terms = Terms(Rule(), race=True, timeout=timeout)
        self._free_from = np.zeros(population, dtype=np.int64)
        self._allowed = np.ones(population, dtype=bool)
        self._waiting: list[tuple[Arrival, float]] = []
        self._ended: list[Invitation] = []
        self._sent: dict[int, float] = {}
        self._drawn, self._stepping = 0, True
        self._began: float | None = None

    @property
    def stepping(self) -> bool:
        return self._stepping

    @property
    def can_grow(self) -> bool:
        """Whether a place is free, and somebody could take it now or on returning."""
        return bool(self._free_places() and self._idle().any())

    @property
    def next_return(self) -> float | None:
        """When to `draw` again, if a place is free and all who could have it are away."""
        if not (self._presence and self._free_places()):
            return None
        away = self._idle() & ~self._presence.present
        return float(self._presence.until[away].min()) if away.any() else None

    def publish(
        self, number: int, broadcast: Broadcast, banned: Collection[int], now: float
    ) -> list[Round]:
        """The broadcast for round `number`. Returns the tasks that are now to be called off."""
        self.number, self._broadcast, self._drawn, self._stepping = number, broadcast, 0, False
        self._began = now if self._began is None else self._began
        self._allowed[list(banned)] = False
        if not self._allowed.any():
            raise RunError(f"the defense has banned every client before round {number}.")
        waiting, self._waiting = self._waiting, []
        for arrival, time in waiting:
            self._store(arrival, time)
        overdue = [t for t in self.working.values() if self._too_old(t.number) and not t.closed]
        for task in overdue:
            task.invitations[0].left_out = "stale"
        return overdue

    def draw(self, now: float) -> list[int]:
        """A client for each free place, uniformly from those that are idle and present.

        A round's first draw is the one that synchronous training makes from the same clients.
        """
        if not (places := self._free_places()):
            return []
        idle = self._idle()
        if self._presence:
            self._presence.advance(now)
            idle &= self._presence.present
        if not len(clients := np.flatnonzero(idle)):
            return []
        key = (self.number, self._drawn) if self._drawn else (self.number,)
        draw = numpy_generator(self._seed, "sample", *key)
        drawn = clients[draw.choice(len(clients), min(places, len(clients)), replace=False)]
        self._drawn += len(drawn)
        return list(drawn.tolist())

    def dispatch(self, client: int, note: bytes, listener: RoundListener, now: float) -> Round:
        invitation = Invitation(self.number, client, 0, note)
        if self._presence:
            invitation.stays_s = self._presence.stays_s(client, now)
        self._free_from[client] = _NEVER
        row = torch.empty(1, len(self._broadcast.vector))
        task = Round(self.number, [invitation], self._broadcast, row, self._terms, listener)
        self.working[client], self._sent[client] = task, now
        return task

    def ended(self, task: Round, now: float) -> None:
        invitation = task.invitations[0]
        del self.working[invitation.client]
        invitation.dispatch_s = self._sent.pop(invitation.client)
        if task.admit():
            self._store(Arrival(invitation, task.matrix[0], task.broadcast.vector), now)
        else:
            self._ended.append(invitation)

    def take(self, now: float) -> FullBuffer | None:
        """The next step's updates, once there are enough or no more can come."""
        if self._stepping or (count := self._enough()) is None:
            return None
        assert self._began is not None
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        arrivals = sorted((arrival for arrival, _ in taken), key=lambda a: a.invitation.client)
        invitations = [*self._ended, *(arrival.invitation for arrival in arrivals)]
        invitations.sort(key=lambda invitation: invitation.client)
        for invitation in invitations:
            self._free_from[invitation.client] = self.number + 1 + self._settings.cooldown
            invitation.dispatch_s = (invitation.dispatch_s or 0.0) - self._began
        held_up_s = now - max(taken[-1][1], self._began) if count >= self.rules.size else 0.0
        batch = FullBuffer(self.number, arrivals, invitations, now - self._began, held_up_s)
        self._ended, self._stepping, self._began = [], True, now
        return batch

    def state(self) -> State:
        """Who is cooling down. The tasks in flight, and updates that wait, are not kept."""
        cooling = (self._free_from > self.number + 1) & (self._free_from < _NEVER)
        return {int(client): int(self._free_from[client]) for client in np.flatnonzero(cooling)}

    def restore(self, state: State) -> None:
        for client, number in state.items():
            self._free_from[int(client)] = number

    def _store(self, arrival: Arrival, now: float) -> None:
        invitation = arrival.invitation
        if self._too_old(invitation.round):
            invitation.outcome, invitation.left_out = "late", "stale"
            invitation.reason = self.stale_reason
            self._ended.append(invitation)
        else:
            self._waiting.append((arrival, now))

    def _enough(self) -> int | None:
        return self._full() or (None if self.working or self.can_grow else len(self._waiting))

    def _full(self) -> int | None:
        """How many of the updates that wait would make a step."""
        senders = [arrival.invitation.client for arrival, _ in self._waiting]
        counts = range(self.rules.size, len(senders) + 1)
        return next((n for n in counts if self._stepping or not self._waits(senders[:n])), None)

    def _free_places(self) -> int:
        """The update that filled the buffer leaves its place to the version that it makes."""
        if self._settings.dispatch == "step" and (self._drawn or self._stepping):
            return 0
        if self._full():  # the server is behind
            return 0
        return max(0, self._places - len(self.working) - self._stepping)

    def _idle(self) -> NDArray[np.bool_]:
        return self._allowed & (self._free_from <= self.number)

    def _too_old(self, round: int) -> bool:
        return self.number - round > self.rules.max_staleness

    @property
    def stale_reason(self) -> str:
        return f"missed over {self.rules.max_staleness} steps (asynchronous.max_staleness)"
