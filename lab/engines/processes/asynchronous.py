"""An asynchronous run on the wall clock. Each task has an exchange of its own."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Executor
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ....server.dispatch import Dispatcher
from ....server.enrolment import wait_for_any
from ....server.exchange import Exchange, encode
from ....server.shared_state import SharedState
from ...run.asynchronous.replay import ReplayedSteps
from ...run.asynchronous.scheduler import Scheduler
from ...run.asynchronous.steps import Due, Steps, Taken
from ...run.asynchronous.tasks import OpenTask, Version
from ...run.rounds import Run
from .deaths import Deaths

T = TypeVar("T")


class AsynchronousHost:
    """Tasks come and go on the event loop, while `thread` defends, evaluates and saves.

    `deaths` is given where lost processes are replaced.
    """

    def __init__(
        self, run: Run, shared: SharedState, thread: Executor, deaths: Deaths | None
    ) -> None:
        self._run, self._shared, self._thread, self._deaths = run, shared, thread, deaths
        self._experiment, self._steps = run.parts.experiment, Steps(run)
        self._encoded: WeakKeyDictionary[Version, list[bytes]] = WeakKeyDictionary()
        self._exchanges: dict[OpenTask, Exchange] = {}
        self._running: set[asyncio.Task[Any]] = set()
        self._error: BaseException | None = None
        self._woken = asyncio.Event()
        self._busy, self._zero = False, 0.0

    async def play(self, resumed: bool) -> None:
        version = await self._off_loop(self._steps.version)
        try:
            await (
                self._replay(version) if self._experiment.replay else self._race(version, resumed)
            )
        finally:
            for exchange in self._exchanges.values():
                exchange.call_off("the run has ended")
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _replay(self, first: Version) -> None:
        async def played(tasks: list[OpenTask]) -> list[OpenTask]:
            await asyncio.gather(
                *(self._spawn(self._see_through(t)) for t in map(self._admit, tasks))
            )
            return tasks

        replay = ReplayedSteps(self._run)
        version: Version | None = first
        while version:
            due = replay.due(await played(replay.tasks(await played(replay.background(version)))))
            taken = await self._off_loop(self._steps.take, due)
            await self._conclude(due, taken)
            version = taken.version

    async def _race(self, first: Version, resumed: bool) -> None:
        self._scheduler = scheduler = Scheduler(self._run, resumed)
        shelves, on_change = self._run.shelves, self._run.shelves.on_change

        def also_wake() -> None:
            on_change()
            self._woken.set()

        shelves.on_change = also_wake
        # Background work leaves a process for each place.
        spare = (self._shared.roster.size or 0) - self._experiment.at_once
        self._spare = asyncio.Semaphore(max(1, spare))
        self._zero = time.monotonic() - self._run.recorder.elapsed_s
        self._publish(first)
        while self._busy or not self._run.finished:
            self._woken.clear()
            if self._error:
                raise self._error
            if not self._busy and (due := scheduler.take(self._now())):
                self._busy = True
                self._spawn(self._step(due))
            for order in scheduler.orders(self._now()):
                self._spawn(self._fly(self._admit(scheduler.open(order, self._now()))))
            scheduler.release()
            await self._wait()

    async def _wait(self) -> None:
        """Until something happens. Nobody sits through a time in which every device is away."""
        scheduler = self._scheduler
        if (back := scheduler.buffer.next_return) is None:
            if self._busy or self._running:
                await self._woken.wait()
        elif not self._running:
            self._zero -= max(0.0, back - self._now())
        else:
            timer = asyncio.get_running_loop().call_later(back - self._now(), self._woken.set)
            await self._woken.wait()
            timer.cancel()

    async def _step(self, due: Due) -> None:
        taken = await self._off_loop(self._steps.take, due)
        if taken.version:
            self._publish(taken.version)
        await self._conclude(due, taken)
        self._busy = False

    async def _conclude(self, due: Due, taken: Taken) -> None:
        scored = await self._off_loop(self._steps.conclude, taken)
        self._shared.metrics.observe(due.batch, scored.defense_s, scored.metrics)

    def _publish(self, version: Version) -> None:
        for task in self._scheduler.publish(version, self._now()):
            self._exchanges[task].call_off(self._scheduler.buffer.stale_reason)
        self._woken.set()

    async def _fly(self, task: OpenTask) -> None:
        if task.order.idle:
            async with self._spare:
                await self._see_through(task)
        else:
            await self._see_through(task)
        self._scheduler.ended(task, self._now())

    def _admit(self, task: OpenTask) -> OpenTask:
        version, timeout = task.order.version, self._experiment.admission.timeout
        if version not in self._encoded:
            self._encoded[version] = encode(version.broadcast)
        roster, encoded = self._shared.roster, self._encoded[version]
        self._exchanges[task] = Exchange(task.round, roster, timeout, encoded)
        return task

    async def _see_through(self, task: OpenTask) -> None:
        shared, roster, exchange = self._shared, self._shared.roster, self._exchanges[task]
        patience = self._experiment.clients.join_timeout
        dedicated = roster.size == self._experiment.population
        dispatcher = Dispatcher(exchange, roster, task.carried, dedicated)
        key = (task.order.client, task.round.number, task.order.idle)
        self._run.shelves.apart[key] = task.shelves
        shared.exchanges.append(exchange)
        try:
            await wait_for_any(roster, patience)
            await dispatcher.wait_for_worker(patience, replaced=self._deaths is not None)
            await dispatcher.run(patience)
            await exchange.finish()
        finally:
            exchange.close()
            shared.exchanges.remove(exchange)
            del self._run.shelves.apart[key], self._exchanges[task]
        if self._deaths and task.round.terms.race:
            self._deaths.count(task.round, exchange.vanished)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> Awaitable[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            self._error = self._error or (None if task.cancelled() else task.exception())
            self._woken.set()

        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(done)
        return task

    def _now(self) -> float:
        return time.monotonic() - self._zero

    async def _off_loop(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
