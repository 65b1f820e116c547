"""What attackers are told between rounds, and when their background work is due."""

import json

import torch

from fedsiege.attacks.config import AttackConfig
from fedsiege.core.packing import pack, unpack
from fedsiege.federation.invitation import Invitation
from fedsiege.lab.coalition.timing_memory import TimingMemory
from fedsiege.server.observer import Broadcast


def ended(client, outcome="accepted", left_out=None, **report):
    return Invitation(1, client, 0, outcome=outcome, left_out=left_out, self_reported=report)


def interludes(seen_in, rounds, start=1, **timing):
    """The round of the model worked on, and by whom, ahead of each round. It resumes in each."""
    config = AttackConfig(timing={"name": "precompute", **timing}, start=start)
    state, found = {}, {}
    for round in range(1, rounds + 1):
        handler = TimingMemory(config, (2, 5))
        handler.restore(state)
        if due := handler.due(round, active=[5] if round % 2 else [2]):
            clients, broadcast = due
            found[round] = (int(broadcast.vector), clients)
            handler.idled([ended(client) for client in clients])
        if round in seen_in:
            handler.saw(round, Broadcast(torch.tensor([round]), {}))
        state = unpack(pack(handler.state()))
    return found


def test_work_is_done_once_on_each_model_that_the_coalition_saw():
    assert interludes({1, 4}, 6) == {2: (1, [2, 5]), 5: (4, [2, 5])}


def test_nothing_is_done_before_the_window():
    assert interludes({1, 2}, 6, start=5) == {5: (2, [2, 5])}


def test_with_a_lag_the_models_in_between_are_skipped():
    assert interludes(range(1, 9), 8, lag=3) == {4: (1, [2, 5]), 7: (4, [2, 5])}


def test_only_the_invited_may_be_simulated():
    assert interludes({1}, 5, who="invited") == {2: (1, [2]), 3: (1, [5])}


def test_an_attacker_learns_nothing_of_a_defense_or_a_lottery():
    handler = TimingMemory(AttackConfig(), (2, 5))
    fates = [("accepted",), ("filtered",), ("late", "lottery"), ("late", "slow"), ("late", "early")]
    for fate in fates:
        handler.attempted(ended(2, *fate, elapsed_s=1.5))

    history = json.loads(handler.note(2, {}))["history"]
    assert [verdict for verdict, *_ in history] == [*["on_time"] * 3, "late", "early"]
    assert json.loads(handler.note(5, {}))["history"] == []
