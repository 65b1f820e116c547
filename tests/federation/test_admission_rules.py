"""Deadlines by round, the floor and the lottery."""

import pytest
from pydantic import ValidationError

from fedsiege.federation.admission import Admission, Calibration, Rule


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
