"""Whatever is killed and whenever, the records stay whole and the result stays right."""

import random
import signal
import sys
import time
from functools import partial

import psutil
import pytest
from crashes import die_at_sync

# A defense, an optimiser and a trigger that all remember earlier rounds.
STATEFUL = (
    "clients={population: 6, per_round: 4, processes: 3}",
    "attack={fraction: 0.34, start: 1, trigger: cerp, training: {epochs: 1}}",
    "task={model: cnn_bn, partition: iid, root_samples: 1200, test_samples: 50}",
    "training.epochs=1",
    "defense=[scaffold, foolsgold]",
)
WAIT = ("--wait", 600)


def assert_whole(run, rounds):
    updates = [(row["round"], row["client"]) for row in run.rows("updates")]
    assert [row["round"] for row in run.rows("rounds")] == list(range(1, rounds + 1))
    assert len(updates) == len(set(updates)) == sum(run.summary["outcomes"].values()) == 4 * rounds


def after_a_round(server, draws):
    """Return at a random instant of the round after the next."""
    rounds = partial(server.out.rows, "rounds")
    server.until(lambda: server.out.rows("events")[-1]["event"] != "listening")
    done = len(rounds())
    server.until(lambda: len(rounds()) > done)
    time.sleep(draws.uniform(0, 1.5) * rounds()[-1]["duration_s"])


@pytest.mark.parametrize("kills", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_a_server_killed_again_and_again_ends_with_the_same_model(site, kills):
    draws, rounds = random.Random(kills), 4 * kills
    words = (*STATEFUL, f"rounds={rounds}", "--resume")
    server = site.server(*words)
    clients = site.clients(server, 3, *WAIT)
    for kill in range(kills):
        if kill % 2:
            assert server.wait() == -signal.SIGKILL
        else:
            after_a_round(server, draws)
            server.end()
        inside_a_save = kill % 2 == 0 and partial(die_at_sync, draws.randint(3, 20))
        server = site.server(*words, listen=server.address, setup=inside_a_save)
    server.succeeds(1000)

    assert [client.wait() for client in clients] == [0, 0, 0]
    assert_whole(server.out, rounds)
    assert server.out.model == site.run(*words, out="undisturbed").model


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_random_kills_of_servers_and_clients_lose_no_record(site, kills):
    draws, rounds = random.Random(kills), 5 * kills
    words = (*STATEFUL, f"rounds={rounds}")
    server = site.server(*words)
    run, clients = server.out, site.clients(server, 3, *WAIT)
    for _ in range(kills):
        after_a_round(server, draws)
        if (victim := draws.randrange(5)) < 3:
            clients[victim].end()
            clients[victim] = site.client(server, "--id", victim, *WAIT)
        else:
            server.end()
            server = site.server("--resume", listen=server.address)
    server.succeeds(1000)

    assert [client.wait() for client in clients] == [0, 0, 0]
    assert_whole(run, rounds)
    assert run.model == site.run(*words, out="undisturbed").model


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to limit a running process")
def test_a_full_disk_is_explained_and_leaves_the_checkpoint_whole(site):
    words = (*STATEFUL, "rounds=12", "report=false")
    run = site.start("run", *words, "--out", "run")
    run.until(lambda: site.out().rows("rounds", round=2))
    psutil.Process(run.pid).rlimit(psutil.RLIMIT_FSIZE, (100_000, 100_000))

    assert "The last checkpoint is whole. Free some space" in run.refuses(1)
    assert not run.family()
    assert site.run("--resume").model == site.run(*words, out="undisturbed").model
    assert_whole(site.out(), 12)
