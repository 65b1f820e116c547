"""What an engine and the gRPC handlers share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from ..core.errors import RunError
from ..federation.carried import CarriedStates
from ..federation.invitation import Claims
from .exchange import Delivery, Exchange
from .metrics import Metrics
from .roster import Roster, Worker


class Briefs(Protocol):
    """What clients are sent before they work. To the server it is opaque bytes."""

    def setup(self) -> bytes: ...

    def base(self) -> bytes:
        """A pretrained model's files. Empty if the run has none."""

    def brief(self, client: int) -> bytes: ...

    def shard(self, client: int) -> bytes: ...

    def limits(self, client: int) -> Claims:
        """The most that the client's update may claim."""


@dataclass(frozen=True)
class ClientSetup:
    """What workers are given and held to. It exists once the federation's size is known."""

    briefs: Briefs
    population: int
    layout_digest: str
    state_bytes: int


@dataclass
class SharedState:
    """Attributes:
    event: Records something that happened to a worker.
    fail: Ends the run, for a fault in a client's code.
        exchanges: The round that is open, or one for each asynchronous task.
    """

    roster: Roster
    metrics: Metrics
    event: Callable[..., None]
    fail: Callable[[RunError], None]
    carried: CarriedStates = field(default_factory=CarriedStates)
    setup: ClientSetup | None = None
    exchanges: list[Exchange] = field(default_factory=list)

    def exchange(self, worker: Worker, task: int) -> Exchange | None:
        """The open exchange behind a task, if that task is this worker's."""
        if task not in worker.tasks:
            return None
        return next((exchange for exchange in self.exchanges if task in exchange.by_task), None)

    def delivery(self, worker: Worker, task: int) -> Delivery | None:
        exchange = self.exchange(worker, task)
        return exchange.by_task[task] if exchange else None

    def warm_up(self, worker: Worker) -> None:
        """Have a new worker prepare for its own client, which makes it ready."""
        if self.setup is not None:
            client = worker.id % self.setup.population
            worker.prepare(client, self.carried.digest(client))
