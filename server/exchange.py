"""A round on the wall clock and over the wire: its tasks, its timer, and what comes back."""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..core.errors import RunError
from ..federation.invitation import DROPPED_OUT, Invitation, Outcome
from ..federation.plan import Broadcast
from ..federation.round import Round
from ..proto import chunks
from ..proto import federation_pb2 as pb
from .reports import printable, take_report
from .roster import Roster, Worker

ATTEMPTS = 3
"""How often a task that must be answered is given out, before the run fails."""

_REPORT_GRACE_S = 2.0
_STATE_GRACE_S = 60.0


@dataclass(eq=False)
class Delivery:
    """One attempt to have a worker answer an invitation.

    Attributes:
        header: That of its update, once an upload has begun.
        arrived_at: When the whole update had come.
    """

    invitation: Invitation
    worker: Worker
    task: int = field(default_factory=lambda: secrets.randbits(63))
    header: pb.UploadHeader | None = None
    arrived_at: float | None = None
    abandoned: bool = False
    timer: asyncio.TimerHandle | None = None

    @property
    def over(self) -> bool:
        return self.abandoned or self.invitation.over

    @property
    def owes_state(self) -> bool:
        return bool(self.header and self.header.state_follows) and self.invitation.state is None


def encode(broadcast: Broadcast) -> list[bytes]:
    sent = broadcast.flat()
    parts = (sent.vector, *sent.extras.values())
    return [chunk for part in parts for chunk in chunks.encode(part.numpy().data)]


