"""Sees a run through in this process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ....core import process
from ....core.errors import InputError, Terminated
from ....federation.round import Round
from ...coalition.shelves import Shelves
from ...config.experiment import Experiment
from ...records.directory import Records
from ...records.stored import StoredRun
from ...run.lifecycle import carry_out
from ...run.planner import Invited
from ...run.rounds import Phase, Run
from ..hosting import Hosting
from .asynchronous import play_steps
from .memory import check_attackers, check_states
from .simulation import Simulation
from .simulator import HONEST_BESIDE, Simulator, one_thread


def simulate(asked: Experiment, out: Path, resume: bool, hosting: Hosting) -> StoredRun:
    if asked.clients.population == "auto":
        raise InputError("nobody joins a simulated run. Give clients.population a number.")
    return carry_out(asked, out, resume, lambda run, records: _Engine(run, records, hosting).run())


class _Engine:
    def __init__(self, experiment: Experiment, records: Records, hosting: Hosting) -> None:
        self._experiment, self._records, self._hosting = experiment, records, hosting

    def run(self) -> None:
        records, hosting = self._records, self._hosting
        with _stopped_by_sigterm(records.path):
            resumed = records.checkpoint.exists()
            self._run = run = Run(
                self._experiment, records, Shelves(), hosting.watcher, hosting.planner
            )
            check_attackers(run.parts)
            self._simulator = simulator = Simulator(run, records)
            records.event("resumed" if resumed else "started", after_round=run.federation.round)
            process.settle()
            try:
                if self._experiment.asynchronous:
                    play_steps(run, simulator, resumed)
                else:
                    self._play_rounds(resumed)
            except BaseException as error:
                if not isinstance(error, OSError):
                    run.save_last_round()
                raise
            finally:
                simulator.close()
            run.write_results(hosting.reporter)
            records.event("finished", after_round=run.federation.round)

    def _play_rounds(self, resumed: bool) -> None:
        run, first = self._run, self._run.federation.round + 1
        while not run.finished:
            if phase := run.idle_phase():
                run.end_idle(phase, self._play(phase))
            phase = run.round_phase()
            round = self._play(phase)
            if phase.number == first and not resumed:
                check_states(run.parts, round)
            run.end_round(phase, round)

    def _play(self, phase: Phase) -> Round:
        """An attempt that met work of unknown cost is thrown away, and becomes a measurement."""
        simulator = self._simulator
        while True:
            simulator.forget_attempts()
            round, simulation = self._attempt(phase)
            if not simulator.met_unknown_costs:
                break
            simulator.measure(partial(self._rehearse, phase))
        simulator.clients.fetched |= simulation.fetched
        return round

    def _rehearse(self, phase: Phase) -> None:
        honest = Invited(phase.invited.clients[:HONEST_BESIDE], (), ())
        self._attempt(phase)
        self._attempt(Phase(phase.number, honest, phase.broadcast))

    def _attempt(self, phase: Phase) -> tuple[Round, Simulation]:
        run, round = self._run, self._run.open(phase)
        simulation = self._simulator.simulation(round, run.federation.carried, run.shelves)
        with one_thread():
            simulation.play()
        return round, simulation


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
