"""Wires a server for one experiment, and sees the run through."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ....core import process
from ....core.errors import FedsiegeError, RunError, Terminated
from ....federation.round import Round
from ....proto.address import Address
from ....server import enrolment
from ....server.control import Control
from ....server.dispatch import Dispatcher
from ....server.exchange import ATTEMPTS, Exchange
from ....server.listener import listening
from ....server.metrics import Metrics
from ....server.roster import Roster
from ....server.shared_state import ClientSetup, SharedState
from ...coalition.service import CoalitionService
from ...coalition.shelves import Shelves
from ...config.experiment import Experiment
from ...records.directory import Records
from ...records.stored import StoredRun
from ...run.briefs import ClientBriefs
from ...run.lifecycle import carry_out, write_failure
from ...run.parts import RunParts
from ...run.rounds import Phase, Run
from ..hosting import Hosting
from .asynchronous import AsynchronousHost
from .deaths import Deaths

log = logging.getLogger(__name__)

T = TypeVar("T")

_SPARE_BYTES = 256 << 20  # what a client may store beyond a few copies of the model


@dataclass(frozen=True)
class LocalWorkers:
    """Attributes:
    start: Starts them once the experiment has passed its checks, and says how many.
    sentinel: A descriptor that becomes readable if the process that keeps them going has ended.
    """

    start: Callable[[RunParts, Address], int]
    sentinel: int


def serve(
    asked: Experiment, out: Path, resume: bool, hosting: Hosting, local: LocalWorkers | None = None
) -> StoredRun:
    def engine(experiment: Experiment, records: Records) -> None:
        asyncio.run(_Host(experiment, records, hosting, local).run())

    hosting.network.check()
    return carry_out(asked, out, resume, engine)


class _Host:
    """The exchange runs on the event loop, and all else of a round on one other thread."""

    def __init__(
        self, experiment: Experiment, records: Records, hosting: Hosting, local: LocalWorkers | None
    ) -> None:
        self._experiment, self._records = experiment, records
        self._hosting, self._local = hosting, local
        known = experiment.clients.population != "auto" and not local
        token = hosting.network.security.token
        roster = Roster(records.key, experiment.processes if known else None, token)
        self._shared = SharedState(roster, Metrics(), self._event, self._fail)
        self._shelves = Shelves()
        self._coalition = CoalitionService(self._shelves, records.key)
        self._thread = ThreadPoolExecutor(1, "defense")
        self._run: Run | None = None
        self._deaths = Deaths() if local else None
        self._stopped: FedsiegeError | None = None
        self._failed = False

    async def run(self) -> None:
        shared, control, loop = self._shared, Control(self._shared), asyncio.get_running_loop()
        self._task = asyncio.current_task()
        stopped = Terminated(f"stopped by SIGTERM. Continue {self._records.path} with --resume.")
        loop.add_signal_handler(signal.SIGTERM, self._stop, stopped)
        beside = [self._coalition.handler()]
        async with listening(self._hosting.network, shared, control, beside) as (address, metrics):
            log.info("listening on %s, with metrics at http://%s/metrics", address, metrics)
            self._records.event("listening", address=str(address), metrics=str(metrics))
            try:
                await self._federate(address)
            except asyncio.CancelledError:
                control.stand_down()  # unless dismissed, the workers wait for a server that resumes
                self._save()
                if self._failed:
                    await control.dismiss(str(self._stopped))
                if self._stopped:
                    raise self._stopped from None
                raise
            except Exception as error:
                await control.dismiss(str(error) or type(error).__name__)
                if not isinstance(error, OSError):
                    self._save()
                raise
            await control.dismiss()

    async def _federate(self, address: Address) -> None:
        shared, roster, clients = self._shared, self._shared.roster, self._experiment.clients
        if clients.population == "auto":
            size = await enrolment.close_when_settled(roster, clients.settle, clients.join_timeout)
            log.info("%d clients joined, and enrolment has closed", size)
            self._experiment = self._experiment.sized(size)
            roster.size = self._experiment.processes
        resumed, hosting = self._records.checkpoint.exists(), self._hosting
        self._run = run = await _in_thread(
            lambda: Run(
                self._experiment, self._records, self._shelves, hosting.watcher, hosting.planner
            )
        )
        parts = run.parts
        self._coalition.allowance = stored = 16 * run.federation.vector.nbytes + _SPARE_BYTES
        briefs = ClientBriefs(parts, run.devices, self._coalition.credential)
        shared.carried = run.federation.carried
        shared.setup = ClientSetup(briefs, len(parts.shares), parts.model.layout.digest, stored)
        for worker in roster.connected():
            shared.warm_up(worker)
        loop = asyncio.get_running_loop()
        try:
            if not run.finished:
                if self._local:
                    loop.add_reader(self._local.sentinel, self._workers_ended)
                    roster.size = self._local.start(parts, address)
                shared.metrics.expected.set(roster.size or 0)
                log.info("waiting for %d client processes", roster.size)
                returning = resumed and not self._local
                wait = enrolment.wait_for_return if returning else enrolment.wait_for_all
                await wait(roster, clients.join_timeout)
                process.settle()
                self._event("resumed" if resumed else "started", workers=len(roster.ready()))
                await self._play(run, resumed)
        finally:
            if self._local:
                loop.remove_reader(self._local.sentinel)
        await _in_thread(lambda: run.write_results(hosting.reporter))
        self._event("finished")

    async def _play(self, run: Run, resumed: bool) -> None:
        metrics = self._shared.metrics
        metrics.round.set(run.federation.round)
        metrics.planned.set(run.parts.experiment.rounds)
        if self._experiment.asynchronous:
            await AsynchronousHost(run, self._shared, self._thread, self._deaths).play(resumed)
        while not run.finished:
            if phase := run.idle_phase():
                run.end_idle(phase, await self._exchange(run, phase))
            phase = await self._off_loop(run.round_phase)
            for _ in range(ATTEMPTS):
                if not (round := await self._exchange(run, phase)).futile:
                    break
            else:
                raise RunError(
                    f"every client was lost in {ATTEMPTS} attempts at round {phase.number}: "
                    f"{round.invitations[0].reason}"
                )
            scored = await self._off_loop(run.end_round, phase, round)
            metrics.observe(round, scored.defense_s, scored.metrics)
            del phase, round  # they hold the model that was broadcast

    async def _exchange(self, run: Run, phase: Phase) -> Round:
        shared, roster, experiment = self._shared, self._shared.roster, self._experiment
        patience, round = experiment.clients.join_timeout, run.open(phase)
        if self._local and round.terms.race:  # a process that died is being replaced
            await enrolment.wait_for_all(roster, patience)
        await enrolment.wait_for_any(roster, patience)
        exchange = await self._off_loop(Exchange, round, roster, experiment.admission.timeout)
        shared.exchanges, dedicated = [exchange], roster.size == experiment.population
        try:
            await Dispatcher(exchange, roster, shared.carried, dedicated).run(patience)
            await exchange.finish()
        finally:
            exchange.close()
            shared.exchanges = []
        if self._deaths and round.terms.race:
            self._deaths.count(round, exchange.vanished)
        return round

    def _event(self, kind: str, **details: Any) -> None:
        finished = self._run.federation.round if self._run else None
        try:
            self._records.event(kind, after_round=finished, **details)
        except OSError as error:
            self._stop(write_failure(error, self._records.path))
        if kind == "failed" and self._local:
            self._fail(RunError(f"a client could not start: {details['error']}"))
        elif kind == "failed":
            log.warning("worker %d left: %s", details["worker"], details["error"])
        elif kind in ("lost", "rejoined") and not self._stopped:
            log.warning("worker %d %s", details["worker"], "was lost" if kind == "lost" else kind)

    def _workers_ended(self) -> None:
        self._stop(
            RunError(
                "the process that starts the clients has ended: it was killed, or they keep dying. "
                "Look for a crash or a lack of memory. Then continue with --resume."
            )
        )

    def _fail(self, cause: RunError) -> None:
        self._failed = self._failed or not self._stopped
        self._stop(cause)

    def _stop(self, cause: FedsiegeError) -> None:
        if self._task and not self._stopped:
            self._stopped = cause
            self._task.cancel()

    def _save(self) -> None:
        self._thread.shutdown()
        if self._run:
            self._run.save_last_round()

    async def _off_loop(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, this does not make Ctrl-C wait for a long download."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised again by the future
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
