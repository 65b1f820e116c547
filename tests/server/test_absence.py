"""Clients that are busy, broken or gone, and a server that is gone."""

from pathlib import Path

import pytest

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[1] / "support" / "mishaps.py")}
PAIR = ("clients={population: 2, per_round: 2}", "task.model=mlp", "training.epochs=1")


def mishaps(*by_round, attackers="[0]"):
    strategy = f"{{name: mishap, by_round: {list(by_round)}}}"
    return f"attack={{attackers: {attackers}, start: 1, strategy: {strategy}}}"


# A peer that answers no ping is dropped after 40 s.
@pytest.mark.parametrize("seconds", [45, pytest.param(900, marks=pytest.mark.slow)])
def test_a_busy_client_and_an_idle_one_both_stay_connected(site, seconds):
    site.start("run", *PAIR, "rounds=2", mishaps(seconds), "--out", "run", env=PLUGIN).succeeds(
        seconds + 200
    )
    updates = site.out().rows("updates")

    assert [row["outcome"] for row in updates] == ["accepted"] * 4
    assert updates[0]["latency_s"] >= seconds
    assert not site.out().rows("events", event="lost")


def test_a_clients_failure_reaches_the_servers_log_and_it_works_on(site):
    server = site.server(*PAIR, "rounds=3", mishaps("exception", "memory"), env=PLUGIN)
    site.clients(server, 2, env=PLUGIN)
    rows = server.succeeds().out.rows("updates", client=0)

    assert [row["outcome"] for row in rows] == ["lost", "lost", "accepted"]
    for row, cause in zip(
        rows, ("ZeroDivisionError: the plugin divided", "allocate"), strict=False
    ):
        assert cause in row["reason"] and cause in server.output


def test_a_run_in_which_every_client_fails_ends_with_the_cause(site):
    failing = mishaps(*["exception"] * 9, attackers="[0, 1]")

    run = site.start("run", *PAIR, failing, env=PLUGIN)

    assert run.wait() == 1 and not run.family()
    assert "every client was lost in 3 rounds running" in run.output.splitlines()[-1]
    assert "divided by zero" in run.output.splitlines()[-1]


def test_the_server_gives_up_when_all_clients_are_gone(site, scripted):
    server = site.server(*PAIR, "attack=null", "clients.join_timeout=5")
    scripted(server, *[lambda client, task: client.close()] * 2)

    assert "every client has been gone for 5 s" in server.refuses(1)


def test_clients_give_up_when_the_server_is_gone(site):
    server = site.server(*PAIR, "rounds=100000")
    clients = site.clients(server, 2, "--wait", 3)
    server.until(lambda: server.out.rows("rounds"))
    server.end()

    assert all("no server answered" in client.refuses(1) for client in clients)


def test_a_waiting_client_does_not_join_another_run_on_the_same_port(site):
    first = site.server(*PAIR, "rounds=100000", "clients.processes=1")
    client = site.client(first, "--wait", 200)
    first.until(lambda: first.out.rows("rounds"))
    first.end()
    site.server(*PAIR, out="second", listen=first.address)

    assert "another run" in client.refuses(1)
