"""How stages combine, and what the engine does around them."""

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses import aggregate
from fedsiege.defenses.base import Defense


def test_the_step_is_the_servers_rate_times_the_aggregate(rounds):
    assert rounds("fedavg", 1, server_lr=0.5).play([2, 6]).vector.tolist() == [2]


def test_a_filter_a_transform_and_an_aggregator_compose(rounds):
    stages = [
        {"name": "multi_krum", "f": 1, "m": 4},
        {"name": "norm_clipping", "bound": 3},
        "median",
    ]
    step = rounds(stages, 1).play([0, 2, 50, 4, 5], ids=[10, 11, 12, 13, 14])

    assert step.vector.tolist() == [2.5]  # the median of 0, 2, 3 and 3
    assert step.reasons == {12: "multi_krum: rejected"}
    assert (
        step.scores[14]["norm_clipping.norm"] == 5 and "norm_clipping.norm" not in step.scores[12]
    )


def test_too_few_updates_fall_back_to_the_median_and_flag_nobody(rounds):
    step = rounds("signguard", 1).play([1, 2, 90])

    assert step.vector.tolist() == [2] and all(step.kept.values())
    assert "signguard needs 4 updates and got 3" in step.fallback


def test_no_update_leaves_the_model_and_adds_no_noise(rounds):
    step = rounds("weak_dp", 3).play([])

    assert step.vector.tolist() == [0, 0, 0] and step.fallback


def test_after_mixing_no_client_is_singled_out(rounds):
    step = rounds(["bucketing", "krum"], 1).play([0, 1, 2, 3, 4, 5, 6, 900])

    assert all(step.kept.values()) and not step.judged and step.vector.item() < 7


@pytest.mark.parametrize(
    ("defense", "buffers", "expected"),
    [
        ("fedavg", "auto", 204),
        ("norm_clipping", "auto", 3),
        ("norm_clipping", "mean", 204),
        ({"name": "multi_krum", "f": 1, "m": 4}, "auto", 2.5),
        ("fedavg_weighted", "auto", 1.5),
    ],
)
def test_buffers_are_never_clipped_and_a_defense_takes_their_median(
    rounds, defense, buffers, expected
):
    rows = [[0, 1], [0, 2], [0, 3], [0, 14], [9, 1000]]
    step = rounds(defense, 1, variances=1, buffers=buffers).play(rows, num_examples=[1, 1, 0, 0, 0])

    assert step.vector[1].item() == pytest.approx(expected)


def test_a_stage_that_perturbs_everything_leaves_no_negative_variance(rounds):
    class Shaker(Defense):
        def after_step(self, vector, context):
            return vector - 5

    assert rounds(Shaker(), 1, variances=1).play([0, 1]).vector.tolist() == [-5, 0]


def test_a_round_that_overflows_is_undone_with_the_stages_memory(rounds):
    server = rounds({"name": "centered_clipping", "tau": "2x"}, 1)
    first = server.play([3e38]).vector
    step = server.play([2e38])

    assert step.discarded and torch.equal(step.vector, first)
    assert torch.equal(server.engine.state()["centered_clipping"]["memory"]["aggregate"], first)


@pytest.mark.parametrize(
    "name", ["median", "trimmed_mean", "multi_krum", "bulyan", "centered_clipping", "signguard"]
)
def test_two_updates_near_the_largest_float_leave_a_small_step(one_round, normal, name):
    rows = normal(11, 50) / 10
    rows[[0, 5]] = 3e38

    assert one_round(name, rows).vector.abs().max() < 1


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["median", "trimmed_mean"], "both combine"),
        (["median", "krum"], "Put krum before median"),
        (["nnm", "foolsgold"], "remembers each client"),
        (["krum", "bulyan"], "never pass on that many"),
        ("fltrust", "was given no task or model"),
        ({"name": "rlr", "threshold": 11}, "every parameter would go backwards"),
    ],
)
def test_a_pipeline_that_can_never_work_is_refused_at_the_start(rounds, stages, message):
    with pytest.raises(InputError, match=message):
        rounds(stages, 1)


def test_the_fewest_updates_allow_for_earlier_stages(rounds):
    engine = rounds(["bucketing", "krum"], 1).engine

    assert (engine.min_updates, engine.strictest) == (5, "krum")


@pytest.mark.parametrize(
    ("name", "updates", "options", "message"),
    [
        ("medain", [[1]], {}, "Did you mean 'median'"),
        ("krum", [[1]] * 3, {"ff": 1}, "unknown key 'ff'"),
        ("krum", [[1]] * 2, {}, "needs 3 updates, found 2"),
        ("median", [1, 2], {}, "one row per client"),
        ("median", [[1], [2, 3]], {}, "not an array of numbers"),
        ("fltrust", [[1]], {}, "Pass root_update"),
        ("fltrust", [[1]], {"root_update": [1, 2]}, r"should have \(1,\)"),
        ("fedavg_weighted", [[1]], {"num_examples": [-1]}, "negative count"),
        ("flare", [[1]] * 3, {}, "Use it in a Pipeline"),
        ("local_dp", [[1]], {}, "changes how clients train"),
    ],
)
def test_aggregate_explains_bad_input(name, updates, options, message):
    with pytest.raises(InputError, match=message):
        aggregate(name, updates, **options)


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
@pytest.mark.parametrize("name", ["fedavg", "fedavg_weighted", "median", "krum", "dnc", "rlr"])
def test_aggregate_refuses_a_value_that_is_not_finite(name, bad, normal):
    rows = normal(5, 4)
    rows[0, 1] = bad

    with pytest.raises(InputError, match="NaN or infinity"):
        aggregate(name, rows, num_examples=[0, 1, 1, 1, 1])


def test_aggregate_takes_arrays_lists_of_rows_and_other_float_types(normal):
    rows = normal(5, 4).half()
    forms = (rows.numpy(), list(rows), rows.double().requires_grad_(), rows.T.contiguous().T)

    for form in forms:
        assert torch.equal(aggregate("median", form), rows.float().median(dim=0).values)
