"""Wires a server for one experiment, and sees the run through."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ....core import process
from ....core.errors import FedsiegeError, RunError, Terminated
from ....proto.address import Address
from ....server import enrolment
from ....server.control import Control
from ....server.federation import Federation, Schedule
from ....server.listener import Network, listening
from ....server.metrics import Metrics
from ....server.roster import Roster
from ....server.shared_state import ClientSetup, SharedState
from ...coalition.service import CoalitionService
from ...config.experiment import Experiment
from ...records.directory import Records
from ...records.stored import StoredRun
from ...run.briefs import Briefs
from ...run.lifecycle import carry_out, describe, starting_point, write_failure
from ...run.parts import RunParts
from ...run.referee import Referee, Watcher
from ...run.replay import Replayer
from ...run.results import Reporter, write_results

log = logging.getLogger(__name__)

T = TypeVar("T")

Launch = Callable[[RunParts, Address], int]
"""Starts local workers once the experiment has passed its checks, and says how many."""

_SPARE_BYTES = 256 << 20  # what a client may store beyond a few copies of the model


@dataclass(frozen=True)
class Hosting:
    """How a run is served, as opposed to what it computes."""

    network: Network
    watcher: Watcher = lambda row, last: None
    reporter: Reporter | None = None
    launch: Launch | None = None
    referee: Callable[[RunParts, Records, CoalitionService, Watcher], Referee] = Referee


def serve(asked: Experiment, out: Path, resume: bool, hosting: Hosting) -> StoredRun:
    hosting.network.check()
    return carry_out(
        asked,
        out,
        resume,
        lambda experiment, records: asyncio.run(_Host(experiment, records, hosting).run()),
    )


class _Host:
    def __init__(self, experiment: Experiment, records: Records, hosting: Hosting) -> None:
        self._experiment, self._records, self._hosting = experiment, records, hosting
        known = experiment.clients.population != "auto" and not hosting.launch
        token = hosting.network.security.token
        roster = Roster(records.key, experiment.processes if known else None, token)
        self._shared = SharedState(roster, Metrics(), self._event)
        self._coalition = CoalitionService(records.key)
        self._federation: Federation | None = None
        self._stopped: FedsiegeError | None = None
        self._started = False

    async def run(self) -> None:
        shared, control = self._shared, Control(self._shared)
        self._task = asyncio.current_task()
        stopped = Terminated(f"stopped by SIGTERM. Continue {self._records.path} with --resume.")
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stop, stopped)
        beside = [self._coalition.handler()]
        async with listening(self._hosting.network, shared, control, beside) as (address, metrics):
            log.info("listening on %s, with metrics at http://%s/metrics", address, metrics)
            self._records.event("listening", address=str(address), metrics=str(metrics))
            try:
                await self._federate(address)
            except asyncio.CancelledError:
                control.stand_down()  # the workers wait for a server that resumes
                if self._federation:
                    self._federation.save_last_round()
                if self._stopped:
                    raise self._stopped from None
                raise
            except Exception as error:
                await control.dismiss(str(error) or type(error).__name__)
                raise
            await control.dismiss()

    async def _federate(self, address: Address) -> None:
        shared, roster, clients = self._shared, self._shared.roster, self._experiment.clients
        if clients.population == "auto":
            size = await enrolment.close_when_settled(roster, clients.settle, clients.join_timeout)
            log.info("%d clients joined, and enrolment has closed", size)
            self._experiment = self._experiment.sized(size)
            roster.size = self._experiment.processes
        resumed = self._records.checkpoint.exists()
        parts, referee, federation = await _in_thread(self._build)
        self._federation = federation
        stored = 16 * parts.model.vector.nbytes + _SPARE_BYTES
        self._coalition.allowance = stored
        briefs = Briefs(parts, self._coalition)
        shared.supplies = ClientSetup(briefs, len(parts.shares), parts.model.layout.digest, stored)
        for worker in roster.connected():
            shared.warm_up(worker)
        if federation.round < parts.experiment.rounds:
            if self._hosting.launch:
                roster.size = self._hosting.launch(parts, address)
            shared.metrics.expected.set(roster.size or 0)
            log.info("waiting for %d client processes", roster.size)
            returning = resumed and not self._hosting.launch
            wait = enrolment.wait_for_return if returning else enrolment.wait_for_all
            await wait(roster, clients.join_timeout)
            self._started = True
            process.settle()
            self._event("resumed" if resumed else "started", workers=len(roster.ready()))
            await federation.run()

        def finish() -> None:
            predict = referee.evaluator.predictor(
                federation.vector, parts.pipeline.predictor(federation.vector)
            )
            write_results(
                parts, self._records, predict, self._coalition.recall, self._hosting.reporter
            )

        await _in_thread(finish)
        self._event("finished")

    def _build(self) -> tuple[RunParts, Referee, Federation]:
        experiment, records = self._experiment, self._records
        parts, state = starting_point(experiment, records)
        for warning in parts.warnings():
            log.warning("%s", warning)
        make_referee = Replayer if experiment.replay else self._hosting.referee
        referee = make_referee(parts, records, self._coalition, self._hosting.watcher)
        schedule = Schedule(
            seed=experiment.seed,
            rounds=experiment.rounds,
            population=experiment.population,
            per_round=experiment.clients.per_round,
            admission=experiment.admission,
            checkpoint_every=experiment.checkpoint_every,
            join_timeout=experiment.clients.join_timeout,
        )
        model = parts.model
        federation = Federation(
            schedule,
            model.layout,
            model.surrender(),
            parts.pipeline,
            self._shared,
            referee,
            records.checkpoint,
        )
        if state:
            federation.restore(state)
        referee.restore(state.get("observer", {}))
        describe(parts, records)
        return parts, referee, federation

    def _event(self, kind: str, **details: Any) -> None:
        finished = self._federation.round if self._federation else None
        try:
            self._records.event(kind, after_round=finished, **details)
        except OSError as error:
            self._stop(write_failure(error, self._records.path))
        if kind == "failed" and self._hosting.launch and not self._started:
            self._stop(RunError(f"a client could not start: {details['error']}"))
        elif kind == "failed":
            log.warning("worker %d left: %s", details["worker"], details["error"])
        elif kind in ("lost", "rejoined") and not self._stopped:
            log.warning("worker %d %s", details["worker"], "was lost" if kind == "lost" else kind)

    def _stop(self, cause: FedsiegeError) -> None:
        if self._task and not self._stopped:
            self._stopped = cause
            self._task.cancel()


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
