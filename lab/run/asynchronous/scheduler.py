"""Whom an asynchronous run sets to work, and when a step is due. Time is an argument."""

import logging

from ....attacks.schedules import plan
from ....federation.admission import Rule
from ....federation.buffer import Buffer
from ....federation.round import Terms
from ...coalition.note import AttackerNote
from ...coalition.shelves import Hold
from ..rounds import Run
from .background import Background
from .steps import Due
from .tasks import OpenTask, Order, Version

log = logging.getLogger(__name__)


class Scheduler:
    """The `Buffer`, and the attackers' side of it.

    `publish` each version. After every event try `take`, then `open` what `orders` gives, and wake
    whom `release` gives. While a step is under way, this touches nothing that the step changes.

    Attributes:
        working: The invitations in flight, by client.
    """

    def __init__(self, run: Run, resumed: bool) -> None:
        experiment, parts = run.parts.experiment, run.parts
        assert experiment.asynchronous
        self._run, self._attackers = run, set(parts.attackers)
        self.buffer = Buffer(
            experiment.asynchronous,
            experiment.population,
            experiment.seed,
            experiment.admission.timeout,
            run.federation.presence,
            parts.pipeline.waits_for_more,
        )
        self.buffer.restore(run.restored.get("asynchronous", {}).get("cooling", {}))
        self.working: dict[int, OpenTask] = {}
        self._background = Background(experiment, parts.attackers)
        self._attacks: dict[int, OpenTask] = {}
        self._computed: list[OpenTask] = []
        self._stepped = False
        if resumed:
            log.warning("the tasks that were in flight when the run stopped are dropped")

    def publish(self, version: Version, now: float) -> list[OpenTask]:
        """Returns the tasks that have grown too old, which the engine must call off."""
        self._version, self._stepped = version, True
        overdue = self.buffer.publish(version.number, version.broadcast, version.banned, now)
        return [self.working[round.invitations[0].client] for round in overdue]

    def take(self, now: float) -> Due | None:
        if (batch := self.buffer.take(now)) is None:
            return None
        attacks = {i.client: self._attacks.pop(i.client) for i in batch.invitations if i.note}
        computed, self._computed = self._computed, []
        return Due(batch, self._version, attacks, computed, {"cooling": self.buffer.state()})

    def orders(self, now: float) -> list[Order]:
        """Invitations, and after a step the background work that is due."""
        orders = [self._invite(client, now) for client in self.buffer.draw(now)]
        if self._stepped:
            busy = {*self.working, *(order.client for order in orders)}
            for client, seen in self._background.due(self.buffer.number, now, busy):
                orders.append(Order(client, seen, self._note(client, seen), idle=True))
        return orders

    def open(self, order: Order, now: float) -> OpenTask:
        """It can be opened again, if an attempt is thrown away."""
        if order.idle:
            return self.open_apart(order)
        shelves = order.shelves(self._run.shelves, may_hold=True)
        round = self.buffer.dispatch(order.client, order.packed_note, shelves, now)
        task = OpenTask(order, round, shelves, self._run.federation.carried)
        self.working[order.client] = task
        return task

    def open_apart(self, order: Order) -> OpenTask:
        run = self._run
        timeout = run.parts.experiment.admission.timeout
        terms = Terms(Rule(), race=True, timeout=timeout, idle=order.idle)
        return order.open(terms, run.shelves, run.federation.carried)

    def ended(self, task: OpenTask, now: float) -> None:
        order, clock = task.order, task.invitation.clock
        if order.idle:
            result = task.prepared()
            self._background.computed(order.client, result, clock.elapsed_s if clock else 0.0)
            self._computed += [task] * bool(result)
            return
        del self.working[order.client]
        self.buffer.ended(task.round, now)
        if order.note:
            self._attacks[order.client] = task
        if order.client in self._attackers:
            seen = order.version if task.invitation.claims or (clock and clock.saw_model) else None
            waited = order.note and order.note.busy_s  # and so did not interrupt that work
            taken_s = clock.compute_s if clock and not waited else 0.0
            self._background.answered(order.client, seen, taken_s)

    def release(self) -> list[OpenTask]:
        """End the holds that are over."""
        buffer, stepped, self._stepped = self.buffer, self._stepped, False
        holds: dict[OpenTask, Hold] = {
            task: hold
            for task in self.working.values()
            if (hold := task.shelves.meeting.hold) and hold.missed is None
        }
        if buffer.stepping or not holds:
            return []
        over = [t for t, hold in holds.items() if buffer.number - t.round.number >= hold.steps]
        group = {task: hold.together for task, hold in holds.items() if hold.together}
        if group.keys() & over or (stepped and group and len(group) >= min(group.values())):
            over += [task for task in group if task not in over]
        elif not over and len(holds) == len(self.working) and not buffer.can_grow:
            over = [*group] or [*holds][:1]
        for task in over:
            holds[task].missed = buffer.number - task.round.number
            task.shelves.on_change()
        return over

    def _invite(self, client: int, now: float) -> Order:
        run, version = self._run, self._version
        attack, seed = run.parts.experiment.attack, run.parts.experiment.seed
        if client not in self._attackers:
            return Order(client, version)
        if not plan(attack, version.number, [client], [client], [], seed, run.schedule)[1]:
            return Order(client, version)
        note = self._note(client, version)
        if prepared := self._background.prepared(client, version.number, now):
            prepared.hand_to(client, run.federation.carried)
            note.prepared_from = prepared.round
        note.busy_s = self._background.busy_s(client, now)
        return Order(client, version, note, prepared)

    def _note(self, client: int, version: Version) -> AttackerNote:
        history = self._run.memory.history(client)
        return AttackerNote(members=(client,), lasting=version.digests, history=history)
