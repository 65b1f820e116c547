"""Sees a run through in this process, and measures the costs that a timed one needs."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ....core import process
from ....core.errors import InputError, Terminated, blamed_on
from ....core.seeds import numpy_generator
from ....federation.participant import ClientData
from ....federation.round import Round
from ...coalition.shelves import Shelves
from ...config.experiment import Experiment
from ...records.directory import Records
from ...records.stored import StoredRun
from ...run.lifecycle import carry_out
from ...run.planner import Invited
from ...run.rounds import Phase, Run
from ..hosting import Hosting
from .clients import Clients
from .costs import Costs, Side
from .memory import check_attackers, check_states
from .simulation import Simulation
from .stopwatch import ModelledStopwatch, Stopwatch

_PASSES, _ENOUGH_S = 5, 2.0  # a measurement ends at either
_MOST_ATTACKERS = 10_000


def simulate(asked: Experiment, out: Path, resume: bool, hosting: Hosting) -> StoredRun:
    if asked.clients.population == "auto":
        raise InputError("nobody joins a simulated run. Give clients.population a number.")
    return carry_out(asked, out, resume, lambda run, records: _Engine(run, records, hosting).run())


class _Engine:
    def __init__(self, experiment: Experiment, records: Records, hosting: Hosting) -> None:
        self._experiment, self._records, self._hosting = experiment, records, hosting
        self._shelves = Shelves()
        self._threads = ThreadPoolExecutor(_MOST_ATTACKERS, "attacker")
        self._measuring = False

    def run(self) -> None:
        records, hosting = self._records, self._hosting
        with _stopped_by_sigterm(records.path):
            resumed = records.checkpoint.exists()
            self._run = run = Run(
                self._experiment, records, self._shelves, hosting.watcher, hosting.planner
            )
            check_attackers(run.parts)
            with blamed_on("setting up the clients"):
                self._clients = Clients(run)
            self._costs = Costs(run.parts, records) if self._clients.timed else None
            records.event("resumed" if resumed else "started", after_round=run.federation.round)
            process.settle()
            first = run.federation.round + 1
            try:
                while not run.finished:
                    if phase := run.idle_phase():
                        run.end_idle(phase, self._play(phase))
                    phase = run.round_phase()
                    round = self._play(phase)
                    if phase.number == first and not resumed:
                        check_states(run.parts, round)
                    run.end_round(phase, round)
            except BaseException as error:
                if not isinstance(error, OSError):
                    run.save_last_round()
                raise
            finally:
                self._threads.shutdown(wait=False)
            run.write_results(hosting.reporter)
            records.event("finished", after_round=run.federation.round)

    def _play(self, phase: Phase) -> Round:
        """An attempt that met work of unknown cost is thrown away, and becomes a measurement."""
        while True:
            round, simulation = self._attempt(phase)
            if not (self._costs and self._costs.incomplete):
                break
            self._measure(phase, self._costs)
        if self._costs:
            self._costs.forget_passes()
        self._clients.fetched |= simulation.fetched
        return round

    def _measure(self, phase: Phase, costs: Costs) -> None:
        self._measuring, began = True, time.process_time()
        # Honest work beside it shows how fast the machine is at this moment.
        honest = Phase(phase.number, Invited(phase.invited.clients[:4], (), ()), phase.broadcast)
        for _ in range(_PASSES):
            costs.next_pass()
            self._attempt(phase)
            self._attempt(honest)
            if time.process_time() > began + _ENOUGH_S:
                break
        costs.settle()
        costs.forget_passes()
        self._measuring = False

    def _attempt(self, phase: Phase) -> tuple[Round, Simulation]:
        round, carried = self._run.open(phase), self._run.federation.carried
        simulation = Simulation(
            round, self._clients, carried, self._shelves, self._stopwatch, self._threads
        )
        with _one_thread():
            simulation.play()
        return round, simulation

    def _stopwatch(self, round: Round, client: ClientData, attacks: bool) -> Stopwatch:
        if self._costs is None:
            return Stopwatch()
        draw = numpy_generator(client.seed, "luck", round.number, int(round.terms.idle))
        luck = math.exp(self._costs.spread * draw.standard_normal())
        sleeps = client.device is not None and client.device.slowdown > 1 and not round.terms.idle
        side: Side = "attack" if attacks else "honest"
        return ModelledStopwatch(self._costs, side, luck, cold=self._measuring and sleeps)


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a worker process, since the number of threads changes the last bits."""
    before = torch.get_num_threads()
    if before > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            torch.set_num_threads(before)


@contextmanager
def _stopped_by_sigterm(out: Path) -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        raise Terminated(f"stopped by SIGTERM. Continue {out} with --resume.")

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
