"""Wires a server for one experiment, and sees the run through."""

import asyncio
import errno
import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..core import plugins, process
from ..core.errors import FedsiegeError, InputError, RunError
from ..core.packing import State
from ..proto.address import Address
from ..server import enrolment
from ..server.control import Control
from ..server.federation import Federation, Schedule
from ..server.hub import Hub, Supplies
from ..server.listener import Network, listening
from ..server.metrics import Metrics
from ..server.roster import Roster
from . import warm_start
from .bench import Bench, assemble
from .briefs import Briefs
from .coalition.service import CoalitionService
from .devices import find_devices
from .experiment import Experiment
from .records import Records
from .referee import Referee, Watcher
from .replay import Replayer
from .results import write_results
from .resuming import take_up
from .stored import StoredRun

log = logging.getLogger(__name__)

T = TypeVar("T")

Launch = Callable[[Bench, Address], int]
"""Starts local workers once the experiment has passed its checks, and says how many."""

_SPARE_BYTES = 256 << 20  # what a client may store beyond a few copies of the model


class Terminated(FedsiegeError):
    exit_status = 128 + signal.SIGTERM


@dataclass(frozen=True)
class Hosting:
    """How a run is served, as opposed to what it computes."""

    network: Network
    watcher: Watcher = lambda row, last: None
    launch: Launch | None = None
    referee: Callable[[Bench, Records, CoalitionService, Watcher], Referee] = Referee


def serve(asked: Experiment, out: Path, resume: bool, hosting: Hosting) -> StoredRun:
    hosting.network.check()
    find_devices(asked.device, "device")
    records = Records(out)
    try:
        experiment = take_up(records, asked, resume)
        if StoredRun(out).summary.get("rounds") == experiment.rounds:
            log.info("the run in %s has finished already", out)
        else:
            asyncio.run(_Host(experiment, records, hosting).run())
    except Terminated:
        raise
    except BaseException as error:
        records.discard_if_unused()
        if isinstance(error, OSError):
            raise _explain(error, out) from None
        raise
    finally:
        records.close()
    return StoredRun(out)


def _explain(error: OSError, out: Path) -> RunError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return RunError(
        f"cannot write {error.filename or out}: {error.strerror}. The last checkpoint is whole. "
        f"{'Free some space' if full else 'Put that right'}, then continue with --resume."
    )


class _Host:
    def __init__(self, experiment: Experiment, records: Records, hosting: Hosting) -> None:
        self._experiment, self._records, self._hosting = experiment, records, hosting
        known = experiment.clients.population != "auto" and not hosting.launch
        token = hosting.network.security.token
        roster = Roster(records.key, experiment.processes if known else None, token)
        self._hub = Hub(roster, Metrics(), self._event)
        self._coalition = CoalitionService(records.key)
        self._federation: Federation | None = None
        self._stopped: FedsiegeError | None = None
        self._started = False

    async def run(self) -> None:
        hub, control = self._hub, Control(self._hub)
        self._task = asyncio.current_task()
        stopped = Terminated(f"stopped by SIGTERM. Continue {self._records.path} with --resume.")
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stop, stopped)
        beside = [self._coalition.handler()]
        async with listening(self._hosting.network, hub, control, beside) as (address, metrics):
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
        hub, roster, clients = self._hub, self._hub.roster, self._experiment.clients
        if clients.population == "auto":
            size = await enrolment.close_when_settled(roster, clients.settle, clients.join_timeout)
            log.info("%d clients joined, and enrolment has closed", size)
            self._experiment = self._experiment.sized(size)
            roster.size = self._experiment.processes
        resumed = self._records.checkpoint.exists()
        bench, referee, federation = await _in_thread(self._build)
        self._federation = federation
        stored = 16 * bench.model.vector.nbytes + _SPARE_BYTES
        self._coalition.allowance = stored
        briefs = Briefs(bench, self._coalition)
        hub.supplies = Supplies(briefs, len(bench.shares), bench.model.layout.digest, stored)
        for worker in roster.connected():
            hub.warm_up(worker)
        if federation.round < bench.experiment.rounds:
            if self._hosting.launch:
                roster.size = self._hosting.launch(bench, address)
            hub.metrics.expected.set(roster.size or 0)
            log.info("waiting for %d client processes", roster.size)
            returning = resumed and not self._hosting.launch
            wait = enrolment.wait_for_return if returning else enrolment.wait_for_all
            await wait(roster, clients.join_timeout)
            self._started = True
            process.settle()
            self._event("resumed" if resumed else "started", workers=len(roster.ready()))
            await federation.run()

        def finish() -> None:
            predict = referee.predictor(
                federation.vector, bench.engine.predictor(federation.vector)
            )
            write_results(bench, self._records, predict, self._coalition.recall)

        await _in_thread(finish)
        self._event("finished")

    def _build(self) -> tuple[Bench, Referee, Federation]:
        experiment, records = self._experiment, self._records
        bench, state = self._starting_point()
        for warning in bench.warnings():
            log.warning("%s", warning)
        make_referee = Replayer if experiment.replay else self._hosting.referee
        referee = make_referee(bench, records, self._coalition, self._hosting.watcher)
        schedule = Schedule(
            seed=experiment.seed,
            rounds=experiment.rounds,
            population=experiment.population,
            per_round=experiment.clients.per_round,
            admission=experiment.admission,
            checkpoint_every=experiment.checkpoint_every,
            join_timeout=experiment.clients.join_timeout,
        )
        model, device = bench.model, bench.model.device
        federation = Federation(
            schedule,
            model.layout,
            model.surrender(),
            bench.engine,
            self._hub,
            referee,
            records.checkpoint,
        )
        if state:
            federation.restore(state)
        referee.restore(state.get("observer", {}))
        records.describe(
            experiment,
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            parameters=model.layout.trainable,
            samples=[len(share) for share in bench.shares],
            attackers=bench.attackers,
            oracles=bench.oracles,
            uses_trigger=bench.attack.trigger is not None,
            knowledge=bench.attack.knowledge,
            warnings=bench.warnings(),
            **plugins.record(experiment),
        )
        return bench, referee, federation

    def _starting_point(self) -> tuple[Bench, State]:
        """The experiment's parts, and the checkpointed or inherited state to go on from."""
        experiment, records = self._experiment, self._records
        if records.checkpoint.exists():
            methods = records.manifest.get("plugin_methods", {})
            plugins.require(methods, experiment, holder="the stored run")
            bench = assemble(experiment, records.manifest["data_seed"])
            if bench.data_digest() != records.manifest["data_digest"]:
                raise InputError(
                    f"cannot resume {records.path}: the data is not what the run began with. "
                    "Point task.path at the original, or start a new run."
                )
            return bench, records.checkpoint.load()
        earlier = warm_start.predecessor(experiment)
        data_seed = earlier.manifest["data_seed"] if earlier else experiment.seed
        bench = assemble(experiment, data_seed)
        records.manifest |= {"data_seed": data_seed, "data_digest": bench.data_digest()}
        if earlier:
            records.manifest["init_digest"] = earlier.digest()
        elif experiment.init:
            warm_start.load_weights(Path(experiment.init), bench.model)
        return bench, warm_start.inherit(earlier, bench) if earlier else {}

    def _event(self, kind: str, **details: Any) -> None:
        finished = self._federation.round if self._federation else None
        try:
            self._records.event(kind, after_round=finished, **details)
        except OSError as error:
            self._stop(_explain(error, self._records.path))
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
