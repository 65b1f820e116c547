"""Which worker acts as which client, and when it is told to start."""

import asyncio
import time

from ..federation.carried import CarriedStates
from .enrolment import wait_for_any
from .exchange import Delivery, Exchange
from .roster import Roster, Worker

_STIR_S = 2.0  # a worker that has not begun to fetch by then is not waited for
_PREPARE_S = 120.0


class Dispatcher:
    """With a worker for each client, client i is worker i, and a spare stands in if that is gone.

    With fewer, any worker takes any client. In a race, clients left over have lost it. Otherwise
    they wait for any worker to come free.
    """

    def __init__(
        self, exchange: Exchange, roster: Roster, carried: CarriedStates, dedicated: bool
    ) -> None:
        self._exchange, self._roster, self._carried = exchange, roster, carried
        self._dedicated, self._race = dedicated, exchange.round.terms.race

    async def run(self, join_timeout: float) -> None:
        """Returns once no task is left to send, which outside a race is when the round ends."""
        exchange, roster = self._exchange, self._roster
        # The first wave is prepared in full before any of it starts.
        assigned = {delivery.invitation: delivery for delivery in self._assign()}
        await asyncio.gather(*map(self._prepare, assigned.values()))
        for invitation in exchange.round.order:
            if invitation in assigned:
                self._send(assigned[invitation])
                await asyncio.sleep(0)  # let it leave, or the next would be charged for its sending
        if self._race:
            for client in list(exchange.queue):
                exchange.drop(client, "lost", "no process was connected to act as it")
            return
        sending: list[asyncio.Task[None]] = []
        try:
            while not exchange.ended:
                if exchange.queue:
                    await wait_for_any(roster, join_timeout)
                    sending += [
                        asyncio.create_task(self._prepare_and_send(delivery))
                        for delivery in self._assign()
                    ]
                if not exchange.ended:
                    await roster.changed()
        finally:
            for task in sending:
                task.cancel()

    async def wait_for_worker(self, patience: float, replaced: bool) -> None:
        """For a round of one, among others: until `run` would find it a worker with nothing to do.

        A client's own worker that has gone is waited for only if it is being `replaced`.
        """
        roster, client = self._roster, self._exchange.round.order[0].client

        def settled() -> bool:
            if self._exchange.ended:
                return True
            if not (self._dedicated and self._race):
                return any(not (worker.busy or worker.tasks) for worker in roster.ready())
            own = roster.workers.get(client)
            return not own.busy if own and own.ready else not replaced

        await roster.until(settled, patience)

    def _assign(self) -> list[Delivery]:
        """Give workers to as many of the queue as possible."""
        exchange, queue = self._exchange, self._exchange.queue
        ready = self._usable()
        wave, others = [], []
        for worker in (worker for worker in ready if not worker.busy):
            home = self._home(worker)
            if home in queue and home not in exchange.tried:
                wave.append(exchange.assign(home, worker))
            elif not (self._race and self._dedicated and worker.id < (self._roster.size or 0)):
                others.append(worker)
        # Last come the best: those with no task open, and of them the spares.
        others.sort(key=lambda worker: (not worker.tasks, self._dedicated and worker.id))
        for client in [client for client in exchange.tried if client in queue]:
            # Best one that has answered before, so that a caller who keeps vanishing gets no say.
            untried = [worker for worker in ready if worker.id not in exchange.tried[client]]
            fit = [worker for worker in untried if worker.has_answered] or untried or ready
            if best := next((worker for worker in reversed(others) if worker in fit), None):
                others.remove(best)
                wave.append(exchange.assign(client, best))
        while others and (first := next((c for c in queue if c not in exchange.tried), -1)) >= 0:
            wave.append(exchange.assign(first, others.pop()))
        return wave

    def _home(self, worker: Worker) -> int:
        """The client that it is best placed to act as, or -1."""
        if self._dedicated:
            return worker.id
        return worker.holds[0] if worker.holds and not worker.tasks else -1

    def _usable(self) -> list[Worker]:
        """Outside a race, one that has stopped answering would hold up each client it is given."""
        ready = self._roster.ready()
        return ready if self._race else [worker for worker in ready if not worker.stalled] or ready

    async def _prepare(self, delivery: Delivery) -> None:
        worker, client = delivery.worker, delivery.invitation.client
        wanted = (client, self._carried.digest(client))
        if worker.holds == wanted or delivery.over:
            return
        asked = time.monotonic()
        worker.prepare(*wanted)

        def done() -> bool:
            return worker.holds == wanted or delivery.over

        if not worker.tasks and not await self._roster.until(done, _STIR_S):
            await self._roster.until(done, _PREPARE_S if worker.fetched_at > asked else 0)

    def _send(self, delivery: Delivery) -> None:
        self._exchange.send(delivery, self._carried.digest(delivery.invitation.client))

    async def _prepare_and_send(self, delivery: Delivery) -> None:
        await self._prepare(delivery)
        self._send(delivery)
