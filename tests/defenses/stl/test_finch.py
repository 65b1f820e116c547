import json
from itertools import pairwise

import torch

from fedsiege.defenses.stl.finch import finch


def levels(points, metric="euclidean"):
    return [level.tolist() for level in finch(torch.as_tensor(points, dtype=torch.float64), metric)]


def test_it_agrees_exactly_with_finch_clust(shared):
    cases = json.loads((shared / "vectors/finch.json").read_text())["cases"]
    assert len(cases) == 10
    for case in cases:
        for run in case["runs"]:
            assert levels(case["points"], run["metric"]) == run["partitions"], case["id"]


def test_a_lone_outlier_joins_its_nearest_cluster():
    assert levels([[0], [1], [10], [11], [1000]]) == [[0, 0, 1, 1, 1]]


def test_one_point_and_identical_points_make_one_cluster():
    assert levels([[3]]) == [[0]]
    assert levels([[3]] * 4) == [[0] * 4]


def test_no_cluster_is_single_and_each_level_coarsens_the_last():
    for count in range(2, 60, 3):
        found = levels(torch.randn(count, 2, generator=torch.Generator().manual_seed(count)))
        assert min(found[0].count(label) for label in found[0]) >= 2
        for fine, coarse in pairwise(found):
            assert len(set(zip(fine, coarse, strict=True))) == len(set(fine)) > len(set(coarse))
