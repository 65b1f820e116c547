"""The echo round in Flower's gRPC runtime: flower_echo.py PARAMETERS CLIENTS ROUNDS."""

import multiprocessing
import os
import socket
import sys
import time

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"

import flwr
import numpy as np


class Echo(flwr.client.NumPyClient):
    def fit(self, parameters, config):
        return parameters, 1, {}


class Announcing(flwr.server.strategy.FedAvg):
    def aggregate_fit(self, server_round, results, failures):
        aggregate = super().aggregate_fit(server_round, results, failures)
        print(f"round {server_round}{' lost' * bool(failures)}", flush=True)
        return aggregate


def client(port: int) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    flwr.client.start_client(server_address=f"127.0.0.1:{port}", client=Echo().to_client())


def main(parameters: int, clients: int, rounds: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for _ in range(clients):
        multiprocessing.get_context("fork").Process(target=client, args=[port], daemon=True).start()
    strategy = Announcing(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        initial_parameters=flwr.common.ndarrays_to_parameters([np.ones(parameters, np.float32)]),
    )
    config = flwr.server.ServerConfig(num_rounds=rounds)
    flwr.server.start_server(server_address=f"127.0.0.1:{port}", config=config, strategy=strategy)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
