"""One round: every invitation, from its dispatch to its one outcome. Time is an argument."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor

from .admission import Rule
from .invitation import DROPPED_OUT, LEFT, Invitation, Outcome
from .plan import Broadcast

Decision = Literal["counts", "early", "late"]

Draw = Callable[[list[Invitation]], Sequence[Invitation]]
"""Picks those that count, from the valid updates that came on time."""


class RoundListener(Protocol):
    def settled(self, client: int, update: Tensor | None) -> None:
        """The server awaits no update from this client any more. Copy `update` to keep it."""

    def closed(self) -> None:
        """The round's clock has stopped."""


@dataclass(frozen=True)
class Terms:
    """How a round is run.

    Attributes:
        race: Whether the clock decides. If not, an engine must get every client's answer.
        timeout: Seconds after which a silent client of a race is late, whatever the rule.
        stragglers_finish: Whether late clients go on, so that their latency is known.
        idle: It is work between rounds. Its updates are empty, and only state comes of it.
        quorum: With fewer updates than this, none counts.
    """

    rule: Rule
    race: bool = False
    timeout: float = 1800
    stragglers_finish: bool = False
    idle: bool = False
    draw: Draw = list
    quorum: int = 0


class Round:
    """An engine tells it what happened and when. After each event, `expire` says whom to stop.

    Attributes:
        invitations: In order of client id, which is also the order of their rows.
        order: The same, in the order in which to send them.
        matrix: An engine writes each update into its invitation's row, while the round is open.
    """

    def __init__(
        self,
        number: int,
        order: Sequence[Invitation],
        broadcast: Broadcast,
        matrix: Tensor,
        terms: Terms,
        listener: RoundListener,
    ) -> None:
        self.number, self.order, self.broadcast = number, order, broadcast
        self.invitations = sorted(order, key=lambda invitation: invitation.row)
        self.by_client = {invitation.client: invitation for invitation in order}
        self.matrix, self.terms = matrix, terms
        self.closed, self.duration_s = False, 0.0
        self._listener, self._rule = listener, terms.rule
        self._timeout = max(terms.timeout, 2 * (terms.rule.deadline_s or 0))
        self._started: float | None = None
        self._latest = 0.0
        self._undecided, self._admitted = len(order), 0
        self._awaited = set(self.by_client)
        self._limits: list[tuple[float, int]] = []  # a heap of when each client's task is up
        self._cancelled: list[int] = []
        if not order:
            self._close("nobody was invited", 0.0)

    @property
    def ended(self) -> bool:
        """Whether it has closed, and no straggler is still awaited."""
        return self.closed and not self._awaited

    @property
    def futile(self) -> bool:
        """Whether everyone was lost, and not because the experiment has devices drop out."""
        lost = all(invitation.outcome == "lost" for invitation in self.invitations)
        return lost and any(i.reason not in (DROPPED_OUT, LEFT) for i in self.invitations)

    @property
    def next_expiry(self) -> float | None:
        """When to call `expire`, if nothing happens before."""
        times = [self._limits[0][0]] if self._limits else []
        if self._rule.deadline_s and self._started is not None and not self.closed:
            times.append(self._started + self._rule.deadline_s)
        return min(times, default=None)

    def is_open(self, now: float) -> bool:
        """Looks at the time, so that a timer which fires late admits nobody."""
        deadline = self._rule.deadline_s
        if deadline and self._started is not None and now >= self._started + deadline:
            self._close(f"missed the deadline of {deadline:.3g} s", now)
        return not self.closed

    def dispatched(self, client: int, now: float) -> None:
        invitation = self.by_client[client]
        self._started = now if self._started is None else self._started
        invitation.dispatched, invitation.dispatch_s = now, now - self._started
        if self.terms.race:
            heapq.heappush(self._limits, (now + self._limit_s(invitation), client))

    def arrived(self, client: int, now: float) -> Decision:
        """A whole, valid update has come. A straggler's gives its true latency, and no more."""
        invitation = self.by_client[client]
        if invitation.over or invitation.dispatched is None:
            return "late"
        invitation.latency_s, invitation.censored_s = now - invitation.dispatched, None
        on_time, floor = self.is_open(now) and invitation.outcome is None, self._rule.earliest_s
        counts = on_time and invitation.latency_s >= (floor or 0)
        self._settle(client, self.matrix[invitation.row] if counts else None)
        if counts:
            self._admitted += 1
            self._decide(invitation, "accepted", None, now)
            return "counts"
        if on_time:
            invitation.left_out = "early"
            self._decide(invitation, "late", f"came sooner than the floor of {floor:.3g} s", now)
            return "early"
        return "late"

    def dropped(self, client: int, outcome: Outcome, reason: str, now: float) -> None:
        """Expect nothing more from a client. An earlier outcome stands."""
        invitation = self.by_client[client]
        self._settle(client, None)
        invitation.over = True
        if self.is_open(now) and invitation.outcome is None:
            self._decide(invitation, outcome, reason, now)

    def expire(self, now: float) -> list[int]:
        """Apply the deadline, the timeout and departures. Returns those newly to be cancelled."""
        self.is_open(now)
        while self._limits and self._limits[0][0] <= now:
            invitation = self.by_client[heapq.heappop(self._limits)[1]]
            if invitation.client not in self._awaited:
                continue
            invitation.censored_s = self._limit_s(invitation)
            if invitation.censored_s < self._timeout:
                self._cancel(invitation, LEFT, now, "lost")
            else:
                self._cancel(invitation, f"silent for {self._timeout:g} s (admission.timeout)", now)
        cancelled, self._cancelled = self._cancelled, []
        return cancelled

    def admit(self) -> list[Invitation]:
        """Once it has ended: those that count. Their rows become the matrix's first, in order."""
        for invitation in self.invitations:
            if invitation.outcome == "late":
                invitation.left_out = invitation.left_out or "slow"
        on_time = [i for i in self.invitations if i.outcome == "accepted"]
        for invitation in set(on_time).difference(self.terms.draw(on_time)):
            invitation.outcome, invitation.left_out = "late", "lottery"
            invitation.reason = "on time, but not drawn"
        admitted = [i for i in on_time if i.outcome == "accepted"]
        if len(admitted) < self.terms.quorum:
            for invitation in admitted:
                invitation.outcome, invitation.left_out = "late", "quorum"
                invitation.reason = (
                    f"on time, but the round missed its quorum of {self.terms.quorum}"
                )
            return []
        for row, invitation in enumerate(admitted):
            if row != invitation.row:
                self.matrix[row] = self.matrix[invitation.row]
        return admitted

    def call_off(self, reason: str, now: float) -> None:
        """Close it now. `expire` then says whom to cancel."""
        self._close(reason, now)

    def _limit_s(self, invitation: Invitation) -> float:
        stays_s = invitation.stays_s
        return self._timeout if stays_s is None else min(stays_s, self._timeout)

    def _settle(self, client: int, update: Tensor | None) -> None:
        if client in self._awaited:
            self._awaited.remove(client)
            self._listener.settled(client, update)

    def _decide(
        self, invitation: Invitation, outcome: Outcome, reason: str | None, now: float
    ) -> None:
        invitation.outcome, invitation.reason = outcome, reason
        self._undecided, self._latest = self._undecided - 1, max(self._latest, now)
        if not self._undecided or self._admitted == self._rule.quota:
            self._close(f"not among the fastest {self._rule.quota}", self._latest)

    def _close(self, reason: str, now: float) -> None:
        if self.closed:
            return
        self.closed = True
        self.duration_s = 0.0 if self._started is None else now - self._started
        self._listener.closed()
        for invitation in self.invitations:
            if invitation.outcome is None:
                invitation.outcome, invitation.reason = "late", reason
                sent = invitation.dispatched
                if invitation.latency_s is None:
                    invitation.censored_s = 0.0 if sent is None else now - sent
                unassigned = sent is None and invitation.worker is None
                if unassigned or not self.terms.stragglers_finish:
                    self._cancel(invitation, reason, now)

    def _cancel(
        self, invitation: Invitation, reason: str, now: float, outcome: Outcome = "late"
    ) -> None:
        self._cancelled.append(invitation.client)
        self.dropped(invitation.client, outcome, reason, now)
