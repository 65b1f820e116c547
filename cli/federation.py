"""`run`, `server` and `client`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError
from ..proto.address import Address
from ..proto.security import Security
from . import caller
from .arguments import (
    Listen,
    Metrics,
    Out,
    Plugins,
    Resume,
    TensorBoard,
    TlsCa,
    TlsCert,
    TlsKey,
    TokenFile,
    Words,
    experiment_words,
    flag,
    load_plugins,
)

if TYPE_CHECKING:
    from ..lab.records.stored import Row
    from ..lab.run.recorder import Watcher

FREE_PORT = "127.0.0.1:0"
DEFAULT_ADDRESS = "127.0.0.1:50051"


def run(
    words: Words = None,
    out: Out = None,
    resume: Resume = False,
    listen: Listen = FREE_PORT,
    metrics: Metrics = FREE_PORT,
    plugin: Plugins = None,
    tensorboard: TensorBoard = False,
) -> None:
    """Run an experiment: a server, and its clients as local processes."""
    from ..lab.engines.choice import run_experiment
    from ..lab.engines.hosting import Hosting
    from ..lab.run.resuming import choose
    from ..server.listener import Network
    from ..studies.report import write_report
    from .progress import Progress, print_summary

    network = Network(Address.parse(listen, "--listen"), Address.parse(metrics, "--metrics"))
    load_plugins(plugin)
    with Progress() as progress:
        experiment, out = choose(*experiment_words(words), out, resume)
        watcher = _with_events(progress, out) if tensorboard else progress
        hosting = Hosting(network, watcher, write_report)
        stored = run_experiment(experiment, out, resume, hosting, caller.end_with_caller)
    caller.tell(str(stored.path))
    print_summary(stored)


def server(
    words: Words = None,
    out: Out = None,
    resume: Resume = False,
    listen: Listen = DEFAULT_ADDRESS,
    metrics: Metrics = FREE_PORT,
    health: Annotated[
        str | None, flag("health", "A plaintext port for gRPC health probes alone.", "HOST:PORT")
    ] = None,
    token_file: TokenFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_ca: TlsCa = None,
    plugin: Plugins = None,
    tensorboard: TensorBoard = False,
) -> None:
    """Serve an experiment to clients that are started elsewhere."""
    from ..lab.engines.hosting import Hosting
    from ..lab.engines.processes.serving import serve
    from ..lab.run.resuming import choose
    from ..server.listener import Network
    from ..studies.report import write_report
    from .progress import Progress, print_summary

    network = Network(
        Address.parse(listen, "--listen"),
        Address.parse(metrics, "--metrics"),
        Address.parse(health, "--health") if health else None,
        Security(token_file, tls_cert, tls_key, tls_ca),
    )
    load_plugins(plugin)
    with Progress() as progress:
        experiment, out = choose(*experiment_words(words), out, resume)
        if experiment.engine != "processes":
            raise InputError(
                f"engine={experiment.engine} runs in one process, so it has no clients to serve. "
                "Use `fedsiege run`, or set engine=processes."
            )
        watcher = _with_events(progress, out) if tensorboard else progress
        stored = serve(experiment, out, resume, Hosting(network, watcher, write_report))
    print_summary(stored)


def client(
    server: Annotated[str, flag("server", "The server's address.", "HOST:PORT")] = DEFAULT_ADDRESS,
    id: Annotated[
        int | None, flag("id", "The place to ask for; any free one if unset.", "N")
    ] = None,
    processes: Annotated[
        int, flag("processes", "Workers to run. With --id I, theirs start at I times this.", "N")
    ] = 1,
    data: Annotated[
        Path | None, flag("data", "An exported shard, or a folder of them.", "PATH")
    ] = None,
    device: Annotated[
        str | None, flag("device", "cpu, auto, cuda or cuda:N; else the experiment's.", "DEVICE")
    ] = None,
    wait: Annotated[float, flag("wait", "How long to keep dialling.", "SECONDS")] = 60,
    token_file: TokenFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_ca: TlsCa = None,
    plugin: Plugins = None,
) -> None:
    """Join a server, and act as whichever clients it asks for."""
    from ..client.link import Contact
    from ..core import plugins
    from ..lab.engines.processes.worker import WorkerProcess

    if not 1 <= processes <= 10_000 or not 0 <= (id or 0) < 10_000 or not wait >= 0:
        raise InputError("--id takes 0 to 9999, --processes 1 to 10000, and --wait 0 or more.")
    plugins.add(plugin or ())  # they import torch, so they load once the worker has enrolled
    security = Security(token_file, tls_cert, tls_key, tls_ca)
    contact = Contact(Address.parse(server, "--server"), security, id, wait=wait)
    raise typer.Exit(WorkerProcess(contact, data, device).serve(processes))


def _with_events(progress: "Watcher", out: Path) -> "Watcher":
    from ..studies.report.tensorboard import Live

    live = Live(out)

    def watch(row: "Row", last: int) -> None:
        progress(row, last)
        live.show(row)

    return watch
