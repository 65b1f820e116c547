"""`fedsiege run`: this process is the server, and a child of it is the parent of the workers."""

import multiprocessing
import os
import secrets
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ....client.link import Contact
from ....client.pool import DEFAULT_START
from ....core.errors import InputError
from ....proto.address import Address
from ....proto.security import TOKEN_VARIABLE
from ...config.experiment import Experiment
from ...records.stored import StoredRun
from ...run.parts import RunParts
from ..hosting import Hosting
from .pool_size import local_processes
from .serving import LocalWorkers, serve
from .worker import WorkerProcess, preload


def run_locally(
    experiment: Experiment,
    out: Path,
    resume: bool,
    hosting: Hosting,
    after_fork: Callable[[], None],
) -> StoredRun:
    """Call this in a process with one thread, which has not used gRPC or CUDA: it may fork."""
    # Other users of this machine can reach loopback too.
    os.environ[TOKEN_VARIABLE] = secrets.token_urlsafe()
    if DEFAULT_START == "fork":
        preload()
    context: Any = multiprocessing.get_context(DEFAULT_START)
    orders, ours = context.Pipe(duplex=False)
    fork_server = context.Process(target=_fork_server, args=(orders, ours))
    fork_server.start()
    after_fork()

    def launch(parts: RunParts, address: Address) -> int:
        asked = parts.experiment.clients.start_method
        method = DEFAULT_START if asked == "auto" else asked
        count = local_processes(parts, method)
        ours.send((address, count, method))
        return count

    try:
        if experiment.clients.population == "auto":
            if experiment.clients.processes is None:
                raise InputError(
                    "clients.population=auto counts the clients that join, and `fedsiege run` "
                    "starts them itself. Give a number, or set clients.processes."
                )
            experiment = experiment.sized(experiment.clients.processes)
        return serve(experiment, out, resume, hosting, LocalWorkers(launch, fork_server.sentinel))
    finally:
        fork_server.terminate()
        fork_server.join()


def _fork_server(orders: Connection, launchers_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    launchers_end.close()
    try:
        address, count, method = orders.recv()
    except EOFError:
        return
    WorkerProcess(Contact(address, worker=0), quiet=True).serve_pool(count, method)
