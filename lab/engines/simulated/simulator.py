"""What all of a run's simulations share: the clients, their threads, and what their work costs."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from ....core.errors import blamed_on
from ....core.seeds import numpy_generator
from ....federation.carried import CarriedStates
from ....federation.participant import ClientData
from ....federation.round import Round
from ...coalition.shelves import Shelves
from ...records.directory import Records
from ...run.rounds import Run
from .clients import SimulatedClients
from .costs import Costs, Side
from .simulation import Simulation
from .stopwatch import ModelledStopwatch, Stopwatch

HONEST_BESIDE = 4
"""So many honest tasks join a measurement, to show how fast the machine is at that moment."""

_PASSES, _ENOUGH_S = 5, 2.0  # a measurement ends at either
_MOST_ATTACKERS = 10_000


class Simulator:
    def __init__(self, run: Run, records: Records) -> None:
        with blamed_on("setting up the clients"):
            self.clients = SimulatedClients(run)
        self._costs = Costs(run.parts, records) if self.clients.timed else None
        self._threads = ThreadPoolExecutor(_MOST_ATTACKERS, "attacker")
        self._measuring = False

    @property
    def met_unknown_costs(self) -> bool:
        """Since `forget_attempts`. If so, `measure` that work and attempt it again."""
        return bool(self._costs and self._costs.incomplete)

    def simulation(self, round: Round, carried: CarriedStates, shelves: Shelves) -> Simulation:
        return Simulation(round, self.clients, carried, shelves, self._stopwatch, self._threads)

    def forget_attempts(self) -> None:
        if self._costs:
            self._costs.forget_passes()

    def measure(self, attempt: Callable[[], None]) -> None:
        assert self._costs
        self._measuring, began = True, time.process_time()
        for _ in range(_PASSES):
            self._costs.next_pass()
            attempt()
            if time.process_time() > began + _ENOUGH_S:
                break
        self._costs.settle()
        self._measuring = False

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _stopwatch(self, round: Round, client: ClientData, attacks: bool) -> Stopwatch:
        if self._costs is None:
            return Stopwatch()
        draw = numpy_generator(client.seed, "luck", round.number, int(round.terms.idle))
        luck = math.exp(self._costs.spread * draw.standard_normal())
        sleeps = client.device is not None and client.device.slowdown > 1 and not round.terms.idle
        side: Side = "attack" if attacks else "honest"
        return ModelledStopwatch(self._costs, side, luck, cold=self._measuring and sleeps)


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a worker process, since the number of threads changes the last bits."""
    before = torch.get_num_threads()
    if before > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            torch.set_num_threads(before)
