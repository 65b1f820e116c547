"""Clients that are busy, broken or gone, and a server that is gone."""

from pathlib import Path

import psutil
import pytest

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[1] / "support" / "mishaps.py")}
PAIR = ("clients={population: 2, per_round: 2}", "task.model=mlp", "training.epochs=1")


def mishaps(*by_round, attackers="[0]"):
    strategy = f"{{name: mishap, by_round: {list(by_round)}}}"
    return f"attack={{attackers: {attackers}, start: 1, strategy: {strategy}}}"


# A peer that answers no ping is dropped after 40 s.
@pytest.mark.slow
@pytest.mark.parametrize("seconds", [45, 900])
def test_a_busy_client_and_an_idle_one_both_stay_connected(site, seconds):
    site.start("run", *PAIR, "rounds=2", mishaps(seconds), "--out", "run", env=PLUGIN).succeeds(
        seconds + 200
    )
    updates = site.out().rows("updates")

    assert [row["outcome"] for row in updates] == ["accepted"] * 4
    assert updates[0]["latency_s"] >= seconds
    assert not site.out().rows("events", event="lost")


def test_running_out_of_memory_in_a_client_ends_the_run_for_everyone(site):
    server = site.server(*PAIR, "rounds=3", mishaps("memory"), env=PLUGIN)
    clients = site.clients(server, 2, env=PLUGIN)

    assert "client 0 failed: RuntimeError" in server.refuses(1)
    assert all("allocate" in client.refuses(1) for client in clients)


@pytest.mark.parametrize("processes", [2, 1])
def test_a_killed_process_is_replaced_and_the_model_is_undisturbed(site, processes):
    words = (*PAIR, "rounds=4", mishaps("none", "death once", "death once"), "defense=scaffold")
    run = site.run(*words, f"clients.processes={processes}", env=PLUGIN)
    calm = site.run(*words, "engine=simulated", out="calm", env=PLUGIN | {"NO_MISHAPS": "1"})

    assert len(run.rows("events", event="lost")) == 2 and run.summary["outcomes"]["accepted"] == 8
    assert run.model == calm.model


@pytest.mark.parametrize("admission", ["admission=null", "admission.deadline=60s"])
def test_work_that_always_kills_its_process_fails_the_run(site, admission):
    run = site.start("run", *PAIR, mishaps(*["death"] * 9), admission, env=PLUGIN)

    assert "client 0" in run.refuses(1) and "lack of memory" in run.output and not run.family()


def test_a_race_in_which_everyone_was_lost_is_run_again(site, scripted):
    def gives_up_once(client, task):
        return len(client.tasks) == 1 or client.upload(task)

    server = site.server(*PAIR, "attack=null", "rounds=1", "admission.deadline=60s")
    scripted(server, gives_up_once, gives_up_once)

    assert [row["outcome"] for row in server.succeeds().out.rows("updates")] == ["accepted"] * 2


def test_a_worker_that_vanishes_cannot_stop_an_untimed_run(site, scripted):
    server = site.server(*PAIR, "attack=null", "rounds=3")
    scripted(server, None, lambda client, task: client.close())

    assert server.succeeds().out.summary["outcomes"]["accepted"] == 6


def test_one_high_id_does_not_enlarge_the_population(site, scripted):
    words = ("clients={population: auto, settle: 1}", "task.model=mlp", "attack=null", "rounds=1")
    server = site.server(*words)
    scripted(server, None, None)
    scripted(server, None, first=200)

    assert [row["client"] for row in server.succeeds().out.rows("updates")] == [0, 1, 2]


def test_run_says_so_at_once_if_the_workers_parent_is_killed(site):
    run = site.start("run", *PAIR, "rounds=100000", "--out", "run")
    run.until(lambda: site.out().rows("events"))
    psutil.Process(run.pid).children()[0].kill()

    assert "the process that starts the clients has ended" in run.refuses(1)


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
