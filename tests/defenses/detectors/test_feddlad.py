import numpy as np
import pytest
import torch

from fedsiege.defenses.filters.feddlad import outlier_factors, outside_fences


def test_outlier_factors_on_a_line():
    points = torch.tensor([[0.0], [1], [3], [9]], dtype=torch.float64)
    costs = [(2 * 1 + 2) / 3, (2 * 1 + 2) / 3, (2 * 2 + 1) / 3, (2 * 6 + 2) / 3]
    around = [(4 + 5) / 6, (4 + 5) / 6, (4 + 4) / 6, (5 + 4) / 6]

    assert outlier_factors(points, 2).tolist() == pytest.approx(np.divide(costs, around))


def test_a_stranger_among_duplicates_is_the_outlier():
    points = torch.tensor([[5.0], [0], [0], [0]], dtype=torch.float64)

    assert outlier_factors(points, 2).tolist() == [torch.inf, 0, 0, 0]


@pytest.mark.parametrize("count", [3, 4, 5, 6, 10, 33])
def test_fences_follow_interpolated_quartiles(normal, count):
    block = normal(count, 300)
    low, high = np.percentile(block.numpy(), [25, 75], axis=0)
    margin = 0.3 * (high - low)
    expected = (block.numpy() < low - margin) | (block.numpy() > high + margin)

    assert expected.any()
    assert (outside_fences(block, 0.3).numpy() == expected).all()


def test_negation_keeps_the_norm(judge):
    # All five have norm 5, and only the last one's third value is outside a fence of its own.
    rows = [[3, 4, 0]] * 4 + [[0, 4, 3]]

    result = judge("feddlad", rows, reference_size=5)

    assert (5 * result.move - torch.tensor([12, 16, 0])).tolist() == pytest.approx([0, 4, -3])


def test_a_pardoned_row_is_clipped_and_negated_too(judge):
    rows = [[3, 4, 0]] * 4 + [[0, 8, 6]]

    result = judge("feddlad", rows, reference_size=4, pardon_size=1)

    assert result.scores("cosine")[4] == pytest.approx(16 / 25)
    assert result.move.tolist() == pytest.approx([12 / 5, 4, -3 / 5])


def test_those_not_pardoned_are_flagged_even_if_nobody_is(judge):
    result = judge("feddlad", [[3, 4, 0]] * 4 + [[0, 0, 5]], reference_size=4)

    assert result.flagged == [4]


@pytest.mark.parametrize(("count", "b", "g"), [(3, 1, 1), (10, 4, 1), (25, 12, 3), (30, 14, 3)])
def test_the_kept_count_and_the_step_are_bounded(judge, normal, count, b, g):
    result = judge("feddlad", normal(count, 40) * normal(count, 1).exp() + 1, normal(40))

    assert sum(result.scores("reference")) == b
    assert b <= len(result.kept) <= b + g
    assert result.move.norm() <= result.notes["bound"] + 1e-5
