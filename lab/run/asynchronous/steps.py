"""The server's work in an asynchronous run. Clients go on meanwhile, on the last version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ....core.packing import State
from ....federation.admission import Rule
from ....federation.buffer import FullBuffer
from ....federation.invitation import Invitation
from ...records.rows import BackgroundRecord, ClockRecord, RoundRecords, UpdateRecord
from ..rounds import Defended, Run, Scored
from .tasks import OpenTask, Version


@dataclass(frozen=True)
class Due:
    """A step's updates, and what the server's own code is not told of them.

    Attributes:
        attacks: The tasks of its active attackers, by client.
        background: The background work that has been computed since the last step.
        state: What the checkpoint keeps for whoever made it.
    """

    batch: FullBuffer
    version: Version
    attacks: Mapping[int, OpenTask]
    background: Sequence[OpenTask] = ()
    state: State = field(default_factory=dict)


@dataclass(frozen=True)
class Taken:
    """Attributes:
    version: The next round's, unless this was the last.
    """

    defended: Defended
    records: RoundRecords
    state: State | None
    version: Version | None


class Steps:
    """`take` a step, publish its version, and then `conclude`, so no client waits for a score."""

    def __init__(self, run: Run) -> None:
        assert run.parts.experiment.asynchronous
        self._run, self._rule = run, run.parts.experiment.asynchronous

    def version(self) -> Version:
        run, shelves = self._run, self._run.shelves
        broadcast, seconds = run.broadcast()
        number, banned = run.federation.round + 1, frozenset(run.parts.pipeline.banned)
        return Version(number, broadcast, shelves.lasting, shelves.digests, banned, seconds)

    def take(self, due: Due) -> Taken:
        run, batch = self._run, due.batch
        step_on = partial(run.federation.step_on, batch, self._rule)
        defended = run.defend(batch.number, batch.invitations, step_on, due.version.defense_s)
        for arrival in reversed(batch.arrivals):  # so the lowest id's value stands
            if attack := due.attacks.get(arrival.invitation.client):
                run.shelves.keep(attack.remembered)
        records = run.planner.records(batch.number, self._measure(due))
        run.memory.after_round(batch.number, due.version.broadcast, records)
        state = run.state(asynchronous=due.state)
        return Taken(defended, records, state, None if run.finished else self.version())

    def conclude(self, taken: Taken) -> Scored:
        return self._run.conclude(taken.defended, taken.records, taken.state)

    def _measure(self, due: Due) -> RoundRecords:
        batch = due.batch
        clock: ClockRecord = {
            "duration_s": batch.duration_s,
            "rule": Rule().record(),
            "held_up_s": batch.held_up_s,
        }
        if due.background:
            clock["background"] = self._background(due.background)
        rows = [self._row(i, batch.number, due.attacks.get(i.client)) for i in batch.invitations]
        return RoundRecords(clock, rows)

    def _background(self, tasks: Sequence[OpenTask]) -> BackgroundRecord:
        newest = max(task.round.number for task in tasks)
        return self._run.recorder.background([task.invitation for task in tasks], newest, False)

    def _row(self, invitation: Invitation, number: int, attack: OpenTask | None) -> UpdateRecord:
        row = self._run.recorder.update(invitation, attack is not None)
        row["round"], row["staleness"] = number, number - invitation.round
        row["weight"] = invitation.weight
        if attack:  # a replay knows an attacker's task by its attempt, reported or not
            row.setdefault("attempt", {"elapsed_s": 0, "compute_s": 0, "aim_s": None, "cuts": {}})
        if attack and attack.order.prepared:
            row["prepared_from"] = attack.order.prepared.round
        return row
