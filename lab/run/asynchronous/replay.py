"""Repeating an asynchronous run: each step's updates are made again, on their own versions."""

from collections.abc import Iterator, Sequence

from ....core.errors import InputError
from ....federation.admission import Rule
from ....federation.buffer import Arrival, FullBuffer
from ....federation.round import Terms
from ...coalition.note import AttackerNote
from ...records.rows import UpdateRecord
from ..replay import ReplayPlanner
from ..rounds import Run
from .steps import Due
from .tasks import OpenTask, Order, Version


class ReplayedSteps:
    """For each version, see `background` through, then `tasks`, and step on what `due` gives.

    A version is kept, in the checkpoint too, until the last update that was made on it.
    """

    def __init__(self, run: Run) -> None:
        assert isinstance(run.planner, ReplayPlanner)
        self._run, self._planner, device = run, run.planner, run.federation.vector.device
        saved = run.restored.get("asynchronous", {}).get("versions", ())
        self._versions = {one["number"]: Version.restored(one, device) for one in saved}
        self._last_use = {
            version: number
            for number in range(run.federation.round + 1, self._planner.last + 1)
            for row in self._planner.admitted(number)
            for version in _versions_of(row)
        }

    def background(self, version: Version) -> list[OpenTask]:
        self._version = self._versions[version.number] = version
        self._rows = self._planner.admitted(version.number)
        return [
            self._open(Order(row["client"], seen, self._note(row, seen), idle=True))
            for row in self._rows
            if "prepared_from" in row and (seen := self._kept(row["prepared_from"]))
        ]

    def tasks(self, background: Sequence[OpenTask]) -> list[OpenTask]:
        done, tasks = {task.order.client: task.prepared() for task in background}, []
        for row in self._rows:
            client, base, note = row["client"], self._kept(next(_versions_of(row))), None
            if attempt := row.get("attempt"):
                note = self._note(row, base)
                note.cuts, note.prepared_from = attempt["cuts"], row.get("prepared_from")
            if prepared := done.get(client):
                prepared.hand_to(client, self._run.federation.carried)
            tasks.append(self._open(Order(client, base, note, prepared)))
        return tasks

    def due(self, tasks: Sequence[OpenTask]) -> Due:
        number = self._version.number
        arrivals = [
            Arrival(task.invitation, task.round.matrix[0], task.round.broadcast.vector)
            for task in tasks
            if task.round.admit()
        ]
        batch = FullBuffer(number, arrivals, [task.invitation for task in tasks])
        self._versions = {n: v for n, v in self._versions.items() if self._needed(n) > number}
        kept = {"versions": [version.state() for version in self._versions.values()]}
        attacks = {task.order.client: task for task in tasks if task.order.note}
        return Due(batch, self._version, attacks, state=kept)

    def _needed(self, version: int) -> int:
        return self._last_use.get(version, 0)

    def _kept(self, number: int) -> Version:
        if number not in self._versions:
            raise InputError(
                f"step {self._version.number} of {self._run.parts.experiment.replay} needs the "
                f"model of round {number}, which this replay does not have. Start it afresh."
            )
        return self._versions[number]

    def _open(self, order: Order) -> OpenTask:
        terms = Terms(Rule(), idle=order.idle)
        return order.open(terms, self._run.shelves, self._run.federation.carried)

    def _note(self, row: UpdateRecord, version: Version) -> AttackerNote:
        history = self._run.memory.history(row["client"])
        return AttackerNote(members=(row["client"],), lasting=version.digests, history=history)


def _versions_of(row: UpdateRecord) -> Iterator[int]:
    """The round that it was invited in, and then that of its background work."""
    yield row["round"] - row["staleness"]
    if "prepared_from" in row:
        yield row["prepared_from"]
