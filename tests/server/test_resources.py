"""What a server holds on to over a long life, and the largest models."""

import time

import numpy as np
import psutil
import pytest
from processes import until
from raw_client import RawClient, chunks_of

MEGABYTE = 10**6


def ballast(size, clients):
    return (
        f"task.model={{name: ballast, parameters: {size // 4}}}",
        f"clients={{population: {clients}, per_round: {clients}}}",
        "attack=null",
    )


def half_sent(client, task):
    def half():
        yield from chunks_of(np.zeros(task.values // 2))
        client.cancelled(task)

    call = client.stub.Upload.future(half(), metadata=client.metadata(task))
    client.cancelled(task)
    call.cancel()


def late(client, task):
    client.fetch(task=task.id)
    client.cancelled(task)
    return client.upload(task)


def refused(client, task):
    return client.upload(task, chunks_of(np.full(task.values, np.nan)))


def punctual(client, task):
    client.fetch(task=task.id)
    time.sleep(0.01)
    return client.upload(task)


@pytest.mark.parametrize("rounds", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_memory_is_flat_over_rounds_with_late_refused_and_half_sent_updates(site, scripted, rounds):
    words = ("rounds=100000", "admission.keep_fastest=0.25", "checkpoint_every=10")
    server = site.server(*ballast(MEGABYTE, 4), *words)
    clients = scripted(server, punctual, late, refused, half_sent)

    def held_after(number):
        server.until(lambda: len(clients[0].tasks) > number, timeout=1000)
        return psutil.Process(server.pid).memory_full_info().uss

    early = held_after(rounds // 4)
    growth = held_after(rounds + rounds // 4) - early
    print(f"{early / MEGABYTE:.0f} MB, then {growth / MEGABYTE:+.1f} MB in {rounds} rounds")

    assert growth < 25 * MEGABYTE  # one half-sent update kept in each round would be 50 or 500
    assert {row["outcome"] for row in server.out.rows("updates")} == {"accepted", "late", "invalid"}


@pytest.mark.parametrize("connections", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_threads_and_descriptors_return_to_their_baseline(site, connections):
    server = site.server(
        *ballast(10_000, connections + 1), "clients.per_round=1", "task.partition=iid"
    )
    process = psutil.Process(server.pid)
    server.until(lambda: "waiting for" in server.output)
    threads, descriptors = process.num_threads(), process.num_fds()

    for first in range(0, connections, 50):
        clients = [RawClient(server.address, first + n).start() for n in range(50)]
        until(lambda: all(hasattr(client, "layout") for client in clients))  # noqa: B023
        for client in clients:
            client.close()

    until(lambda: process.num_fds() <= descriptors, "the descriptors to close")
    # gRPC's own pool grows under load, and retires a thread after it has idled for 20 s.
    slack = 2 if connections > 100 else 16
    until(lambda: process.num_threads() <= threads + slack, "the threads to end")
    print(f"threads: {threads} before, {process.num_threads()} after")
    until(lambda: len(server.out.rows("events", event="lost")) == connections, "all to be lost")


def test_an_idle_server_uses_almost_no_cpu(site, scripted):
    server = site.server(*ballast(10_000, 10))
    clients = scripted(server, *[RawClient.cancelled] * 10)
    server.until(lambda: all(client.tasks for client in clients))
    process = psutil.Process(server.pid)

    before = sum(process.cpu_times()[:2])
    time.sleep(4)

    assert sum(process.cpu_times()[:2]) - before < 0.2


@pytest.mark.parametrize("size", [20, pytest.param(600, marks=pytest.mark.slow)])
def test_a_large_model_completes_a_round_on_default_limits(site, size):
    if psutil.virtual_memory().available < 22 * size * MEGABYTE:
        pytest.skip(f"needs {22 * size} MB of free memory")
    words = ("rounds=1", "training={epochs: 1, batch_size: 1000}", "--out", "run")
    site.start("run", *ballast(size * MEGABYTE, 2), *words).succeeds(1000)

    assert [row["outcome"] for row in site.out().rows("updates")] == ["accepted"] * 2
    assert (site.out().path / "model.safetensors").stat().st_size > size * MEGABYTE
