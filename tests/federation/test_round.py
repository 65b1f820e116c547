"""Admission as tables of events. A time of None means that the client never answers."""

from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from fedsiege.core.layout import Layout
from fedsiege.defenses.context import DefenseSetting
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES
from fedsiege.federation.admission import Admission
from fedsiege.federation.federation import Federation, Sampling
from fedsiege.federation.invitation import DROPPED_OUT, LEFT, Claims
from fedsiege.federation.plan import Plan
from fedsiege.federation.presence import Presence


def federation(clients, per_round=None, poisson=False, seed=0, presence=None, **admission):
    setting = DefenseSetting(Layout.of(torch.nn.Linear(1, 1)), clients, clients)
    pipeline = DefensePipeline([DEFENSES.build("fedavg")], setting)
    sampling = Sampling(seed, clients, per_round or clients, poisson)
    return Federation(sampling, Admission(**admission), torch.zeros(2), pipeline, presence)


def play(server, answers):
    """Client i sends (i, i) at its time, or ends as a (time, outcome) says."""
    number, cancelled = server.round + 1, {}
    round = server.open(number, Plan(range(len(answers))), server.broadcast(number), Mock())
    for invitation in round.order:
        round.dispatched(invitation.client, 100.0)
    timed = [(a if isinstance(a, tuple) else (a, None), c) for c, a in enumerate(answers) if a]
    events = sorted((100 + time, client, outcome) for (time, outcome), client in timed)
    while not round.ended:
        now = min([time for time, *_ in events[:1]] + [round.next_expiry or np.inf])
        if events and events[0][0] == now:
            _, client, outcome = events.pop(0)
            round.matrix[client], round.by_client[client].claims = client, Claims(1, 1)
            if outcome:
                round.dropped(client, outcome, "a fault", now)
            else:
                round.arrived(client, now)
        cancelled |= {client: now - 100 for client in round.expire(now)}
    admitted = round.admit()
    server.commit(round, admitted, server.aggregate(admitted))
    return round, cancelled


def fates(round):
    return " ".join(i.left_out or i.outcome for i in round.invitations)


@pytest.mark.parametrize(
    ("admission", "answers", "expected", "duration", "cancelled"),
    [
        ({}, [1, 9000, 2], "accepted accepted accepted", 9000, {}),
        ({"deadline": 2}, [1, 3, None], "accepted slow slow", 2, {1: 2, 2: 2}),
        ({"deadline": 2}, [1, 2], "accepted slow", 2, {1: 2}),
        ({"deadline": 9}, [1, (2, "lost"), (3, "invalid")], "accepted lost invalid", 3, {}),
        ({"deadline": 2}, [1, (3, "invalid")], "accepted slow", 2, {1: 2}),
        (
            {"keep_fastest": 0.5},
            [None, 2, (1, "invalid"), 4],
            "slow accepted invalid accepted",
            4,
            {0: 4},
        ),
        ({"keep_fastest": 0.5, "deadline": 3}, [1, 4, 5, 6], "accepted slow slow slow", 3, None),
        ({"keep_fastest": 0.5, "stragglers": "finish"}, [1, 7], "accepted slow", 1, {}),
        ({"earliest": 2, "keep_fastest": 0.34}, [1, 3, 4], "early accepted slow", 3, {2: 3}),
        ({"keep_fastest": 1, "timeout": 5}, [1, None], "accepted slow", 5, {1: 5}),
        (
            {"deadline": 4, "stragglers": "finish", "timeout": 5},
            [1, None],
            "accepted slow",
            4,
            {1: 8},
        ),
    ],
)
def test_each_rule_decides_as_stated(admission, answers, expected, duration, cancelled):
    server = federation(len(answers), **admission)
    round, found = play(server, answers)

    assert (fates(round), round.duration_s) == (expected, duration)
    assert cancelled is None or found == cancelled
    kept = [client for client, fate in enumerate(expected.split()) if fate == "accepted"]
    assert server.vector.tolist() == [np.mean(kept)] * 2


