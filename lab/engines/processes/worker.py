"""Wires a worker. It imports no server or report code, and torch only once it has enrolled."""

import importlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

from ....client.behaviour import Behaviour
from ....client.link import Contact
from ....client.pool import DEFAULT_START, StartMethod, run_pool
from ....client.session import Session
from ....core.errors import FedsiegeError, InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerProcess:
    """A `quiet` one leaves it to the server, which shares its terminal, to say what went wrong."""

    contact: Contact
    data: Path | None = None
    device: str | None = None
    quiet: bool = False

    def serve(self, processes: int = 1) -> int:
        """Take part until the run ends, and return an exit status."""
        security = self.contact.security
        security.ssl_context()
        if security.tls_cert and not security.tls_ca:
            raise InputError("--tls-cert needs --tls-ca too, to check the server's certificate.")
        if self.data and not self.data.exists():
            raise InputError(
                f"--data: {self.data} does not exist. Give an exported shard or folder."
            )
        if processes > 1:
            return self.serve_pool(processes, DEFAULT_START)
        Session(self.contact, self._behaviour).run()
        return 0

    def serve_pool(self, processes: int, method: StartMethod) -> int:
        """Worker N of P processes stands for the ids N * P and up."""
        if method == "fork":
            preload()
        first = None if self.contact.worker is None else self.contact.worker * processes
        contacts = [
            replace(
                self.contact,
                worker=None if first is None else first + index,
                name=f"{self.contact.name}/{index}",
            )
            for index in range(processes)
        ]
        return run_pool([replace(self, contact=c)._in_pool for c in contacts], method)

    def _in_pool(self) -> int:
        if self.quiet:
            logging.getLogger("fedsiege").setLevel(logging.ERROR)
        try:
            return self.serve()
        except FedsiegeError as error:
            log.log(logging.INFO if self.quiet else logging.ERROR, "%s", error)
            return error.exit_status

    def _behaviour(self, worker: int) -> Behaviour:
        from .behaviour import WorkerBehaviour

        return WorkerBehaviour(worker, self.data, self.device)


def preload() -> None:
    """Import what every worker needs, so that forked ones share it."""
    importlib.import_module(".behaviour", __package__)
