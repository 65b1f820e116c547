"""The echo round in Flower's SuperLink runtime: superlink_echo.py PARAMETERS CLIENTS ROUNDS.

This file is also the Flower app that it submits.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

PROJECT = """
[project]
name = "echo"
version = "1.0.0"
[tool.flwr.app]
publisher = "fedsiege"
components = {{serverapp = "superlink_echo:server", clientapp = "superlink_echo:client"}}
config = {{parameters = {}, clients = {}, rounds = {}, launcher = {}}}
"""
LONGEST_S = 3600

client = ClientApp()
server = ServerApp()


@client.train()
def echo(message, context):
    content = {"arrays": message.content["arrays"], "metrics": MetricRecord({"num-examples": 1})}
    return Message(RecordDict(content), reply_to=message)


@server.main()
def federate(grid, context):
    given = context.run_config

    class Announcing(FedAvg):
        def aggregate_train(self, server_round, replies):
            aggregate = super().aggregate_train(server_round, replies)
            lost = sum(not reply.has_error() for reply in replies) < given["clients"]
            # Flower's own log is polled, which would blur the times.
            with Path(f"/proc/{given['launcher']}/fd/1").open("a") as out:
                print(f"round {server_round}{' lost' * lost}", file=out)
            return aggregate

    count = given["clients"]
    strategy = Announcing(fraction_evaluate=0, min_train_nodes=count, min_available_nodes=count)
    strategy.start(grid, ArrayRecord([np.ones(given["parameters"], np.float32)]), given["rounds"])


@contextmanager
def service(*command: str) -> Iterator[int]:
    """Start one on a free port, and end it together with the apps that it starts."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*command, "--insecure", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(words, process_group=0) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def main(parameters: int, clients: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as home, ExitStack() as running:
        os.environ["FLWR_HOME"] = home
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        app = Path(home, "echo")
        app.mkdir()
        shutil.copy(__file__, app)
        project = PROJECT.format(parameters, clients, rounds, os.getpid())
        (app / "pyproject.toml").write_text(project)
        link = service("flower-superlink", "--disable-runtime-dependency-installation")
        address = f"127.0.0.1:{running.enter_context(link)}"
        Path(home, "config.toml").write_text(
            f'[superlink]\ndefault = "here"\nhere = {{address = "{address}", insecure = true}}\n'
        )
        for _ in range(clients):
            running.enter_context(service("flower-supernode", "--superlink", address))
        subprocess.run(["flwr", "run", app, "here", "--stream"], check=True, timeout=LONGEST_S)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
