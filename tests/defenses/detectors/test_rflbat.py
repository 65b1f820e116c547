import pytest
import torch

from fedsiege.core.updates import Updates
from fedsiege.defenses.filters._clusters import gap_statistic
from fedsiege.defenses.filters.rflbat import least_alike, principal_plane


def test_the_plane_is_that_of_the_singular_vectors(normal):
    rows = normal(9, 20)
    left, values, _ = torch.linalg.svd(rows.double() - rows.double().mean(dim=0))

    plane = principal_plane(Updates(rows).squared_distances)

    torch.testing.assert_close(plane.abs(), (left[:, :2] * values[:2]).abs())


@pytest.mark.parametrize("clusters", [1, 2, 3])
def test_the_gap_statistic_counts_blobs(normal, clusters):
    centres = torch.tensor([[0.0, 0], [30, 30], [40, 20]])[:clusters]
    points = (centres.repeat(20, 1) + normal(20 * clusters, 2)).double()

    assert gap_statistic(points, 9, 5, seed=0) == clusters


def test_equal_points_are_one_cluster():
    assert gap_statistic(torch.ones(8, 2, dtype=torch.float64), 9, 5, seed=0) == 1


def test_the_diffuse_cluster_stays_even_if_it_is_smaller(normal):
    rows = torch.cat([normal(1, 30) + normal(6, 30) / 100, normal(4, 30)])
    labels = torch.tensor([0] * 6 + [1] * 3 + [2])

    chosen, _ = least_alike(labels, Updates(rows).cosines)

    assert chosen.nonzero()[:, 0].tolist() == [6, 7, 8]


def test_colluders_go_after_a_far_row_has_shifted_the_indices(judge, normal):
    colluders, honest = 3 * normal(1, 200) + normal(12, 200) / 100, normal(8, 200)
    rows = torch.cat([1000 * normal(1, 200), colluders, honest])

    result = judge("rflbat", rows, max_clusters=2)

    assert result.last.reasons[0] == "rflbat: far from the others"
    assert result.kept and min(result.kept) >= 13
    torch.testing.assert_close(result.move, rows[result.kept].mean(dim=0))


def test_the_second_filter_is_tighter(judge):
    rows = [[-1.0], [0], [0], [0], [1], [8]]  # summed distances: 14, 10, 10, 10, 12, 40

    assert judge("rflbat", rows, max_clusters=1).scores()[5] == pytest.approx(40 / 11)
    assert judge("rflbat", rows, max_clusters=1).flagged == []
    assert judge("rflbat", rows, max_clusters=1, eps2=3.5).flagged == [5]


def test_a_point_alone_in_its_cluster_is_never_chosen(normal):
    # So many clusters leave each honest row alone, and the colluders are the only candidate.
    rows = torch.cat([normal(1, 30) + normal(3, 30) / 100, normal(4, 30)])

    chosen, likeness = least_alike(torch.tensor([0, 0, 0, 1, 2, 3, 4]), Updates(rows).cosines)

    assert chosen.tolist() == [True] * 3 + [False] * 4
    assert likeness[3:].isinf().all()
