"""What attackers are told between rounds, and when their background work may serve."""

import pytest
import torch

from fedsiege.attacks.config import AttackConfig
from fedsiege.core.packing import pack, unpack
from fedsiege.federation.plan import Broadcast
from fedsiege.lab.coalition.timing_memory import TimingMemory
from fedsiege.lab.records.rows import RoundRecords


def attempt(client, outcome="accepted", left_out=None, compute_s=0.0):
    times = {"elapsed_s": 1.5, "compute_s": compute_s, "aim_s": None}
    return {"client": client, "outcome": outcome, "left_out": left_out, "attempt": times}


def serving(seen_in, rounds, needs=None, start=1, answering_s=0.0, **timing):
    """By round, whose work began to serve, and from which model. Every round lasts a second.

    It resumes from its state in each round. Without `needs`, the work is free.
    """
    config = AttackConfig(timing={"name": "precompute", **timing}, start=start)
    state, found = {}, {}
    for round in range(1, rounds + 1):
        memory = TimingMemory(config, (2, 5), charged=needs is not None)
        memory.restore(state)
        released = memory.release()[0]
        if due := memory.due(round, active=[5] if round % 2 else [2]):
            clients, model_round, broadcast = due
            assert int(broadcast.vector) == model_round
            times = [needs[client] if needs else 99 for client in clients]
            record = {"model_round": model_round, "clients": clients, "needs_s": times}
            memory.hold(record, dict.fromkeys(clients, b"work"), {})
            released |= memory.release()[0]
        if released:
            found[round] = {client: memory.prepared_from(client) for client in released}
        clock = {"duration_s": 1.0, "model_seen": round in seen_in}
        records = RoundRecords(clock, [attempt(2, compute_s=answering_s)])
        memory.after_round(round, Broadcast(torch.tensor([round]), {}), records)
        state = unpack(pack(memory.state()))
    return found


ALL = range(1, 99)


@pytest.mark.parametrize(
    ("seen_in", "rounds", "options", "expected"),
    [
        ({1, 4}, 6, {}, {2: {2: 1, 5: 1}, 5: {2: 4, 5: 4}}),
        ({1, 2}, 6, {"start": 5}, {5: {2: 2, 5: 2}}),
        (ALL, 8, {"lag": 3}, {4: {2: 1, 5: 1}, 7: {2: 4, 5: 4}}),
        ({1}, 5, {"who": "invited"}, {2: {2: 1}, 3: {5: 1}}),
    ],
)
def test_free_work_serves_after_its_lag(seen_in, rounds, options, expected):
    assert serving(seen_in, rounds, **options) == expected


def test_charged_work_serves_once_the_rounds_have_lasted_as_long():
    # Begun at 0 on model 1, done at 2.5. Then model 3 until 5.0, and model 5 until 7.5.
    assert serving(ALL, 9, needs={2: 2.5, 5: 2.5}) == {
        4: {2: 1, 5: 1},
        6: {2: 3, 5: 3},
        9: {2: 5, 5: 5},
    }


def test_work_that_fits_in_a_round_serves_in_the_next():
    assert serving(ALL, 3, needs={2: 0.9, 5: 0.9}) == {2: {2: 1, 5: 1}, 3: {2: 2, 5: 2}}


def test_each_attacker_waits_for_its_own_device():
    assert serving({1}, 6, needs={2: 0.5, 5: 3.5}) == {2: {2: 1}, 5: {5: 1}}


def test_a_device_that_answers_invitations_has_less_time_for_the_background():
    # Its first work comes first, and ends at 2. The second begins at 2, and it has answered for
    # a quarter of each round since the start: 4 + 5 * 0.25 is past 5, and 4 + 6 * 0.25 is before 6.
    found = serving({1, 2}, 8, needs={2: 2, 5: 2}, answering_s=0.25)

    assert found == {3: {2: 1, 5: 1}, 5: {5: 2}, 7: {2: 2}}


def test_charged_work_starts_ahead_of_the_window():
    assert serving({1}, 6, needs={2: 2, 5: 2}, start=5) == {3: {2: 1, 5: 1}}


def test_an_attacker_learns_nothing_of_a_defense_or_a_lottery():
    memory = TimingMemory(AttackConfig(), (2, 5), charged=True)
    fates = [("accepted",), ("filtered",), ("late", "lottery"), ("late", "slow"), ("late", "early")]
    records = RoundRecords({"duration_s": 1.0}, [attempt(2, *fate) for fate in fates])
    memory.after_round(1, Broadcast(torch.zeros(1), {}), records)

    assert [one.verdict for one in memory.history(2)] == [*["on_time"] * 3, "late", "early"]
    assert memory.history(5) == []
