"""How a run is carried out, as opposed to what it computes."""

from dataclasses import dataclass, field

from ...server.listener import Network
from ..run.planner import Planner
from ..run.recorder import Watcher
from ..run.results import Reporter


@dataclass(frozen=True)
class Hosting:
    """Attributes:
    network: Only real processes use it.
    planner: Invites clients in place of the experiment's own schedule.
    """

    network: Network = field(default_factory=Network)
    watcher: Watcher = lambda row, last: None
    reporter: Reporter | None = None
    planner: Planner | None = None
