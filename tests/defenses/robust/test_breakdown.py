"""What a pipeline claims to bear, it bears: in weights, in buffers and in carried state."""

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses import aggregate
from fedsiege.defenses.base import Defense, minority
from fedsiege.defenses.breakdown import hostile_borne
from fedsiege.defenses.registry import DEFENSES
from fedsiege.testing.defenses import bears_the_attackers_that_it_claims


@pytest.mark.parametrize(
    ("stages", "borne"),
    [
        (["fedavg"], 0),
        (["median"], 4),
        (["krum"], 2),
        ([{"name": "krum", "neighbours": 1}], 1),
        ([{"name": "multi_krum", "m": 9}], 1),
        (["nnm"], 0),
        (["nnm", "median"], 2),
        (["bucketing", "trimmed_mean"], 1),
        (["multi_krum", "scaffold"], 2),
        ([{"name": "geometric_median", "start": "mean"}], 0),
    ],
    ids=str,
)
def test_what_a_pipeline_claims_of_ten(stages, borne):
    assert hostile_borne([DEFENSES.build(stage) for stage in stages], 10) == borne


@pytest.mark.parametrize(
    "stages",
    [
        ["nnm", "median"],
        ["nnm", "krum"],
        ["nnm", "geometric_median"],
        ["nnm", "trimmed_mean"],
        ["bucketing", "median"],
        ["bucketing", "krum"],
        ["bucketing", "centered_clipping"],
        ["multi_krum", "fedavg_weighted"],
        ["multi_krum", "scaffold"],
        ["norm_clipping", "scaffold"],
        ["norm_clipping", "feddyn"],
        ["krum", "feddyn"],
        ["median", "fednova"],
    ],
    ids="+".join,
)
def test_pipelines_bear_what_they_claim(stages):
    bears_the_attackers_that_it_claims(stages)


class Boaster(Defense):
    def bears(self, count):
        return minority(count)

    def transform(self, updates, context):
        return updates.clipped(float(updates.norms.mean()))


class Hoarder(Boaster):
    def transform(self, updates, context):
        context.memo["mean"] = updates.mean()
        return updates.clipped(float(updates.norms.median()))

    def adjust(self, step, counted, context):
        momentum, context.state["mean"] = context.state.get("mean", 0), context.memo["mean"]
        return step + momentum


@pytest.mark.parametrize(
    ("broken", "complaint"), [(Boaster, "moved the"), (Hoarder, "round later")]
)
def test_the_check_catches_a_false_claim(broken, complaint):
    with pytest.raises(AssertionError, match=complaint):
        bears_the_attackers_that_it_claims(broken())


@pytest.mark.parametrize(("sent", "taken"), [(1e30, 6), (0, 2), (4.5, 4.5)])
def test_krums_winner_sets_the_buffers_only_within_the_honest_range(rounds, sent, taken):
    rows = [[w, b] for w, b in zip([-9, -5, -1, 1, 5, 9, 14], range(1, 8), strict=True)]

    step = rounds("krum", 1, variances=1).play([*rows, [0, sent]])

    assert step.vector.tolist() == [0, taken]


def test_a_rejected_majority_cannot_push_the_buffers(rounds):
    class KeepsTheFirst(Defense):
        def transform(self, updates, context):
            return updates.select(torch.arange(len(updates)) == 0)

    step = rounds(KeepsTheFirst(), 1, variances=1).play([[0, 3]] + [[0, 1e30]] * 9)

    assert step.vector.tolist() == [0, 3]


@pytest.mark.parametrize("outlier", [0, 1e6, 1e30])
def test_the_geometric_median_is_neither_dragged_nor_pinned_by_one_row(outlier):
    rows = [[9.0, 10], [11, 10], [10, 9], [10, 11]] * 5 + [[outlier, outlier]]

    assert aggregate("geometric_median", rows).tolist() == pytest.approx([10, 10], abs=0.1)


@pytest.mark.parametrize(
    "stages",
    [
        ["median", "scaffold"],
        ["feddyn", "trimmed_mean"],
        ["nnm", "krum", "scaffold"],
        ["bulyan", "feddyn"],
        ["challenge", "fldetector"],
    ],
    ids="+".join,
)
def test_a_pair_that_cannot_be_sound_is_refused(rounds, stages):
    with pytest.raises(InputError, match="adds every accepted update|rollback: false"):
        rounds(stages, 1)


def test_a_false_step_count_gains_nothing_beside_a_defense(rounds):
    nova = rounds(["median", "fednova"], 1).play([1.0] * 5, steps=[20, 20, 20, 20, 9000])
    scaffold = rounds(["norm_clipping", "scaffold"], 1).play([1.0] * 5, steps=[20, 20, 20, 15, 1])

    assert nova.vector.tolist() == [1]
    assert list(scaffold.kept.values()) == [True] * 4 + [False]
