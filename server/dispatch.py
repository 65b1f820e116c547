"""Which worker acts as which client, and when it is told to start."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from ..federation.carried import CarriedStates
from ..federation.invitation import Invitation
from ..proto import federation_pb2 as pb
from .roster import Roster, Worker
from .round import Round

_STIR_S = 2.0  # a worker that has not begun to fetch by then is not waited for
_PREPARE_S = 120.0


class Dispatcher:
    """With a worker for each client, client i is worker i, and a spare stands in if that is gone.

    With fewer, any worker takes any client. If `may_queue`, clients left over wait for a worker
    to come free. Otherwise the round is a race, which they have lost.
    """

    def __init__(
        self,
        round: Round,
        template: pb.Task,
        roster: Roster,
        carried: CarriedStates,
        dedicated: bool,
        may_queue: bool,
    ) -> None:
        self._round, self._template = round, template
        self._roster, self._carried = roster, carried
        self._dedicated, self._may_queue = dedicated, may_queue and not dedicated

    async def run(self, order: Sequence[Invitation]) -> None:
        queue = deque(order)
        # The first wave is prepared in full before any of it starts.
        wave = self._assign(queue)
        await asyncio.gather(*(self._prepare(invitation) for invitation in wave))
        for invitation in wave:
            self._dispatch(invitation)
            await asyncio.sleep(0)  # let it leave, or the next would be charged for its sending
        async with asyncio.TaskGroup() as group:
            while queue and self._may_queue and self._roster.ready():
                await self._roster.until(lambda: self._free() or not self._roster.ready(), None)
                for invitation in self._assign(queue):
                    group.create_task(self._prepare_and_dispatch(invitation))
        for invitation in queue:
            self._round.drop(invitation, "lost", "no process was connected to act as it")

    def _assign(self, queue: deque[Invitation]) -> list[Invitation]:
        """Give workers to as many as possible, and take those off the queue, in order."""
        free = {worker.id: worker for worker in self._free()}
        if self._dedicated:
            homes = {place: place for place in free}
            others = [w for w in free.values() if w.id >= (self._roster.size or 0)]
        else:
            homes = {w.holds[0]: w.id for w in free.values() if w.holds and not w.tasks}
            others = sorted(free.values(), key=lambda worker: not worker.tasks)
        chosen = {i: free.pop(homes[i.client]) for i in queue if homes.get(i.client) in free}
        others = [worker for worker in others if worker.id in free]
        for invitation in queue:
            if others and invitation not in chosen:
                chosen[invitation] = others.pop()
        wave = [invitation for invitation in queue if invitation in chosen]
        for invitation in wave:
            worker = chosen[invitation]
            invitation.worker, invitation.pid, invitation.occupying = worker.id, worker.pid, True
            queue.remove(invitation)
        return wave

    def _free(self) -> list[Worker]:
        ready = self._roster.ready()
        if self._may_queue:
            # One that never answered an earlier round would hold up each client that it is given.
            current = self._round.by_task.keys()
            ready = [worker for worker in ready if worker.tasks.keys() <= current] or ready
        busy = {i.worker for i in self._round.invitations if i.occupying}
        return [worker for worker in ready if worker.id not in busy]

    async def _prepare(self, invitation: Invitation) -> None:
        assert invitation.worker is not None
        worker = self._roster.workers[invitation.worker]
        wanted = (invitation.client, self._carried.digest(invitation.client))
        if worker.holds == wanted:
            return
        asked = time.monotonic()
        worker.prepare(*wanted)

        def done() -> bool:
            return worker.holds == wanted or invitation.over

        if not worker.tasks and not await self._roster.until(done, _STIR_S):
            await self._roster.until(done, _PREPARE_S if worker.fetched_at > asked else 0)

    def _dispatch(self, invitation: Invitation) -> None:
        task = pb.Task(
            id=invitation.task,
            client=invitation.client,
            state_digest=self._carried.digest(invitation.client),
            note=invitation.note,
        )
        task.MergeFrom(self._template)
        self._round.dispatch(invitation, task)

    async def _prepare_and_dispatch(self, invitation: Invitation) -> None:
        await self._prepare(invitation)
        self._dispatch(invitation)
