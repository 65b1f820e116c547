"""Every client's side of the run, built as a worker process builds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from ....core.devices import find_devices
from ....core.packing import pack, unpack
from ....federation.participant import Attacker, ClientData
from ...coalition.orders import attack_from
from ...run.briefs import ClientBriefs
from ...run.client_parts import build_participant
from ...run.rounds import Run


class SimulatedClients:
    """Attributes:
    timed: Whether the clock decides which updates count.
    fetched: The digests of the coalition's lasting state that each attacker holds.
    """

    def __init__(self, run: Run) -> None:
        experiment = run.parts.experiment
        self.timed = experiment.timed and not experiment.replay
        self.briefs = ClientBriefs(run.parts, run.devices)
        self.device = find_devices(experiment.clients.device[0], "clients.device")[0]
        self.participant = build_participant(unpack(self.briefs.setup()), self.device)
        self.fetched: dict[int, dict[str, str]] = {}
        self._attacks: list[Attacker] = []

    def data(self, client: int) -> ClientData:
        data = self.briefs.client(client)
        return (
            data if self.device.type == "cpu" else replace(data, shard=data.shard.to(self.device))
        )

    @contextmanager
    def attack(self) -> Iterator[Attacker]:
        """One that no other attacker is in the middle of, as if each had a process."""
        task = self.participant.task
        attack = self._attacks.pop() if self._attacks else attack_from(unpack(self._orders), task)
        try:
            yield attack
        finally:
            self._attacks.append(attack)

    @cached_property
    def _orders(self) -> bytes:
        return pack(self.briefs.orders())
