"""An asynchronous run on the virtual clock, on which a step takes no time.

Each task is a simulation of its own, which runs ahead until it ends or waits for the server.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...run.asynchronous.replay import ReplayedSteps
from ...run.asynchronous.scheduler import Scheduler
from ...run.asynchronous.steps import Due, Steps
from ...run.asynchronous.tasks import OpenTask, Order, Version
from ...run.rounds import Run
from .events import Events
from .simulation import Simulation
from .simulator import HONEST_BESIDE, Simulator, one_thread


def play_steps(run: Run, simulator: Simulator, resumed: bool) -> None:
    if run.parts.experiment.replay:
        _take_steps(run, partial(_replay_step, ReplayedSteps(run), simulator))
        return
    race = _Race(run, simulator, resumed)
    try:
        _take_steps(run, race.next_step)
        race.call_all_off()
    finally:
        race.abandon()


def _take_steps(run: Run, next_step: Callable[[Version], Due]) -> None:
    steps = Steps(run)
    version = None if run.finished else steps.version()
    while version:
        with one_thread():
            due = next_step(version)
        steps.conclude(taken := steps.take(due))
        version = taken.version


def _replay_step(replay: ReplayedSteps, simulator: Simulator, version: Version) -> Due:
    def played(tasks: list[OpenTask]) -> list[OpenTask]:
        for task in tasks:
            _simulation(simulator, task).play()
        return tasks

    return replay.due(played(replay.tasks(played(replay.background(version)))))


def _simulation(simulator: Simulator, task: OpenTask) -> Simulation:
    return simulator.simulation(task.round, task.carried, task.shelves)


@dataclass
class _Flight:
    """Attributes:
    sent: When its own clock began, on the run's.
    booked: Counts its places in the queue of events. Only the last is kept.
    """

    simulation: Simulation
    sent: float
    booked: int = 0


class _Race:
    def __init__(self, run: Run, simulator: Simulator, resumed: bool) -> None:
        self._scheduler, self._simulator = Scheduler(run, resumed), simulator
        self._population = run.parts.experiment.population
        self._events = Events()
        self._events.now = run.recorder.elapsed_s
        self._flights: dict[OpenTask, _Flight] = {}

    def next_step(self, version: Version) -> Due:
        scheduler, events = self._scheduler, self._events
        for task in scheduler.publish(version, events.now):
            task.round.call_off(scheduler.buffer.stale_reason, self._own_time(task))
            self._react(task)
        while (due := scheduler.take(events.now)) is None:
            for order in (orders := scheduler.orders(events.now)):
                self._start(order)
            for task in (released := scheduler.release()):
                self._react(task)
            if orders or released:
                continue
            if (back := scheduler.buffer.next_return) is not None and back < events.next_time:
                events.now = max(events.now, back)
            elif events.next_time < math.inf:
                events.run_next()
        return due

    def call_all_off(self) -> None:
        for task, flight in self._flights.items():
            task.round.call_off("the run has ended", self._own_time(task))
            flight.simulation.react(self._own_time(task))

    def abandon(self) -> None:
        for flight in self._flights.values():
            flight.simulation.abandon()

    def _start(self, order: Order) -> None:
        """An attempt that met work of unknown cost is thrown away, and becomes a measurement."""
        scheduler, simulator, now = self._scheduler, self._simulator, self._events.now
        while True:
            simulator.forget_attempts()
            task = scheduler.open(order, now)
            simulation = _simulation(simulator, task)
            self._flights[task] = _Flight(simulation, now)
            simulation.begin()
            # Background work is computed at once, and charged for afterwards.
            while not task.round.ended and (
                order.idle or (order.note and not simulation.next_time)
            ):
                simulation.advance()
            if not simulator.met_unknown_costs:
                break
            task.round.call_off("its cost is to be measured", 0.0)
            self._flights.pop(task).simulation.react(0.0)
            simulator.measure(partial(self._rehearse, order))
        self._book(task)

    def _rehearse(self, order: Order) -> None:
        honest = range(min(HONEST_BESIDE, self._population))
        for one in (order, *(Order(client, order.version) for client in honest)):
            _simulation(self._simulator, self._scheduler.open_apart(one)).play()

    def _book(self, task: OpenTask) -> None:
        flight = self._flights[task]
        flight.booked += 1
        if task.round.ended:
            self._simulator.clients.fetched |= self._flights.pop(task).simulation.fetched
            self._scheduler.ended(task, self._events.now)
        else:
            time = flight.sent + flight.simulation.next_time
            self._events.at(time, partial(self._advance, task, flight.booked))

    def _advance(self, task: OpenTask, booked: int) -> None:
        if (flight := self._flights.get(task)) and flight.booked == booked:
            flight.simulation.advance()
            self._book(task)

    def _react(self, task: OpenTask) -> None:
        self._flights[task].simulation.react(self._own_time(task))
        self._book(task)

    def _own_time(self, task: OpenTask) -> float:
        return self._events.now - self._flights[task].sent