class Exchange:
    """Runs on the event loop only, so closing the round and writing to a row never overlap.

    In a race, what is lost is lost. Otherwise a lost task goes back on the queue, so that the
    round's result does not depend on any process.

    Attributes:
        queue: The invitations that await a worker, by client, in the order of sending.
        tried: The workers that have failed each client's task.
        vanished: The clients whose worker's connection ended while it had their task.
        chunks: The broadcast, serialised once for everyone.
    """

    def __init__(
        self, round: Round, roster: Roster, timeout: float, encoded: list[bytes] | None = None
    ) -> None:
        self.round, self._roster, self._timeout = round, roster, timeout
        self.queue = {invitation.client: invitation for invitation in round.order}
        self.by_task: dict[int, Delivery] = {}
        self.tried: dict[int, list[int]] = defaultdict(list)
        self.vanished: set[int] = set()
        self.failure: RunError | None = None
        self.chunks = encoded or encode(round.broadcast)
        self._inline = chunks.model_message(self.chunks[0]) if len(self.chunks) == 1 else b""
        sent = round.broadcast
        extras = [pb.Extra(name=name, values=part.numel()) for name, part in sent.extras.items()]
        self._template = pb.Task(
            round=round.number, idle=round.terms.idle, values=len(sent.vector), extras=extras
        )
        self._by_client: dict[int, Delivery] = {}
        self._unreported: set[Delivery] = set()
        self._timeouts: Counter[int] = Counter()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def ended(self) -> bool:
        return self.round.ended or self.failure is not None

    def assign(self, client: int, worker: Worker) -> Delivery:
        invitation = self.queue.pop(client)
        invitation.worker, invitation.pid = worker.id, worker.pid
        worker.busy = self._by_client[client] = delivery = Delivery(invitation, worker)
        self.by_task[delivery.task] = delivery
        return delivery

    def send(self, delivery: Delivery, state_digest: str) -> None:
        """Send a task to the worker that it was assigned, and start its clock."""
        if delivery.over:
            return
        worker, invitation = delivery.worker, delivery.invitation
        task = pb.Task(
            id=delivery.task,
            client=invitation.client,
            state_digest=state_digest,
            note=invitation.note,
            # Models must not pile up for a worker that has stopped reading.
            inline=bool(self._inline) and not (worker.tasks or self._template.idle),
        )
        task.MergeFrom(self._template)
        self.round.dispatched(invitation.client, time.monotonic())
        if not self.round.terms.race:
            later = asyncio.get_running_loop().call_later
            delivery.timer = later(self._timeout, self._time_out, delivery)
        if not worker.tasks.keys() - self.by_task.keys():  # else it has stopped reporting
            self._unreported.add(delivery)
        worker.tasks[delivery.task] = invitation.client
        worker.send(pb.ServerMessage(task=task))
        if task.inline:
            worker.send(self._inline)
        self._advance()

    def is_open(self) -> bool:
        return self.round.is_open(time.monotonic())

    def received(self, delivery: Delivery) -> None:
        """A whole update has come, or the state that it announced."""
        first = delivery.arrived_at is None
        delivery.arrived_at = delivery.arrived_at or time.monotonic()
        # Outside a race, an update counts only with its state, so that both can be asked again.
        if not delivery.over and (first if self.round.terms.race else not delivery.owes_state):
            self.round.arrived(delivery.invitation.client, delivery.arrived_at)
        self._advance()

    def drop(self, client: int, outcome: Outcome, reason: str) -> None:
        self.queue.pop(client, None)
        if delivery := self._by_client.get(client):
            self._release(delivery)
        self.round.dropped(client, outcome, reason, time.monotonic())
        self._advance()

    def call_off(self, reason: str) -> None:
        self.round.call_off(reason, time.monotonic())
        self._advance()

    def reported(self, delivery: Delivery, report: pb.Report) -> None:
        self._unreported.discard(delivery)
        if not delivery.abandoned:
            take_report(delivery.invitation, report)
        if report.dropped_out and not delivery.abandoned:
            self.drop(delivery.invitation.client, "lost", DROPPED_OUT)
        else:
            self._lose(delivery, "the client gave up without an update")

    def lose_worker(self, worker: Worker) -> None:
        for delivery in [d for d in self.by_task.values() if d.worker is worker]:
            self._unreported.discard(delivery)
            if not delivery.over:
                self.vanished.add(delivery.invitation.client)
                self._lose(delivery, "its connection ended")

    async def finish(self) -> None:
        """Wait for the round's end, and for what follows it."""
        until = self._roster.until
        await until(lambda: self.ended, None)
        if self.failure:
            raise self.failure
        await until(lambda: not self._unreported, _REPORT_GRACE_S)
        owing = [
            delivery
            for delivery in self._by_client.values()
            if delivery.invitation.outcome == "accepted" and delivery.owes_state
        ]
        await until(lambda: all(d.over or not d.owes_state for d in owing), _STATE_GRACE_S)
        for invitation in (delivery.invitation for delivery in owing if delivery.owes_state):
            invitation.outcome, invitation.reason = "lost", "its carried state never came"

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for delivery in self.by_task.values():
            delivery.abandoned = True
            self._release(delivery)
        self.chunks = []
        self._roster.notify()

    def _lose(self, delivery: Delivery, reason: str) -> None:
        invitation, client = delivery.invitation, delivery.invitation.client
        if delivery.abandoned:
            self._roster.notify()
        elif self.round.terms.race or invitation.outcome is not None:
            self.drop(client, "lost", reason)
        else:
            delivery.abandoned = True
            self._release(delivery)
            self.tried[client].append(delivery.worker.id)
            invitation.claims, invitation.state, invitation.self_reported = None, None, {}
            self.queue[client] = invitation
            if len(self.tried[client]) == ATTEMPTS:
                self.failure = self.failure or RunError(
                    f"client {client}'s task in round {invitation.round} was lost {ATTEMPTS} "
                    f"times: {printable(reason)}. If its process keeps dying, look for a crash or "
                    "a lack of memory. Then continue with --resume."
                )
            self._roster.notify()

    def _time_out(self, delivery: Delivery) -> None:
        """Outside a race. A second silence shows that the task is slow, and not its worker."""
        client = delivery.invitation.client
        if delivery.over or delivery.invitation.outcome is not None:
            return
        self._timeouts[client] += 1
        self._unreported.discard(delivery)
        others = [worker for worker in self._roster.ready() if worker is not delivery.worker]
        if self._timeouts[client] > 1 or not others:
            self.failure = self.failure or RunError(
                f"client {client} did not answer round {self.round.number} within "
                f"admission.timeout={self._timeout:g}. Raise it and continue with --resume, or "
                "set admission.deadline to leave slow clients out."
            )
        delivery.worker.send(pb.ServerMessage(cancel=pb.Cancel(task=delivery.task)))
        delivery.worker.stalled = True
        self._lose(delivery, "it was silent")

    def _release(self, delivery: Delivery) -> None:
        if delivery.worker.busy is delivery:
            delivery.worker.busy = None
        if delivery.timer:
            delivery.timer.cancel()

    def _advance(self) -> None:
        """Stop those whom the round has left out, and set the timer for its next limit."""
        for client in self.round.expire(time.monotonic()):
            self.queue.pop(client, None)
            if delivery := self._by_client.get(client):
                self._release(delivery)
                delivery.worker.send(pb.ServerMessage(cancel=pb.Cancel(task=delivery.task)))
        if self._timer is None and (expiry := self.round.next_expiry) is not None:
            later = asyncio.get_running_loop().call_later
            self._timer = later(expiry - time.monotonic(), self._on_timer)
        self._roster.notify()

    def _on_timer(self) -> None:
        self._timer = None
        self._advance()
