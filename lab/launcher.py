"""`fedsiege run`: this process is the server, and a child of it is the parent of the workers."""

import logging
import multiprocessing
import os
import secrets
import signal
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..client.link import Contact
from ..client.pool import DEFAULT_START
from ..core.errors import InputError
from ..proto.address import Address
from ..proto.security import TOKEN_VARIABLE
from .bench import Bench, check_race
from .capacity import local_processes
from .overrides import Overrides
from .resuming import choose
from .serving import Hosting, serve
from .stored import StoredRun
from .worker import Worker, preload

log = logging.getLogger(__name__)


def run_locally(
    source: str | None,
    overrides: Overrides,
    out: Path | None,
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
    nursery = context.Process(target=_nursery, args=(orders, ours))
    nursery.start()
    after_fork()

    def launch(bench: Bench, address: Address) -> int:
        asked = bench.experiment.clients.start_method
        method = DEFAULT_START if asked == "auto" else asked
        count = local_processes(bench.experiment, bench.model.layout.size, method)
        check_race(bench.experiment, count)
        if count < bench.experiment.processes:
            log.info("memory is short of a process for each client, so %d share the work", count)
        ours.send((address, count, method))
        return count

    try:
        experiment, out = choose(source, overrides, out, resume)
        if experiment.clients.population == "auto":
            if experiment.clients.processes is None:
                raise InputError(
                    "clients.population=auto counts the clients that join, and `fedsiege run` "
                    "starts them itself. Give a number, or set clients.processes."
                )
            experiment = experiment.sized(experiment.clients.processes)
        return serve(experiment, out, resume, replace(hosting, launch=launch))
    finally:
        nursery.terminate()
        nursery.join()


def _nursery(orders: Connection, launchers_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    launchers_end.close()
    try:
        address, count, method = orders.recv()
    except EOFError:
        return
    Worker(Contact(address, worker=0), quiet=True).serve_pool(count, method)
