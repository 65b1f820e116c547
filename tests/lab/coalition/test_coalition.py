"""Colluders in separate processes, talking through the coalition service."""

import signal
from pathlib import Path

import grpc
import pytest
from raw_client import status_of

from fedsiege.core.packing import unpack
from fedsiege.proto import federation_pb2 as pb
from fedsiege.proto.coalition_pb2 import Parcel
from fedsiege.proto.coalition_pb2_grpc import CoalitionStub

PLUGIN = {"FEDSIEGE_PLUGIN": str(Path(__file__).parents[2] / "support" / "mishaps.py")}


def trio(*by_round):
    """Client 0 leads, 1 follows, and 2 is honest."""
    trigger = f"{{name: heavy, by_round: {list(by_round)}}}"
    return (
        f"rounds={len(by_round)}",
        "clients={population: 3, per_round: 3}",
        f"attack={{attackers: [0, 1], start: 1, trigger: {trigger}, training: {{epochs: 1}}}}",
        "task={model: mlp, root_samples: 1300}",
    )


def story(run, client):
    rows = run.rows("updates", client=client)
    return [(row["outcome"], row["self_reported"].get("trigger")) for row in rows]


@pytest.mark.parametrize("processes", [3, 1])
def test_a_31_mb_trigger_reaches_the_follower_and_the_evaluator(site, processes):
    run = site.run(*trio("none", "none", "none"), f"clients.processes={processes}", env=PLUGIN)

    assert story(run, 0) == [("accepted", "searched")] * 3
    assert story(run, 1) == [("accepted", "received")] * 3
    assert [(r["searches"], r["weights"]) for r in run.rows("rounds")] == [
        (n, 7.8e6) for n in (1, 2, 3)
    ]
    assert all(r["self_reported"]["bytes_coalition"] > 31e6 for r in run.rows("updates", client=1))


def test_the_follower_waits_for_a_killed_leaders_stand_in(site):
    run = site.run(*trio("none", "death once"), env=PLUGIN)

    assert story(run, 1) == [("accepted", "received")] * 2
    assert [row["searches"] for row in run.rows("rounds")] == [1, 2]


def test_in_a_race_the_follower_goes_on_without_a_killed_leader(site):
    run = site.run(*trio("none", "death once"), "admission.deadline=60s", env=PLUGIN)

    assert [outcome for outcome, _ in story(run, 0)] == ["accepted", "lost"]
    assert story(run, 1) == [("accepted", "received"), ("accepted", "stale")]


def test_a_late_leader_is_cancelled_and_leads_again_in_the_next_round(site):
    run = site.run(*trio("hang", "none"), "admission.deadline=5s", env=PLUGIN)

    assert [row["outcome"] for row in run.rows("updates")] == ["late", "late", *["accepted"] * 4]
    assert run.rows("rounds")[1]["searches"] == 1


def test_the_coalitions_state_is_in_the_checkpoint(site):
    run = site.start("run", *trio("none", "none", "hang"), "--out", "run", env=PLUGIN)
    run.until(lambda: site.out().rows("rounds", round=2))
    run.signal(signal.SIGTERM)
    run.wait()
    resumed = site.run("--resume", env=PLUGIN | {"NO_MISHAPS": "1"})

    assert [row["searches"] for row in resumed.rows("rounds")] == [1, 2, 3]


def test_an_honest_client_is_told_nothing_and_let_in_nowhere(site, scripted):
    def pry(client, task):
        told = client.fetch(item=pb.SETUP) + (brief := client.fetch(item=pb.BRIEF, client=2))
        stub, statuses = CoalitionStub(client.channel), set()
        for who in (0, 2):
            parcel = Parcel(client=who, credential=client.place.secret, round=1, topic="trigger")
            header = [("header-bin", parcel.SerializeToString())]
            statuses.add(status_of(lambda p=parcel: list(stub.Get(p, 60))))
            statuses.add(status_of(lambda h=header: stub.Put(iter([pb.Chunk(data=b"x")]), 60, h)))
        client.upload(task)
        return told, unpack(brief), statuses

    secrets = ("seed=987654321", "defense=median", "admission.deadline=123s")
    server = site.server(*trio("none"), *secrets, env=PLUGIN)
    site.client(server, "--id", 0, "--processes", 2, env=PLUGIN)
    (honest,) = scripted(server, pry, first=2)
    server.succeeds()
    told, brief, statuses = honest.results[1]

    assert statuses == {grpc.StatusCode.UNAUTHENTICATED}
    assert brief["attack"] is None and honest.tasks[0].note == b""
    assert not any(word in told for word in (b"987654321", b"median", b"deadline", b"heavy"))