def test_a_cancelled_client_has_a_bound_and_a_finished_straggler_a_latency():
    for stragglers, times in (("cancel", (None, 1)), ("finish", (7, None))):
        round, _ = play(federation(2, keep_fastest=0.5, stragglers=stragglers), [1, 7])
        assert (round.invitations[1].latency_s, round.invitations[1].censored_s) == times


def test_a_relative_deadline_is_a_multiple_of_the_calibrated_median():
    server = federation(3, deadline="2x", calibration_rounds=1)
    first, second = (play(server, [1, 3, 8])[0] for _ in range(2))

    assert fates(first) == "accepted accepted accepted" and first.terms.rule.calibrating
    assert fates(second) == "accepted accepted slow" and second.duration_s == 6


def test_neither_the_lottery_nor_the_order_of_dispatch_favours_an_id():
    server = federation(4, lottery=0.25)
    rounds = [play(server, [1, 2, 3, 4])[0] for _ in range(200)]
    drawn = Counter(i.client for r in rounds for i in r.invitations if i.outcome == "accepted")

    assert drawn.total() == 200
    for counts in (drawn, Counter(round.order[0].client for round in rounds)):
        assert chisquare([counts[client] for client in range(4)]).pvalue > 0.001


@pytest.mark.parametrize(("reason", "futile"), [("it died", True), (DROPPED_OUT, False)])
def test_losing_everyone_is_futile_unless_the_experiment_asked_for_it(reason, futile):
    server = federation(2, deadline=1)
    round = server.open(1, Plan([0, 1]), server.broadcast(1), Mock())
    round.dropped(0, "lost", DROPPED_OUT, 0.0)
    round.dropped(1, "lost", reason, 0.0)

    assert round.ended and round.futile == futile


@pytest.mark.parametrize(("silent", "fails"), [(2, False), (3, True)])
def test_a_round_fails_if_more_than_the_quorums_rest_stay_silent(silent, fails):
    server = federation(10, deadline=2, quorum=0.8)
    round, _ = play(server, [None] * silent + [1] * (10 - silent))

    assert fates(round).split()[silent:] == ["quorum" if fails else "accepted"] * (10 - silent)
    assert server.round == 1 and server.vector.tolist() == [0 if fails else 5.5] * 2


def presence_of(*ends):
    """Client i is first present if its number is positive, until that time."""
    presence = Presence([lambda random, count: np.full((count, 2), 50.0)] * len(ends), 0)
    presence.present[:], presence.until[:] = np.greater(ends, 0), np.abs(ends)
    presence._ends = {client: iter([1000.0]) for client in range(len(ends))}
    return presence


def test_a_client_that_leaves_loses_its_task():
    server = federation(2, presence=presence_of(3, 3))
    server.sample(1)
    round, cancelled = play(server, [2, 4])

    assert (fates(round), round.duration_s, cancelled) == ("accepted lost", 3, {1: 3})
    assert round.invitations[1].reason == LEFT


@pytest.mark.parametrize(("quorum", "clients", "waited"), [(None, [0], 0), (0.5, [0, 2], 4)])
def test_only_those_present_are_invited_once_they_can_make_a_quorum(quorum, clients, waited):
    server = federation(4, presence=presence_of(90, -9, -5, -70), quorum=quorum)

    for sampled in (server.sample(1, now=1), server.sample(1, now=1)):
        assert (sampled.clients, sampled.waited_s) == (clients, waited)


def test_an_admitted_update_gets_its_norm():
    round, _ = play(federation(3, deadline=2), [1, 3, 1])

    assert [i.norm for i in round.invitations] == [0, None, pytest.approx(8**0.5)]


def test_poisson_sampling_has_the_binomial_mean_and_variance():
    server = federation(200, per_round=20, poisson=True)
    sizes = [len(server.sample(number).clients) for number in range(1, 2001)]

    assert np.mean(sizes) == pytest.approx(20, abs=0.3)
    assert np.var(sizes) == pytest.approx(200 * 0.1 * 0.9, rel=0.1)
