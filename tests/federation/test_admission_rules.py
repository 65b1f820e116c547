"""Deadlines by round, the floor and the lottery."""

import time
from collections import Counter

import pytest
from pydantic import ValidationError
from scipy.stats import chisquare

from fedsiege.federation.admission import Admission, Calibration, Rule
from fedsiege.proto import federation_pb2 as pb


def deadlines(given, rounds):
    admission, calibration = Admission(deadline=given), Calibration(3, [1.0, 2.0, 9.0])
    assert Admission.model_validate_json(admission.model_dump_json()) == admission
    return [calibration.rule(admission, 8, round).deadline_s for round in range(1, rounds + 1)]


def test_a_list_of_deadlines_is_cycled():
    assert deadlines(["500ms", None, "1.5x"], 5) == [0.5, None, 3.0, 0.5, None]


def test_a_mapping_holds_from_each_round_on():
    assert deadlines({4: "2x", "2": 1}, 5) == [None, 1.0, 1.0, 4.0, 4.0]


def test_a_relative_floor_is_calibrated_first():
    admission = Admission(earliest="0.5x", lottery=0.25, calibration_rounds=1)
    calibration = Calibration()
    assert calibration.rule(admission, 9) == Rule(calibrating=True)

    calibration.add_round([1.0, 3.0, 4.0])
    assert calibration.rule(admission, 9) == Rule(earliest_s=1.5, lottery=2)


def test_a_lottery_alone_needs_no_race():
    assert not Admission(lottery=0.5).timed and Admission(lottery=0.5).quota(9) == 4
    assert Admission(earliest=1).timed and not Admission(deadline=[None]).timed


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"deadline": ["2s", "1s"], "earliest": "1s"}, "not before the deadline"),
        ({"deadline": "2x", "earliest": "3x"}, "not before the deadline"),
        ({"lottery": 0.5, "keep_fastest": 0.25}, "would keep all"),
        ({"deadline": {0: "1s"}}, "rounds from which"),
        ({"deadline": [["1s"]]}, "positive time"),
        ({"earliest": "-1s"}, "positive time"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Admission(**given)


def federation(size, *more):
    clients = f"clients={{population: {size}, per_round: {size}}}"
    return (clients, "attack=null", "task.model={name: mlp, hidden: []}", *more)


def after(seconds, claim=None):
    def script(client, task):
        if not client.cancelled(task, seconds):
            client.upload(task)
        if claim is not None:
            figures = dict.fromkeys(("elapsed_s", "train_s", "emulated_s", "latency_s"), claim)
            client.send(report=pb.Report(task=task.id, figures=figures))

    return script


def test_the_floor_frees_a_place_and_a_lie_about_time_wins_none(site, scripted):
    rule = "admission={earliest: 2s, keep_fastest: 0.34}"
    server = site.server(*federation(3, "rounds=1", rule))
    scripted(server, after(0, claim=2.5), after(2.2, claim=99), after(60, claim=2.001))
    server.succeeds()

    rows = server.out.rows("updates")
    assert [(row["outcome"], row["left_out"]) for row in rows] == [
        ("late", "early"),
        ("accepted", None),
        ("late", "slow"),
    ]
    assert rows[0]["latency_s"] < 2 < rows[1]["latency_s"] < 99
    assert server.out.rows("rounds")[0]["rule"]["earliest_s"] == 2


def test_neither_the_lottery_nor_the_order_of_dispatch_favours_an_id(site, scripted):
    def last(client, task):
        time.sleep(0.02)
        client.upload(task)

    quick = ("evaluate_every=null", "checkpoint_every=null")
    server = site.server(*federation(4, "rounds=60", "admission.lottery=0.25", *quick))
    scripted(server, None, None, None, last)
    server.succeeds()

    rows = server.out.rows("updates")
    drawn = Counter(row["client"] for row in rows if row["outcome"] == "accepted")
    first = Counter(row["client"] for row in rows if row["dispatch_s"] == 0)
    assert Counter(row["left_out"] for row in rows) == {None: 60, "lottery": 180}
    for counts in (drawn, first):
        assert chisquare([counts[client] for client in range(4)]).pvalue > 0.01
