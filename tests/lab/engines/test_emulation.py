"""Profiles, the pace that holds a client to its device, and contention."""

import math
from collections import Counter
from statistics import median, stdev
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from fedsiege.client import pace as pace_module
from fedsiege.client.pace import Pace
from fedsiege.federation.devices import Device
from fedsiege.lab.config.profiles import Profile
from fedsiege.lab.records.contention import contention

CLASSES = {"phone": {"share": 3, "slowdown": 9}, "desk": {"delay": 0}, "rig": {"share": 0}}


def test_classes_get_their_shares_and_inherit_what_they_leave_unset():
    profile = Profile(slowdown=2, delay=0.5, classes=CLASSES)
    devices = profile.fleet(40, (), seed=0).devices

    assert Counter(devices) == {Device("phone", 9, None, 0.5): 30, Device("desk", 2, None, 0): 10}
    assert (
        Profile.model_validate_json(profile.model_dump_json()).fleet(40, (), 0).devices == devices
    )


def test_moving_the_attackers_moves_nobody_else():
    drawn = Profile(classes=CLASSES, spread=0.5).fleet(20, (3, 7), seed=1).devices
    moved = Profile(classes=CLASSES, spread=0.5, attackers="rig").fleet(20, (3, 7), seed=1).devices

    assert [client for client in range(20) if drawn[client] != moved[client]] == [3, 7]
    assert moved[3].name == moved[7].name == "rig"


def test_a_spread_is_log_normal_about_the_given_traits():
    devices = Profile(slowdown=100, bandwidth=8, spread=0.5).fleet(4000, (), seed=0).devices

    assert median(device.slowdown for device in devices) == pytest.approx(100, rel=0.05)
    assert stdev(math.log(device.bandwidth) for device in devices) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"classes": CLASSES, "attackers": "phones"}, "Did you mean 'phone'"),
        ({"classes": {"rig": {"share": 0}}}, "share of 0"),
        ({"slowdown": 0.5}, "greater than or equal to 1"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Profile(**given)


@pytest.fixture
def machine(monkeypatch):
    """Clocks that move only when told to."""
    now = SimpleNamespace(wall=0.0, cpu=0.0)

    def spend(cpu=0.0, queued=0.0):
        now.cpu, now.wall = now.cpu + cpu, now.wall + cpu + max(queued, 0)

    clocks = SimpleNamespace(monotonic=lambda: now.wall, thread_time=lambda: now.cpu)
    monkeypatch.setattr(pace_module, "time", clocks)
    now.spend, now.pace = spend, Pace(lambda seconds: spend(queued=seconds))
    now.pace.device = Device(slowdown=10, bandwidth=8, delay=0.25)
    return now


@pytest.mark.parametrize("queued", [0, 0.5, 2.5])
def test_a_wait_for_a_core_costs_an_emulated_client_nothing(machine, queued):
    machine.pace.transfer(1_000_000)
    machine.spend(cpu=0.1, queued=queued)
    machine.pace.compute()
    machine.spend(cpu=0.2)
    machine.pace.compute()

    assert machine.wall == pytest.approx(0.25 + 1 + 10 * 0.3)


def test_a_wait_for_a_colluder_is_not_made_up_for(machine):
    machine.spend(cpu=0.01, queued=3)
    machine.pace.resume(waited=True)
    machine.spend(cpu=0.1)
    machine.pace.compute()

    assert machine.wall == pytest.approx(3.01 + 1)


def row(latency=1.0, worker=0, **report):
    return {"worker": worker, "latency_s": latency, "censored_s": None, "self_reported": report}


def test_contention_is_unknown_where_nobody_could_measure_it():
    assert contention([row(), row(run_queue_s="long")])["contended"] is None
    assert contention([row(run_queue_s=0.05)])["contended"] is False
    assert contention([row(run_queue_s=0.5)])["contended"] is True


def test_clients_that_share_a_gpu_are_contended():
    assert contention([row(gpu="a"), row(gpu="a", worker=1)])["contended"] is True
    assert contention([row(gpu="a", run_queue_s=0.0), row(gpu="a")])["contended"] is False
    assert contention([row(gpu="a", run_queue_s=0.0), row(gpu="b")])["contended"] is False


def test_only_what_an_emulated_client_overran_counts():
    found = contention([row(run_queue_s=0.5, emulated_s=0.98)])

    assert found["run_queue_share"] == pytest.approx(0.02) and not found["contended"]


def test_one_client_cannot_claim_more_than_its_own_time():
    found = contention([row(run_queue_s=1e9), *[row(run_queue_s=0.0)] * 19])

    assert found["run_queue_share"] == 0.05 and not found["contended"]
