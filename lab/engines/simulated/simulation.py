"""One round as events on a virtual clock.

An honest client depends on nobody, so its work is done at once, and only its arrival is an event.
Attackers wait for each other and watch the clock, so each is a coroutine.
"""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import torch

from ....core.errors import Cancelled, RunError, blamed_on
from ....core.finite import is_finite
from ....core.watch import Watch
from ....federation.carried import CarriedStates
from ....federation.intake import NOT_FINITE, Invalid, check_claims
from ....federation.invitation import DROPPED_OUT, Claims, ClockReport, Invitation
from ....federation.participant import Assignment, AttackPart, ClientData
from ....federation.round import Round
from ...coalition.note import AttackerNote
from ...coalition.shelves import Shelves
from .clients import SimulatedClients
from .coalition import SimulatedCoalition
from .events import Coroutine, Events
from .stopwatch import Stopwatch
from .task_clock import TaskClock

NewStopwatch = Callable[[Round, ClientData, bool], Stopwatch]
"""For a client's task in a round, given whether it attacks."""


@dataclass(eq=False)
class _Task:
    invitation: Invitation
    clock: TaskClock
    watch: Watch
    coroutine: Coroutine | None = None
    waits_while: Callable[[], bool] | None = None
    details: dict[str, float | str] = field(default_factory=dict)


