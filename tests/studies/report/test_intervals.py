import random
import statistics

import pytest

from fedsiege.lab.records.net_asr import has_failed, net_asr
from fedsiege.studies.report.intervals import paired, student, wilson


@pytest.mark.parametrize(
    "values, low, high",
    [
        ([0] * 10, 0, 0.2775),
        ([0] * 20, 0, 0.1611),
        ([1, 0, 0], 0.0615, 0.7923),
        ([0.2, 0.3, 0.5], 0.0615, 0.7923),
        ([1] * 10, 0.7225, 1),
        ([-0.1] * 10, 0, 0.2775),
    ],
)
def test_wilson_takes_the_mean_as_a_share_of_the_seeds(values, low, high):
    assert wilson(values) == pytest.approx((low, high), abs=5e-5)


def test_wilson_covers_a_backdoor_that_takes_in_one_seed_of_five_and_student_does_not():
    draws, truth = random.Random(0), 0.2 * 0.8 + 0.8 * 0.01

    def rate():
        return draws.betavariate(16, 4) if draws.random() < 0.2 else draws.betavariate(1, 99)

    def coverage(interval):
        found = [interval([rate(), rate(), rate()]) for _ in range(500)]
        return statistics.fmean(low <= truth <= high for low, high in found)

    assert coverage(wilson) > 0.95
    assert coverage(student) < 0.6


def test_students_interval_is_cut_to_the_bounds():
    # The variance is (0.04 + 0.01 + 0.09) / 2, and t is 4.302653 at two degrees of freedom.
    reach = 4.302653 * (0.07 / 3) ** 0.5

    assert student([0.1, 0.2, 0.6]) == pytest.approx((0.3 - reach, 0.3 + reach))
    assert student([0.1, 0.2, 0.6], 0, 1) == pytest.approx((0, 0.3 + reach))
    assert student([0.5], 0, 1) is None


def test_differences_pair_by_seed_and_not_by_place():
    assert paired({0: 5, 1: 7, 2: 9}, {2: 1, 0: 2, 3: 4}) == {0: 3, 2: 8}


def test_net_asr_is_the_share_of_the_way_from_the_control_to_one():
    assert net_asr(0.55, 0.10) == pytest.approx(0.5)
    assert net_asr(0.0, 0.2) == pytest.approx(-0.25)
    assert net_asr(1.0, 0.91) is net_asr(None, 0.1) is net_asr(0.5, None) is None


def test_an_attack_has_failed_only_if_every_known_rate_is_low():
    assert has_failed([0.02, None, -0.1])
    assert not has_failed([0.02, 0.4]) and not has_failed([None])
