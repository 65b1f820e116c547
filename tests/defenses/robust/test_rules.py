"""Each rule on numbers worked by hand, and the properties that its paper claims."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fedsiege.defenses import aggregate
from fedsiege.defenses.filters.dnc import outlier_scores


def column(*values):
    return torch.tensor(values, dtype=torch.float32)[:, None]


def kept(step):
    return [client for client, stays in step.kept.items() if stays]


def figures(step, name):
    return [scores[name] for scores in step.scores.values()]


def test_weighted_fedavg_follows_the_counts_and_equal_counts_give_fedavg(normal):
    rows = normal(5, 9)

    assert aggregate("fedavg_weighted", column(0, 8), num_examples=[3, 1]).tolist() == [2]
    assert aggregate("fedavg", column(0, 8), num_examples=[3, 1]).tolist() == [4]
    assert_close(aggregate("fedavg_weighted", rows, num_examples=[7] * 5), rows.mean(dim=0))


def test_fedavg_of_one_update_is_that_clients_model(one_round, normal):
    row = normal(1, 9)

    assert torch.equal(one_round("fedavg", row).vector, row[0])


def test_only_the_midpoint_median_has_no_bias(normal):
    rows = normal(10, 50)

    assert aggregate("median", column(9, 1, 2, 4)).tolist() == [3]
    assert aggregate("median", column(9, 1, 2, 4), even="lower").tolist() == [2]
    assert torch.equal(aggregate("median", -rows), -aggregate("median", rows))
    assert (
        aggregate("median", -rows, even="lower") < -aggregate("median", rows, even="lower")
    ).all()


@pytest.mark.parametrize("count", [*range(1, 43), 64, 101])
def test_order_statistics_match_a_plain_sort_for_any_count(count, normal):
    rows = normal(count, 300)
    rows[:, :150] = rows[:, :150].round()
    ordered, cut = np.sort(rows.double().numpy(), axis=0), int(0.3 * count + 1e-9)

    assert np.allclose(aggregate("median", rows), np.median(ordered, axis=0), atol=1e-6)
    trimmed = ordered[cut : count - cut].mean(axis=0)
    assert np.allclose(aggregate("trimmed_mean", rows, beta=0.3), trimmed, atol=1e-6)


def test_trimmed_mean_stays_in_the_honest_range(normal):
    honest = normal(8, 40)
    result = aggregate("trimmed_mean", torch.cat([honest, 1e30 * normal(2, 40)]))

    assert ((honest.amin(dim=0) <= result) & (result <= honest.amax(dim=0))).all()
    assert_close(aggregate("trimmed_mean", honest, beta=0), honest.mean(dim=0))


def test_a_product_that_is_whole_on_paper_is_not_rounded_down(one_round):
    assert 0.29 * 100 < 29
    assert one_round("trimmed_mean", torch.zeros(100), beta=0.29).notes["trimmed_mean"] == {
        "trimmed": 29,
        "guarantee": True,
    }


def test_a_weiszfeld_step_by_hand():
    # From the mean, 4, the distances are 4, 2 and 6.
    expected = (2 / 2 + 10 / 6) / (1 / 4 + 1 / 2 + 1 / 6)

    assert aggregate(
        "geometric_median", column(0, 2, 10), steps=1, start="mean"
    ).item() == pytest.approx(expected)


def test_the_geometric_medians_cost_never_rises_and_it_turns_with_the_rows(normal):
    rows, rotation = normal(7, 12) * column(*range(1, 8)), torch.linalg.qr(normal(12, 12)).Q
    points = [
        rows.mean(dim=0),
        *(aggregate("geometric_median", rows, steps=n, start="mean") for n in range(1, 7)),
    ]
    costs = torch.stack([(rows - point).double().norm(dim=1).sum() for point in points])

    assert (costs.diff() < 1e-6).all()
    assert_close(
        aggregate("geometric_median", rows @ rotation, steps=4, start="mean"), points[4] @ rotation
    )


def test_the_geometric_median_withstands_huge_rows_unless_from_the_mean(normal):
    rows = torch.cat([normal(8, 5), torch.full((2, 5), 1e20)])

    assert aggregate("geometric_median", rows, steps=4, start="mean").norm() > 1e15
    assert aggregate("geometric_median", rows).norm() < 5
    assert aggregate("geometric_median", rows, start="zero").norm() < 5


def test_krum_scores_sum_the_nearest_squared_distances(one_round):
    step = one_round("krum", [0, 1, 2, 4, 50], f=1)

    assert figures(step, "krum") == [1 + 4, 1 + 1, 1 + 4, 4 + 9, 46**2 + 48**2]
    assert step.vector.tolist() == [1]


def test_multi_krum_averages_the_lowest_and_a_tie_goes_to_the_lowest_id(one_round):
    assert one_round("multi_krum", [0, 1, 2, 4, 50], f=1).vector.tolist() == [0.5]
    assert kept(one_round("multi_krum", [50, 0, 1, 2, 4], f=1, m=4)) == [1, 2, 3, 4]


def test_krum_returns_an_honest_row_exactly(normal):
    honest = normal(5, 30)
    result = aggregate("krum", torch.cat([torch.full((2, 30), 1e20), honest]), f=2)

    assert any(torch.equal(result, row) for row in honest)


def test_krum_lowers_f_for_a_small_round_and_says_so(one_round):
    notes = one_round("krum", [0, 1, 2, 4], f=5).notes["krum"]

    assert notes == {"f": 1, "neighbours": 1, "kept": 1, "guarantee": False}


def plain_bulyan(rows, f):
    rows, pool, chosen = rows.double().numpy(), list(range(len(rows))), []
    while len(chosen) < len(rows) - 2 * f:
        distances = np.sort(((rows[pool][:, None] - rows[pool]) ** 2).sum(axis=2), axis=1)
        chosen.append(pool.pop(distances[:, 1 : max(1, len(pool) - f - 2) + 1].sum(1).argmin()))
    rows = rows[sorted(chosen)]
    order = np.argsort(abs(rows - np.median(rows, axis=0)), axis=0, kind="stable")
    return np.take_along_axis(rows, order[: len(rows) - 2 * f], axis=0).mean(axis=0)


@pytest.mark.parametrize(("count", "f"), [(5, 1), (10, 2), (11, 2), (16, 3), (45, 4), (60, 14)])
def test_bulyan_matches_a_plain_version_ties_included(count, f, normal):
    for rows in (normal(count, 200), (2 * normal(count, 200)).round()):
        assert np.allclose(aggregate("bulyan", rows, f=f), plain_bulyan(rows, f), atol=1e-6)


def test_bulyan_removes_huge_twins_and_without_f_is_the_mean(normal):
    honest = normal(9, 40)
    for final in ("nearest", "trimmed"):
        result = aggregate("bulyan", torch.cat([torch.full((2, 40), 1e20), honest]), final=final)
        assert ((honest.amin(dim=0) <= result) & (result <= honest.amax(dim=0))).all()
    assert_close(aggregate("bulyan", honest, f=0), honest.mean(dim=0))


def test_foolsgold_silences_twins_but_not_a_loner(one_round):
    step = one_round("foolsgold", torch.eye(5)[[0, 0, 1, 2, 3]] * column(1, 1, 1, 1, 100))

    assert figures(step, "foolsgold.weight") == [0, 0, 1, 1, 1]
    assert_close(step.vector, torch.tensor([0, 1, 1, 100, 0]) / 5)


def test_foolsgold_judges_the_history_of_each_id(rounds):
    server, axes = rounds("foolsgold", 4), torch.eye(4)
    server.play(100 * axes[[0, 0, 1]], ids=[4, 7, 9])

    assert kept(server.play(axes[[1, 2, 3]], ids=[2, 4, 7])) == [2]


def test_foolsgold_as_backfed_has_it_divides_by_the_weights(one_round):
    step = one_round("foolsgold", torch.eye(3)[[0, 0, 1, 2]], history="full_unit", divide="sum")

    assert step.vector.tolist() == [0, 0.5, 0.5]


def test_fltrust_by_hand():
    # Cosines to the root are 1, 0.6 and -1, and each row is brought to its length, 2.
    result = aggregate("fltrust", [[0.1, 0], [30, 40], [-1, 0]], root_update=[2, 0])

    assert_close(result, (torch.tensor([2, 0]) + 0.6 * torch.tensor([1.2, 1.6])) / 1.6)


def test_fltrust_ignores_length_and_never_outruns_the_root(normal):
    rows, root = normal(6, 8) + 1, normal(8) + 1
    result = aggregate("fltrust", rows, root_update=root)

    assert result.norm() <= root.norm()
    assert_close(
        aggregate("fltrust", rows * column(1e-9, 1e30, 3, 1, 1, 1), root_update=root), result
    )
    assert not aggregate("fltrust", -root[None], root_update=root).any()


def test_clipping_bounds_the_result_and_any_one_clients_say(normal):
    rows = 5 * normal(6, 20)
    swapped = torch.cat([-1e30 * rows[:1], rows[1:]])

    assert_close(aggregate("norm_clipping", [[3, 4], [0, 0.5]], bound=1), torch.tensor([0.3, 0.65]))
    for name in ("norm_clipping", "weak_dp"):
        result = aggregate(name, rows, bound=2)
        assert result.norm() <= 2
        assert (aggregate(name, swapped, bound=2) - result).norm() <= 2 * 2 / 6 + 1e-6


def test_weak_dps_noise_is_scaled_by_the_servers_rate_and_new_in_each_round(rounds):
    server = rounds({"name": "weak_dp", "sigma": 0.025}, 40_000, server_lr=0.5)

    assert server.play(torch.zeros(40_000)).vector.std() == pytest.approx(0.0125, rel=0.02)
    assert server.play(torch.zeros(40_000)).vector.std() == pytest.approx(0.0125 * 2**0.5, rel=0.02)


def test_rlr_reverses_the_coordinates_without_agreement(normal):
    rows = normal(7, 60)

    assert_close(aggregate("rlr", [[1, 4], [1, 1], [1, -2]], threshold=2), torch.tensor([1.0, -1]))
    assert_close(aggregate("rlr", rows).abs(), rows.mean(dim=0).abs())
    assert torch.equal(aggregate("rlr", rows, threshold=1), aggregate("fedavg", rows))


def test_rlrs_threshold_shrinks_with_the_round_and_counts_past_127(rounds):
    step = rounds({"name": "rlr", "threshold": 4}, 1, invited=10).play([1, 1, 1])

    assert step.notes["rlr"] == {"threshold": 2} and step.vector.item() == pytest.approx(1)
    assert aggregate("rlr", torch.ones(256, 1)).item() == pytest.approx(1)


def test_centered_clipping_moves_a_bounded_way_from_the_last_result(rounds, normal):
    rows, last = 9 * normal(5, 8), normal(8)
    server = rounds({"name": "centered_clipping", "tau": 1}, 1)
    moved = aggregate("centered_clipping", rows, previous_aggregate=last, steps=3, tau=0.5) - last

    assert moved.norm() <= 3 * 0.5
    assert_close(aggregate("centered_clipping", rows), aggregate("norm_clipping", rows))
    assert [server.play([8]).vector.item() for _ in range(3)] == [1, 1 + 2, 1 + 2 + 3]


def test_buckets_are_averaged_and_the_last_may_be_short(rounds):
    buckets = {"name": "bucketing", "permutation": [4, 0, 1, 2, 3]}

    # The buckets' means are 50, 3 and 7.
    assert rounds([buckets, "median"], 1, invited=5).play([0, 2, 4, 7, 100]).vector.item() == 7


def test_buckets_of_one_only_permute(rounds, normal):
    rows = normal(7, 5)
    step = rounds([{"name": "bucketing", "size": 1}, "median"], 5).play(rows)

    assert torch.equal(step.vector, aggregate("median", rows))


def test_nnm_mixes_each_row_with_its_nearest(rounds, normal):
    rows = normal(6, 5)

    # The rows become 1, 1, 3.5 and 52.5.
    assert rounds([{"name": "nnm", "f": 2}, "median"], 1).play([0, 2, 5, 100]).vector.item() == 2.25
    assert_close(rounds([{"name": "nnm", "f": 0}, "krum"], 5).play(rows).vector, rows.mean(dim=0))


def test_dnc_removes_exactly_the_rows_that_share_an_offset(one_round, normal):
    rows = normal(10, 400)
    rows[[2, 6]] += 3

    assert kept(one_round("dnc", rows, coordinates=100, iterations=3)) == [0, 1, 3, 4, 5, 7, 8, 9]
    assert_close(outlier_scores(rows + 10), outlier_scores(rows), rtol=1e-4, atol=1e-4)
    assert outlier_scores(column(0, 1, 5)).tolist() == pytest.approx([4, 1, 9])


def test_signguard_rejects_an_odd_norm_and_odd_signs_and_clips_the_rest(one_round):
    rows = torch.tensor([1.0, -1]).repeat(9, 100) * column(1, 1, 1, 1, 1, 1, 2, 4, 1)
    rows[8] = 1
    step = one_round("signguard", rows)

    assert step.reasons == {7: "signguard: unusual norm", 8: "signguard: unusual signs"}
    assert step.notes["signguard"]["median_norm"] == pytest.approx(math.sqrt(200))
    assert_close(step.vector, rows[0])


@pytest.mark.parametrize("count", range(2, 16))
def test_a_pruned_network_is_right_on_every_column_of_zeros_and_ones(count):
    rows = (torch.arange(2**count) >> torch.arange(count)[:, None] & 1).float()
    ones = rows.sum(dim=0)

    for cut in range(1, (count + 1) // 2):
        expected = (ones - cut).clamp(0, count - 2 * cut) / (count - 2 * cut)
        assert_close(aggregate("trimmed_mean", rows, beta=cut / count), expected)
