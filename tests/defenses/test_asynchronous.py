"""Steps whose updates were made on older models, and the defenses that were published for them."""

from dataclasses import replace

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.staleness import Damping
from fedsiege.core.updates import Updates, Verdict
from fedsiege.defenses.base import Defense
from fedsiege.defenses.context import Context
from fedsiege.defenses.filters._forecasts import forecast
from fedsiege.defenses.functional import aggregate
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.registry import DEFENSES
from fedsiege.defenses.staleness import Staleness
from fedsiege.defenses.startup import needs_rounds
from fedsiege.testing._trial import Harness

QUICK = {
    "deepsight": {"samples": 16, "seeds": 2},
    "rflbat": {"max_clusters": 3, "gap_samples": 2},
    "snowball": {"warmup": 1, "first_epochs": 1, "later_epochs": 0, "growth": 0.3},
}
TRAIN_ON_THE_NEWEST = {"fltrust", "zeno_pp", "aflguard"}
REFUSED = [name for name in DEFENSES.names() if needs_rounds(DEFENSES.build(name))]
IDS = range(1, 20, 2)


def step_on(play, rows, weights, bases=None, **how):
    """One step from a model of zeros."""
    rows, play.round = torch.tensor(rows, dtype=torch.float32), play.round + 1
    bases = torch.zeros_like(rows) if bases is None else torch.tensor(bases)
    staleness = Staleness(dict(enumerate(bases)), dict(enumerate(weights)), **how)
    play.engine.broadcast(play.round, play.vector)
    return play.engine.step(Updates(rows), None, staleness)


@pytest.mark.parametrize(
    ("weight", "staleness", "factor"),
    [
        ("polynomial", 3, 0.5),
        ("constant", 9, 1),
        ("hinge", 4, 1),
        ("hinge", 6, 1 / 21),
        ({"name": "exponential", "p": 0.6931471805599453}, 2, 0.25),
    ],
)
def test_the_factor_for_an_updates_age(weight, staleness, factor):
    assert Damping.model_validate(weight).of(staleness) == pytest.approx(factor)


def test_fedbuff_divides_by_the_count_or_by_the_weights(rounds):
    rows, weights = [[4.0], [8.0]], [1, 0.5]

    assert step_on(rounds("fedavg", 1), rows, weights).vector.item() == (4 + 4) / 2
    assert step_on(rounds("fedavg", 1), rows, weights, normalise=True).vector.item() == (
        pytest.approx((4 + 4) / 1.5)
    )


def test_fedasync_mixes_models_so_a_stale_zero_update_drags_the_model_back(rounds):
    step = step_on(rounds("fedavg", 1), [[0.0]], [0.25], bases=[[-8.0]], mixes_models=True)

    assert step.vector.item() == 0.75 * 0 + 0.25 * -8


def test_a_filter_judges_the_rows_before_they_are_weighted(rounds):
    rows, weights = [[1.0], [1.1], [0.9], [1.0], [10.0]], [1, 1, 1, 1, 0.1]

    step = step_on(rounds({"name": "multi_krum", "f": 1, "m": 4}, 1), rows, weights)

    assert list(step.kept.values()) == [True] * 4 + [False]


@pytest.mark.parametrize("name", sorted({*DEFENSES.names()} - {*REFUSED} - TRAIN_ON_THE_NEWEST))
def test_verdicts_follow_the_clients_base_and_not_the_newest_model(name):
    in_rounds, moved_on = (Harness({"name": name, **QUICK.get(name, {})}) for _ in range(2))
    base, rows = in_rounds.vector, in_rounds.rows()
    moved_on.vector = base + base.flip(0).abs()
    moved_on.open()

    found = moved_on.close(rows, Staleness(dict.fromkeys(IDS, base), dict.fromkeys(IDS, 1.0)))

    expected = in_rounds.play(rows)
    assert found.kept == expected.kept
    assert found.scores == {c: pytest.approx(own, rel=1e-4) for c, own in expected.scores.items()}


def test_models_on_several_bases_are_each_rebuilt_on_their_own():
    harness = Harness("floral")
    rows, bases = harness.rows()[:3], [harness.vector, 2 * harness.vector, harness.vector]
    staleness = Staleness(dict(enumerate(bases)), {})
    stale = Context(harness.setting, 0 * harness.vector, staleness=staleness)
    whole = Updates(rows + torch.stack(bases))

    assert torch.allclose(stale.model_gram(Updates(rows)), whole.gram, rtol=1e-4)
    from_zero = Context(harness.setting, 0 * harness.vector)
    assert torch.allclose(forecast(Updates(rows), stale), forecast(whole, from_zero), atol=1e-5)


def test_those_with_no_meaning_for_mixed_versions_are_refused():
    assert {"scaffold", "feddyn", "fldetector", "challenge", "indicator", "flare"} <= {*REFUSED}
    for name in REFUSED:
        harness = Harness(name)
        with pytest.raises(InputError, match=f"{name} .* asynchronous=null"):
            DefensePipeline(harness.stages, replace(harness.setting, asynchronous=True))


class AddsToTheGlobalModel(Defense):
    def screen(self, updates, context):
        return Verdict(updates.dot(context.parameters) > 0)


def test_a_plugin_that_reads_the_global_model_beside_the_rows_is_stopped():
    harness = Harness(AddsToTheGlobalModel())
    harness.open()
    staleness = Staleness(dict.fromkeys(IDS, harness.vector), dict.fromkeys(IDS, 1.0))

    with pytest.raises(InputError, match=r"context\.bases"):
        harness.close(harness.rows(), staleness)


def test_a_subclass_does_not_inherit_its_parents_word_on_bases():
    class Mine(DEFENSES.get("floral")):
        pass

    assert needs_rounds(Mine())


def test_aflguard_keeps_a_ball_round_the_servers_update():
    root = torch.tensor([2.0, 0.0])

    def passes(multiple):
        return bool(aggregate("aflguard", multiple * root[None], root_update=root).any())

    assert [passes(2.5), passes(-0.5), passes(2.6), passes(-0.6)] == [True, True, False, False]


def test_zeno_rescales_what_points_the_servers_way_and_refuses_the_rest():
    root = torch.tensor([5.0, 0.0])

    for scale in (1e-3, 1, 1e3):
        found = aggregate("zeno_pp", [[3 * scale, 4 * scale], [-5, 0]], root_update=root)
        assert found.tolist() == pytest.approx([3, 4])
    assert not aggregate("zeno_pp", [[0.009, 1]], root_update=root).any()  # cosine under 0.01
    assert aggregate("zeno_pp", [[0.011, 1]], root_update=root).any()


def test_basgd_takes_the_median_of_its_groups_means():
    rows = [[1.0], [1e9], [5.0], [3.0], [1e9], [7.0]]  # clients 1 and 4 share a group

    assert aggregate("basgd", rows, groups=3).item() == 6
    assert aggregate("basgd", [[1.0], [2.0], [6.0]], groups=1).item() == 3


def test_basgd_waits_until_no_group_is_empty_or_its_patience_ends(rounds):
    play = rounds({"name": "basgd", "groups": 3, "patience": 4}, 1)
    play.engine.broadcast(1, play.vector)

    assert play.engine.waits_for_more([0, 3, 1])
    assert not play.engine.waits_for_more([0, 2, 1])
    assert not play.engine.waits_for_more([0, 3, 6, 1])