class Simulation:
    """Attributes:
    fetched: What each attacker has of the lasting state, by the end of this round.
    """

    def __init__(
        self,
        round: Round,
        clients: SimulatedClients,
        carried: CarriedStates,
        shelves: Shelves,
        new_stopwatch: NewStopwatch,
        threads: Executor,
    ) -> None:
        self.fetched: dict[int, dict[str, str]] = {}
        self._round, self._clients, self._carried, self._shelves = round, clients, carried, shelves
        self._new_stopwatch, self._threads = new_stopwatch, threads
        self._broadcast = round.broadcast.flat(clients.device)
        self._events = Events()
        self._tasks: dict[int, _Task] = {}
        self._waiting: list[_Task] = []

    @property
    def next_time(self) -> float:
        expiry = self._round.next_expiry
        return min(self._events.next_time, math.inf if expiry is None else expiry)

    def play(self) -> None:
        try:
            self.begin()
            while not self._round.ended:
                self.advance()
        finally:
            self.abandon()

    def begin(self) -> None:
        for invitation in self._round.order:
            self._round.dispatched(invitation.client, 0.0)
        for invitation in self._round.order:
            self._start(invitation)

    def advance(self) -> None:
        """Let the next thing happen."""
        round, events = self._round, self._events
        if (expiry := round.next_expiry) is not None and expiry <= events.next_time:
            events.now = max(events.now, expiry)
        elif events.next_time < math.inf:
            events.run_next()
        else:
            stuck = sorted(task.invitation.client for task in self._waiting)
            raise RunError(f"round {round.number}: attackers {stuck} wait for each other.")
        self.react(events.now)

    def react(self, now: float) -> None:
        """Stop those whom the round has left out, and wake those who need wait no longer."""
        self._events.now = now
        for client in self._round.expire(now):
            self._cancel(client)
        self._wake()

    def abandon(self) -> None:
        for task in self._tasks.values():
            if task.coroutine and not task.coroutine.done:
                task.clock.cancelled = True
                task.coroutine.abandon()

    def _start(self, invitation: Invitation) -> None:
        round, client = self._round, self._clients.data(invitation.client)
        if not round.terms.idle and client.drops_out(round.number):
            self._events.at(0.0, partial(round.dropped, client.id, "lost", DROPPED_OUT, 0.0))
            return
        clock = TaskClock(client.device, self._new_stopwatch(round, client, bool(invitation.note)))
        task = self._tasks[client.id] = _Task(invitation, clock, Watch(clock.elapsed, clock.rest))
        if not invitation.note:
            self._work(task, client)
            return
        clock.catch_up = partial(self._catch_up, task)
        clock.wait_its_turn = partial(self._wait_its_turn, task)
        task.coroutine = Coroutine(partial(self._attack, task, client), self._threads)
        self._events.at(0.0, task.coroutine.resume)

    def _attack(self, task: _Task, client: ClientData) -> None:
        note = AttackerNote.model_validate_json(task.invitation.note)
        fetched = self.fetched[client.id] = dict(self._clients.fetched.get(client.id, {}))
        wait_while, after_call = partial(self._wait_while, task), task.watch.begin_step
        coalition = SimulatedCoalition(
            client.id, note, self._shelves, task.clock, fetched, wait_while, after_call
        )
        with suppress(Cancelled), self._clients.attack() as attack:
            self._work(task, client, note.assign(attack, coalition, task.watch))
        task.watch.notes["bytes_coalition"] = coalition.bytes_moved

    def _work(self, task: _Task, client: ClientData, attack: AttackPart | None = None) -> None:
        round, clock, state = self._round, task.clock, self._carried.states.get(client.id, b"")
        interrupt = clock.compute if self._clients.timed else clock.check
        assignment = Assignment(
            client,
            round.number,
            self._broadcast,
            state,
            task.watch,
            interrupt,
            attack,
            round.terms.idle,
        )
        try:
            clock.begin(self._broadcast.nbytes)
            with blamed_on(f"client {client.id}", explained=False):
                result, carried = self._clients.participant.answer(assignment)
            size = 4 * result.delta.numel()
            clock.end(None if round.terms.idle else size)
        finally:
            clock.close()
        with torch.no_grad():
            round.matrix[task.invitation.row].copy_(result.delta.reshape(-1))
        task.details = {"bytes_up": size, **result.details}
        claims = Claims(len(client.shard), max(1, result.steps))
        changed = None if carried == state else carried
        self._events.at(clock.time, partial(self._arrive, task, claims, changed))

    def _arrive(self, task: _Task, claims: Claims, state: bytes | None) -> None:
        round, invitation, now = self._round, task.invitation, self._events.now
        if invitation.over:
            return
        invitation.claims, invitation.state = claims, state
        self._report(task, finished=True)
        try:
            check_claims(claims, self._clients.briefs.limits(invitation.client))
            if not is_finite(round.matrix[invitation.row]):
                raise Invalid(NOT_FINITE)
        except Invalid as fault:
            round.dropped(invitation.client, "invalid", str(fault), now)
        else:
            round.arrived(invitation.client, now)
            invitation.over = True

    def _cancel(self, client: int) -> None:
        if task := self._tasks.get(client):
            task.clock.cancelled = True
            if task.coroutine:
                task.coroutine.resume()
            self._report(task, finished=False)

    def _report(self, task: _Task, finished: bool) -> None:
        """Work that ran ahead of a cancellation is left out."""
        clock, watch, invitation = task.clock, task.watch, task.invitation
        elapsed = self._events.now - (clock.spent["wait"] if self._round.terms.idle else 0)
        phases, left = {}, self._events.now
        for name in ("download", "wait", "train", "upload"):
            phases[f"{name}_s"] = min(left, clock.spent[name])
            left -= phases[f"{name}_s"]
        compute_s = min(phases["train_s"], clock.cpu_s * clock.device.slowdown)
        saw_model = finished or self._events.now >= clock.spent["download"]
        invitation.clock = ClockReport(elapsed, compute_s, saw_model, watch.aim_s, watch.cuts)
        figures = {**watch.notes, **phases, "elapsed_s": elapsed}
        figures["cpu_s"] = compute_s / clock.device.slowdown
        if saw_model:
            figures["bytes_down"] = self._broadcast.nbytes
        if not (finished or task.coroutine):
            del figures["steps"]
        if clock.device.name:
            figures["emulated_s"] = elapsed
        invitation.self_reported = figures | (task.details if finished else {})

    def _catch_up(self, task: _Task) -> None:
        events, expiry = self._events, self._round.next_expiry
        pending = any(not other.waits_while() for other in self._waiting if other.waits_while)
        if pending or task.clock.time >= min(events.next_time, expiry or math.inf):
            self._wait_its_turn(task)
        else:
            events.now = max(events.now, task.clock.time)

    def _wait_its_turn(self, task: _Task) -> None:
        assert task.coroutine
        self._events.at(task.clock.time, task.coroutine.resume)
        task.coroutine.pause()
        task.clock.check()

    def _wait_while(self, task: _Task, condition: Callable[[], bool]) -> None:
        assert task.coroutine
        if condition():
            task.waits_while = condition
            self._waiting.append(task)
            task.coroutine.pause()
            task.waits_while = None
            task.clock.pass_time(max(0.0, self._events.now - task.clock.time), "wait")
            task.clock.check()

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for task in waiting:
            if task.waits_while and task.waits_while():
                self._waiting.append(task)
            elif task.coroutine:
                self._events.at(self._events.now, task.coroutine.resume)
