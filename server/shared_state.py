"""What the round loop and the gRPC handlers share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..federation.carried import CarriedStates
from ..federation.invitation import Invitation
from .metrics import Metrics
from .observer import Briefs
from .roster import Roster, Worker
from .round import Round


@dataclass(frozen=True)
class ClientSetup:
    """What workers are given and held to. It exists once the federation's size is known."""

    briefs: Briefs
    population: int
    layout_digest: str
    state_bytes: int


@dataclass
class SharedState:
    roster: Roster
    metrics: Metrics
    event: Callable[..., None]
    carried: CarriedStates = field(default_factory=CarriedStates)
    supplies: ClientSetup | None = None
    round: Round | None = None

    def invitation(self, worker: Worker, task: int) -> Invitation | None:
        """The current round's invitation behind a task, if that task is this worker's."""
        if self.round is None or task not in worker.tasks:
            return None
        return self.round.by_task.get(task)

    def warm_up(self, worker: Worker) -> None:
        """Have a new worker prepare for its own client, which makes it ready."""
        if self.supplies is not None:
            client = worker.id % self.supplies.population
            worker.prepare(client, self.carried.digest(client))
