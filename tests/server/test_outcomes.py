"""Every invitation ends in one outcome. The server is a real process, and so are honest clients."""

import signal
import time

import numpy as np
import pytest
from raw_client import chunks_of

from fedsiege.proto import federation_pb2 as pb


def federation(size, *more):
    clients = f"clients={{population: {size}, per_round: {size}}}"
    return (clients, "attack=null", "task.model=mlp", "training.epochs=1", *more)


def filled_with(value):
    return lambda client, task: client.upload(task, chunks_of(np.full(task.values, value)))


def silent(client, task):
    client.cancelled(task)


def outcomes(run, **where):
    return [row["outcome"] for row in run.rows("updates", **where)]


def test_the_five_outcomes_in_one_round(site, scripted):
    server = site.server(
        *federation(
            7, "rounds=1", "admission.deadline=4s", "defense={name: multi_krum, f: 0, m: 3}"
        )
    )
    site.client(server, "--id", 0, "--processes", 3)
    scripted(server, filled_with(9), silent, filled_with(np.nan), lambda c, t: c.close(), first=3)
    server.succeeds()

    rows = server.out.rows("updates")
    assert outcomes(server.out) == [*["accepted"] * 3, "filtered", "late", "invalid", "lost"]
    assert [row["latency_s"] is not None for row in rows] == [True] * 4 + [False] * 3
    assert rows[4]["censored_s"] == pytest.approx(4, abs=1)
    assert "deadline" in rows[4]["reason"] and "not finite" in rows[5]["reason"]
    assert sum(server.out.summary["outcomes"].values()) == 7


def test_stragglers_that_finish_have_a_true_latency_and_no_say(site, scripted):
    def slow_and_wild(client, task):
        time.sleep(1.5)
        return filled_with(1000)(client, task)

    admission = "admission={keep_fastest: 0.5, stragglers: finish}"
    server = site.server(*federation(2, "rounds=2", admission))
    scripted(server, None, slow_and_wild)
    server.succeeds()

    late, rounds = server.out.rows("updates", client=1), server.out.rows("rounds")
    assert [(row["outcome"], row["censored_s"]) for row in late] == [("late", None)] * 2
    assert all(
        row["latency_s"] >= 1.5 > r["duration_s"] for row, r in zip(late, rounds, strict=True)
    )
    assert rounds[0]["accuracy"] == rounds[1]["accuracy"]


def test_a_lie_about_time_wins_no_place(site, scripted):
    def after(seconds, claim):
        def script(client, task):
            if not client.cancelled(task, seconds):
                client.upload(task)
            figures = dict.fromkeys(("elapsed_s", "train_s", "emulated_s", "latency_s"), claim)
            clock = pb.Clock(elapsed_s=claim)
            client.send(report=pb.Report(task=task.id, figures=figures, clock=clock))

        return script

    server = site.server(*federation(2, "rounds=1", "admission.keep_fastest=0.5"))
    scripted(server, after(0.2, claim=99), after(60, claim=0.001))

    assert outcomes(server.succeeds().out) == ["accepted", "late"]


def test_untimed_a_silent_workers_task_goes_to_another(site, scripted):
    server = site.server(*federation(2, "rounds=2", "admission.timeout=1.5"))
    scripted(server, None, silent)
    rows = server.succeeds().out.rows("updates")

    assert [(row["outcome"], row["worker"]) for row in rows] == [("accepted", 0)] * 4


def test_untimed_a_task_that_is_too_slow_for_any_worker_fails_the_run(site, scripted):
    server = site.server(*federation(2, "rounds=1", "admission.timeout=1"))
    scripted(server, silent, silent)

    assert "within admission.timeout=1. Raise it" in server.refuses(1)


def test_too_few_updates_for_the_rule_is_a_counted_fallback(site, scripted):
    server = site.server(*federation(3, "rounds=2", "defense={name: krum, f: 0}"))
    scripted(server, None, None, filled_with(np.nan))
    server.succeeds()

    assert server.out.summary["fallback_rounds"] == 2
    assert "fallback" in server.out.summary["flags"] and "Fallback" in server.output


def test_a_frozen_client_costs_its_deadline_and_takes_part_when_it_wakes(site):
    server = site.server(*federation(2, "rounds=100000", "admission.deadline=1.5s"))
    run, (_, sleeper) = server.out, site.clients(server, 2)
    server.until(lambda: run.rows("rounds"))

    sleeper.signal(signal.SIGSTOP)
    server.until(lambda: outcomes(run, client=1).count("late") >= 2)
    sleeper.signal(signal.SIGCONT)
    server.until(lambda: outcomes(run, client=1)[-1] == "accepted")

    assert max(row["duration_s"] for row in run.rows("rounds")) == pytest.approx(1.5, abs=0.5)
    assert not run.rows("events", event="lost")
    assert {row["pid"] for row in run.rows("updates", client=1)} == {sleeper.pid}


def test_a_killed_client_is_lost_in_a_race_and_rejoins_under_its_id(site):
    server = site.server(*federation(2, "rounds=100000", "admission.deadline=60s"))
    run, (_, victim) = server.out, site.clients(server, 2)
    server.until(lambda: run.rows("rounds"))

    victim.signal(signal.SIGKILL)
    server.until(lambda: run.rows("updates", client=1, outcome="lost"))
    heir = site.client(server, "--id", 1)
    server.until(lambda: run.rows("updates", client=1, outcome="accepted", pid=heir.pid))

    assert [e["event"] for e in run.rows("events", worker=1)] == ["joined", "lost", "rejoined"]
    assert set(outcomes(run, client=0)) == {"accepted"}


def test_a_spare_stands_in_for_a_client_that_has_gone(site):
    server = site.server(*federation(2, "rounds=100000", "admission.deadline=60s"))
    run, (_, victim) = server.out, site.clients(server, 2)
    server.until(lambda: run.rows("rounds"))
    spare = site.client(server)
    server.until(lambda: run.rows("events", event="joined", worker=2))

    victim.signal(signal.SIGKILL)

    assert server.until(lambda: run.rows("updates", client=1, outcome="accepted", pid=spare.pid))


def test_a_defense_that_trains_for_longer_does_not_make_honest_clients_invalid(site):
    flip = "defense={name: flip, survey_steps: 1, steps: 1}"  # 8 epochs, where the recipe has 1
    run = site.run(*federation(20, "rounds=1", "clients.per_round=2", "clients.processes=1", flip))

    assert [row["outcome"] for row in run.rows("updates")] == ["accepted"] * 2
    assert [row["self_reported"]["steps"] for row in run.rows("updates")] == [8, 8]
