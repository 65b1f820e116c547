"""One round on the server's clock: every invitation, from its dispatch to its one outcome."""

import asyncio
import time
from collections.abc import Callable, Sequence

from torch import Tensor

from ..federation.admission import Admission, Rule
from ..federation.invitation import Invitation, Outcome, printable
from ..proto import federation_pb2 as pb
from ..proto.chunks import model_message
from .observer import Observer
from .roster import Roster

Draw = Callable[[list[Invitation]], Sequence[Invitation]]
"""Picks those that count, from the valid updates that came on time."""

_REPORT_GRACE_S = 2.0
_STATE_GRACE_S = 60.0


class Round:
    """Runs on the event loop only, so closing the round and writing to a row never overlap.

    Attributes:
        invitations: In order of client id, which is also the order of their rows.
        chunks: The broadcast, serialised once for everyone.
    """

    def __init__(
        self,
        invitations: Sequence[Invitation],
        matrix: Tensor,
        chunks: list[bytes],
        rule: Rule,
        admission: Admission,
        roster: Roster,
        observer: Observer,
    ) -> None:
        self.invitations = invitations
        self.by_task = {invitation.task: invitation for invitation in invitations}
        self.matrix, self.chunks = matrix, chunks
        self._inline = model_message(chunks[0]) if len(chunks) == 1 else b""
        self.duration_s = 0.0
        self._rule, self._admission = rule, admission
        self._roster, self._observer = roster, observer
        self._started: float | None = None
        self._closed = False
        self._undecided, self._admitted = len(invitations), 0
        self._timers: list[asyncio.TimerHandle] = []

    @property
    def is_open(self) -> bool:
        """Looks at the clock, so that a timer which fires late admits nobody."""
        deadline = self._rule.deadline_s
        if deadline and self._started and time.monotonic() >= self._started + deadline:
            self._close_at_deadline()
        return not self._closed

    def dispatch(self, invitation: Invitation, task: pb.Task) -> None:
        """Send a task to the worker that it was assigned, and start its clock."""
        if invitation.over or invitation.worker is None:
            return
        worker = self._roster.workers[invitation.worker]
        later = asyncio.get_running_loop().call_later
        invitation.dispatched = time.monotonic()
        if self._started is None:
            self._started = invitation.dispatched
            if self._rule.deadline_s:
                self._timers.append(later(self._rule.deadline_s, self._close_at_deadline))
        invitation.dispatch_s = invitation.dispatched - self._started
        timeout = max(self._admission.timeout, 2 * (self._rule.deadline_s or 0))
        self._timers.append(later(timeout, self._time_out, invitation, timeout))
        # Models must not pile up for a worker that has stopped reading.
        task.inline = bool(self._inline) and worker.inline and not (worker.tasks or task.idle)
        worker.tasks[invitation.task] = invitation.client
        worker.send(pb.ServerMessage(task=task))
        if task.inline:
            worker.send(self._inline)

    def arrive(self, invitation: Invitation) -> None:
        """A whole update has come. A straggler's gives its true latency, and nothing more."""
        if invitation.over or invitation.dispatched is None:
            return
        invitation.latency_s = time.monotonic() - invitation.dispatched
        invitation.censored_s = None
        on_time = self.is_open and invitation.outcome is None
        floor = self._rule.earliest_s or 0
        early = on_time and invitation.latency_s < floor
        counts = on_time and not early
        self._observer.settled(invitation, self.matrix[invitation.row] if counts else None)
        if early:
            invitation.left_out = "early"
            self._decide(invitation, "late", f"came sooner than the floor of {floor:.3g} s")
        elif on_time:
            self._admitted += 1
            self._decide(invitation, "accepted", None)
        self._roster.notify()

    def drop(self, invitation: Invitation, outcome: Outcome, reason: str) -> None:
        """Expect nothing more from an invitation. An earlier outcome stands."""
        if not invitation.over:
            self._observer.settled(invitation, None)
        invitation.over, invitation.occupying = True, False
        if self.is_open and invitation.outcome is None:
            self._decide(invitation, outcome, reason)
        self._roster.notify()

    def report(self, invitation: Invitation, report: pb.Report) -> None:
        invitation.take_report(report)
        cause = f"the client failed: {printable(report.error)}" if report.error else None
        self.drop(invitation, "lost", cause or "the client gave up without an update")

    def lose_worker(self, worker: int) -> None:
        for invitation in self.invitations:
            if invitation.worker == worker:
                self.drop(invitation, "lost", "its connection ended")

    async def finish(self, draw: Draw = lambda on_time: on_time) -> list[Invitation]:
        """Wait for the close and for what follows it, then compact the admitted rows."""
        until = self._roster.until
        if not self.invitations:
            self._close("nobody was invited")
        try:
            await until(lambda: self._closed, None)
            await until(lambda: all(i.over or i.latency_s for i in self.invitations), None)
            await until(self._reports_are_in, _REPORT_GRACE_S)
            await until(lambda: all(i.over for i in self._owing_state()), _STATE_GRACE_S)
        finally:
            for timer in self._timers:
                timer.cancel()
            for invitation in self.invitations:
                invitation.over = True
            self.chunks = []
        for invitation in self._owing_state():
            invitation.outcome, invitation.reason = "lost", "its carried state never came"
        for invitation in self.invitations:
            if invitation.outcome == "late":
                invitation.left_out = invitation.left_out or "slow"
        on_time = [i for i in self.invitations if i.outcome == "accepted"]
        for invitation in set(on_time).difference(draw(on_time)):
            invitation.outcome, invitation.left_out = "late", "lottery"
            invitation.reason = "on time, but not drawn"
        admitted = [i for i in on_time if i.outcome == "accepted"]
        for row, invitation in enumerate(admitted):
            if row != invitation.row:
                self.matrix[row] = self.matrix[invitation.row]
        return admitted

    def _decide(self, invitation: Invitation, outcome: Outcome, reason: str | None) -> None:
        invitation.outcome, invitation.reason = outcome, reason
        self._undecided -= 1
        if not self._undecided or self._admitted == self._rule.quota:
            self._close(f"not among the fastest {self._rule.quota}")

    def _close_at_deadline(self) -> None:
        self._close(f"missed the deadline of {self._rule.deadline_s:.3g} s")

    def _close(self, reason: str) -> None:
        if self._closed:
            return
        self._closed = True
        now = time.monotonic()
        self.duration_s = now - (self._started or now)
        self._observer.closed()
        for invitation in self.invitations:
            if invitation.outcome is None:
                invitation.outcome, invitation.reason = "late", reason
                if invitation.latency_s is None:
                    invitation.censored_s = now - (invitation.dispatched or now)
                if self._admission.stragglers == "cancel" or invitation.worker is None:
                    self._cancel(invitation, reason)
        self._roster.notify()

    def _time_out(self, invitation: Invitation, timeout: float) -> None:
        if not invitation.over:
            if invitation.latency_s is None:
                invitation.censored_s = timeout
            self._cancel(invitation, f"silent for {timeout:g} s (admission.timeout)")

    def _cancel(self, invitation: Invitation, reason: str) -> None:
        if invitation.worker is not None:
            cancel = pb.ServerMessage(cancel=pb.Cancel(task=invitation.task))
            self._roster.workers[invitation.worker].send(cancel)
        self.drop(invitation, "late", reason)

    def _reports_are_in(self) -> bool:
        """A worker that still owes a report from an earlier round is not waited for again."""
        for worker in self._roster.workers.values():
            if worker.tasks and all(task in self.by_task for task in worker.tasks):
                return False
        return True

    def _owing_state(self) -> list[Invitation]:
        return [
            i
            for i in self.invitations
            if i.outcome == "accepted" and i.header and i.header.state_follows and i.state is None
        ]
